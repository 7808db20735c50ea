// Makes checkpoints of the schema's ops, and gives them the behaviours of this folder's tables.
#include <stdlib.h>

#include "base/context.h"
#include "base/text.h"
#include "graph/op.h"
#include "ops/tflite/tflite_ops.h"

static const char schema_ops[] =
#include "ops/generated/tflite_ops.inc"
    ;

static optp_map *ops_by_name(optp_arena *arena)
{
    const tflite_op *const tables[] = {tflite_elementwise_ops, tflite_movement_ops,
                                       tflite_layer_ops, tflite_other_ops};
    optp_map *ops = optp_map_create(arena);
    for (int i = 0; i < OPTP_COUNT(tables); i++)
        for (const tflite_op *op = tables[i]; op->name; op++)
            *optp_map_slot(ops, op->name, strlen(op->name)) = (void *)op;
    return ops;
}

static void register_behaviour(optp_context *context, const char *name, const tflite_op *op)
{
    optp_behaviour *behaviour = OPTP_NEW(&context->arena, optp_behaviour, 1);
    *behaviour = (optp_behaviour){name, op->traits, infer_tflite_op,
                                  op->means || op->compute ? compute_tflite_op : NULL, op};
    optp_register_behaviours(context, behaviour, 1);
}

// Versions differ in the dtypes, ranks and options that a runtime must support, and not in meaning.
static void register_op(optp_context *context, const optp_map *known, const char *line)
{
    optp_arena *arena = &context->arena;
    int length = (int)strcspn(line, " ");
    char *attributes;
    int newest = (int)strtol(line + length, &attributes, 10);
    const tflite_op *op = optp_map_get(known, line, (size_t)length);
    const char *name = optp_format(arena, TFLITE_DOMAIN ".%.*s", length, line);
    const char *signature =
        optp_format(arena, "%s;%.*s; T=any", op ? op->ports : "inputs?*:any -> outputs?*:any",
                    (int)strcspn(attributes, "\n"), attributes);
    optp_checkpoint *checkpoints = OPTP_NEW(arena, optp_checkpoint, newest);
    for (int i = 0; i < newest; i++)
        checkpoints[i] = (optp_checkpoint){name, i + 1, signature};
    const op_family *begun = op_family_find(context, name);
    int done = begun ? begun->version_count : 0;
    optp_register_checkpoints(context, checkpoints + done, newest - done);
    if (op && !(begun && begun->behaviour))
        register_behaviour(context, name, op);
}

// If memory runs out, the next use of these ops takes up the work where it stopped.
static void resume_later(void *user)
{
    optp_context *context = user;
    if (context->error)
        context->register_late_ops = register_tflite_ops;
}

bool register_tflite_ops(optp_context *context)
{
    context->register_late_ops = register_tflite_ops;
    ENTER_API(context, false);
    arena_defer(scratch(context), resume_later, context);
    context->register_late_ops = NULL;
    const optp_map *known = ops_by_name(scratch(context));
    for (const char *line = schema_ops; *line; line = strchr(line, '\n') + 1)
        register_op(context, known, line);
    // With the same names for its arguments, it can stand in for the ONNX op in rules too.
    op_family_find(context, TFLITE_DOMAIN ".TRANSPOSE")->twin =
        op_family_find(context, "Transpose");
    return true;
}
