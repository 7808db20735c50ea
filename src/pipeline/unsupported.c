// The notice that ends a run for a named target: the ops in the result that the target lacks.
#include "base/text.h"
#include "optpipe/infer.h"
#include "pipeline/pipeline.h"
#include "target/target.h"

// As much as tells the user what is missing: the op, its version or its dtypes.
static const char *describe_lack(optp_arena *arena, const optp_target *target,
                                 const optp_node *node)
{
    const optp_op *op = node->op;
    if (!optp_target_has(target, op->name, 0, OPTP_UNDEFINED))
        return op->name;
    const char *dtype = optp_dtype_name(target_dtype_of(node));
    return dtype && optp_target_has(target, op->name, op->version, OPTP_UNDEFINED)
               ? optp_format(arena, "%s for %s", op->name, dtype)
               : optp_format(arena, "%s %d", op->name, op->version);
}

void mention_unsupported_ops(const optp_pipeline *pipeline, optp_model *model)
{
    const optp_target *target = pipeline->target;
    if (!target || same(target->name, OPTP_DEFAULT_TARGET))
        return;
    optp_model_infer(model);
    optp_arena *arena = scratch(pipeline->context);
    optp_map *counts = optp_map_create(arena);
    optp_list slots = {0};
    OPTP_EACH_NODE (node, model) {
        if (node->op->function || optp_target_has_node(target, node))
            continue;
        const char *lack = describe_lack(arena, target, node);
        void **slot = optp_map_slot(counts, lack, strlen(lack));
        if (!*slot) {
            *slot = OPTP_NEW(arena, int, 1);
            optp_list_add(arena, &slots, slot);
        }
        ++*(int *)*slot;
    }
    string_builder list = {.arena = arena};
    for (int i = 0; i < slots.count; i++) {
        void **slot = slots.items[i];
        string_printf(&list, "%s%s (%d)", i ? ", " : "", map_key(slot), *(int *)*slot);
    }
    if (slots.count)
        optp_log(pipeline->context, OPTP_LOG_NOTICE, "the target '%s' lacks what remains of: %s",
                 target->name, list.bytes);
}
