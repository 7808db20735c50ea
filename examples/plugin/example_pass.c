// Writes squares as products, for a runtime whose Pow is slow, and drops a Neg before an Abs.
#include <optpipe/pass.h>

OPTP_REWRITE(abs_of_negation, "Abs(Neg(x))", "Abs(x)");

OPTP_RULE(square_to_product, "Pow(x, 2)", x)
{
    if (!optp_is_float(m.x))
        return optp_decline(rw, "the base is not a float");
    return optp_emit(rw, "Mul(x, x)");
}

OPTP_PASS(example, .name = "example-pass", .version = 1,
          .description = "Writes squares as products, and drops a Neg before an Abs.",
          .ops = "Abs 6-13, Neg 6-13, Pow 7-15",
          .rules = OPTP_RULES(&abs_of_negation, &square_to_product));
