// What a runtime can run.
#ifndef OPS_TARGET_H
#define OPS_TARGET_H

#include "graph/graph.h"

typedef struct optp_target optp_target;

// Whether the target has a node's op at its version, for its operands' dtypes.
bool target_runs(const optp_target *target, const optp_node *node);

#endif
