// What changed between two models, whatever their nodes and values are named.
#ifndef OPTPIPE_DIFF_H
#define OPTPIPE_DIFF_H

#include "optpipe/graph.h"

// A removed node has no `after`, an added one no `before`, and a change of the interface or of the
// opsets has neither.
typedef struct {
    const optp_node *before, *after;
    const char *detail; // such as "attribute 'axis'"; "" for a removed or added node
} optp_change;

// A list of optp_change, which is empty if the structure is the same, and lasts as long as
// `before`. Weights are compared by dtype, shape and first bytes, unless `whole_weights`.
OPTP_API const optp_list *optp_model_diff(optp_model *before, optp_model *after,
                                          bool whole_weights);

#endif
