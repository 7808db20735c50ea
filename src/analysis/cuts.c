// The values that every path crosses are those that dominate the flow's sink.
#include "flow.h"
#include "optpipe/analysis.h"
#include "optpipe/build.h"

static void *find_cuts(optp_arena *scratch, void *model)
{
    flow flow = flow_create(scratch, model, optp_model_graph(model));
    const int *dominators = digraph_dominators(&flow.graph, SOURCE);
    bool *is_crossed = OPTP_NEW(scratch, bool, flow.graph.vertex_count);
    for (int vertex = dominators[SINK]; vertex >= 0; vertex = dominators[vertex])
        is_crossed[vertex] = true;
    for (int i = 0; i < optp_region_output_count(flow.region); i++)
        if (flow_carries(&flow, optp_region_output(flow.region, i)))
            is_crossed[value_vertex(&flow, optp_region_output(flow.region, i))] = false;

    optp_list *cuts = OPTP_NEW(optp_model_arena(model), optp_list, 1);
    EACH_FLOW_NODE (node, &flow) {
        for (int i = 0; i < optp_node_result_count(node); i++) {
            const optp_value *result = optp_node_result(node, i);
            if (result && is_crossed[value_vertex(&flow, result)])
                optp_list_add(optp_model_arena(model), cuts, result);
        }
    }
    return cuts;
}

const optp_list *optp_cut_points(optp_model *model)
{
    return optp_attempt(optp_model_context(model), find_cuts, model);
}
