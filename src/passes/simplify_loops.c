// Takes out of a Loop or a Scan what need not go round it: state that never changes or that nothing
// needs, results that nothing reads, and nodes that compute the same on every trip.
#include "optpipe/pass.h"

// State i is the node's operand and the body's input `first_input + i`, the body's output
// `first_output + i`, and the node's result i.
typedef struct {
    optp_node *node;
    optp_region *body;
    int first_input, first_output, state_count;
} iteration;

// Has no body unless the node is a sound Loop or Scan.
static iteration iteration_of(optp_node *node)
{
    optp_region *body = optp_loop_body(node);
    if (!body)
        return (iteration){0};
    int inputs = optp_region_input_count(body);
    if (optp_node_is(node, "Loop"))
        return (iteration){node, body, 2, 1, inputs - 2};
    return (iteration){node, body, 0, 0, inputs - (int)optp_node_int(node, "num_scan_inputs", 0)};
}

static optp_value *initial_state(const iteration *it, int index)
{
    return optp_node_operand(it->node, it->first_input + index);
}

static bool is_unchanged(const iteration *it, int index)
{
    const optp_value *next = optp_region_output(it->body, it->first_output + index);
    return next == optp_region_input(it->body, it->first_input + index) ||
           next == initial_state(it, index);
}

// Which results are needed

static void add_reads(optp_arena *arena, optp_list *values, const optp_node *node)
{
    for (int i = 0; i < optp_node_operand_count(node); i++)
        optp_list_add(arena, values, optp_node_operand(node, i));
    for (int i = 0; i < optp_node_region_count(node); i++) {
        const optp_region *region = optp_node_region_at(node, i);
        for (int j = 0; j < optp_region_output_count(region); j++)
            optp_list_add(arena, values, optp_region_output(region, j));
        for (const optp_node *inner = optp_region_first_node(region); inner;
             inner = optp_node_next(inner))
            add_reads(arena, values, inner);
    }
}

static void need(optp_arena *arena, const iteration *it, int index, bool *needed, optp_list *values)
{
    if (!needed[index])
        optp_list_add(arena, values, optp_region_output(it->body, it->first_output + index));
    needed[index] = true;
}

// Those that are read, and the state that they, the condition or a node with effects depend on.
static bool *needed_results(optp_arena *arena, const iteration *it)
{
    bool *needed = OPTP_NEW(arena, bool, optp_node_result_count(it->node));
    optp_list values = {0};
    if (it->first_output)
        optp_list_add(arena, &values, optp_region_output(it->body, 0));
    for (int i = 0; i < optp_node_result_count(it->node); i++)
        if (optp_value_use_count(optp_node_result(it->node, i)))
            need(arena, it, i, needed, &values);
    for (const optp_node *node = optp_region_first_node(it->body); node;
         node = optp_node_next(node))
        if (!optp_node_is_droppable(node))
            add_reads(arena, &values, node);

    optp_map *seen = optp_map_create(arena);
    while (values.count) {
        const optp_value *value = values.items[--values.count];
        if (!value || optp_value_region(value) != it->body)
            continue;
        optp_node *producer = optp_value_producer(value);
        int state = optp_value_index(value) - it->first_input;
        void **visit = optp_map_slot(seen, (const void *)&producer, sizeof(void *));
        if (!producer && state >= 0 && state < it->state_count)
            need(arena, it, state, needed, &values);
        else if (producer && !*visit)
            add_reads(arena, &values, producer);
        *visit = producer;
    }
    return needed;
}

// Dropping the others

// Scan may have a list with an entry for each collected result.
static bool has_output_settings(const optp_node *node)
{
    return optp_node_attribute(node, "scan_output_axes") ||
           optp_node_attribute(node, "scan_output_directions");
}

static optp_node *copy_without(optp_rewriter *rw, const iteration *it, const bool *drop_output,
                               int result_count)
{
    optp_arena *arena = optp_scratch(rw);
    int count = optp_region_input_count(it->body), kept = 0;
    bool *drop_input = OPTP_NEW(arena, bool, count);
    optp_value **given = OPTP_NEW(arena, optp_value *, count);
    optp_value **operands = OPTP_NEW(arena, optp_value *, count);
    for (int i = 0; i < count; i++) {
        int state = i - it->first_input;
        given[i] = optp_node_operand(it->node, i);
        drop_input[i] =
            state >= 0 && state < it->state_count && drop_output[it->first_output + state];
        if (!drop_input[i])
            operands[kept++] = given[i];
    }
    if (kept == 2 && it->first_input && optp_op_version(optp_node_op(it->node)) < 11)
        optp_decline(rw, "before version 11, a Loop must carry something");
    return optp_copy_node(rw, it->node, kept, operands, result_count,
                          &(optp_region_trim){drop_input, given, drop_output});
}

OPTP_RULE(drop_loop_state, "Loop|Scan(...)", root)
{
    iteration it = iteration_of(optp_root(rw));
    if (!it.body)
        return optp_decline(rw, "the body does not fit the node");
    int count = optp_node_result_count(it.node), kept = 0;
    const bool *needed = needed_results(optp_scratch(rw), &it);
    bool *drop_output = OPTP_NEW(optp_scratch(rw), bool, it.first_output + count);
    bool *drop = drop_output + it.first_output;
    for (int i = 0; i < count; i++) {
        drop[i] = i < it.state_count ? !needed[i] || is_unchanged(&it, i)
                                     : !needed[i] && !has_output_settings(it.node);
        kept += !drop[i];
    }
    if (kept == count || (!kept && !optp_node_is_droppable(it.node)))
        return optp_decline(rw, "every result is needed");

    const optp_node *narrow = kept ? copy_without(rw, &it, drop_output, kept) : NULL;
    for (int i = 0, next = 0; i < count; i++) {
        if (!drop[i])
            optp_replace(rw, optp_node_result(it.node, i), optp_node_result(narrow, next++));
        else if (needed[i])
            optp_replace(rw, optp_node_result(it.node, i), initial_state(&it, i));
    }
    optp_erase(rw, it.node);
    return optp_commit(rw);
}

// A body runs only while its condition is true, and handing that on takes no node.
OPTP_RULE(hand_on_condition, "Loop(_, condition, ...)", root)
{
    optp_region *body = optp_loop_body(optp_root(rw));
    if (!body || !optp_is_all(optp_region_output(body, 0), 1) ||
        optp_rank(optp_region_output(body, 0)) != optp_rank(optp_region_input(body, 1)))
        return optp_decline(rw, "the body does not end with a constant true");
    optp_replace_output(rw, body, 0, optp_region_input(body, 1));
    return optp_commit(rw);
}

// Hoisting

static bool makes_a_trip(const iteration *it)
{
    if (optp_node_is(it->node, "Scan")) {
        int64_t axis = optp_node_int(it->node, "scan_input_axes", 0);
        return optp_dim_is_positive(optp_length(initial_state(it, it->state_count), axis));
    }
    const optp_value *limit = optp_node_operand(it->node, 0);
    const optp_value *condition = optp_node_operand(it->node, 1);
    return (!limit || optp_dim_is_positive(optp_sole_element(limit))) &&
           (!condition || optp_dim_is(optp_sole_element(condition), 1));
}

// Text may not parse, integers may be divided by zero, and shapes may not broadcast.
static bool cannot_fail(const optp_node *node)
{
    int64_t perm[OPTP_MAX_RANK];
    if (optp_node_is_any(node, "Shape|Size"))
        return true;
    if (optp_read_perm(node, perm) >= 0)
        return optp_rank(optp_node_operand(node, 0)) != OPTP_UNRANKED;
    if (!optp_node_has_trait(node, OPTP_ELEMENTWISE) || !optp_node_operand(node, 0))
        return false;
    const optp_type *first = optp_value_type(optp_node_operand(node, 0));
    for (int i = 1; i < optp_node_operand_count(node); i++) {
        const optp_value *other = optp_node_operand(node, i);
        if (other && optp_rank(other) != 0 &&
            (optp_node_is(node, "Clip") || !optp_type_same_shape(first, optp_value_type(other))))
            return false;
    }
    bool divides = optp_node_is_any(node, "Div|Mod");
    return optp_dtype_is_float(first->dtype) ||
           (!divides && (optp_dtype_is_integer(first->dtype) || first->dtype == OPTP_BOOL));
}

// A body's output has to be made in the body, if only by an Identity.
static bool feeds_only_nodes(const optp_node *node)
{
    int uses = 0;
    for (int i = 0; i < optp_node_result_count(node); i++)
        OPTP_EACH_USE (use, optp_node_result(node, i)) {
            if (!optp_use_node(use))
                return false;
            uses++;
        }
    return uses > 0;
}

static void hoist_invariants(optp_rewriter *rw)
{
    OPTP_EACH_NODE_OF (loop, optp_rewriter_model(rw), "Loop|Scan") {
        iteration it = iteration_of(loop);
        if (!it.body || !optp_understands(rw, loop))
            continue;
        bool always_runs = makes_a_trip(&it);
        for (optp_node *node = optp_region_first_node(it.body); node; node = optp_node_next(node)) {
            if (optp_is_invariant(node) && feeds_only_nodes(node) &&
                (always_runs || cannot_fail(node))) {
                optp_begin(rw, loop);
                optp_replace_node(rw, node, optp_clone_node(rw, node));
                optp_commit(rw);
            }
        }
    }
}

OPTP_PASS(simplify_loops, .name = "simplify-loops", .version = 1,
          .description = "Removes unused and unchanging state from Loop and Scan, and moves out "
                         "what is the same on every trip.",
          .ops = "Loop 1-25, Scan 9-25", .run = hoist_invariants,
          .rules = OPTP_RULES(&drop_loop_state, &hand_on_condition), .flags = OPTP_KEEPS_BITS);
