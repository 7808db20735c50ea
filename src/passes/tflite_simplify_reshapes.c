// Treats any run of TFLite ops that keep their elements in order as one RESHAPE, or none. Besides
// RESHAPE and its kin, those are a PACK of one part, a slice of everything, and a TRANSPOSE of unit
// axes. A FULLY_CONNECTED can take in the reshapes around it.
#include "optpipe/movement.h"
#include "optpipe/pass.h"

// Runs shrink from the front as they are visited, so a longer look back finds nothing new.
enum { MAX_RUN = 6 };

static bool goes_forward(const optp_node *slice)
{
    int64_t strides[OPTP_MAX_RANK];
    int count = optp_read_list(optp_node_argument(slice, "strides"), OPTP_MAX_RANK, strides);
    for (int i = 0; i < count; i++)
        if (strides[i] != 1)
            return false;
    return count >= 0;
}

static bool keeps_order(const optp_node *node)
{
    const optp_value *x = optp_node_operand(node, 0), *y = optp_node_result(node, 0);
    if (!x || !y || !optp_same_quantization(x, y))
        return false;
    if (optp_node_is_any(node, "tfl.PACK|tfl.UNPACK"))
        return optp_node_operand_count(node) == 1 && optp_node_result_count(node) == 1;
    if (optp_node_is(node, "tfl.SLICE") ||
        (optp_node_is(node, "tfl.STRIDED_SLICE") && goes_forward(node)))
        return optp_dim_equal(optp_type_count(optp_value_type(x)),
                              optp_type_count(optp_value_type(y)));
    return optp_node_has_trait(node, OPTP_RESHAPES) || optp_moves_only_unit_axes(node);
}

// One length may vary, as -1, if no other can be 0. An empty list would be no constant in the file.
static bool let_target(optp_rewriter *rw, const optp_value *y)
{
    int64_t target[OPTP_MAX_RANK];
    int rank = optp_rank(y), wildcards = 0;
    for (int i = 0; i < rank; i++) {
        optp_dim length = optp_length(y, i);
        target[i] = length.expr ? -1 : length.offset;
        if (!target[i] || (length.expr && wildcards++))
            return false;
    }
    if (rank > 0)
        optp_let_ints(rw, "target", rank, target);
    return rank > 0;
}

OPTP_RULE(merge_tflite_reshapes,
          "tfl.RESHAPE|tfl.SQUEEZE|tfl.EXPAND_DIMS|tfl.PACK|tfl.UNPACK|tfl.SLICE|tfl.STRIDED_SLICE|"
          "tfl.TRANSPOSE(...)",
          root)
{
    const optp_node *root = optp_root(rw);
    optp_value *source = NULL, *twin = NULL;
    int count = 0;
    for (const optp_node *node = root;
         count < MAX_RUN && node && optp_understands(rw, node) && keeps_order(node);
         node = optp_value_producer(source), count++) {
        source = optp_node_operand(node, 0);
        if (optp_type_same_shape(optp_value_type(source), optp_value_type(m.root)))
            twin = source;
    }
    if (!count)
        return optp_decline(rw, "it may do more than change a shape");
    optp_let(rw, "x", twin ? twin : source);
    if (twin)
        return optp_emit(rw, "x");

    bool is_reshape = optp_node_is(root, "tfl.RESHAPE");
    bool is_plain =
        is_reshape && (!optp_node_operand(root, 1) || optp_node_argument(root, "shape"));
    if (!is_plain && let_target(rw, m.root))
        return optp_emit(rw, "tfl.RESHAPE(x, target)");
    if (is_reshape && count > 1)
        return optp_emit(rw, "root(x, ...root)");
    return optp_decline(rw, "no RESHAPE would be simpler");
}

#define DENSE(input)                                                                               \
    "dense:tfl.FULLY_CONNECTED(" input ", w, keep_num_dims=0, weights_format=0, ...)"

// The op flattens all the other axes itself.
OPTP_RULE(drop_reshape_before_dense, DENSE("view:reshape(x, ...)"), x, view, w)
{
    if (!optp_same_quantization(m.x, m.view) || optp_rank(m.x) < 2 || optp_rank(m.x) > 4 ||
        !optp_dim_equal(optp_length(m.x, -1), optp_length(m.w, 1)))
        return optp_decline(rw, "the reshape makes the rows that the weights need");
    return optp_emit(rw, "dense(x, ...dense)");
}

OPTP_RULE(drop_reshape_after_dense, "reshape(" DENSE("x") ", ...)", root, dense, x, w)
{
    int rank = optp_rank(m.x);
    optp_dim dims[OPTP_MAX_RANK];
    for (int i = 0; i < rank; i++)
        dims[i] = i < rank - 1 ? optp_length(m.x, i) : optp_length(m.w, 0);
    if (!optp_same_quantization(m.dense, m.root) || rank < 2 || rank > 4 ||
        !optp_dim_equal(optp_length(m.x, -1), optp_length(m.w, 1)) ||
        !optp_has_shape(m.root, rank, dims))
        return optp_decline(rw, "the reshape does not bring back the input's axes");
    return optp_emit(rw, "dense(x, keep_num_dims=1, ...dense)");
}

OPTP_PASS(tflite_simplify_reshapes, .name = "tflite-simplify-reshapes", .version = 1,
          .description = "Makes one RESHAPE, or none, of each run of ops that only change a shape.",
          .ops = "tfl.RESHAPE 1, tfl.SQUEEZE 1-2, tfl.EXPAND_DIMS 1, tfl.PACK 1-5, "
                 "tfl.UNPACK 1-6, tfl.SLICE 1-8, tfl.STRIDED_SLICE 1-8, tfl.TRANSPOSE 1-9, "
                 "tfl.FULLY_CONNECTED 1-17",
          .rules = OPTP_RULES(&merge_tflite_reshapes, &drop_reshape_before_dense,
                              &drop_reshape_after_dense),
          .flags = OPTP_KEEPS_BITS | OPTP_MATCHES_QUANTIZED);
