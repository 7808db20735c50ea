// Values and their use lists.
#include <string.h>

#include "graph/graph.h"

optp_value *value_create(optp_region *region, const char *name)
{
    optp_model *model = region->model;
    optp_value *value = OPTP_NEW(model->part_arena, optp_value, 1);
    value->label.name = name ? name : "";
    value->region = region;
    value->id = model->value_id_limit++;
    return value;
}

void value_set_tensor(optp_value *value, const optp_tensor *tensor)
{
    value->tensor = tensor;
    // A weight without bytes is filled in at run time, under any shape.
    const optp_type *declared = value->label.declared;
    if (value->label.is_sealed && declared)
        value->type =
            optp_type_create(value->region->model->arena, declared->dtype,
                             tensor->count ? declared->rank : OPTP_UNRANKED, declared->dims);
    else if (!value->is_input)
        value->type = optp_type_of_tensor(value->region->model->arena, tensor);
}

void use_link(optp_use *use)
{
    optp_value *value = use->value;
    if (!value)
        return;
    use->previous = NULL;
    use->next = value->first_use;
    if (use->next)
        use->next->previous = use;
    value->first_use = use;
    value->use_count++;
}

void use_unlink(optp_use *use)
{
    optp_value *value = use->value;
    if (!value)
        return;
    *(use->previous ? &use->previous->next : &value->first_use) = use->next;
    if (use->next)
        use->next->previous = use->previous;
    value->use_count--;
}

void value_replace_uses(optp_value *old_value, optp_value *new_value)
{
    while (old_value != new_value && old_value->first_use) {
        optp_use *use = old_value->first_use;
        node_set_operand(use->node, optp_use_index(use), new_value);
    }
}

int optp_value_id(const optp_value *value)
{
    return value->id;
}

const char *optp_value_name(const optp_value *value)
{
    return value->label.name;
}

optp_node *optp_value_producer(const optp_value *value)
{
    return value ? value->producer : NULL;
}

int optp_value_index(const optp_value *value)
{
    return value->index;
}

optp_region *optp_value_region(const optp_value *value)
{
    return value->producer || value->is_input ? value->region : NULL;
}

const optp_region *optp_weight_scope(const optp_value *weight)
{
    const optp_model *model = weight->region->model;
    if (lists_weights_as_inputs(model) && !optp_model_is_tflite(model))
        return optp_model_graph(model);
    const optp_region *scope = weight->region->sink.erased ? NULL : weight->region;
    for (const optp_use *use = weight->first_use; use && (!scope || scope->owner);
         use = use->next) {
        if (!scope)
            scope = use->node->region;
        while (scope->owner && !optp_region_encloses(scope, use->node->region))
            scope = scope->owner->region;
    }
    return scope;
}

bool optp_value_is_input(const optp_value *value)
{
    return value->is_input;
}

const optp_tensor *optp_value_constant(const optp_value *value)
{
    bool constant = value && value->tensor && !value->is_input && !value->label.is_sealed &&
                    !record_of(value->tensor)->opaque;
    return constant ? value->tensor : NULL;
}

bool optp_is_quantized(const optp_value *value)
{
    return value && value->label.quantization.size;
}

bool optp_same_quantization(const optp_value *a, const optp_value *b)
{
    if (!optp_is_quantized(a) || !optp_is_quantized(b))
        return optp_is_quantized(a) == optp_is_quantized(b);
    optp_text left = a->label.quantization, right = b->label.quantization;
    return left.size == right.size && !memcmp(left.bytes, right.bytes, left.size);
}

const optp_type *optp_value_type(const optp_value *value)
{
    static const optp_type nothing_known = {.rank = OPTP_UNRANKED};
    return value && value->type ? value->type : &nothing_known;
}

const optp_type *optp_value_declared_type(const optp_value *value)
{
    return value->label.declared;
}

bool optp_value_reaches(const optp_value *value, const optp_node *node)
{
    const optp_region *home = optp_value_region(value);
    if (!home)
        return true;
    while (node && node->region != home)
        node = node->region->owner;
    return node && (!value->producer || optp_node_precedes(value->producer, node));
}

bool optp_value_fills_output(const optp_value *value)
{
    OPTP_EACH_USE (use, value)
        if (!optp_use_node(use))
            return true;
    return false;
}

int optp_value_use_count(const optp_value *value)
{
    return value ? value->use_count : 0;
}

optp_use *optp_value_first_use(const optp_value *value)
{
    return value ? value->first_use : NULL;
}

optp_use *optp_use_next(const optp_use *use)
{
    return use->next;
}

optp_node *optp_use_node(const optp_use *use)
{
    return use->node->op ? use->node : NULL;
}

int optp_use_index(const optp_use *use)
{
    return (int)(use - use->node->operands);
}

optp_node *optp_value_sole_user(const optp_value *value)
{
    return optp_value_use_count(value) == 1 ? optp_use_node(value->first_use) : NULL;
}
