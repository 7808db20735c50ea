// Writes a linear layer over a batch of matrices as one Gemm between reshapes. That is more nodes,
// but some runtimes add a bias for free only in a Gemm.
#include "optpipe/pass.h"

// Names the result's shape `shape`: a constant if -1 can stand for its one unknown length.
static void let_result_shape(optp_rewriter *rw, const optp_value *result)
{
    int rank = optp_rank(result), unknown = 0;
    int64_t dims[OPTP_MAX_RANK];
    for (int i = 0; i < rank; i++) {
        optp_dim length = optp_length(result, i);
        dims[i] = optp_dim_is_constant(length) && length.offset > 0 ? length.offset : -1;
        unknown += dims[i] < 0;
    }
    optp_let_ints(rw, "shape", rank, dims);
    if (unknown > 1) {
        optp_let_ints(rw, "columns", 1, &dims[rank - 1]);
        optp_let(rw, "shape",
                 optp_build(rw, "Concat(Slice(Shape(x), starts=[0], ends=[-1]), columns, axis=0)"));
    }
    // Otherwise a length of 0 would be read from the flat product.
    optp_let_int(rw, "keeps_zeros", unknown > 1);
}

OPTP_RULE(batched_matmul_to_gemm, "Add(product:MatMul(x, #w), #b)", root, x, w, b)
{
    int rank = optp_rank(m.x);
    if (rank < 3 || optp_rank(m.root) != rank || optp_rank(m.w) != 2 || optp_rank(m.b) != 1 ||
        !optp_is_float(m.x) || !optp_value_constant(m.w)->count ||
        !optp_dim_equal(optp_length(m.b, 0), optp_length(m.w, 1)))
        return optp_decline(rw, "it is not a linear layer over a batch of matrices");
    optp_let_int(rw, "last", rank - 1);
    let_result_shape(rw, m.root);
    return optp_emit(
        rw, "Reshape(Gemm(Flatten(x, axis=last), w, b, ...product), shape, allowzero=keeps_zeros)");
}

OPTP_PASS(flatten_matmuls, .name = "flatten-matmuls", .version = 1,
          .description = "Writes MatMul and Add of rank 3 or more as a Gemm between reshapes.",
          .ops = "MatMul 1-13, Add 7-14", .rules = OPTP_RULES(&batched_matmul_to_gemm));
