// Cutting a part out of a model.
#ifndef GRAPH_CUT_H
#define GRAPH_CUT_H

#include "graph/graph.h"

// Makes the main graph compute just `outputs`, from just `inputs` and the weights; both are lists
// of its values. With no `inputs`, it keeps those of its own that are still read. Types must have
// been inferred, and must be inferred afresh afterwards.
void model_cut(optp_model *model, const optp_list *inputs, const optp_list *outputs);

#endif
