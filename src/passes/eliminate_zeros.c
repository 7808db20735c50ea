// Removes addends, biases and initial states that are all zero. At most the sign of a zero changes.
#include "optpipe/pass.h"

OPTP_REWRITE(drop_zero_addend, "Add|Sub(x, 0)", "x");

OPTP_REWRITE(drop_zero_bias, "Conv|ConvTranspose|Gemm|LayerNormalization(x, w, 0, ...)",
             "root(x, w, none, ...root)");

// Exporters stretch a zero state to the size of the batch.
static bool is_zeros(const optp_value *value)
{
    enum { MAX_STEPS = 8 };
    for (int step = 0; value && step < MAX_STEPS; step++) {
        const optp_node *node = optp_value_producer(value);
        if (optp_node_is(node, "ConstantOfShape")) {
            double filler;
            return !optp_node_has_argument(node, "value") ||
                   (optp_tensor_is_uniform(optp_node_argument(node, "value"), &filler) &&
                    filler == 0);
        }
        if (!optp_node_has_trait(node, OPTP_RESHAPES) &&
            !optp_node_is_any(node, "Expand|Tile|Slice|Split|Gather|Transpose"))
            return optp_is_all(value, 0);
        value = optp_node_operand(node, 0);
    }
    return false;
}

// A zero bias stays: without one, ONNX Runtime takes a path that treats NaN differently.
OPTP_RULE(drop_zero_state, "LSTM|GRU|RNN(...)", root)
{
    enum { INITIAL_STATE = 5 };
    optp_node *node = optp_root(rw);
    for (int i = INITIAL_STATE; i < optp_node_operand_count(node); i++) {
        if (is_zeros(optp_node_operand(node, i))) {
            optp_replace_operand(rw, node, i, NULL);
            return optp_commit(rw);
        }
    }
    return optp_decline(rw, "no state is known to be zero");
}

OPTP_PASS(eliminate_zeros, .name = "eliminate-zeros", .version = 1,
          .description = "Removes addends, biases and initial states that are all zero.",
          .ops = "Add 7-14, Sub 7-14, Conv 1-22, ConvTranspose 1-22, Gemm 7-29, "
                 "LayerNormalization 17, LSTM 7-22, GRU 7-22, RNN 7-22",
          .rules = OPTP_RULES(&drop_zero_addend, &drop_zero_bias, &drop_zero_state));
