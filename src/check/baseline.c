// What a model computes, kept so that another can be held against it.
#include <math.h>

#include "base/text.h"
#include "check/feeds.h"
#include "check/run.h"
#include "infer/infer.h"

typedef struct {
    const optp_tensor **inputs, **outputs;
} trial;

struct optp_baseline {
    optp_arena *arena;
    optp_list input_names, output_names;
    trial trials[2];
    int trial_count;
    bool uses_half_precision;
};

static bool uses_half_precision(const optp_model *model)
{
    OPTP_EACH_NODE (node, model) {
        optp_dtype dtype = optp_value_type(optp_node_result(node, 0))->dtype;
        if (dtype == OPTP_FLOAT16 || dtype == OPTP_BFLOAT16)
            return true;
    }
    return false;
}

static void require_kernels(optp_model *model)
{
    const char *obstacle = model_unrunnable(model);
    if (obstacle)
        fail(model->context, OPTP_BAD_MODEL, "could not check %s", obstacle);
    infer_model(model, true);
}

static bool has_same_shapes(const optp_tensor *const *a, const optp_tensor *const *b, int count)
{
    for (int i = 0; i < count; i++)
        if (a[i] && memcmp(a[i]->dims, b[i]->dims, (size_t)a[i]->rank * sizeof(int64_t)) != 0)
            return false;
    return true;
}

static void run_trials(optp_baseline *baseline, optp_model *model, const optp_model *narrower,
                       const optp_feed *feeds, int feed_count)
{
    const char *first_failure = NULL;
    const optp_tensor **previous = NULL;
    for (int plan = 0;
         plan < SIZE_PLAN_COUNT && baseline->trial_count < OPTP_COUNT(baseline->trials); plan++) {
        trial next = {make_feeds(model, baseline->arena, narrower, feeds, feed_count, plan),
                      OPTP_NEW(baseline->arena, const optp_tensor *, baseline->output_names.count)};
        if (previous && has_same_shapes(previous, next.inputs, baseline->input_names.count))
            break;
        previous = next.inputs;
        const char *failure = model_try_run(model, baseline->arena, next.inputs, next.outputs);
        if (!failure)
            baseline->trials[baseline->trial_count++] = next;
        else if (!first_failure)
            first_failure = failure;
    }
    if (!baseline->trial_count)
        fail(model->context, OPTP_BAD_MODEL,
             "could not check %s; other inputs, given with --input, may do", first_failure);
}

optp_baseline *optp_baseline_create(optp_model *model, const optp_model *narrower,
                                    const optp_feed *feeds, int feed_count)
{
    ENTER_API(optp_model_context(model), NULL);
    require_kernels(model);
    optp_arena *arena = optp_arena_create(scratch(model->context));
    optp_baseline *baseline = OPTP_NEW(arena, optp_baseline, 1);
    baseline->arena = arena;
    baseline->uses_half_precision = uses_half_precision(model);
    const optp_region *graph = optp_model_graph(model);
    for (int i = 0; i < graph->input_count; i++)
        optp_list_add(arena, &baseline->input_names,
                      optp_format(arena, "%s", graph->inputs[i]->label.name));
    for (int i = 0; i < graph->sink.operand_count; i++)
        optp_list_add(arena, &baseline->output_names,
                      optp_format(arena, "%s", optp_region_output_name(graph, i)));
    run_trials(baseline, model, narrower, feeds, feed_count);
    arena_move(arena, &model->context->arena);
    return baseline;
}

void baseline_hand_over(optp_baseline *baseline, optp_arena *owner)
{
    arena_move(baseline->arena, owner);
}

void optp_baseline_free(optp_baseline *baseline)
{
    if (baseline)
        optp_arena_free(baseline->arena);
}

// The largest difference, relative to the largest number; infinity where there is no such measure.
static double error_between(const optp_tensor *want, const optp_tensor *got)
{
    if (want->dtype != got->dtype || want->rank != got->rank || !has_same_shapes(&want, &got, 1))
        return INFINITY;
    double error = 0, scale = 0;
    if (want->dtype == OPTP_NESTED) {
        const optp_tensor *const *left = optp_tensor_bytes(want), *const *right =
                                                                      optp_tensor_bytes(got);
        for (int64_t i = 0; i < want->count; i++)
            error = fmax(error, error_between(left[i], right[i]));
        return error;
    }
    if (!optp_dtype_is_float(want->dtype))
        return optp_tensor_equal(want, got) ? 0 : INFINITY;
    for (int64_t i = 0; i < want->count; i++) {
        double a = optp_float_at(want, i), b = optp_float_at(got, i);
        if (isfinite(a) && isfinite(b)) {
            scale = fmax(scale, fabs(a));
            error = fmax(error, fabs(a - b));
        } else if (a != b && !(isnan(a) && isnan(b))) {
            return INFINITY;
        }
    }
    return error / (scale + 1e-3);
}

static const optp_tensor **feeds_for(const optp_baseline *baseline, const trial *trial,
                                     optp_model *model)
{
    const optp_region *graph = optp_model_graph(model);
    const optp_tensor **feeds =
        OPTP_NEW(scratch(model->context), const optp_tensor *, graph->input_count);
    for (int i = 0; i < baseline->input_names.count; i++) {
        const optp_value *input = input_named(model, baseline->input_names.items[i]);
        if (input)
            feeds[input->index] = trial->inputs[i];
        else if (trial->inputs[i])
            fail(model->context, OPTP_OUTPUTS_DIFFER, "only the first model has the input '%s'",
                 (char *)baseline->input_names.items[i]);
    }
    for (int i = 0; i < graph->input_count; i++)
        if (!feeds[i] && !graph->inputs[i]->tensor)
            fail(model->context, OPTP_OUTPUTS_DIFFER, "only the second model needs the input '%s'",
                 graph->inputs[i]->label.name);
    return feeds;
}

static void require_same_outputs(const optp_baseline *baseline, optp_model *model)
{
    const optp_region *graph = optp_model_graph(model);
    bool agree = graph->sink.operand_count == baseline->output_names.count;
    for (int i = 0; agree && i < graph->sink.operand_count; i++)
        agree = same(optp_region_output_name(graph, i), baseline->output_names.items[i]);
    if (!agree)
        fail(model->context, OPTP_OUTPUTS_DIFFER,
             "the models' outputs differ in their names or their order");
}

static const char *describe_result(optp_arena *arena, const optp_tensor *want,
                                   const optp_tensor *got, double error)
{
    const char *wanted = optp_type_text(arena, optp_type_of_tensor(arena, want));
    const char *given = optp_type_text(arena, optp_type_of_tensor(arena, got));
    if (!same(wanted, given))
        return optp_format(arena, "%s became %s", wanted, given);
    if (isinf(error))
        return optp_format(arena, "%s, %s", wanted,
                           optp_dtype_is_float(want->dtype) ? "NaN or infinity differs"
                                                            : "elements differ");
    return optp_format(arena, "%s, error %.2g", wanted, error);
}

bool optp_baseline_compare(const optp_baseline *baseline, optp_model *model, double tolerance)
{
    ENTER_API(baseline ? optp_model_context(model) : NULL, false);
    optp_context *context = model->context;
    optp_arena *arena = scratch(context);
    require_same_outputs(baseline, model);
    require_kernels(model);
    if (tolerance < 0)
        tolerance = baseline->uses_half_precision || uses_half_precision(model) ? 1e-2 : 2e-4;

    const char *first_difference = NULL;
    const optp_tensor **outputs =
        OPTP_NEW(arena, const optp_tensor *, baseline->output_names.count);
    for (const trial *trial = baseline->trials; trial < baseline->trials + baseline->trial_count;
         trial++) {
        const char *failure =
            model_try_run(model, arena, feeds_for(baseline, trial, model), outputs);
        if (failure)
            fail(context, OPTP_OUTPUTS_DIFFER, "the second model fails where the first runs, at %s",
                 failure);
        for (int i = 0; i < baseline->output_names.count; i++) {
            double error = error_between(trial->outputs[i], outputs[i]);
            const char *line =
                optp_format(arena, "'%s': %s", (char *)baseline->output_names.items[i],
                            describe_result(arena, trial->outputs[i], outputs[i], error));
            optp_log(context, OPTP_LOG_NOTICE, "output %s", line);
            if (!(error <= tolerance) && !first_difference)
                first_difference = line;
        }
    }
    if (first_difference)
        fail(context, OPTP_OUTPUTS_DIFFER, "the outputs differ, first %s, where %g is allowed",
             first_difference, tolerance);
    return true;
}
