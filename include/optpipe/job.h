// Optimizing as the command does, from options as text.
//
// `options` ends in NULL, and may be NULL. Each is one of the command's flags without its dashes,
// with any value after a '=': "target=onnxruntime", "input-shape=x:1,3,224,224", "freeze-weights".
// "format=NAME" gives the format of a buffer, which is "onnx" otherwise. docs/command.md lists
// them.
#ifndef OPTPIPE_JOB_H
#define OPTPIPE_JOB_H

#include "optpipe/io.h"
#include "optpipe/pipeline.h"

// From a buffer into a buffer; give the result back with optp_buffer_free.
OPTP_API bool optp_optimize(optp_context *context, const void *bytes, size_t size,
                            const char *const *options, optp_buffer *result);

// `in` may be `out`.
OPTP_API bool optp_optimize_file(optp_context *context, const char *in, const char *out,
                                 const char *const *options);

// Fails with OPTP_OUTPUTS_DIFFER unless the two compute the same; see check.h. The options are
// "input=NAME=FILE.npy" and "tolerance=NUMBER".
OPTP_API bool optp_check_files(optp_context *context, const char *a, const char *b,
                               const char *const *options);

// Optimizing in steps, for a host that wants the model or the pipeline in between.
typedef struct optp_job optp_job;

// Checks the options, and loads the plugins, the pipeline and the target that they name.
OPTP_API optp_job *optp_job_create(optp_context *context, const char *const *options);
OPTP_API void optp_job_free(optp_job *job);

// It belongs to the job.
OPTP_API optp_pipeline *optp_job_pipeline(const optp_job *job);

// Changes the model's inputs and opset as asked, runs the pipeline, and checks if asked.
OPTP_API bool optp_job_run(optp_job *job, optp_model *model);
OPTP_API bool optp_job_save(const optp_job *job, optp_model *model, const char *path);

#endif
