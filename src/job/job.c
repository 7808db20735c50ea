// The steps from options to an optimized model, for the command, the one-call API and bindings.
#include "optpipe/job.h"

#include "base/context.h"
#include "base/text.h"
#include "job/options.h"
#include "optpipe/optpipe.h"

struct optp_job {
    optp_context *context;
    optp_arena *arena;
    job_options options;
    optp_save_options saving;
    optp_pipeline *pipeline;
    optp_target *target;
    optp_model *own_model;
};

static optp_external_data external_data_mode(const optp_job *job)
{
    static const char *const modes[] = {"auto", "always", "never", "reuse"};
    for (int i = 0; i < OPTP_COUNT(modes); i++)
        if (same(modes[i], job->options.external_data))
            return (optp_external_data)i;
    fail(job->context, OPTP_BAD_CONFIG, "--external-data is auto, always, never or reuse, not '%s'",
         job->options.external_data);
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

// It is freed when the innermost public call ends, unless it has been given a longer life.
static optp_job *job_create(optp_context *context, const char *const *options)
{
    optp_arena *arena = optp_arena_create(scratch(context));
    optp_job *job = OPTP_NEW(arena, optp_job, 1);
    *job = (optp_job){context, arena, options_read(arena, options)};
    arena_defer(arena, free_parts, job);
    job->saving.external_data = external_data_mode(job);
    for (int i = 0; i < job->options.plugins.count; i++)
        optp_load_plugin(context, job->options.plugins.items[i]);
    if (job->options.assume_opset)
        optp_assume_opset(context,
                          option_number(context, "assume-opset", job->options.assume_opset));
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

bool optp_job_run(optp_job *job, optp_model *model)
{
    ENTER_API(job && model ? job->context : NULL, false);
    const job_options *o = &job->options;
    change_inputs(model, o);
    if (o->opset)
        optp_model_raise_opset(model, option_number(job->context, "opset", o->opset), job->target);
    optp_pipeline_run(job->pipeline, model);
    if (optp_pipeline_count(job->pipeline))
        mention_overridable_inputs(model);
    return true;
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
