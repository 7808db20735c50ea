// A binary search over the numbered rewrites, and a small model that shows the guilty one.
#include <math.h>

#include "base/context.h"
#include "check/feeds.h"
#include "graph/cut.h"
#include "infer/infer.h"
#include "job/job.h"
#include "pipeline/pipeline.h"

typedef struct {
    optp_job *job;
    const char *path;
    optp_judge_fn *judge;
    void *user;
    optp_culprit *culprit;
    optp_list node_ids; // of the main graph's nodes that the rewrite touches; each is an int
} search;

// The job's own model becomes the file after this many rewrites.
static optp_model *model_after(const search *s, int64_t rewrites)
{
    optp_job *job = s->job;
    optp_model_free(job->own_model);
    job->own_model = NULL;
    job->own_model = optp_model_load(job->context, s->path, NULL);
    job_change_interface(job, job->own_model);
    if (!s->judge && !job->baseline)
        job_record_baseline(job, job->own_model, NULL);
    optp_pipeline_stop_after(job->pipeline, rewrites);
    job_rewrite(job, job->own_model);
    return job->own_model;
}

// A judge's failure is its verdict or the host's error, so it must not unwind.
static bool is_right_after(const search *s, int64_t rewrites)
{
    optp_context *context = s->job->context;
    optp_model *model = model_after(s, rewrites);
    scope *own = scope_suspend(context);
    bool is_right = s->judge ? s->judge(s->user, model) : job_compare(s->job, model);
    scope_resume(own);
    if (context->error == OPTP_OUTPUTS_DIFFER)
        optp_clear_error(context);
    if (context->error)
        fail(context, context->error, "the judge failed");
    return is_right;
}

static void note_last_rewrite(void *user, const active_rule *rule, const optp_list *nodes)
{
    search *s = user;
    optp_arena *lasting = &s->job->context->arena;
    s->culprit->pass = optp_format(lasting, "%s", rule->pass->def->name);
    s->culprit->rule = optp_format(lasting, "%s", rule->name);
    for (int i = 0; i < nodes->count; i++) {
        const optp_node *node = nodes->items[i];
        optp_list_add(lasting, &s->culprit->nodes,
                      optp_make_printable((char *)node_describe(lasting, node)));
        while (node->region->owner)
            node = node->region->owner;
        optp_list_add(s->job->arena, &s->node_ids,
                      arena_copy(s->job->arena, &node->id, sizeof node->id));
    }
}

// Large weights are the model's secret, and small ones may be what a rule looks for. Signs stay, so
// that a variance is still one.
static void randomize_weights(optp_model *model)
{
    uint64_t seed = 0;
    OPTP_EACH_WEIGHT (weight, model) {
        const optp_tensor *old = weight->tensor;
        double uniform;
        bool is_structural = optp_dtype_bits(old->dtype) > 8 && !optp_dtype_is_float(old->dtype);
        if (record_of(old)->opaque || is_structural || old->dtype == OPTP_BOOL || old->count < 2 ||
            optp_tensor_is_uniform(old, &uniform))
            continue;
        optp_tensor *fresh = random_tensor(model->arena, old->dtype, old->rank, old->dims, &seed);
        bool has_negatives = false;
        for (int64_t i = 0; i < old->count && !has_negatives; i++)
            has_negatives = optp_float_at(old, i) < 0;
        for (int64_t i = 0; i < old->count && !has_negatives; i++)
            optp_write_floats(fresh, i, 1, &(double){fabs(optp_float_at(fresh, i))});
        value_set_tensor(weight, fresh);
    }
}

static bool is_typed(const optp_value *value)
{
    const optp_type *type = optp_value_type(value);
    return type->kind && (type->dtype || type->kind != OPTP_TYPE_TENSOR);
}

// The values that enter and leave a set of nodes. False if one has no type to declare.
static bool find_border(optp_model *model, const bool *is_inside, optp_list *inputs,
                        optp_list *outputs)
{
    optp_arena *arena = scratch(model->context);
    int *inner_reads = OPTP_NEW(arena, int, model->value_id_limit);
    bool typed = true;
    for (optp_node *node = optp_model_graph(model)->sink.previous; node; node = node->previous) {
        if (!is_inside[node->id])
            continue;
        for (int i = 0; i < node->result_count; i++) {
            const optp_value *result = node->results[i];
            if (result && result->use_count > inner_reads[result->id]) {
                optp_list_add(arena, outputs, result);
                typed = typed && is_typed(result);
            }
        }
        optp_list reads = optp_outer_reads(arena, node);
        for (int i = 0; i < reads.count; i++) {
            const optp_value *value = reads.items[i];
            if (!inner_reads[value->id]++ && !value->tensor &&
                !(value->producer && is_inside[value->producer->id])) {
                optp_list_add(arena, inputs, value);
                typed = typed && is_typed(value);
            }
        }
    }
    return typed && outputs->count;
}

// Every run makes the same nodes in the same order, so their ids carry over.
static void make_reproducer(search *s)
{
    optp_model *model = model_after(s, s->culprit->rewrite - 1);
    bool *is_inside = OPTP_NEW(scratch(model->context), bool, model->node_id_limit);
    for (int i = 0; i < s->node_ids.count; i++)
        if (*(int *)s->node_ids.items[i] < model->node_id_limit)
            is_inside[*(int *)s->node_ids.items[i]] = true;
    infer_model(model, true);
    optp_list inputs = {0}, outputs = {0};
    if (!find_border(model, is_inside, &inputs, &outputs))
        return;
    model_cut(model, &inputs, &outputs);
    randomize_weights(model);
    infer_model(model, true);
    s->culprit->reproducer = model;
    s->job->own_model = NULL;
}

typedef struct {
    optp_context *context;
    optp_log_fn *function;
} saved_log;

static void restore_log(void *saved)
{
    const saved_log *log = saved;
    log->context->log = log->function;
}

bool optp_bisect(optp_context *context, const char *path, const char *const *options,
                 optp_judge_fn *judge, void *user, optp_culprit *culprit)
{
    ENTER_API(context, false);
    *culprit = (optp_culprit){0};
    search s = {job_create(context, options), path, judge, user, culprit};
    bool is_right = is_right_after(&s, -1);
    culprit->rewrite_count = s.job->pipeline->rewrites;
    if (is_right)
        return true;

    // The notices have been given once.
    arena_defer(s.job->arena, restore_log,
                arena_copy(s.job->arena, &(saved_log){context, context->log}, sizeof(saved_log)));
    context->log = NULL;
    if (!is_right_after(&s, 0))
        fail(context, OPTP_OUTPUTS_DIFFER, "the model is judged wrong before any rewrite");
    int64_t right = 0, wrong = culprit->rewrite_count;
    while (wrong - right > 1) {
        int64_t middle = right + (wrong - right) / 2;
        *(is_right_after(&s, middle) ? &right : &wrong) = middle;
    }
    culprit->rewrite = wrong;
    s.job->pipeline->last_rewrite = (rewrite_observer){note_last_rewrite, &s};
    model_after(&s, wrong);
    s.job->pipeline->last_rewrite = (rewrite_observer){0};
    make_reproducer(&s);
    return true;
}
