// Multiplies a batch of matrices as it is, where it was flattened for a product and then given back
// its leading axes. That takes fewer nodes, and none that compute those axes' lengths.
#include "optpipe/pass.h"

OPTP_RULE(unflatten_gemm,
          "flat = Reshape|Flatten|Squeeze(x, ...);"
          "Reshape|Unsqueeze(Gemm(flat, w, bias?, transB=transposed), target?, ...)",
          root, flat, x, w, bias, transposed, target)
{
    int rank = optp_rank(m.root);
    bool is_transposed = !optp_is_all(m.transposed, 0);
    if (rank < 3 || !optp_dim_equal(optp_length(m.root, -1), optp_length(m.w, !is_transposed)) ||
        !optp_dim_is_positive(optp_length(m.root, -1)))
        return optp_decline(rw, "the last Reshape does more than part the rows");
    if (m.bias && optp_rank(m.bias) != 1 && !optp_dim_is(optp_length(m.bias, 0), 1))
        return optp_decline(rw, "the bias may differ between rows");
    if (is_transposed && !optp_value_constant(m.w))
        return optp_decline(rw, "the weights would need a Transpose");

    optp_dim dims[OPTP_MAX_RANK];
    for (int i = 0; i < rank; i++)
        dims[i] = i < rank - 1 ? optp_length(m.root, i) : optp_length(m.flat, 1);
    bool is_computed = m.target && !optp_value_constant(m.target);
    if (m.bias && !is_computed && !optp_has_shape(m.x, rank, dims))
        return optp_decline(rw, "it would save no node");
    optp_let(rw, "x", optp_reshape(rw, m.x, rank, dims));
    optp_let(rw, "w", optp_build(rw, is_transposed ? "Transpose(w)" : "w"));
    return optp_emit(rw, m.bias ? "Add(MatMul(x, w), bias)" : "MatMul(x, w)");
}

// `x` as a batch of the matrices of `flat`, with the leading axes of `product`.
static optp_value *unflattened(optp_rewriter *rw, optp_value *x, const optp_value *flat,
                               const optp_value *product)
{
    optp_dim dims[OPTP_MAX_RANK];
    int rank = optp_rank(product);
    for (int i = 0; i < rank; i++)
        dims[i] = i < rank - 2 ? optp_length(product, i) : optp_length(flat, i - rank);
    return optp_reshape(rw, x, rank, dims);
}

OPTP_RULE(unflatten_batch,
          "product = MatMul(left:reshape(a, ...), right:reshape(b, ...));"
          "Reshape|Unsqueeze(product, ...)",
          root, product, left, right, a, b)
{
    if (optp_rank(m.left) != 3 || optp_rank(m.right) != 3 || optp_rank(m.root) < 4 ||
        !optp_dim_equal(optp_length(m.left, 0), optp_length(m.right, 0)))
        return optp_decline(rw, "the operands are not two flat batches of one length");
    if (!optp_dim_equal(optp_length(m.root, -1), optp_length(m.product, -1)) ||
        !optp_dim_equal(optp_length(m.root, -2), optp_length(m.product, -2)))
        return optp_decline(rw, "the last Reshape changes the matrices");
    optp_let(rw, "a", unflattened(rw, m.a, m.left, m.root));
    optp_let(rw, "b", unflattened(rw, m.b, m.right, m.root));
    return optp_emit(rw, "MatMul(a, b)");
}

OPTP_PASS(
    unflatten_products, .name = "unflatten-products", .version = 1,
    .description = "Replaces a product between two reshapes with a MatMul of the whole batch.",
    .ops = "Gemm 7-29, MatMul 1-13, Reshape 5-25, Flatten 1-25, Squeeze 1-25, Unsqueeze 1-25",
    .rules = OPTP_RULES(&unflatten_gemm, &unflatten_batch));
