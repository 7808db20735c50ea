// The arithmetic that one node does.
#ifndef INSPECT_FLOPS_H
#define INSPECT_FLOPS_H

#include "graph/graph.h"

// Both follow from inferred types, and are NaN where those say too little.
double element_count(const optp_value *value);
double node_flops(const optp_node *node);

#endif
