// Removes what no output depends on: nodes, optional results, weights, functions and imports.
// Unknown and stateful ops stay, since they may act in ways that the graph does not show.
#include "optpipe/pass.h"

// In these ops, naming a further result changes nothing about the others.
static const char with_spare_results[] = "Dropout|MaxPool|LayerNormalization|LSTM|GRU|RNN|Unique|"
                                         "com.microsoft.SkipLayerNormalization|"
                                         "com.microsoft.SkipSimplifiedLayerNormalization";

static void eliminate(optp_rewriter *rw)
{
    optp_model *model = optp_rewriter_model(rw);
    OPTP_EACH_NODE (node, model) {
        if (!optp_node_is_read(node) && optp_node_is_droppable(node)) {
            optp_begin(rw, node);
            optp_erase(rw, node);
            optp_commit(rw);
        }
    }
    OPTP_EACH_NODE_OF (node, model, with_spare_results)
        for (int i = optp_node_result_count(node) - 1; i > 0; i--)
            optp_drop_result(rw, node, i);
    optp_drop_unused_definitions(rw);
    OPTP_EACH_WEIGHT (weight, model) {
        if (!optp_value_use_count(weight) && !optp_value_is_input(weight)) {
            optp_begin(rw, NULL);
            optp_erase_weight(rw, weight);
            optp_commit(rw);
        }
    }
}

OPTP_PASS(
    eliminate_dead_code, .name = "eliminate-dead-code", .version = 1,
    .description = "Removes nodes, results, weights, functions and imports that nothing uses.",
    .run = eliminate, .flags = OPTP_KEEPS_BITS | OPTP_IGNORES_TYPES);
