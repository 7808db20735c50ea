// Fills a new context with everything that comes with optpipe.
#include "builtins/builtins.h"

#include "base/context.h"
#include "formats/format.h"
#include "pipeline/pipeline.h"

static bool register_builtins(optp_context *context)
{
    ENTER_API(context, false);
    register_onnx_checkpoints(context);
    register_vendor_checkpoints(context);
    for (const behaviour_table *const *family = builtin_families; *family; family++)
        optp_register_behaviours(context, (*family)->behaviours, (*family)->count);
    context->register_late_ops = register_tflite_ops;
    register_formats(context);
    for (const optp_pass_def *const *pass = builtin_passes; *pass; pass++)
        register_builtin_pass(context, *pass);
    register_announced_passes(context);
    for (const builtin_file *file = builtin_pipelines; file->name; file++)
        registry_add(context, &context->pipelines, "pipeline", file->name, file->text);
    for (const builtin_file *file = builtin_targets; file->name; file++)
        registry_add(context, &context->targets, "target", file->name, file->text);
    return true;
}

optp_context *optp_context_create(const optp_allocator *allocator)
{
    optp_context *context = context_create_bare(allocator);
    if (register_builtins(context) || optp_error(context) != OPTP_OUT_OF_MEMORY)
        return context;
    optp_context_free(context);
    return NULL;
}
