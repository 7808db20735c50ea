// Moves a clamp into the TFLite op before it, also across a reshape. The op clamps the same numbers
// to the same bounds, so no bit changes.
#include "optpipe/pass.h"

#define LAYER                                                                                      \
    "layer:tfl.CONV_2D|tfl.DEPTHWISE_CONV_2D|tfl.TRANSPOSE_CONV|tfl.FULLY_CONNECTED|tfl.ADD|"      \
    "tfl.SUB|tfl.MUL|tfl.DIV|tfl.AVERAGE_POOL_2D|tfl.MAX_POOL_2D"                                  \
    "(fused_activation_function='NONE', ...)"

// Runtimes ignore TANH as a fused activation. These three are named alike in both roles.
OPTP_RULE(fuse_activation,
          "tfl.RELU|tfl.RELU6|tfl.RELU_N1_TO_1(" LAYER " | view:reshape(" LAYER ", ...))", root,
          layer, view)
{
    optp_dtype dtype = optp_value_type(m.layer)->dtype;
    if (optp_is_quantized(m.layer) ? dtype != OPTP_INT8 && dtype != OPTP_UINT8
                                   : dtype != OPTP_FLOAT)
        return optp_decline(rw, "the numbers are neither floats nor quantized to 8 bits");
    if (!optp_same_quantization(m.layer, m.root) ||
        (m.view && !optp_same_quantization(m.view, m.root)))
        return optp_decline(rw, "the activation also changes the scale");
    const char *name = optp_op_name(optp_node_op(optp_root(rw))) + sizeof "tfl";
    optp_let_tensor(rw, "name", optp_tensor_of_text(optp_scratch(rw), name));
    optp_let(rw, "fused", optp_build(rw, "layer(fused_activation_function=name, ...layer)"));
    return optp_emit(rw, m.view ? "view(fused, ...view)" : "fused");
}

OPTP_PASS(
    tflite_fuse_activations, .name = "tflite-fuse-activations", .version = 1,
    .description = "Makes RELU, RELU6 and RELU_N1_TO_1 the fused activation of the op before.",
    .ops = "tfl.RELU 1-3, tfl.RELU6 1-3, tfl.RELU_N1_TO_1 1, tfl.CONV_2D 1-8, "
           "tfl.DEPTHWISE_CONV_2D 1-7, tfl.TRANSPOSE_CONV 1-5, tfl.FULLY_CONNECTED 1-17, "
           "tfl.ADD 1-6, tfl.SUB 1-5, tfl.MUL 1-8, tfl.DIV 1-2, tfl.AVERAGE_POOL_2D 1-3, "
           "tfl.MAX_POOL_2D 1-3",
    .rules = OPTP_RULES(&fuse_activation), .flags = OPTP_KEEPS_BITS | OPTP_MATCHES_QUANTIZED);
