// Reshapes a whole once, where each of its parts was reshaped after a Split or before a Concat. The
// parts are the same runs of elements if as many rows lie before the axis in both shapes.
#include "optpipe/pass.h"

static optp_dim rows_before(const optp_value *value, int axis)
{
    return optp_dim_product(optp_value_type(value)->dims, axis);
}

static bool differ_only_along(optp_value *const *parts, int count, int axis)
{
    for (int i = 1; i < count; i++) {
        if (optp_rank(parts[i]) != optp_rank(parts[0]))
            return false;
        for (int other = 0; other < optp_rank(parts[0]); other++)
            if (other != axis &&
                !optp_dim_equal(optp_length(parts[i], other), optp_length(parts[0], other)))
                return false;
    }
    return true;
}

// The axis of the reshaped parts that stands for the node's own, or -1.
static int matching_axis(const optp_node *node, optp_value *const *parts, int count)
{
    const optp_value *x = optp_node_operand(node, 0);
    if (count < 2 || optp_rank(x) == OPTP_UNRANKED || optp_axis_of(node) < 0)
        return -1;
    for (int axis = 0; axis < optp_rank(parts[0]); axis++)
        if (optp_dim_equal(rows_before(parts[0], axis), rows_before(x, optp_axis_of(node))) &&
            differ_only_along(parts, count, axis))
            return axis;
    return -1;
}

static bool is_reshape_beside(const optp_node *node, const optp_node *other)
{
    return node && optp_node_has_trait(node, OPTP_RESHAPES) &&
           optp_node_region(node) == optp_node_region(other);
}

OPTP_RULE(reshape_after_concat, "Concat(reshape(...), reshape(...), ...)", root)
{
    const optp_node *concat = optp_root(rw);
    int count = optp_node_operand_count(concat);
    optp_value **parts = OPTP_NEW(optp_scratch(rw), optp_value *, count);
    for (int i = 0; i < count; i++) {
        const optp_value *part = optp_node_operand(concat, i);
        if (!is_reshape_beside(optp_value_producer(part), concat) || !optp_value_sole_user(part))
            return optp_decline(rw, "a part is not reshaped for this Concat alone");
        parts[i] = optp_node_operand(optp_value_producer(part), 0);
    }
    int axis = matching_axis(concat, parts, count);
    if (axis < 0)
        return optp_decline(rw, "no axis joins the parts alike before they are reshaped");
    optp_let_list(rw, "parts", count, parts);
    optp_let_int(rw, "axis", axis);
    return optp_emit_reshaped(rw, optp_build(rw, "Concat(*parts, axis=axis)"));
}

OPTP_RULE(reshape_before_split, "Split(x, ...)", x)
{
    const optp_node *split = optp_root(rw);
    int count = optp_node_result_count(split);
    optp_value **parts = OPTP_NEW(optp_scratch(rw), optp_value *, count);
    for (int i = 0; i < count; i++) {
        const optp_node *user = optp_value_sole_user(optp_node_result(split, i));
        if (!is_reshape_beside(user, split) ||
            optp_node_operand(user, 0) != optp_node_result(split, i))
            return optp_decline(rw, "a part is read by something other than one reshape");
        parts[i] = optp_node_result(user, 0);
    }
    int axis = matching_axis(split, parts, count);
    if (axis < 0)
        return optp_decline(rw, "no axis parts the whole alike after it is reshaped");

    int64_t *lengths = OPTP_NEW(optp_scratch(rw), int64_t, count);
    optp_dim dims[OPTP_MAX_RANK];
    for (int i = 0; i < optp_rank(parts[0]); i++)
        dims[i] = i == axis ? optp_dim_of(0) : optp_length(parts[0], i);
    for (int i = 0; i < count; i++) {
        dims[axis] = optp_dim_add(dims[axis], optp_length(parts[i], axis));
        if (!optp_dim_is_constant(dims[axis]))
            return optp_decline(rw, "the parts' lengths vary");
        lengths[i] = optp_length(parts[i], axis).offset;
    }
    optp_let(rw, "whole", optp_reshape(rw, m.x, optp_rank(parts[0]), dims));
    optp_let_ints(rw, "lengths", count, lengths);
    optp_let_int(rw, "axis", axis);
    const optp_node *moved = optp_build_node(rw, "Split(whole, split=lengths, axis=axis)", count);
    for (int i = 0; moved && i < count; i++)
        optp_replace(rw, parts[i], optp_node_result(moved, i));
    return optp_commit(rw);
}

OPTP_PASS(
    reshape_wholes, .name = "reshape-wholes", .version = 1,
    .description = "Reshapes what is split or joined once, instead of each of its parts.",
    .ops = "Concat 4-13, Split 2-18, Reshape 5-25, Flatten 1-25, Squeeze 1-25, Unsqueeze 1-25",
    .rules = OPTP_RULES(&reshape_after_concat, &reshape_before_split), .flags = OPTP_KEEPS_BITS);
