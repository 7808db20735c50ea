// Topological order, by a depth-first search that leaves a sorted region as it is.
#include "graph/graph.h"

typedef enum { UNSEEN, WAITING, PLACED } progress;

// A node that waits for what it reads.
typedef struct {
    optp_node *node;
    optp_list reads;
    int reads_met;
} pending;

// The node of the same region that makes a value, or NULL.
static optp_node *sibling_producer(const optp_node *reader, const optp_value *value)
{
    return value->producer && value->region == reader->region ? value->producer : NULL;
}

static bool is_sorted(optp_arena *arena, const optp_region *region)
{
    optp_list reads = {0};
    EACH_NODE_IN (node, region) {
        node_outer_reads(arena, node, &reads);
        for (int i = 0; i < reads.count; i++) {
            const optp_node *producer = sibling_producer(node, reads.items[i]);
            if (producer && !optp_node_precedes(producer, node))
                return false;
        }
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
            node_outer_reads(arena, next, &entered->reads);
            optp_list_add(arena, stack, entered);
            progress_of[next->id] = WAITING;
        }
        pending *top = stack->items[stack->count - 1];
        for (next = NULL; !next && top->reads_met < top->reads.count;)
            next = sibling_producer(top->node, top->reads.items[top->reads_met++]);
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
        EACH_REGION_OF (inner, node)
            sort(arena, inner, progress_of);
}

void region_sort(optp_region *region)
{
    optp_arena *arena = optp_arena_create(scratch(region->model->context));
    uint8_t *progress_of = NULL;
    sort(arena, region, &progress_of);
    optp_arena_free(arena);
}
