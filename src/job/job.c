// The steps from options to an optimized model, for the command, the one-call API and bindings.
#include "job/job.h"

#include "base/context.h"
#include "base/text.h"
#include "check/run.h"
#include "graph/graph.h"

static optp_external_data external_data_mode(const optp_job *job)
{
    static const char *const modes[] = {"auto", "always", "never", "reuse"};
    for (int i = 0; i < OPTP_COUNT(modes); i++)
        if (same(modes[i], job->options.external_data))
            return (optp_external_data)i;
    fail(job->context, OPTP_BAD_CONFIG, "--external-data is auto, always, never or reuse, not '%s'",
         job->options.external_data);
}

static double tolerance_of(const optp_job *job)
{
    const char *text = job->options.tolerance;
    char *end;
    double tolerance = text ? parse_double(text, &end) : -1;
    if (text && (end == text || *end || !(tolerance >= 0)))
        fail(job->context, OPTP_BAD_CONFIG, "--tolerance needs a number, 0 or more, not '%s'",
             text);
    return tolerance;
}

static void apply_to_each(const optp_job *job, bool (*apply)(optp_pipeline *, const char *),
                          const optp_list *lists)
{
    optp_list names = split_at_commas(job->context, lists);
    for (int i = 0; i < names.count; i++)
        apply(job->pipeline, names.items[i]);
}

static optp_pipeline *load_pipeline(const optp_job *job)
{
    const char *name = job->options.pipeline;
    return optp_pipeline_load(job->context, name ? name : "default");
}

// A pipeline runs again after the conversion, to tidy what that leaves.
static void add_conversion(const optp_job *job)
{
    const job_options *o = &job->options;
    if (!same(o->dtype, "fp16"))
        fail(job->context, OPTP_BAD_CONFIG, "--dtype can only be fp16, not '%s'", o->dtype);
    optp_pipeline_add_named(job->pipeline, "convert-to-fp16");
    if (!o->passes.count)
        optp_pipeline_add(job->pipeline, optp_pass_create_repeat(load_pipeline(job), 1));
}

static void make_pipeline(optp_job *job)
{
    optp_context *context = job->context;
    const job_options *o = &job->options;
    if (o->pipeline && o->passes.count)
        fail(context, OPTP_BAD_CONFIG, "give --pipeline or --passes, not both");
    job->pipeline = o->passes.count ? optp_pipeline_create(context) : load_pipeline(job);
    apply_to_each(job, optp_pipeline_add_named, &o->passes);
    if (o->dtype)
        add_conversion(job);
    apply_to_each(job, optp_pipeline_skip, &o->skipped);
    apply_to_each(job, optp_pipeline_explain, &o->explained);
    optp_pipeline_verify_each(job->pipeline, o->verify_each);
    if (o->stop_after)
        optp_pipeline_stop_after(job->pipeline,
                                 option_number(context, "stop-after", o->stop_after));
    if (o->target)
        job->target = optp_target_load(context, o->target);
    optp_pipeline_set_target(job->pipeline, job->target);
}

static void free_parts(void *owner)
{
    const optp_job *job = owner;
    optp_model_free(job->own_model);
    optp_pipeline_free(job->pipeline);
    optp_target_free(job->target);
}

// One that only checks needs no pipeline.
static optp_job *job_without_pipeline(optp_context *context, const char *const *options)
{
    optp_arena *arena = optp_arena_create(scratch(context));
    optp_job *job = OPTP_NEW(arena, optp_job, 1);
    *job = (optp_job){context, arena, options_read(arena, options)};
    arena_defer(arena, free_parts, job);
    job->tolerance = tolerance_of(job);
    job->saving.external_data = external_data_mode(job);
    for (int i = 0; i < job->options.plugins.count; i++)
        optp_load_plugin(context, job->options.plugins.items[i]);
    if (job->options.assume_opset)
        optp_assume_opset(context,
                          option_number(context, "assume-opset", job->options.assume_opset));
    return job;
}

optp_job *job_create(optp_context *context, const char *const *options)
{
    optp_job *job = job_without_pipeline(context, options);
    make_pipeline(job);
    return job;
}

optp_job *optp_job_create(optp_context *context, const char *const *options)
{
    ENTER_API(context, NULL);
    optp_job *job = job_create(context, options);
    // Being the newest, it is freed before its parts if the context goes first.
    arena_move(job->arena, &context->arena);
    return job;
}

void optp_job_free(optp_job *job)
{
    if (job)
        optp_arena_free(job->arena);
}

optp_pipeline *optp_job_pipeline(const optp_job *job)
{
    return job ? job->pipeline : NULL;
}

static void mention_overridable_inputs(const optp_model *model)
{
    int count = optp_model_overridable_count(model);
    if (count)
        optp_log(optp_model_context(model), OPTP_LOG_NOTICE,
                 "%d weight%s also an input that a caller may override, so not folded or fused; "
                 "--freeze-weights lifts that",
                 count, count == 1 ? " is" : "s are each");
}

void job_change_interface(const optp_job *job, optp_model *model)
{
    optp_list inputs = split_at_commas(job->context, &job->options.cut_inputs);
    optp_list outputs = split_at_commas(job->context, &job->options.cut_outputs);
    if (inputs.count || outputs.count)
        optp_model_cut(model, &inputs, &outputs);
    change_inputs(model, &job->options);
}

void job_record_baseline(optp_job *job, optp_model *model, const optp_model *narrower)
{
    optp_arena *arena = scratch(job->context);
    const optp_list *texts = &job->options.feeds;
    optp_feed *feeds = OPTP_NEW(arena, optp_feed, texts->count);
    for (int i = 0; i < texts->count; i++) {
        const char *text = texts->items[i], *sign = strchr(text, '=');
        if (!sign)
            fail(job->context, OPTP_BAD_CONFIG, "--input takes NAME=FILE.npy, not '%s'", text);
        feeds[i] = (optp_feed){arena_string(arena, text, (size_t)(sign - text)),
                               optp_tensor_load(arena, sign + 1)};
    }
    optp_baseline_free(job->baseline);
    job->baseline = NULL;
    job->baseline = optp_baseline_create(model, narrower, feeds, texts->count);
    baseline_hand_over(job->baseline, job->arena);
}

void job_rewrite(const optp_job *job, optp_model *model)
{
    const job_options *o = &job->options;
    if (o->opset)
        optp_model_raise_opset(model, option_number(job->context, "opset", o->opset), job->target);
    optp_pipeline_run(job->pipeline, model);
    if (optp_pipeline_count(job->pipeline))
        mention_overridable_inputs(model);
}

bool job_compare(const optp_job *job, optp_model *model)
{
    return optp_baseline_compare(job->baseline, model, job->tolerance);
}

bool optp_job_run(optp_job *job, optp_model *model)
{
    ENTER_API(job && model ? job->context : NULL, false);
    job_change_interface(job, model);
    if (job->options.check)
        job_record_baseline(job, model, NULL);
    job_rewrite(job, model);
    return !job->options.check || job_compare(job, model);
}

bool optp_job_save(const optp_job *job, optp_model *model, const char *path)
{
    return job && optp_model_save(model, path, &job->saving);
}

bool optp_optimize(optp_context *context, const void *bytes, size_t size,
                   const char *const *options, optp_buffer *result)
{
    ENTER_API(context, false);
    optp_job *job = job_create(context, options);
    job->own_model = optp_model_load_buffer(context, bytes, size, job->options.format);
    optp_job_run(job, job->own_model);
    return optp_model_save_buffer(job->own_model, NULL, result);
}

bool optp_optimize_file(optp_context *context, const char *in, const char *out,
                        const char *const *options)
{
    ENTER_API(context, false);
    optp_job *job = job_create(context, options);
    job->own_model = optp_model_load(context, in, NULL);
    optp_job_run(job, job->own_model);
    return optp_job_save(job, job->own_model, out);
}

static optp_model *load_for_this_call(optp_context *context, const char *path)
{
    optp_model *model = optp_model_load(context, path, NULL);
    arena_move(model->arena, scratch(context));
    return model;
}

bool optp_check_files(optp_context *context, const char *a, const char *b,
                      const char *const *options)
{
    ENTER_API(context, false);
    optp_job *job = job_without_pipeline(context, options);
    optp_model *first = load_for_this_call(context, a), *second = load_for_this_call(context, b);
    job_record_baseline(job, first, second);
    return job_compare(job, second);
}
