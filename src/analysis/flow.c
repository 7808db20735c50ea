// Building the flow graph of a region.
#include "flow.h"

bool flow_carries(const flow *flow, const optp_value *value)
{
    return value && !flow->is_weight[optp_value_id(value)] &&
           !optp_node_is(optp_value_producer(value), "Constant");
}

optp_list flow_reads(const flow *flow, const optp_node *node)
{
    optp_list reads = optp_outer_reads(flow->graph.arena, node);
    int kept = 0;
    for (int i = 0; i < reads.count; i++)
        if (flow_carries(flow, reads.items[i]))
            reads.items[kept++] = reads.items[i];
    reads.count = kept;
    return reads;
}

static void connect_node(flow *flow, const optp_node *node)
{
    optp_list reads = flow_reads(flow, node);
    for (int i = 0; i < reads.count; i++)
        digraph_connect(&flow->graph, value_vertex(flow, reads.items[i]), node_vertex(node));
    for (int i = 0; i < optp_node_result_count(node); i++)
        if (optp_node_result(node, i))
            digraph_connect(&flow->graph, node_vertex(node),
                            value_vertex(flow, optp_node_result(node, i)));
}

flow flow_create(optp_arena *arena, const optp_model *model, const optp_region *region)
{
    int first_value = FIRST_NODE + optp_model_node_id_limit(model);
    int value_count = optp_model_value_id_limit(model);
    flow flow = {{optp_model_context(model), arena, first_value + value_count},
                 region,
                 first_value,
                 OPTP_NEW(arena, bool, value_count)};
    OPTP_EACH_WEIGHT (weight, model)
        flow.is_weight[optp_value_id(weight)] = true;
    for (int i = 0; i < optp_region_input_count(region); i++)
        if (flow_carries(&flow, optp_region_input(region, i)))
            digraph_connect(&flow.graph, SOURCE, value_vertex(&flow, optp_region_input(region, i)));
    EACH_FLOW_NODE (node, &flow)
        connect_node(&flow, node);
    for (int i = 0; i < optp_region_output_count(region); i++)
        if (flow_carries(&flow, optp_region_output(region, i)))
            digraph_connect(&flow.graph, value_vertex(&flow, optp_region_output(region, i)), SINK);
    return flow;
}
