// Multiplies a batch of matrices as it is, where it was flattened for a Gemm and then given back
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

OPTP_PASS(gemm_to_matmul, .name = "gemm-to-matmul", .version = 1,
          .description = "Makes a MatMul and an Add of a Gemm between two reshapes.",
          .ops = "Gemm 7-29, Reshape 5-25, Flatten 1-25, Squeeze 1-25, Unsqueeze 1-25",
          .rules = OPTP_RULES(&unflatten_gemm));
