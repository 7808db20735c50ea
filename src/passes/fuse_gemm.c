// Gathers into one Gemm what surrounds a product of two matrices: an addend, a scalar factor and
// transposed operands. No weight is rewritten.
#include "optpipe/affine.h"
#include "optpipe/pass.h"

#define FLIPPED(x) "Transpose(" x ", perm=[1,0]?)"

// Runtimes look for a MatMul after DequantizeLinear, and have few kernels for an integer Gemm.
static bool is_plain_matrix(const optp_value *value)
{
    return optp_rank(value) == 2 && optp_is_float(value) &&
           !optp_node_is(optp_value_producer(value), "DequantizeLinear");
}

OPTP_RULE(add_into_gemm,
          "product = MatMul(a, b) | Gemm(a, b, alpha=_, beta=_, transA=_, transB=_);"
          "Add(product, c) | Sub(product, #c)",
          product, a, b, c)
{
    if (!is_plain_matrix(m.a) || !is_plain_matrix(m.b))
        return optp_decline(rw, "the operands are not plain float matrices");
    if (!optp_type_broadcasts_into(optp_value_type(m.c), optp_value_type(m.product)))
        return optp_decline(rw, "the addend may be larger than the product");
    if (optp_is_part_of_activation(optp_root(rw)))
        return optp_decline(rw, "the addend belongs to an activation");
    if (optp_node_is(optp_root(rw), "Sub"))
        optp_let(rw, "c", optp_build(rw, "Neg(c)"));
    return optp_emit(rw, "Gemm(a, b, c, beta=1.0, ...product)");
}

OPTP_RULE(transpose_into_matmul, "MatMul(left:" FLIPPED("a") ", b) | MatMul(a, " FLIPPED("b") ")",
          left, a, b)
{
    if (!is_plain_matrix(m.a) || !is_plain_matrix(m.b))
        return optp_decline(rw, "the operands are not plain float matrices");
    return optp_emit(rw,
                     m.left ? "Gemm(a, b, transA=1, ...root)" : "Gemm(a, b, transB=1, ...root)");
}

OPTP_RULE(transpose_into_gemm,
          "Gemm(left:&" FLIPPED("a") ", b, ...) | Gemm(a, &" FLIPPED("b") ", ...)", left)
{
    optp_let_int(rw, "flag", !optp_node_int(optp_root(rw), m.left ? "transA" : "transB", 0));
    return optp_emit(rw, m.left ? "Gemm(a, b, transA=flag, ...root)"
                                : "Gemm(a, b, transB=flag, ...root)");
}

OPTP_RULE(factor_into_gemm,
          "product = MatMul(a, b) | Gemm(a, b, alpha=alpha, beta=beta, ...); Mul|Div(product, #k)",
          root, a, b, k, alpha)
{
    // The attributes have single precision.
    if (!is_plain_matrix(m.a) || !is_plain_matrix(m.b) || optp_value_type(m.a)->dtype != OPTP_FLOAT)
        return optp_decline(rw, "the operands are not plain float matrices");
    if (optp_value_constant(m.k)->count != 1 || optp_rank(m.k) > 2 || !optp_is_mild_factor(m.k))
        return optp_decline(rw, "the factor is not one moderate number");
    optp_let_float(rw, "k", optp_float_at(optp_value_constant(m.k), 0));
    return optp_emit(rw, m.alpha
                             ? "Gemm(a, b, alpha=root(alpha, k), beta=root(beta, k), ...product)"
                             : "Gemm(a, b, alpha=root(1.0, k), ...product)");
}

OPTP_PASS(
    fuse_gemm, .name = "fuse-gemm", .version = 1,
    .description = "Makes one Gemm of a matrix product and its addend, factor and transposes.",
    .ops = "MatMul 1-13, Gemm 7-29, Add 7-14, Sub 7-14, Mul 7-14, Div 7-14, Transpose 1-25",
    .rules = OPTP_RULES(&add_into_gemm, &transpose_into_matmul, &transpose_into_gemm,
                        &factor_into_gemm));
