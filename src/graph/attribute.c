// A node's attributes, and its arguments by name.
#include "base/text.h"
#include "graph/graph.h"

optp_attribute *node_add_attribute(optp_node *node, const char *name, optp_attribute_kind kind)
{
    optp_attribute *attribute =
        APPEND(node->region->model->part_arena, node->attributes, node->attribute_count);
    attribute->name = name;
    attribute->kind = kind;
    return attribute;
}

optp_region *attribute_add_region(optp_node *node, optp_attribute *attribute)
{
    optp_model *model = node->region->model;
    optp_region *region = region_create(model, node);
    *APPEND(model->arena, attribute->regions, attribute->region_count) = region;
    *(node->first_region ? &node->first_region->last_sibling->next_sibling : &node->first_region) =
        region;
    node->first_region->last_sibling = region;
    return region;
}

void node_expose_constant(optp_node *node)
{
    if (!optp_node_is(node, "Constant") || node->attribute_count != 1 || !optp_node_result(node, 0))
        return;
    const optp_attribute *attribute = node->attributes;
    if (attribute->tensor && !attribute->reference && attribute->tensor->dtype != OPTP_NESTED)
        value_set_tensor(node->results[0], attribute->tensor);
}

int optp_node_attribute_count(const optp_node *node)
{
    return node->attribute_count;
}

const optp_attribute *optp_node_attribute_at(const optp_node *node, int index)
{
    return &node->attributes[index];
}

const optp_attribute *optp_node_attribute(const optp_node *node, const char *name)
{
    for (int i = 0; i < node->attribute_count; i++)
        if (same(node->attributes[i].name, name))
            return &node->attributes[i];
    return NULL;
}

int optp_node_region_count(const optp_node *node)
{
    int count = 0;
    EACH_REGION_OF (region, node)
        count++;
    return count;
}

optp_region *optp_node_region_at(const optp_node *node, int index)
{
    EACH_REGION_OF (region, node)
        if (index-- == 0)
            return region;
    return NULL;
}

optp_value *optp_node_operand_named(const optp_node *node, const char *name)
{
    return optp_node_operand(node, signature_input_index(node->op->signature, name));
}

bool optp_node_has_argument(const optp_node *node, const char *name)
{
    return optp_node_attribute(node, name) || optp_node_operand_named(node, name);
}

const optp_tensor *optp_node_argument(const optp_node *node, const char *name)
{
    const optp_attribute *given = optp_node_attribute(node, name);
    if (given)
        return optp_attribute_tensor(given);
    const op_attribute *declared = signature_attribute(node->op->signature, name);
    return declared ? declared->default_value
                    : optp_value_constant(optp_node_operand_named(node, name));
}

int64_t optp_node_int(const optp_node *node, const char *name, int64_t fallback)
{
    const optp_tensor *argument = optp_node_argument(node, name);
    return argument && argument->count ? optp_int_at(argument, 0) : fallback;
}

const char *optp_attribute_name(const optp_attribute *attribute)
{
    return attribute->name;
}

optp_attribute_kind optp_attribute_kind_of(const optp_attribute *attribute)
{
    return attribute->kind;
}

const optp_tensor *optp_attribute_tensor(const optp_attribute *attribute)
{
    const optp_tensor *tensor = attribute && !attribute->reference ? attribute->tensor : NULL;
    return tensor && !record_of(tensor)->opaque && tensor->dtype != OPTP_NESTED ? tensor : NULL;
}

optp_region *optp_attribute_region(const optp_attribute *attribute)
{
    bool single = attribute && attribute->kind == OPTP_ATTRIBUTE_GRAPH && attribute->region_count;
    return single ? attribute->regions[0] : NULL;
}

const optp_type *optp_attribute_type(const optp_attribute *attribute)
{
    return attribute ? attribute->type : NULL;
}

bool optp_attribute_is_default(const optp_node *node, const optp_attribute *attribute)
{
    const op_attribute *declared = signature_attribute(node->op->signature, attribute->name);
    return declared && declared->default_value &&
           optp_tensor_equal(optp_attribute_tensor(attribute), declared->default_value);
}
