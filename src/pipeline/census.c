// Counting a model's nodes by op, as they will stand in its file.
#include <limits.h>
#include <stdlib.h>

#include "base/text.h"
#include "pipeline/pipeline.h"

typedef struct {
    optp_arena *arena;
    optp_list *list;
    optp_map *counts; // by name
    optp_op_count **by_number;
    optp_map *calls; // of each function
    bool is_after;
    optp_arena *brief;
} census;

static optp_op_count *counts_of(census *census, const char *op)
{
    optp_arena *arena = census->arena;
    void **slot = optp_map_slot(census->counts, op, strlen(op));
    if (!*slot) {
        *slot = arena_copy(arena, &(optp_op_count){arena_string(arena, op, strlen(op))},
                           sizeof(optp_op_count));
        optp_list_add(arena, census->list, *slot);
    }
    return *slot;
}

static void add(const census *census, optp_op_count *counts, double amount)
{
    int *count = census->is_after ? &counts->after : &counts->before;
    *count = *count + amount < INT_MAX ? *count + (int)amount : INT_MAX;
}

static void add_op(census *census, const optp_op *op, double amount)
{
    optp_op_count **counts = &census->by_number[op->number];
    if (!*counts)
        *counts = counts_of(census, op->name);
    if (op->version)
        (*counts)->version = op->version;
    add(census, *counts, amount);
}

static double *calls_of(census *census, const function *callee)
{
    void **slot = optp_map_slot(census->calls, &callee, sizeof(void *));
    if (!*slot)
        *slot = OPTP_NEW(scratch(census->arena->context), double, 1);
    return *slot;
}

static void count_region(census *census, const optp_region *region, double times)
{
    EACH_NODE_IN (node, region) {
        if (node->op->function)
            *calls_of(census, node->op->function) += times;
        else
            add_op(census, node->op, times);
        EACH_REGION_OF (inner, node)
            count_region(census, inner, times);
    }
    arena_reset(census->brief);
    int copies = region->model->touched ? region_count_output_copies(census->brief, region) : 0;
    if (copies)
        add(census, counts_of(census, "Identity"), times * copies);
}

static int by_name(const void *a, const void *b)
{
    return strcmp((*(const optp_op_count *const *)a)->op, (*(const optp_op_count *const *)b)->op);
}

void count_ops(optp_arena *home, optp_list *counts, optp_model *model, bool is_after)
{
    optp_arena *arena = scratch(model->context);
    census census = {home,
                     counts,
                     optp_map_create(arena),
                     OPTP_NEW(arena, optp_op_count *, model->met_ops.count),
                     optp_map_create(arena),
                     is_after,
                     optp_arena_create(arena)};
    for (int i = 0; i < counts->count; i++) {
        optp_op_count *count = counts->items[i];
        *optp_map_slot(census.counts, count->op, strlen(count->op)) = count;
    }
    for (int i = 0; i < model->graphs.count; i++)
        count_region(&census, model->graphs.items[i], 1);
    // Callers come before what they call, so each body is walked once.
    for (int depth = MAX_CALL_DEPTH + 1; depth > 0; depth--) {
        for (int i = 0; i < model->functions.count; i++) {
            const function *callee = model->functions.items[i];
            if (callee->call_depth == depth && *calls_of(&census, callee) > 0)
                count_region(&census, callee->body, *calls_of(&census, callee));
        }
    }
    if (counts->count)
        qsort(counts->items, (size_t)counts->count, sizeof(void *), by_name);
}

const optp_list *optp_pipeline_op_counts(const optp_pipeline *pipeline)
{
    return &pipeline->op_counts;
}
