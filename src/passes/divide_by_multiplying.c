// Turns a division by a constant into a product. That is faster on most hardware, but rounds twice.
#include "optpipe/affine.h"
#include "optpipe/pass.h"

OPTP_RULE(div_to_mul, "Div(x, #k)", root, k)
{
    if (!optp_is_wide_float(m.k) || !optp_is_mild_factor(m.k) || optp_is_rounded_later(m.root))
        return optp_decline(rw, "the quotient must be rounded once");
    if (optp_node_is(optp_value_sole_user(m.root), "Erf"))
        return optp_decline(rw, "runtimes know Gelu by this division");
    return optp_emit(rw, "Mul(x, Reciprocal(k), ...root)");
}

OPTP_PASS(divide_by_multiplying, .name = "divide-by-multiplying", .version = 1,
          .description = "Turns Div by a constant into Mul by its reciprocal.", .ops = "Div 7-14",
          .rules = OPTP_RULES(&div_to_mul));
