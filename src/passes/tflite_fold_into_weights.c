// Folds a constant factor or term for each channel into the weights and the bias of the TFLite
// layer before it, also across a reshape. Only the rounding differs.
#include "optpipe/pass.h"

#define LAYER                                                                                      \
    "layer:tfl.CONV_2D|tfl.DEPTHWISE_CONV_2D|tfl.TRANSPOSE_CONV|tfl.FULLY_CONNECTED"               \
    "(weights=w, bias=#b?, fused_activation_function='NONE', ...)"
#define AFTER_LAYER                                                                                \
    "(" LAYER " | view:reshape(" LAYER ", ...), #k,"                                               \
    " fused_activation_function=activation:('NONE'|'RELU'|'RELU6'|'RELU_N1_TO_1'), ...)"

static int channel_axis(const optp_value *layer)
{
    return optp_node_is(optp_value_producer(layer), "tfl.DEPTHWISE_CONV_2D") ? 3 : 0;
}

// Channels come last, so under any shape a constant that just covers them repeats in step.
static bool is_per_channel(const optp_tensor *k, const optp_value *y, int64_t channels)
{
    if (k->rank > optp_rank(y))
        return false;
    int64_t covered = 1;
    for (int back = 1; covered < k->count; covered *= k->dims[k->rank - back++])
        if (!optp_dim_is(optp_length(y, -back), k->dims[k->rank - back]))
            return false;
    return k->count == 1 || k->count == channels;
}

// Names the constant as a list `k`, and gives the number of channels; or declines, and gives 0.
static int64_t let_channel_list(optp_rewriter *rw, const optp_value *layer, const optp_value *y,
                                const optp_value *constant, const optp_value *b)
{
    const optp_node *node = optp_value_producer(layer);
    const optp_tensor *k = optp_value_constant(constant);
    optp_dim channels = optp_length(optp_node_operand_named(node, "weights"), channel_axis(layer));
    if (optp_value_type(layer)->dtype != OPTP_FLOAT || k->dtype != OPTP_FLOAT ||
        !optp_tensor_is_finite(k) || optp_node_int(node, "weights_format", 0))
        return optp_decline(rw, "the numbers are not plain, finite floats");
    if (channels.expr || channels.offset < 1 || !is_per_channel(k, y, channels.offset) ||
        (b && (optp_rank(b) != 1 || !optp_dim_equal(optp_length(b, 0), channels))))
        return optp_decline(rw, "the constant is not one number for each channel");
    optp_let_tensor(rw, "k", optp_tensor_reshaped(optp_scratch(rw), k, 1, &k->count));
    return channels.offset;
}

static bool emit_layer(optp_rewriter *rw, const optp_value *view)
{
    optp_let(
        rw, "folded",
        optp_build(rw, "layer(weights=w, bias=b, fused_activation_function=activation, ...layer)"));
    return optp_emit(rw, view ? "view(folded, ...view)" : "folded");
}

OPTP_RULE(fold_factor_into_layer, "tfl.MUL" AFTER_LAYER, layer, view, w, b, k)
{
    if (!optp_value_constant(m.w) || optp_value_type(m.w)->dtype != OPTP_FLOAT)
        return optp_decline(rw, "the weights are not stored as floats");
    if (!let_channel_list(rw, m.layer, m.view ? m.view : m.layer, m.k, m.b))
        return false;
    optp_let_int(rw, "axis", channel_axis(m.layer));
    optp_let(rw, "w", optp_build(rw, "Mul(w, Along(k, w, axis))"));
    if (m.b)
        optp_let(rw, "b", optp_build(rw, "Mul(b, k)"));
    return emit_layer(rw, m.view);
}

OPTP_RULE(fold_term_into_layer, "tfl.ADD|tfl.SUB" AFTER_LAYER, layer, view, b, k)
{
    int64_t channels = let_channel_list(rw, m.layer, m.view ? m.view : m.layer, m.k, m.b);
    if (!channels)
        return false;
    if (!m.b) {
        optp_let_ints(rw, "channels", 1, &channels);
        optp_let(rw, "b", optp_build(rw, "ConstantOfShape(channels)"));
    }
    optp_let(rw, "b",
             optp_build(rw, optp_node_is(optp_root(rw), "tfl.ADD") ? "Add(b, k)" : "Sub(b, k)"));
    return emit_layer(rw, m.view);
}

OPTP_PASS(tflite_fold_into_weights, .name = "tflite-fold-into-weights", .version = 1,
          .description = "Folds MUL, ADD and SUB of constants into the layer before them.",
          .ops = "tfl.MUL 1-8, tfl.ADD 1-6, tfl.SUB 1-5, tfl.CONV_2D 1-8, "
                 "tfl.DEPTHWISE_CONV_2D 1-7, tfl.TRANSPOSE_CONV 1-5, tfl.FULLY_CONNECTED 1-17",
          .rules = OPTP_RULES(&fold_factor_into_layer, &fold_term_into_layer));
