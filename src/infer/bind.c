// Reading a function's body as one call makes it, without changing the body.
#include "base/text.h"
#include "infer/call.h"

static bool is_left_out(const optp_value *value, const optp_node *caller)
{
    return value && value->is_input && value->region == caller->op->function->body &&
           !optp_node_operand(caller, value->index);
}

static bool depends_on_caller(const optp_node *node, const optp_node *caller)
{
    for (int i = 0; i < node->attribute_count; i++)
        if (node->attributes[i].reference)
            return true;
    for (int i = 0; i < node->operand_count; i++)
        if (is_left_out(node->operands[i].value, caller))
            return true;
    return false;
}

// The caller's attribute, or else the function's default, or else NULL.
static const optp_attribute *argument_named(const optp_node *caller, const char *name)
{
    const function *callee = caller->op->function;
    const optp_attribute *given = optp_node_attribute(caller, name);
    for (int i = 0; !given && i < callee->parameter_count; i++)
        if (same(callee->parameters[i].name, name) && callee->parameters[i].kind)
            given = &callee->parameters[i];
    return given;
}

const optp_node *node_bound_to(optp_arena *arena, const optp_node *node, const optp_node *caller)
{
    if (!caller || !depends_on_caller(node, caller))
        return node;
    optp_node *bound = arena_copy(arena, node, sizeof *node);
    bound->operands = OPTP_NEW(arena, optp_use, node->operand_count);
    for (int i = 0; i < node->operand_count; i++)
        if (!is_left_out(node->operands[i].value, caller))
            bound->operands[i] = node->operands[i];

    bound->attributes = OPTP_NEW(arena, optp_attribute, node->attribute_count);
    bound->attribute_count = 0;
    for (int i = 0; i < node->attribute_count; i++) {
        const optp_attribute *own = &node->attributes[i];
        const optp_attribute *meant = own->reference ? argument_named(caller, own->reference) : own;
        if (!meant)
            continue;
        if (meant != own && meant->region_count)
            return NULL;
        bound->attributes[bound->attribute_count] = *meant;
        bound->attributes[bound->attribute_count++].name = own->name;
    }
    return bound;
}
