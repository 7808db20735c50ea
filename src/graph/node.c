// Nodes: their operands and results, and their place in a region.
#include "base/text.h"
#include "graph/graph.h"

optp_node *node_create(optp_region *region, const optp_op *op, int operand_count, int result_count)
{
    optp_model *model = region->model;
    optp_node *node = OPTP_NEW(model->node_arena, optp_node, 1);
    node->op = op;
    node->name = "";
    node->region = region;
    node->operands = OPTP_NEW(model->part_arena, optp_use, operand_count);
    node->operand_count = operand_count;
    for (int i = 0; i < operand_count; i++)
        node->operands[i].node = node;
    node->results = OPTP_NEW(model->part_arena, optp_value *, result_count);
    node->result_count = result_count;
    node->id = model->node_id_limit++;
    return node;
}

optp_value *node_add_result(optp_node *node, int index, const char *name)
{
    optp_value *result = value_create(node->region, name);
    result->producer = node;
    result->index = index;
    node->results[index] = result;
    return result;
}

void node_set_operand(optp_node *node, int index, optp_value *value)
{
    optp_use *use = &node->operands[index];
    if (node->linked)
        use_unlink(use);
    use->value = value;
    if (node->linked)
        use_link(use);
}

// Gives a new node its number. Where there is no gap, the nodes after it are spread out over the
// first stretch that is sparse enough, which takes logarithmic time on average.
static void assign_order(optp_node *node)
{
    const uint64_t usual_gap = (uint64_t)1 << 32;
    uint64_t low = node->previous ? node->previous->order : 0, count = 1;
    optp_node *end = node->next;
    for (; end->op && end->order - low <= count * count; end = end->next)
        count++;
    uint64_t gap = end->op ? (end->order - low) / (count + 1) : usual_gap;
    for (; node != end; node = node->next)
        node->order = low += gap;
}

void node_insert(optp_node *node, optp_node *before)
{
    node->previous = before->previous;
    node->next = before;
    *(node->previous ? &node->previous->next : &node->region->first) = node;
    before->previous = node;
    assign_order(node);
}

void node_detach(optp_node *node)
{
    *(node->previous ? &node->previous->next : &node->region->first) = node->next;
    node->next->previous = node->previous;
}

static void add_uses(optp_node *node)
{
    if (node->linked)
        return;
    node->linked = true;
    for (int i = 0; i < node->operand_count; i++)
        use_link(&node->operands[i]);
    EACH_REGION_OF (region, node)
        for (optp_node *inner = region->first; inner; inner = inner->next)
            add_uses(inner);
}

void node_link(optp_node *node, optp_node *before)
{
    node_insert(node, before);
    add_uses(node);
}

static void drop_uses(optp_node *node)
{
    for (int i = 0; node->linked && i < node->operand_count; i++)
        use_unlink(&node->operands[i]);
    for (int i = 0; i < node->result_count; i++)
        if (node->results[i])
            node->results[i]->erased = true;
    node->linked = false;
    node->erased = true;
    EACH_REGION_OF (region, node)
        for (optp_node *inner = region->first; inner; inner = inner->next)
            drop_uses(inner);
}

void node_erase(optp_node *node)
{
    node_detach(node);
    drop_uses(node);
}

static void add_outer_reads(optp_arena *arena, const optp_node *reader, int depth, optp_list *reads)
{
    for (int i = 0; i < reader->operand_count; i++) {
        const optp_value *value = reader->operands[i].value;
        if (value && (!optp_value_region(value) || value->region->depth <= depth))
            optp_list_add(arena, reads, value);
    }
    EACH_REGION_OF (region, reader)
        for (const optp_node *inner = region->first; inner; inner = inner->next)
            add_outer_reads(arena, inner, depth, reads);
}

void node_outer_reads(optp_arena *arena, const optp_node *node, optp_list *reads)
{
    reads->count = 0;
    add_outer_reads(arena, node, node->region->depth, reads);
}

optp_list optp_outer_reads(optp_arena *arena, const optp_node *node)
{
    optp_list reads = {0};
    node_outer_reads(arena, node, &reads);
    return reads;
}

const char *node_describe(optp_arena *arena, const optp_node *node)
{
    if (!node->op)
        return optp_format(arena, "an output of '%s'", node->region->name);
    if (*node->name)
        return optp_format(arena, "%s '%s'", node->op->name, node->name);
    for (int i = 0; i < node->result_count; i++)
        if (node->results[i] && *node->results[i]->label.name)
            return optp_format(arena, "%s that makes '%s'", node->op->name,
                               node->results[i]->label.name);
    return optp_format(arena, "an unnamed %s", node->op->name);
}

optp_node *optp_node_next(const optp_node *node)
{
    optp_node *next = node->next;
    while (next->erased && next->op)
        next = next->next;
    return next->op ? next : NULL;
}

optp_region *optp_node_region(const optp_node *node)
{
    return node->region;
}

int optp_node_id(const optp_node *node)
{
    return node->id;
}

const char *optp_node_name(const optp_node *node)
{
    return node->name;
}

const optp_op *optp_node_op(const optp_node *node)
{
    return node->op;
}

bool optp_node_is_erased(const optp_node *node)
{
    return node->erased;
}

bool optp_node_is(const optp_node *node, const char *op_name)
{
    const op_family *family = node ? node->op->family : NULL;
    return family &&
           (same(node->op->name, op_name) || (family->twin && same(family->twin->name, op_name)));
}

static bool is_among(const char *name, const char *names)
{
    for (const char *at = names;; at++) {
        const char *rest = name;
        while (*rest && *rest == *at)
            rest++, at++;
        if (!*rest && (!*at || *at == '|'))
            return true;
        if (!(at = strchr(at, '|')))
            return false;
    }
}

bool op_is_any(const optp_op *op, const char *names)
{
    return op->family && (is_among(op->name, names) ||
                          (op->family->twin && is_among(op->family->twin->name, names)));
}

bool optp_node_is_any(const optp_node *node, const char *op_names)
{
    return node && op_is_any(node->op, op_names);
}

bool optp_node_has_trait(const optp_node *node, unsigned traits)
{
    return node && (node->op->traits & traits);
}

bool optp_node_precedes(const optp_node *a, const optp_node *b)
{
    return a->order < b->order;
}

int optp_node_operand_count(const optp_node *node)
{
    return node->operand_count;
}

optp_value *optp_node_operand(const optp_node *node, int index)
{
    return index >= 0 && index < node->operand_count ? node->operands[index].value : NULL;
}

int optp_node_result_count(const optp_node *node)
{
    return node->result_count;
}

optp_value *optp_node_result(const optp_node *node, int index)
{
    return node && index >= 0 && index < node->result_count ? node->results[index] : NULL;
}

bool optp_node_is_read(const optp_node *node)
{
    for (int i = 0; i < node->result_count; i++)
        if (optp_value_use_count(node->results[i]))
            return true;
    return false;
}
