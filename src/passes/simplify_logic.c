// Boolean algebra, comparisons under Not, and choices that are already made. An operand is dropped
// only where the result keeps its shape, and NaN keeps floats from being ordered.
#include "optpipe/pass.h"

static bool fits(const optp_value *dropped, const optp_value *kept)
{
    return optp_type_broadcasts_into(optp_value_type(dropped), optp_value_type(kept));
}

static bool is_bool(const optp_value *value)
{
    return optp_value_type(value)->dtype == OPTP_BOOL;
}

OPTP_REWRITE(drop_neutral_truth, "And(x, 1) | Or|Xor(x, 0)", "x");

OPTP_REWRITE(xor_with_true, "Xor(x, 1)", "Not(x)");

OPTP_RULE(drop_overruled_operand, "And(x, k:0) | Or(x, k:1)", x, k)
{
    if (!fits(m.x, m.k))
        return optp_decline(rw, "the operand may give the result its shape");
    return optp_emit(rw, "k");
}

OPTP_RULE(compare_with_truth, "Equal(x, (yes:1 | 0))", x, yes)
{
    if (!is_bool(m.x))
        return optp_decline(rw, "the operand is not boolean");
    return optp_emit(rw, m.yes ? "x" : "Not(x)");
}

OPTP_REWRITE(neither, "And(Not(a), Not(b))", "Not(Or(a, b))");

OPTP_REWRITE(not_both, "Or(Not(a), Not(b))", "Not(And(a, b))");

OPTP_RULE(negate_comparison, "Not(order:Less|Greater|LessOrEqual|GreaterOrEqual(a, b))", order, a)
{
    if (!optp_dtype_is_integer(optp_value_type(m.a)->dtype))
        return optp_decline(rw, "a NaN fails both a comparison and its opposite");
    const optp_node *order = optp_value_producer(m.order);
    return optp_emit(rw, optp_node_is(order, "Less")          ? "GreaterOrEqual(a, b)"
                         : optp_node_is(order, "Greater")     ? "LessOrEqual(a, b)"
                         : optp_node_is(order, "LessOrEqual") ? "Greater(a, b)"
                                                              : "Less(a, b)");
}

OPTP_REWRITE(less_or_equal, "Or(Less(a, b), Equal(a, b))", "LessOrEqual(a, b)");

OPTP_REWRITE(greater_or_equal, "Or(Greater(a, b), Equal(a, b))", "GreaterOrEqual(a, b)");

OPTP_RULE(nonzero_to_cast, "Not(Equal(x, 0))", x)
{
    if (!optp_dtype_is_integer(optp_value_type(m.x)->dtype))
        return optp_decline(rw, "the operand is not an integer");
    optp_let_int(rw, "boolean", OPTP_BOOL);
    return optp_emit(rw, "Cast(x, to=boolean)");
}

OPTP_REWRITE(where_not, "Where(&Not(c), a, b)", "Where(c, b, a)");

OPTP_RULE(where_decided, "Where(#c, a, b) | Where(c, a, a)", root, c, a, b)
{
    bool takes_a = !m.b || optp_is_all(m.c, 1);
    if (!takes_a && !optp_is_all(m.c, 0))
        return optp_decline(rw, "the condition is not the same everywhere");
    optp_value *taken = takes_a ? m.a : m.b, *other = takes_a ? m.b : m.a;
    if (!optp_type_same_shape(optp_value_type(m.root), optp_value_type(taken)) &&
        !(fits(m.c, taken) && (!other || fits(other, taken))))
        return optp_decline(rw, "another operand may give the result its shape");
    return optp_emit(rw, takes_a ? "a" : "b");
}

OPTP_RULE(where_repeated, "Where(c, Where(c, a, lost), b) | Where(c, a, Where(c, lost, b))", c, a,
          b, lost)
{
    if (!fits(m.lost, m.c) && !fits(m.lost, m.a) && !fits(m.lost, m.b))
        return optp_decline(rw, "the operand that is never taken may give the result its shape");
    return optp_emit(rw, "Where(c, a, b)");
}

OPTP_PASS(simplify_logic, .name = "simplify-logic", .version = 1,
          .description = "Simplifies And, Or, Not, comparisons and Where.",
          .ops = "And 7, Or 7, Xor 7, Not 1, Equal 7-19, Less 7-13, Greater 7-13, "
                 "LessOrEqual 12-16, GreaterOrEqual 12-16, Where 9-16",
          .rules = OPTP_RULES(&drop_neutral_truth, &xor_with_true, &drop_overruled_operand,
                              &compare_with_truth, &neither, &not_both, &negate_comparison,
                              &less_or_equal, &greater_or_equal, &nonzero_to_cast, &where_not,
                              &where_decided, &where_repeated),
          .flags = OPTP_KEEPS_BITS);
