// Writing a model as several that run one after another.
#ifndef OPTPIPE_PARTS_H
#define OPTPIPE_PARTS_H

#include "optpipe/graph.h"

// Nodes of the main graph that run together, in its order. Constant nodes are in no list: each part
// gets a copy of the constants that it reads, and of the inputs that have a default.
typedef struct {
    bool is_supported;
    optp_list nodes;
    optp_list inputs, outputs; // names
} optp_part;

// Saves each part, as optp_partition gives them, under the path with its index. The model's graph
// is taken apart for this, and is of no further use.
OPTP_API bool optp_model_save_parts(optp_model *model, const optp_list *parts,
                                    const optp_list *paths);

#endif
