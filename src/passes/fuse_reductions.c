// Fuses Softmax, LogSoftmax and LpNormalization, each a tensor set against its own reduction along
// one axis. The reduction may drop that axis and get it back from a reshape.
#include "optpipe/formula.h"
#include "optpipe/pass.h"

// The one axis that `reduced` lacks, if `kept` has it back with length 1; otherwise -1.
static int single_axis(const optp_value *reduced, const optp_value *kept)
{
    const optp_node *reduction = optp_value_producer(reduced);
    unsigned axes = optp_reduced_axes(reduction);
    if (!axes || axes & (axes - 1) || !optp_lines_up(kept, optp_node_operand(reduction, 0), axes))
        return -1;
    return __builtin_ctz(axes);
}

// Without the maximum taken off, Exp overflows where the op does not. JAX floors it at -inf.
#define SHIFTED                                                                                    \
    "largest = ReduceMax(x, ...);"                                                                 \
    "floored = largest | Max(largest, #floor);"                                                    \
    "shift = floored | reshape(floored, ...);"                                                     \
    "shifted = Sub(x, shift);"                                                                     \
    "sum = ReduceSum(Exp(shifted), ...);"                                                          \
    "total = sum | reshape(sum, ...);"

OPTP_RULE(fuse_softmax,
          SHIFTED "Div(Exp(shifted), total) | Mul(Exp(shifted), Reciprocal(total))"
                  "| Sub(shifted, logarithm:Log(total))",
          x, largest, floor, shift, sum, total, logarithm)
{
    int axis = single_axis(m.sum, m.total);
    if (axis < 0 || single_axis(m.largest, m.shift) != axis)
        return optp_decline(rw, "the maximum and the sum are not along one axis");
    if (m.floor && !optp_is_all(m.floor, -__builtin_inf()))
        return optp_decline(rw, "the maximum has a floor");
    // Before version 13 the op takes in all later axes too.
    bool is_last = axis == optp_rank(m.x) - 1;
    optp_let_int(rw, "axis", axis);
    return optp_emit(rw, optp_format(optp_scratch(rw), "%sSoftmax%s(x, axis=axis)",
                                     m.logarithm ? "Log" : "", is_last ? "" : "@13"));
}

OPTP_RULE(fuse_lp_normalization,
          "squares = ReduceSumSquare(x, ...) | ReduceSum(Mul(x, x) | Pow(x, 2), ...);"
          "sizes = ReduceL1(x, ...) | ReduceSum(Abs(x), ...);"
          "length = direct:ReduceL2(x, ...) | Sqrt(squares) | sizes;"
          "kept = length | reshape(length, ...);"
          "Div(x, kept) | Mul(x, Reciprocal(kept))",
          x, squares, sizes, direct, kept)
{
    const optp_value *reduced = m.direct ? m.direct : m.squares ? m.squares : m.sizes;
    int axis = single_axis(reduced, m.kept);
    if (axis < 0)
        return optp_decline(rw, "the norm is not along one axis");
    if (!optp_option(rw, "lp_normalization"))
        return optp_decline(rw, "for a vector of zeros, the op gives 0 instead of NaN");
    optp_let_int(rw, "axis", axis);
    optp_let_int(rw, "p", m.sizes ? 1 : 2);
    return optp_emit(rw, "LpNormalization(x, axis=axis, p=p)");
}

OPTP_PASS(fuse_reductions, .name = "fuse-reductions", .version = 1,
          .description = "Fuses Softmax, LogSoftmax and LpNormalization.",
          .ops = OPTP_FORMULA_OPS ", ReduceMax 1-20, ReduceSum 1-13, ReduceSumSquare 1-18,"
                                  "ReduceL1 1-18, ReduceL2 1-18, Max 6-13, Exp 6-13, Log 6-13,"
                                  "Sqrt 6-13, Abs 6-13",
          .options = OPTP_OPTIONS({"lp_normalization", OPTP_OPTION_BOOL, false,
                                   "Also make LpNormalization, in which 0 / 0 is 0."}),
          .rules = OPTP_RULES(&fuse_softmax, &fuse_lp_normalization));
