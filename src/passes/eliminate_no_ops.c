// Removes arithmetic that gives back its operand, bit for bit. A literal in a pattern matches only
// a constant that does not widen the result.
#include "optpipe/pass.h"

OPTP_REWRITE(drop_unit_operand, "Mul|Div|Pow(x, 1)", "x");

OPTP_REWRITE(drop_infinite_bound, "Max(x, -inf) | Min(x, inf)", "x");

OPTP_REWRITE(drop_lone_operand_op, "Sum|Mean|Min|Max(x)", "x");

OPTP_REWRITE(drop_op_of_equals, "Min|Max|And|Or(x, x)", "x");

OPTP_REWRITE(drop_involution, "Neg(&Neg(x)) | Not(&Not(x)) | BitwiseNot(&BitwiseNot(x))", "x");

OPTP_REWRITE(drop_repeated_op,
             "Abs(x:&Abs|Relu(_)) | Sign(x:&Sign(_)) |"
             "Floor|Ceil|Round(x:&Floor|Ceil|Round(_))",
             "x");

OPTP_RULE(drop_relu_after_abs, "Relu(x:&Abs(_))", x)
{
    if (!optp_is_float(m.x))
        return optp_decline(rw, "the lowest integer stays negative under Abs");
    return optp_emit(rw, "x");
}

OPTP_REWRITE(drop_sign_before_abs, "Abs(Neg(x))", "Abs(x)");

OPTP_REWRITE(negate_by_factor, "Mul|Div(x, -1)", "Neg(x)");

OPTP_REWRITE(add_negated, "Add(x, Neg(y))", "Sub(x, y)");

OPTP_REWRITE(subtract_negated, "Sub(x, Neg(y))", "Add(x, y)");

OPTP_RULE(negate_factor, "Mul|Div(Neg(x), #k)", x)
{
    if (!optp_is_float(m.x))
        return optp_decline(rw, "the lowest integer has no opposite");
    return optp_emit(rw, "root(x, Neg(k), ...root)");
}

OPTP_PASS(eliminate_no_ops, .name = "eliminate-no-ops", .version = 1,
          .description = "Removes x * 1, double negations, repeated roundings and the like.",
          .ops = "Add 7-14, Sub 7-14, Mul 7-14, Div 7-14, Pow 7-15, Sum 6-13, Mean 6-13, "
                 "Min 6-13, Max 6-13, And 7, Or 7, Neg 6-13, Not 1, BitwiseNot 18, Abs 6-13, "
                 "Relu 6-14, Sign 9-13, Floor 6-13, Ceil 6-13, Round 11-22",
          .rules = OPTP_RULES(&drop_unit_operand, &drop_infinite_bound, &drop_lone_operand_op,
                              &drop_op_of_equals, &drop_involution, &drop_repeated_op,
                              &drop_relu_after_abs, &drop_sign_before_abs, &negate_by_factor,
                              &add_negated, &subtract_negated, &negate_factor),
          .flags = OPTP_KEEPS_BITS);
