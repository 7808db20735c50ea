// Moves the minus sign of a spelled-out rotary embedding from the queries and keys of every layer
// to the table of sines that they share, where it comes to be applied once. The bits stay the same.
#include "optpipe/pass.h"

enum { MAX_WIDTH = 1024 };

static bool is_short(optp_dim length)
{
    return optp_dim_is_constant(length) && length.offset > 0 && length.offset <= MAX_WIDTH;
}

OPTP_RULE(hoist_sign, "Mul(turned:Concat(Neg(high), low, axis=axis), sines)", turned, high, low,
          axis, sines)
{
    if (optp_can_emit(rw, "RotaryEmbedding", OPTP_UNDEFINED) ||
        optp_can_emit(rw, "com.microsoft.RotaryEmbedding", OPTP_UNDEFINED))
        return optp_decline(rw, "the whole embedding may become one op");
    optp_dim negated = optp_length(m.high, -1), kept = optp_length(m.low, -1);
    if (!optp_is_all(m.axis, -1) && !optp_is_all(m.axis, optp_rank(m.turned) - 1))
        return optp_decline(rw, "the halves are not joined along the last axis");
    if (!optp_is_float(m.sines) || !is_short(negated) || !is_short(kept) ||
        optp_value_use_count(m.sines) < 2)
        return optp_decline(rw, "the factor is not a shared table of known width");

    int64_t width = negated.offset + kept.offset;
    optp_tensor *signs =
        optp_tensor_create(optp_scratch(rw), optp_value_type(m.sines)->dtype, 1, &width);
    for (int64_t i = 0; i < width; i++)
        optp_write_floats(signs, i, 1, &(double){i < negated.offset ? -1 : 1});
    optp_let_tensor(rw, "signs", signs);
    return optp_emit(rw, "Mul(Concat(high, low, ...turned), Mul(sines, signs), ...root)");
}

OPTP_PASS(hoist_rotary_signs, .name = "hoist-rotary-signs", .version = 1,
          .description = "Moves the Neg of each rotary embedding into the shared table of sines.",
          .ops = "Mul 7-14, Neg 6-13, Concat 4-13", .rules = OPTP_RULES(&hoist_sign));
