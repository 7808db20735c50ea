// The edits that steps make. They are direct, since the rewriter works within one opset.
#include "base/text.h"
#include "opset/move.h"

void put_operand(optp_node *node, int index, optp_value *value)
{
    if (index >= node->operand_count) {
        optp_use *old = node->operands;
        int old_count = node->operand_count;
        node->operands = OPTP_NEW(node->region->model->arena, optp_use, index + 1);
        node->operand_count = index + 1;
        for (int i = 0; i <= index; i++)
            node->operands[i].node = node;
        for (int i = 0; i < old_count; i++) {
            node_set_operand(node, i, old[i].value);
            use_unlink(&old[i]);
        }
    }
    node_set_operand(node, index, value);
    while (node->operand_count && !node->operands[node->operand_count - 1].value)
        node->operand_count--;
}

void put_int(optp_node *node, const char *name, int64_t number)
{
    node_set_attribute(node, name, optp_tensor_of_int(node->region->model->arena, number));
}

void put_text(optp_node *node, const char *name, const char *text)
{
    node_set_attribute(node, name, optp_tensor_of_text(node->region->model->arena, text));
}

void drop_attribute(optp_node *node, const char *name)
{
    int kept = 0;
    for (int i = 0; i < node->attribute_count; i++)
        if (!same(node->attributes[i].name, name))
            node->attributes[kept++] = node->attributes[i];
    node->attribute_count = kept;
}

static optp_node *add_before(move *m, optp_node *place, const char *type, optp_value *first,
                             optp_value *second)
{
    const optp_op *op = model_op(place->region->model, m->imports, "", type, "");
    optp_node *node = node_create(place->region, op, !!first + !!second, 1);
    for (int i = 0; i < node->operand_count; i++)
        node_set_operand(node, i, i ? second : first);
    node_add_result(node, 0, "");
    node_link(node, place);
    return node;
}

optp_node *add_node(move *m, const char *type, optp_value *first, optp_value *second)
{
    return add_before(m, m->node, type, first, second);
}

optp_value *add_value(move *m, const char *type, optp_value *first, optp_value *second)
{
    return add_node(m, type, first, second)->results[0];
}

optp_value *add_constant(move *m, const optp_tensor *tensor)
{
    optp_node *node = add_node(m, "Constant", NULL, NULL);
    node_set_attribute(node, "value", tensor);
    return node->results[0];
}

optp_node *add_follower(move *m, const char *type, optp_value *second)
{
    optp_value *result = m->node->results[0];
    optp_node *follower =
        add_before(m, m->node->next, type, node_add_result(m->node, 0, ""), second);
    follower->results[0] = result;
    result->producer = follower;
    return follower;
}
