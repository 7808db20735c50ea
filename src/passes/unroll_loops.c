// Replaces a Loop with a copy of its body for each trip, where the trips can be counted. Much of a
// body often becomes constant once its trip number is, so the copies are made and then weighed.
#include "optpipe/pass.h"

enum { MAX_TRIPS = 16, MAX_COPIED_NODES = 4096 };

typedef struct {
    optp_rewriter *rw;
    optp_node *loop;
    optp_region *body;
    int carried, collected, trips;
    optp_value **inputs;  // the trip number, the condition and the carried values
    optp_value **outputs; // the condition, the carried values and the collected ones
    optp_list *layers;    // for each collected result, its value on each trip
} unrolling;

static int64_t size_of_node(const optp_node *node)
{
    int64_t size = 1;
    for (int i = 0; i < optp_node_region_count(node); i++)
        for (const optp_node *inner = optp_region_first_node(optp_node_region_at(node, i)); inner;
             inner = optp_node_next(inner))
            size += size_of_node(inner);
    return size;
}

// A body may take its trip number and its first condition as vectors.
static optp_value *scalar_input(const unrolling *u, int index, optp_dtype dtype, int64_t number)
{
    int rank = optp_rank(optp_region_input(u->body, index)) == 1;
    optp_tensor *tensor = optp_tensor_create(optp_scratch(u->rw), dtype, rank, (int64_t[]){1});
    optp_write_ints(tensor, 0, 1, &number);
    return optp_constant(u->rw, tensor);
}

static bool stage_trip(unrolling *u)
{
    u->inputs[0] = scalar_input(u, 0, OPTP_INT64, u->trips++);
    optp_inline(u->rw, u->body, u->inputs, u->outputs);
    for (int i = 0; i <= u->carried; i++)
        u->inputs[1 + i] = u->outputs[i];
    for (int i = 0; i < u->collected; i++)
        optp_list_add(optp_scratch(u->rw), &u->layers[i], u->outputs[1 + u->carried + i]);
    return u->outputs[0];
}

// Stages trips until the loop is proved to end. A missing `limit` or `condition` stops nothing.
static bool stage_trips(unrolling *u, const optp_value *limit, const optp_value *condition)
{
    optp_dim most = limit ? optp_sole_element(limit) : optp_dim_of(INT64_MAX);
    optp_dim goes_on = condition ? optp_sole_element(condition) : optp_dim_of(1);
    // Copies of a seeded random op would all draw the same numbers.
    int64_t affordable = optp_node_is_pure(u->loop) ? MAX_COPIED_NODES / size_of_node(u->loop) : 1;
    while (!optp_dim_at_most(most, optp_dim_of(u->trips))) {
        // Runtimes differ on whether a loop that was given no condition heeds its body's.
        if (condition && optp_dim_is(goes_on, 0))
            return true;
        if (!optp_dim_is(goes_on, 1) || !optp_dim_at_most(optp_dim_of(u->trips + 1), most))
            return optp_decline(u->rw, "the number of trips is not known");
        if (u->trips == MAX_TRIPS || (u->trips && u->trips >= affordable))
            return optp_decline(u->rw, "there are too many trips");
        if (!stage_trip(u))
            return false;
        goes_on = optp_sole_element(u->outputs[0]);
    }
    return true;
}

// NULL if there is no layer, since runtimes then make up the shape.
static optp_value *stack(optp_rewriter *rw, const optp_list *layers)
{
    optp_value *rows[MAX_TRIPS] = {0};
    for (int i = 0; i < layers->count; i++) {
        optp_let(rw, "layer", layers->items[i]);
        rows[i] = optp_build(rw, "Unsqueeze(layer, axes=[0])");
    }
    optp_let_list(rw, "rows", layers->count, rows);
    return layers->count > 1 ? optp_build(rw, "Concat(*rows, axis=0)") : rows[0];
}

// How many nodes from `first_id` on the values need, apart from those that will be folded.
static int64_t count_needed(optp_rewriter *rw, optp_list *values, int first_id)
{
    optp_arena *arena = optp_scratch(rw);
    bool *seen =
        OPTP_NEW(arena, bool, optp_model_node_id_limit(optp_rewriter_model(rw)) - first_id);
    int64_t count = 0;
    for (int i = 0; i < values->count; i++) {
        const optp_node *node = optp_value_producer(values->items[i]);
        if (!node || optp_node_id(node) < first_id || seen[optp_node_id(node) - first_id] ||
            optp_type_constant(optp_value_type(values->items[i])))
            continue;
        seen[optp_node_id(node) - first_id] = true;
        // What its regions read is not followed, so every copy is counted.
        if (optp_node_region_count(node))
            return optp_model_node_id_limit(optp_rewriter_model(rw)) - first_id;
        count++;
        for (int j = 0; j < optp_node_operand_count(node); j++)
            optp_list_add(arena, values, optp_node_operand(node, j));
    }
    return count;
}

OPTP_RULE(unroll_loop, "Loop(limit?, condition?, ...)", limit, condition)
{
    optp_arena *arena = optp_scratch(rw);
    optp_node *loop = optp_root(rw);
    unrolling u = {rw, loop, optp_loop_body(loop)};
    if (!u.body)
        return optp_decline(rw, "the body does not fit the node");
    u.carried = optp_region_input_count(u.body) - 2;
    u.collected = optp_node_result_count(loop) - u.carried;
    u.inputs = OPTP_NEW(arena, optp_value *, 2 + u.carried);
    u.outputs = OPTP_NEW(arena, optp_value *, 1 + u.carried + u.collected);
    u.layers = OPTP_NEW(arena, optp_list, u.collected);
    u.inputs[1] = scalar_input(&u, 1, OPTP_BOOL, true);
    for (int i = 2; i < 2 + u.carried; i++)
        u.inputs[i] = optp_node_operand(loop, i);

    int first_id = optp_model_node_id_limit(optp_rewriter_model(rw));
    if (!stage_trips(&u, m.limit, m.condition))
        return false;
    optp_list heirs = {0};
    for (int i = 0; i < u.carried + u.collected; i++) {
        if (!optp_value_use_count(optp_node_result(loop, i)))
            continue;
        optp_value *heir = i < u.carried ? u.inputs[2 + i] : stack(rw, &u.layers[i - u.carried]);
        optp_replace(rw, optp_node_result(loop, i), heir);
        optp_list_add(arena, &heirs, heir);
    }
    int64_t added = count_needed(rw, &heirs, first_id) - size_of_node(loop);
    if (u.trips > 1 && (double)added > optp_option(rw, "max_added_nodes"))
        return optp_decline(rw, "the copies would be larger than the loop");
    optp_erase(rw, loop);
    return optp_commit(rw);
}

OPTP_PASS(unroll_loops, .name = "unroll-loops", .version = 1,
          .description = "Replaces a Loop of a few known trips with copies of its body.",
          .ops = "Loop 1-25, Unsqueeze 1-25, Concat 4-13", .rules = OPTP_RULES(&unroll_loop),
          .options = OPTP_OPTIONS({"max_added_nodes", OPTP_OPTION_INT, 0,
                                   "How many more nodes than the loop its copies may have."}),
          .flags = OPTP_KEEPS_BITS);
