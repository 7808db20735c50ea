// Removes the Transpose that a channels-last model has before it flattens into a dense layer. It
// only reorders the features, so the weights can be reordered instead; the sums then round
// differently.
#include "optpipe/layout.h"
#include "optpipe/movement.h"
#include "optpipe/pass.h"

// Two that undo each other go first, so that no weights are reordered and then put back.
OPTP_RULE(cancel_around_activation,
          "activated = elementwise(Transpose(x, perm=#p), ...); Transpose(activated, perm=#q)",
          activated)
{
    int64_t both[OPTP_MAX_RANK];
    const optp_node *node = optp_value_producer(m.activated);
    if (optp_node_operand_count(node) != 1 || optp_node_has_trait(node, OPTP_QUANTIZES))
        return optp_decline(rw, "the node between them may depend on the order of the axes");
    int rank =
        optp_read_list(optp_value_constant(optp_build(rw, "Gather(p, q)")), OPTP_MAX_RANK, both);
    if (rank < 0 || rank != optp_rank(m.activated) || !optp_is_identity_perm(rank, both))
        return optp_decline(rw, "the second does not undo the first");
    return optp_emit(rw, "activated(x, ...activated)");
}

OPTP_RULE(fold_transpose_into_weights,
          "moved = Transpose(x, ...);"
          "flat = reshape(moved | activated:elementwise(moved), ...);"
          "Gemm(flat, #w, transA=0, ...) | MatMul(flat, #w)",
          x, moved, activated, flat, w)
{
    int64_t perm[OPTP_MAX_RANK], dims[OPTP_MAX_RANK];
    int rank = optp_read_perm(optp_value_producer(m.moved), perm);
    if (rank < 3 || perm[0] != 0 || optp_rank(m.moved) != rank || optp_rank(m.flat) != 2 ||
        optp_rank(m.w) != 2)
        return optp_decline(rw, "the first axis moves, or the product is not of matrices");
    const optp_dim *lengths = optp_value_type(m.moved)->dims;
    optp_dim features = optp_dim_product(lengths + 1, rank - 1);
    bool by_rows = optp_node_int(optp_root(rw), "transB", 0);
    if (!optp_dim_is_constant(features) || !features.offset ||
        !optp_dim_equal(features, optp_length(m.flat, 1)) ||
        !optp_dim_equal(features, optp_length(m.w, by_rows)))
        return optp_decline(rw, "the other axes do not become the features");

    // In the weights, the outputs take the place of the batch: first if by rows, or else last.
    optp_layout layout = optp_layout_of(rank, perm);
    for (int i = 0; i < rank; i++) {
        int place = by_rows ? i : (i + rank - 1) % rank;
        dims[place] = i ? lengths[i].offset : optp_length(m.w, !by_rows).offset;
        perm[place] = by_rows ? layout.to[i] : (layout.to[i] + rank - 1) % rank;
    }
    optp_let_ints(rw, "unflattened", rank, dims);
    optp_let_ints(rw, "back", rank, perm);
    optp_value *source = m.activated ? optp_build(rw, "activated(x, ...activated)") : m.x;
    optp_let(rw, "rows", optp_reshape(rw, source, 2, optp_value_type(m.flat)->dims));
    return optp_emit(rw, "reordered = Transpose(Reshape(w, unflattened), perm=back);"
                         "root(rows, Reshape(reordered, Shape(w)), ...root)");
}

OPTP_PASS(fold_transposes, .name = "fold-transposes", .version = 1,
          .description = "Folds a Transpose before a flattening into the dense layer after it.",
          .ops = "Transpose 1-25, MatMul 1-13, Gemm 7-29",
          .rules = OPTP_RULES(&cancel_around_activation, &fold_transpose_into_weights));
