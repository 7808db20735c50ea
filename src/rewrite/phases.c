// Finds the nodes whose rounding a model amplifies without bound, because they feed a phase. One is
// a running sum of floats under a sine, where a frequency's last bit grows into another waveform.
// The other is the angle of a complex number, which jumps by a whole turn at a change of sign.
#include "rewrite/rewriter.h"

static bool keeps_a_phase(const optp_node *node)
{
    return optp_node_has_trait(node, OPTP_ELEMENTWISE | OPTP_MOVES_DATA | OPTP_RESHAPES) ||
           optp_node_is(node, "Resize");
}

static bool sums_floats(const optp_node *node)
{
    return optp_node_is(node, "CumSum") && optp_is_float(optp_node_operand(node, 0));
}

static bool takes_an_angle(const optp_node *node)
{
    return optp_node_is(node, "Atan") &&
           optp_node_is(optp_value_producer(optp_node_operand(node, 0)), "Div");
}

static void mark_region(optp_arena *arena, const optp_region *region, bool *is_phase, bool all)
{
    optp_list reads = {0};
    for (optp_node *node = region->sink.previous; node; node = node->previous) {
        node->is_sensitive |=
            all || takes_an_angle(node) || (is_phase[node->id] && sums_floats(node));
        bool reads_a_phase =
            optp_node_is_any(node, "Sin|Cos") || (is_phase[node->id] && keeps_a_phase(node));
        EACH_REGION_OF (inner, node)
            mark_region(arena, inner, is_phase, node->is_sensitive);
        node_outer_reads(arena, node, &reads);
        for (int i = 0; i < reads.count; i++) {
            optp_node *producer = optp_value_producer(reads.items[i]);
            if (producer) {
                is_phase[producer->id] |= reads_a_phase;
                producer->is_sensitive |= node->is_sensitive;
            }
        }
    }
}

void mark_what_feeds_phases(optp_rewriter *rw)
{
    optp_model *model = rw->model;
    OPTP_EACH_NODE_OF (node, model, "CumSum|Atan") {
        if (sums_floats(node) || takes_an_angle(node)) {
            mark_region(rw->pass_arena, optp_model_graph(model),
                        OPTP_NEW(rw->pass_arena, bool, model->node_id_limit), false);
            return;
        }
    }
}
