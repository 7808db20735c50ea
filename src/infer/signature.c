// Holding a call against its op's signature, so that rules and kernels need not.
#include "infer/call.h"

#define CONTAINER_BITS (SEQUENCE_BIT | OPTIONAL_BIT | MAP_BIT)

static bool is_typed_tensor(const optp_type *type)
{
    return type && type->kind == OPTP_TYPE_TENSOR && type->dtype != OPTP_UNDEFINED;
}

static bool port_takes(const op_port *port, const optp_type *type, bool mixed_floats)
{
    if (type->kind == OPTP_TYPE_UNKNOWN)
        return true;
    if (type->kind != OPTP_TYPE_TENSOR)
        return type->kind != OPTP_TYPE_SPARSE && port->types & CONTAINER_BITS;
    // At run time, and for some ops in the file too, an optional tensor is just the tensor.
    if (type->dtype == OPTP_UNDEFINED || port->types & OPTIONAL_BIT)
        return true;
    if (type->dtype < 0 || type->dtype >= OPTP_DTYPE_COUNT)
        return false;
    return port->types & DTYPE_BIT(type->dtype) ||
           (mixed_floats && optp_dtype_is_float(type->dtype) &&
            port->types & DTYPE_BIT(OPTP_FLOAT));
}

// The dtype of the first operand under a type variable.
static optp_dtype variable_dtype(const optp_call *call, const char *variable)
{
    const op_signature *signature = call->node->op->signature;
    for (int i = 0; variable && i < call->node->operand_count; i++) {
        const op_port *port = signature_input(signature, i);
        if (port && port->variable == variable && is_typed_tensor(call->inputs[i]))
            return call->inputs[i]->dtype;
    }
    return OPTP_UNDEFINED;
}

bool call_shares_dtype(const optp_call *call, int input, int output)
{
    const op_port *from = signature_input(call->node->op->signature, input);
    const op_port *to = signature_output(call->node->op->signature, output);
    return call->inputs[input] && from && to && from->variable && from->variable == to->variable;
}

static void imply_results(optp_call *call)
{
    const op_port *port = NULL;
    for (int i = 0; i < call->node->result_count; i++) {
        const op_port *previous = port;
        port = signature_output(call->node->op->signature, i);
        if (!port && call->node->results[i])
            optp_give_up(call, "it has too many results");
        optp_type *type = &call->results[i].type;
        if (port && port == previous) {
            *type = call->results[i - 1].type;
        } else if (port && !(port->types & CONTAINER_BITS)) {
            type->kind = OPTP_TYPE_TENSOR;
            type->dtype = variable_dtype(call, port->variable);
            if (type->dtype == OPTP_UNDEFINED)
                type->dtype = type_set_only(port->types);
        }
    }
}

static void check_operands(optp_call *call, bool mixed_floats)
{
    const op_signature *signature = call->node->op->signature;
    const char *variable = NULL;
    optp_dtype bound = OPTP_UNDEFINED;
    for (int i = 0; i < call->node->operand_count || i < signature->input_count; i++) {
        const op_port *port = signature_input(signature, i);
        const optp_type *type = optp_has_input(call, i) ? call->inputs[i] : NULL;
        if (!type && port && !port->optional)
            optp_give_up(call, "an operand is missing");
        if (!type)
            continue;
        if (!port)
            optp_give_up(call, "it has too many operands");
        if (type->rank > OPTP_MAX_RANK)
            optp_give_up(call, "an operand's rank is too high");
        if (!port_takes(port, type, mixed_floats))
            optp_give_up(call, "an operand has a type that the op does not take");
        if (!port->variable || !is_typed_tensor(type))
            continue;
        if (port->variable != variable)
            bound = variable_dtype(call, variable = port->variable);
        if (type->dtype != bound &&
            !(mixed_floats && optp_dtype_is_float(bound) && optp_dtype_is_float(type->dtype)))
            optp_give_up(call, "its operands' dtypes differ");
    }
}

void call_apply_signature(optp_call *call, bool mixed_floats)
{
    const op_signature *signature = call->node->op->signature;
    imply_results(call);
    check_operands(call, mixed_floats);
    for (int i = 0; i < signature->attribute_count; i++)
        if (signature->attributes[i].required &&
            !optp_node_attribute(call->node, signature->attributes[i].name))
            optp_give_up(call, "an attribute is missing");
}
