// The pass manager: an ordered list of passes, made by calls or from JSON, and run on a model.
#ifndef OPTPIPE_PIPELINE_H
#define OPTPIPE_PIPELINE_H

#include "optpipe/pass.h"

typedef struct optp_pipeline optp_pipeline;

// One step of a pipeline: a registered pass with its options, or a group that repeats.
typedef struct optp_pass optp_pass;

// Passes

// NULL, with no error, if no pass has the name.
OPTP_API optp_pass *optp_pass_create(optp_context *context, const char *name);

// A step that runs `group` until a round changes nothing. It takes the group over.
OPTP_API optp_pass *optp_pass_create_repeat(optp_pipeline *group, int max_rounds);

// For a pass that is in no pipeline.
OPTP_API void optp_pass_free(optp_pass *pass);

// "repeat" for a group.
OPTP_API const char *optp_pass_name(const optp_pass *pass);

// NULL unless it is a group.
OPTP_API optp_pipeline *optp_pass_group(const optp_pass *pass);
OPTP_API bool optp_pass_set_option(optp_pass *pass, const char *name, double value);

// Pipelines

OPTP_API optp_pipeline *optp_pipeline_create(optp_context *context);

// A built-in pipeline by name, or else a JSON file. docs/pipelines.md has the format.
OPTP_API optp_pipeline *optp_pipeline_load(optp_context *context, const char *name_or_path);
OPTP_API optp_pipeline *optp_pipeline_parse(optp_context *context, const char *json, size_t size);
OPTP_API void optp_pipeline_free(optp_pipeline *pipeline);

// The pipeline takes the pass over.
OPTP_API bool optp_pipeline_add(optp_pipeline *pipeline, optp_pass *pass);
OPTP_API bool optp_pipeline_insert(optp_pipeline *pipeline, int index, optp_pass *pass);

// An unknown name is an error that suggests the nearest.
OPTP_API bool optp_pipeline_add_named(optp_pipeline *pipeline, const char *name);

// Both free the passes that they take out.
OPTP_API bool optp_pipeline_remove(optp_pipeline *pipeline, int index);
OPTP_API void optp_pipeline_clear(optp_pipeline *pipeline);

OPTP_API int optp_pipeline_count(const optp_pipeline *pipeline);
OPTP_API optp_pass *optp_pipeline_at(const optp_pipeline *pipeline, int index); // NULL past the end

// The index of the first step with this name, or -1.
OPTP_API int optp_pipeline_find(const optp_pipeline *pipeline, const char *name);

// Running

// The target is borrowed, and must outlast the runs. NULL is OPTP_DEFAULT_TARGET.
OPTP_API void optp_pipeline_set_target(optp_pipeline *pipeline, const optp_target *target);

// Leaves out a pass or a rule wherever it stands. An unknown name is an error.
OPTP_API bool optp_pipeline_skip(optp_pipeline *pipeline, const char *pass_or_rule);

// Logs each place where a rule, or any rule of a pass, fires or declines.
OPTP_API bool optp_pipeline_explain(optp_pipeline *pipeline, const char *pass_or_rule);

// Declines every rewrite after this many. A negative count is no limit.
OPTP_API void optp_pipeline_stop_after(optp_pipeline *pipeline, int64_t rewrites);

// Runs the verifier after each pass.
OPTP_API void optp_pipeline_verify_each(optp_pipeline *pipeline, bool verify);

// Called around each step; a group is one step. Returning false cancels the run, and so does an
// error in the context. Library calls return to a hook even when they fail.
typedef bool optp_hook_fn(void *user, const optp_pass *step, int index, optp_model *model);

// Either may be NULL. Hooks are called in the order in which they were added.
OPTP_API bool optp_pipeline_add_hooks(optp_pipeline *pipeline, optp_hook_fn *before,
                                      optp_hook_fn *after, void *user);

// Checks the passes' op versions against the model, and then runs them in order. After a failure
// the model is whole, with the rewrites made so far.
OPTP_API bool optp_pipeline_run(optp_pipeline *pipeline, optp_model *model);

// What the last run did. Both last until the next run.

typedef struct {
    const char *op;
    int before, after; // nodes, at every depth and with calls of functions expanded
    int version;       // as last seen; 0 if it has none
} optp_op_count;

// A list of optp_op_count, by name.
OPTP_API const optp_list *optp_pipeline_op_counts(const optp_pipeline *pipeline);

// As JSON; docs/pipelines.md has the format.
OPTP_API const char *optp_pipeline_report(optp_pipeline *pipeline);

#endif
