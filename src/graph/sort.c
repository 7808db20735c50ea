// Topological order, by a depth-first search that leaves a sorted region as it is.
#include "graph/graph.h"

typedef enum { UNSEEN, WAITING, PLACED } progress;

// A node, with the nodes of its region that it reads from, directly or through its own regions.
typedef struct {
    optp_node *node;
    optp_list needs;
    int needs_met;
} pending;

static void collect_needs(optp_arena *arena, const optp_region *region, const optp_node *reader,
                          optp_list *needs)
{
    for (int i = 0; i < reader->operand_count; i++) {
        const optp_node *producer = optp_value_producer(reader->operands[i].value);
        if (producer && producer->region == region)
            optp_list_add(arena, needs, producer);
    }
    EACH_REGION_OF(inner, reader)
    for (const optp_node *node = inner->first; node; node = node->next)
        collect_needs(arena, region, node, needs);
}

static bool is_sorted(optp_arena *arena, const optp_region *region)
{
    optp_list needs = {0};
    EACH_NODE_IN (node, region) {
        needs.count = 0;
        collect_needs(arena, region, node, &needs);
        for (int i = 0; i < needs.count; i++)
            if (!optp_node_precedes(needs.items[i], node))
                return false;
    }
    return true;
}

// Appends `start` to the region, after all that it needs.
static void place(optp_arena *arena, optp_node *start, uint8_t *progress_of, optp_list *stack)
{
    optp_region *region = start->region;
    for (optp_node *next = start; next || stack->count;) {
        if (next && progress_of[next->id] == WAITING)
            fail(arena->context, OPTP_BAD_MODEL, "the graph has a cycle through %s",
                 node_describe(arena, next));
        if (next && progress_of[next->id] == UNSEEN) {
            pending *entered = OPTP_NEW(arena, pending, 1);
            entered->node = next;
            collect_needs(arena, region, next, &entered->needs);
            optp_list_add(arena, stack, entered);
            progress_of[next->id] = WAITING;
        }
        pending *top = stack->items[stack->count - 1];
        next = top->needs_met < top->needs.count ? top->needs.items[top->needs_met++] : NULL;
        if (!next) {
            node_detach(top->node);
            node_insert(top->node, &region->sink);
            progress_of[top->node->id] = PLACED;
            stack->count--;
        }
    }
}

static void sort(optp_arena *arena, optp_region *region, uint8_t **progress_of)
{
    if (!is_sorted(arena, region)) {
        if (!*progress_of)
            *progress_of = OPTP_NEW(arena, uint8_t, region->model->node_id_limit);
        optp_list stack = {0};
        while ((*progress_of)[region->first->id] != PLACED)
            place(arena, region->first, *progress_of, &stack);
    }
    EACH_NODE_IN (node, region)
        EACH_REGION_OF(inner, node)
    sort(arena, inner, progress_of);
}

void region_sort(optp_region *region)
{
    optp_arena *arena = optp_arena_create(scratch(region->model->context));
    uint8_t *progress_of = NULL;
    sort(arena, region, &progress_of);
    optp_arena_free(arena);
}
