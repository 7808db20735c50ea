// The verifier: the core's invariants, and each node against its op's signature.
#include "graph/graph.h"

typedef struct {
    optp_context *context;
    int *reads; // by value id
} verifier;

OPTP_NORETURN static void reject(optp_context *context, const optp_node *node, const char *fault,
                                 const char *detail)
{
    fail(context, OPTP_BAD_MODEL, "%s %s%s%s%s", node_describe(scratch(context), node), fault,
         *detail ? " '" : "", detail, *detail ? "'" : "");
}

const char *node_signature_fault(const optp_node *node, const char **detail)
{
    const op_signature *signature = node->op->signature;
    *detail = "";
    if (!signature)
        return NULL;
    for (int i = 0; i < node->operand_count || i < signature->input_count; i++) {
        const op_port *port = signature_input(signature, i);
        if (!port && optp_node_operand(node, i))
            return "has too many operands";
        if (port && !port->optional && !optp_node_operand(node, i)) {
            *detail = port->name;
            return "lacks the operand";
        }
    }
    if (node->result_count > 0 && !signature_output(signature, node->result_count - 1))
        return "has too many results";
    for (int i = 0; i < signature->attribute_count; i++) {
        const op_attribute *declared = &signature->attributes[i];
        const optp_attribute *given = optp_node_attribute(node, declared->name);
        *detail = declared->name;
        if (!given && declared->required)
            return "lacks the attribute";
        if (given && given->kind != declared->kind && !given->reference)
            return "has the wrong kind of attribute";
    }
    return NULL;
}

static void verify_operands(verifier *verifier, const optp_node *node)
{
    for (int i = 0; i < node->operand_count; i++) {
        const optp_use *use = &node->operands[i];
        const optp_value *value = use->value;
        if (!value)
            continue;
        verifier->reads[value->id]++;
        bool defined =
            value->producer ? value->producer->linked : value->is_input || weight_is_linked(value);
        if (!defined || value->erased || !optp_value_reaches(value, node))
            reject(verifier->context, node,
                   "reads a value that is not defined there:", value->label.name);
        if (use->node != node || (use->previous ? use->previous->next : value->first_use) != use)
            reject(verifier->context, node, "is missing from the uses of", value->label.name);
    }
}

static void verify_region(verifier *verifier, const optp_region *region)
{
    for (const optp_node *node = region->first; node; node = node->next) {
        if (node->region != region || !node->linked || node->erased ||
            (node->next && (node->next->previous != node || node->order >= node->next->order)))
            reject(verifier->context, node, "is out of place", "");
        verify_operands(verifier, node);
        for (int i = 0; i < node->result_count; i++) {
            const optp_value *result = node->results[i];
            if (result &&
                (result->producer != node || result->index != i || result->region != region))
                reject(verifier->context, node, "is not the producer of", result->label.name);
        }
        const char *detail, *fault = node->op ? node_signature_fault(node, &detail) : NULL;
        if (fault)
            reject(verifier->context, node, fault, detail);
        EACH_REGION_OF (inner, node)
            verify_region(verifier, inner);
    }
}

static void verify_use_count(const verifier *verifier, const optp_value *value)
{
    if (value && value->use_count != verifier->reads[value->id])
        fail(verifier->context, OPTP_BAD_MODEL, "'%s' lists %d uses but has %d", value->label.name,
             value->use_count, verifier->reads[value->id]);
}

bool optp_model_verify(optp_model *model)
{
    ENTER_API(optp_model_context(model), false);
    verifier verifier = {model->context,
                         OPTP_NEW(scratch(model->context), int, model->value_id_limit)};
    for (int i = 0; i < model->graphs.count; i++)
        verify_region(&verifier, model->graphs.items[i]);
    for (int i = 0; i < model->functions.count; i++)
        verify_region(&verifier, ((const function *)model->functions.items[i])->body);
    OPTP_EACH_WEIGHT (weight, model)
        verify_use_count(&verifier, weight);
    OPTP_EACH_NODE (node, model)
        for (int i = 0; i < node->result_count; i++)
            verify_use_count(&verifier, node->results[i]);
    return true;
}
