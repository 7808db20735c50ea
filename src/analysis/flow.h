// How data flows through one region, as a graph with a vertex for each node and each value.
// Constants take no part in it.
#ifndef ANALYSIS_FLOW_H
#define ANALYSIS_FLOW_H

#include "digraph.h"
#include "optpipe/graph.h"

// These two lead to the region's inputs, and from its outputs.
enum { SOURCE, SINK, FIRST_NODE };

typedef struct {
    digraph graph;
    const optp_region *region;
    int first_value;
    bool *is_weight; // by value id
} flow;

flow flow_create(optp_arena *arena, const optp_model *model, const optp_region *region);

static inline int node_vertex(const optp_node *node)
{
    return FIRST_NODE + optp_node_id(node);
}

static inline int value_vertex(const flow *flow, const optp_value *value)
{
    return flow->first_value + optp_value_id(value);
}

// False for a weight, for the result of a Constant node, and for NULL.
bool flow_carries(const flow *flow, const optp_value *value);

// The values of the flow that a node or its regions read; one for each use.
optp_list flow_reads(const flow *flow, const optp_node *node);

#define EACH_FLOW_NODE(node, flow)                                                                 \
    for (const optp_node *node = optp_region_first_node((flow)->region); node;                     \
         node = optp_node_next(node))                                                              \
        if (!optp_node_is(node, "Constant"))

#endif
