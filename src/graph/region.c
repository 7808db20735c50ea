// Regions: their inputs and outputs, and walking the nodes in them.
#include "base/text.h"
#include "graph/graph.h"

optp_region *region_create(optp_model *model, optp_node *owner)
{
    int depth = owner ? owner->region->depth + 1 : 0;
    if (depth > MAX_REGION_DEPTH)
        fail(model->context, OPTP_BAD_MODEL, "subgraphs nest more than %d deep", MAX_REGION_DEPTH);
    optp_region *region = OPTP_NEW(model->arena, optp_region, 1);
    *region = (optp_region){
        .model = model, .owner = owner, .name = "", .depth = depth, .first = &region->sink};
    region->sink = (optp_node){.name = "",
                               .region = region,
                               .id = model->node_id_limit++,
                               .order = UINT64_MAX,
                               .linked = true};
    return region;
}

optp_value *region_add_input(optp_region *region, const char *name)
{
    optp_value *input = value_create(region, name);
    input->is_input = true;
    input->index = region->input_count;
    *APPEND(region->model->arena, region->inputs, region->input_count) = input;
    return input;
}

void region_add_output(optp_region *region, value_label label, optp_value *value)
{
    optp_arena *arena = region->model->arena;
    optp_node *sink = &region->sink;
    int count = sink->operand_count;
    if (!label.name)
        label.name = "";
    region->output_labels = arena_grow(arena, region->output_labels, count, sizeof label);
    region->output_labels[count] = label;

    // Uses are linked by address, so they cannot move as arena_grow would move them.
    if (!(count & (count - 1))) {
        optp_use *uses = OPTP_NEW(arena, optp_use, count ? 2 * count : 1);
        for (int i = 0; i < count; i++) {
            uses[i] = sink->operands[i];
            if (sink->linked) {
                use_unlink(&sink->operands[i]);
                use_link(&uses[i]);
            }
        }
        sink->operands = uses;
    }
    sink->operands[sink->operand_count++].node = sink;
    node_set_operand(sink, count, value);
}

int region_count_output_copies(optp_arena *arena, const optp_region *region)
{
    optp_map *first_names = optp_map_create(arena);
    int count = 0;
    for (int i = 0; i < region->sink.operand_count; i++) {
        const optp_value *value = optp_region_output(region, i);
        const char *name = region->output_labels[i].name;
        if (!value)
            continue;
        const char **first =
            (const char **)optp_map_slot(first_names, &value->id, sizeof value->id);
        count +=
            value->region != region || (value->is_input ? !same(value->label.name, name)
                                                        : *first && !(*name && same(*first, name)));
        *first = *first ? *first : name;
    }
    return count;
}

optp_node *optp_region_owner(const optp_region *region)
{
    return region->owner;
}

int optp_region_input_count(const optp_region *region)
{
    return region->input_count;
}

optp_value *optp_region_input(const optp_region *region, int index)
{
    return index >= 0 && index < region->input_count ? region->inputs[index] : NULL;
}

int optp_region_output_count(const optp_region *region)
{
    return region->sink.operand_count;
}

optp_value *optp_region_output(const optp_region *region, int index)
{
    return optp_node_operand(&region->sink, index);
}

const char *optp_region_output_name(const optp_region *region, int index)
{
    return region->output_labels[index].name;
}

const optp_type *optp_region_output_declared_type(const optp_region *region, int index)
{
    return region->output_labels[index].declared;
}

optp_node *optp_region_first_node(const optp_region *region)
{
    return region->first->op ? region->first : NULL;
}

bool optp_region_encloses(const optp_region *outer, const optp_region *inner)
{
    while (inner != outer && inner->owner)
        inner = inner->owner->region;
    return inner == outer;
}

// The first node of a region or of a later sibling.
static optp_node *first_node_from(const optp_region *region)
{
    while (region && !optp_region_first_node(region))
        region = region->next_sibling;
    return region ? region->first : NULL;
}

optp_node *node_walk(const optp_node *node)
{
    optp_node *next = node->erased ? NULL : first_node_from(node->first_region);
    for (; !next && node; node = node->region->owner) {
        if (node->region->sink.erased)
            continue;
        next = optp_node_next(node);
        if (!next)
            next = first_node_from(node->region->next_sibling);
    }
    return next;
}

static optp_node *first_node_of_graphs_from(const optp_model *model, int index)
{
    for (; index < model->graphs.count; index++)
        if (optp_region_first_node(model->graphs.items[index]))
            return optp_region_first_node(model->graphs.items[index]);
    return NULL;
}

optp_node *optp_model_first_node(const optp_model *model)
{
    return first_node_of_graphs_from(model, 0);
}

optp_node *optp_model_next_node(const optp_node *node)
{
    optp_node *next = node_walk(node);
    const optp_model *model = node->region->model;
    for (int i = 0; !next && i < model->graphs.count; i++)
        if (optp_region_encloses(model->graphs.items[i], node->region))
            return first_node_of_graphs_from(model, i + 1);
    return next;
}

optp_node *optp_model_find_node(const optp_model *model, const optp_node *after,
                                const char *op_names)
{
    // Most models lack most ops, and then need no walk.
    bool may_have = after;
    for (int i = 0; !may_have && i < model->met_ops.count; i++)
        may_have = op_is_any(model->met_ops.items[i], op_names);
    if (!may_have)
        return NULL;
    optp_node *node = after ? optp_model_next_node(after) : optp_model_first_node(model);
    while (node && !op_is_any(node->op, op_names))
        node = optp_model_next_node(node);
    return node;
}
