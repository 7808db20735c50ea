// Regroups constant factors and addends, and shortens other arithmetic. These laws of the reals
// hold for floats up to rounding only if nothing overflows or cancels, and for integers only
// without division.
#include "optpipe/affine.h"
#include "optpipe/pass.h"

// Whether the floats between `inner` and the root may be rounded differently.
static bool may_round_anew(optp_rewriter *rw, const optp_value *inner)
{
    const optp_node *root = optp_root(rw);
    return optp_is_wide_float(inner) && !optp_is_rounded_later(optp_node_result(root, 0)) &&
           !optp_is_part_of_activation(root) &&
           !optp_is_part_of_activation(optp_value_producer(inner));
}

static bool is_integer(const optp_value *value)
{
    return optp_dtype_is_integer(optp_value_type(value)->dtype);
}

static bool divides(const optp_value *result)
{
    return optp_node_is(optp_value_producer(result), "Div");
}

// How the operands of an Add or a Sub count in its result: 1 or -1. Both may be the same value.
typedef struct {
    int given, other;
} signs;

static signs signs_in(const optp_value *result, const optp_value *operand)
{
    const optp_node *node = optp_value_producer(result);
    if (!optp_node_is(node, "Sub"))
        return (signs){1, 1};
    return optp_node_operand(node, 0) == operand ? (signs){1, -1} : (signs){-1, 1};
}

OPTP_RULE(merge_factors, "Mul|Div(inner:Mul|Div(x, #a), #b)", root, inner, a, b)
{
    bool safe = is_integer(m.a) ? !divides(m.inner) && !divides(m.root)
                                : may_round_anew(rw, m.inner) && optp_is_mild_factor(m.a) &&
                                      optp_is_mild_factor(m.b);
    if (!safe)
        return optp_decline(rw, "the order of the factors may matter");
    if (divides(m.inner))
        return optp_emit(rw, divides(m.root) ? "Div(x, Mul(a, b))" : "Mul(x, Div(b, a))");
    return optp_emit(rw, "Mul(x, root(a, b))");
}

// As a mask and a bias do, which broadcast along each other's axes. The commit would decline too,
// but only after the sum has been computed.
static bool outgrow_together(const optp_value *a, const optp_value *b)
{
    enum { SMALL = 16 << 10 };
    return optp_value_constant(a)->count + optp_value_constant(b)->count > SMALL &&
           !optp_type_broadcasts_into(optp_value_type(a), optp_value_type(b)) &&
           !optp_type_broadcasts_into(optp_value_type(b), optp_value_type(a));
}

OPTP_RULE(merge_addends, "inner = Add|Sub(x, #a) | Sub(#a, x); Add|Sub(inner, #b) | Sub(#b, inner)",
          root, inner, x, a, b)
{
    if (outgrow_together(m.a, m.b))
        return optp_decline(rw, "their sum would be much larger than both");
    if (!is_integer(m.a) &&
        !(may_round_anew(rw, m.inner) && optp_is_mild_addend(m.a) && optp_is_mild_addend(m.b)))
        return optp_decline(rw, "the order of the addends may matter");

    signs outer = signs_in(m.root, m.inner), inner = signs_in(m.inner, m.x);
    optp_let_int(rw, "sign_a", (int64_t)outer.given * inner.other);
    optp_let_int(rw, "sign_b", outer.other);
    optp_let(rw, "sum", optp_build(rw, "Add(Mul(a, sign_a), Mul(b, sign_b))"));
    return optp_emit(rw, outer.given == inner.given ? "Add(x, sum)" : "Sub(sum, x)");
}

// Whether a sum with the constant `addend` may be scaled term by term.
static bool may_distribute(optp_rewriter *rw, const optp_value *sum, const optp_value *addend,
                           const optp_value *factor)
{
    return may_round_anew(rw, sum) && optp_is_mild_addend(addend) && optp_is_mild_factor(factor);
}

OPTP_RULE(merge_factors_around_addend, "Mul|Div(sum:Add|Sub(product:Mul(x, #a), #b), #k)", sum,
          product, a, b, k)
{
    if (!may_distribute(rw, m.sum, m.b, m.k) || !may_round_anew(rw, m.product) ||
        !optp_is_mild_factor(m.a))
        return optp_decline(rw, "the order of the steps may matter");
    return optp_emit(rw, "sum(Mul(x, root(a, k)), root(b, k), ...sum)");
}

OPTP_RULE(merge_addends_around_factor, "Add|Sub(product:Mul|Div(sum:Add|Sub(x, #a), #k), #b)", sum,
          a, k)
{
    if (!may_distribute(rw, m.sum, m.a, m.k))
        return optp_decline(rw, "the order of the steps may matter");
    return optp_emit(rw, "Add(product(x, k, ...product), root(product(sum(0, a), k), b))");
}

OPTP_RULE(divide_instead_of_reciprocal, "Mul(x, (Reciprocal(y) | Div(1, y)))", root)
{
    if (!optp_is_float(m.root) || optp_is_rounded_later(m.root))
        return optp_decline(rw, "the quotient is rounded to an integer");
    return optp_emit(rw, "Div(x, y)");
}

// How many elements go into each of a reduction's sums, or 0 if that is not known.
static double count_summed(const optp_node *sum)
{
    const optp_value *x = optp_node_operand(sum, 0);
    int64_t axes[OPTP_MAX_RANK];
    int count = optp_read_axes(optp_node_argument(sum, "axes"), optp_rank(x), axes);
    optp_dim total = optp_dim_of(count > 0);
    for (int i = 0; i < count; i++)
        total = optp_dim_mul(total, optp_length(x, axes[i]));
    return optp_dim_is_constant(total) ? (double)total.offset : 0;
}

OPTP_RULE(sum_to_mean, "Mul|Div(sum:ReduceSum(x, axes=#axes, keepdims=keep, ...), #k)", root, sum,
          k)
{
    double count = count_summed(optp_value_producer(m.sum));
    if (!count || !optp_is_float(m.k) || optp_rank(m.k) != 0 || optp_is_rounded_later(m.root) ||
        !optp_is_all(m.k, divides(m.root)
                              ? count
                              : optp_dtype_round(optp_value_type(m.k)->dtype, 1 / count)))
        return optp_decline(rw, "the sum is not divided by its number of terms");
    return optp_emit(rw, "ReduceMean(x, axes=axes, keepdims=keep)");
}

OPTP_REWRITE(log_of_softmax, "Log(softmax:Softmax(x, axis=axis))",
             "LogSoftmax(x, axis=axis, ...softmax)");

OPTP_PASS(simplify_arithmetic, .name = "simplify-arithmetic", .version = 1,
          .description = "Regroups constant factors and addends, and shortens other arithmetic.",
          .ops = "ReduceSum 1-13, Add 7-14, Sub 7-14, Mul 7-14, Div 7-14, Reciprocal 6-13, "
                 "Log 6-13, Softmax 1-13",
          .rules = OPTP_RULES(&merge_factors, &merge_addends, &merge_factors_around_addend,
                              &merge_addends_around_factor, &divide_instead_of_reciprocal,
                              &sum_to_mean, &log_of_softmax));
