// What a value is beyond its elements: its quantization and, in TFLite, its place at a graph's
// edge.
#include "rewrite/rewriter.h"

bool is_new(const optp_value *value)
{
    return value->producer ? !value->producer->linked
                           : !value->is_input && !weight_is_linked(value);
}

bool may_touch(const optp_rewriter *rw, const optp_node *node)
{
    if (!rw->is_tflite || rw->rule->pass->def->flags & OPTP_MATCHES_QUANTIZED)
        return true;
    for (int i = 0; i < node->operand_count || i < node->result_count; i++)
        if (optp_is_quantized(optp_node_operand(node, i)) ||
            optp_is_quantized(optp_node_result(node, i)))
            return false;
    return true;
}

// A cast's dtype is told by its result alone.
static bool declared_dtypes_differ(const optp_value *a, const optp_value *b)
{
    return a->label.declared && b->label.declared &&
           a->label.declared->dtype != b->label.declared->dtype;
}

const char *identity_fault(const optp_rewriter *rw, const replacement *r)
{
    const optp_value *old_value = r->old_value, *heir = r->new_value;
    if (!rw->is_tflite || !old_value || !heir)
        return NULL;
    bool inherits = !r->use && heir->producer && is_new(heir) &&
                    rw->rule->pass->def->flags & OPTP_MATCHES_QUANTIZED;
    if (!inherits && !optp_same_quantization(old_value, heir))
        return "the replacement is quantized differently";
    if (old_value->label.is_variable || heir->label.is_variable || old_value->label.is_sealed)
        return "a tensor that changes, or is not plain numbers, would be replaced";
    if (r->use)
        return NULL;
    if (declared_dtypes_differ(old_value, heir))
        return "the replacement has another dtype";
    // A tensor has one name, and there is no op that only copies.
    if (optp_value_fills_output(old_value) && (!heir->producer || optp_value_fills_output(heir)))
        return "an output would lose its own tensor";
    return NULL;
}

const char *dialect_fault(const optp_rewriter *rw, const optp_node *node)
{
    if (!node->is_copy && rw->is_tflite != op_is_tflite(node->op))
        return "the op is of another format";
    return may_touch(rw, node) ? NULL : "the pass does not take quantized values";
}

void inherit_result_types(const optp_rewriter *rw, optp_node *node, const optp_node *like)
{
    for (int i = 0; rw->is_tflite && node->op == like->op && i < node->result_count; i++) {
        const optp_value *old = optp_node_result(like, i);
        if (!old)
            continue;
        value_label *label = &node->results[i]->label;
        label->quantization = old->label.quantization;
        label->declared =
            optp_type_create(rw->model->arena, optp_value_type(old)->dtype, OPTP_UNRANKED, NULL);
    }
}
