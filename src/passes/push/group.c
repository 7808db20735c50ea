// Finds a group, and what it reads.
#include "group.h"

#include <stdlib.h>

bool group_has(const group *g, const optp_node *node)
{
    return node && optp_node_id(node) < g->id_limit && g->group_of[optp_node_id(node)] == g->number;
}

bool group_is_bordered_by(const group *g, const optp_node *node, int rank, int64_t *perm)
{
    return optp_read_perm(node, perm) == rank && optp_understands(g->rw, node) &&
           optp_node_region(node) == optp_node_region(g->members.items[0]);
}

bool is_needed_as_it_is(const group *g, const optp_value *result, int rank)
{
    int64_t perm[OPTP_MAX_RANK];
    OPTP_EACH_USE (use, result)
        if (!group_has(g, optp_use_node(use)) &&
            !group_is_bordered_by(g, optp_use_node(use), rank, perm))
            return true;
    return false;
}

static void admit(group *g, optp_node *node, const optp_region *region)
{
    if (!node || optp_node_id(node) >= g->id_limit || g->group_of[optp_node_id(node)] ||
        optp_node_region(node) != region || optp_layout_rank(node) != g->rank ||
        !optp_understands(g->rw, node))
        return;
    g->group_of[optp_node_id(node)] = g->number;
    optp_list_add(optp_scratch(g->rw), &g->members, node);
}

static void admit_users(group *g, const optp_value *value, const optp_region *region)
{
    OPTP_EACH_USE (use, value)
        if (optp_use_node(use) && optp_rank(value) == g->rank)
            admit(g, optp_use_node(use), region);
}

// A Transpose goes only if all of its users change, so they belong together.
static void admit_around(group *g, const optp_node *transpose)
{
    const optp_region *region = optp_node_region(transpose);
    optp_map *seen = optp_map_create(optp_scratch(g->rw));
    for (int next = 0; next < g->members.count; next++) {
        const optp_node *node = g->members.items[next];
        for (int i = 0; i < optp_node_result_count(node); i++)
            admit_users(g, optp_node_result(node, i), region);
        for (int i = 0; i < optp_layout_operand_count(node); i++) {
            optp_value *operand = optp_node_operand(node, i);
            optp_node *producer = optp_value_producer(operand);
            if (!producer || optp_rank(operand) != g->rank || optp_node_region(producer) != region)
                continue;
            admit(g, producer, region);
            if (optp_node_is(producer, "Transpose") && !*slot_of(seen, operand)) {
                *slot_of(seen, operand) = operand;
                admit_users(g, operand, region);
            }
        }
    }
}

static int in_graph_order(const void *a, const void *b)
{
    const optp_node *left = *(void *const *)a, *right = *(void *const *)b;
    return left == right ? 0 : optp_node_precedes(left, right) ? -1 : 1;
}

bool group_gather(group *g, const optp_node *transpose, optp_node *seed)
{
    admit(g, seed, optp_node_region(transpose));
    if (!g->members.count)
        return false;
    admit_around(g, transpose);
    qsort((void *)g->members.items, (size_t)g->members.count, sizeof(void *), in_graph_order);
    return true;
}

// Whether rebuilding the group replaces the value.
static bool is_replaced(const group *g, const optp_value *value)
{
    const optp_node *producer = optp_value_producer(value);
    if (optp_node_is(producer, "Transpose"))
        producer = optp_value_producer(optp_node_operand(producer, 0));
    return group_has(g, producer);
}

bool group_list_inputs(group *g)
{
    g->inner_uses = optp_map_create(optp_scratch(g->rw));
    for (int next = 0; next < g->members.count; next++) {
        const optp_node *node = g->members.items[next];
        for (int i = 0; i < optp_node_operand_count(node); i++) {
            optp_value *operand = optp_node_operand(node, i);
            const optp_node *producer = optp_value_producer(operand);
            bool is_data = operand && i < optp_layout_operand_count(node);
            if (is_data && group_has(g, producer) && optp_rank(operand) == g->rank)
                continue;
            if (is_replaced(g, operand) || (optp_node_is(producer, "Transpose") &&
                                            is_replaced(g, optp_node_operand(producer, 0))))
                return false;
            if (!is_data)
                continue;
            void **uses = slot_of(g->inner_uses, operand);
            if (!*uses) {
                *uses = OPTP_NEW(optp_scratch(g->rw), int, 1);
                optp_list_add(optp_scratch(g->rw), &g->inputs, operand);
            }
            ++*(int *)*uses;
        }
    }
    return true;
}
