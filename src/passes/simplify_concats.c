// Drops the joins and splits that change nothing or undo each other, and flattens nested joins.
#include "optpipe/pass.h"

// Flattening a chain of joins copies the list of parts at each link, so the list must stay short.
enum { MAX_FLATTENED_PARTS = 256 };

OPTP_REWRITE(concat_of_one, "Concat(x, axis=_)", "x");

OPTP_RULE(split_in_one, "Split(x, ...)", root)
{
    if (optp_node_result_count(optp_root(rw)) > 1)
        return optp_decline(rw, "it has several parts");
    return optp_emit(rw, "x");
}

static bool is_on_axis(const optp_node *node, const char *op, const optp_node *other)
{
    return optp_node_is(node, op) && optp_node_region(node) == optp_node_region(other) &&
           (optp_node_int(node, "axis", 0) == optp_node_int(other, "axis", 0) ||
            (optp_axis_of(node) >= 0 && optp_axis_of(node) == optp_axis_of(other)));
}

static bool emit_concat(optp_rewriter *rw, const optp_list *parts)
{
    optp_let_list(rw, "parts", parts->count, (optp_value *const *)parts->items);
    return optp_emit(rw, "Concat(*parts, axis=axis)");
}

OPTP_RULE(drop_empty_parts, "Concat(_, axis=axis, ...)", axis)
{
    const optp_node *concat = optp_root(rw);
    int64_t axis = optp_node_int(concat, "axis", 0);
    optp_list parts = {0};
    for (int i = 0; i < optp_node_operand_count(concat); i++)
        if (!optp_dim_is(optp_length(optp_node_operand(concat, i), axis), 0))
            optp_list_add(optp_scratch(rw), &parts, optp_node_operand(concat, i));
    if (!parts.count || parts.count == optp_node_operand_count(concat))
        return optp_decline(rw, "no part is empty along the joined axis, or all are");
    return emit_concat(rw, &parts);
}

OPTP_RULE(flatten_concats, "Concat(_, axis=axis, ...)", axis)
{
    const optp_node *concat = optp_root(rw);
    optp_list parts = {0};
    bool flattens = false;
    for (int i = 0; i < optp_node_operand_count(concat); i++) {
        const optp_value *part = optp_node_operand(concat, i);
        const optp_node *inner = optp_value_producer(part);
        bool is_nested = is_on_axis(inner, "Concat", concat) && optp_value_sole_user(part) &&
                         optp_node_operand_count(inner) <= MAX_FLATTENED_PARTS;
        for (int j = 0; j < (is_nested ? optp_node_operand_count(inner) : 1); j++)
            optp_list_add(optp_scratch(rw), &parts, is_nested ? optp_node_operand(inner, j) : part);
        flattens |= is_nested;
    }
    if (!flattens)
        return optp_decline(rw, "no part is a join on the same axis that only this one reads");
    return emit_concat(rw, &parts);
}

// Whether the operands from `first` on are all of the Split's results, in order.
static bool rejoins(const optp_node *concat, int first, const optp_node *split)
{
    if (!is_on_axis(split, "Split", concat))
        return false;
    for (int i = 0; i < optp_node_result_count(split); i++)
        if (!optp_node_result(split, i) ||
            optp_node_operand(concat, first + i) != optp_node_result(split, i))
            return false;
    return true;
}

OPTP_RULE(concat_of_split, "Concat(_, axis=axis, ...)", axis)
{
    const optp_node *concat = optp_root(rw);
    optp_list parts = {0};
    for (int i = 0; i < optp_node_operand_count(concat); i++) {
        const optp_value *part = optp_node_operand(concat, i);
        const optp_node *split = optp_value_producer(part);
        if (rejoins(concat, i, split)) {
            part = optp_node_operand(split, 0);
            i += optp_node_result_count(split) - 1;
        }
        optp_list_add(optp_scratch(rw), &parts, part);
    }
    if (parts.count == optp_node_operand_count(concat))
        return optp_decline(rw, "no Split's results are joined in their order");
    return emit_concat(rw, &parts);
}

OPTP_RULE(split_of_concat, "Split(joined:&Concat(...), ...)", joined)
{
    optp_node *split = optp_root(rw), *concat = optp_value_producer(m.joined);
    int count = optp_node_result_count(split);
    if (!is_on_axis(concat, "Concat", split) || count != optp_node_operand_count(concat))
        return optp_decline(rw, "the axis or the number of parts differs");
    for (int i = 0; i < count; i++) {
        optp_value *piece = optp_node_result(split, i), *part = optp_node_operand(concat, i);
        if (!optp_type_same_shape(optp_value_type(piece), optp_value_type(part)))
            return optp_decline(rw, "it cuts elsewhere than at the seams");
        optp_replace(rw, piece, part);
    }
    return optp_commit(rw);
}

OPTP_PASS(simplify_concats, .name = "simplify-concats", .version = 1,
          .description = "Drops needless Concats, Splits and parts, and flattens nested Concats.",
          .ops = "Concat 4-13, Split 2-18",
          .rules = OPTP_RULES(&concat_of_one, &split_in_one, &drop_empty_parts, &flatten_concats,
                              &concat_of_split, &split_of_concat),
          .flags = OPTP_KEEPS_BITS);
