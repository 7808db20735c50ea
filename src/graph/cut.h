// Cutting a part out of a model.
#ifndef GRAPH_CUT_H
#define GRAPH_CUT_H

#include "graph/graph.h"

// Makes the main graph compute just `outputs`, from just `inputs` and the weights; both are lists
// of its values. With no `inputs`, it keeps those of its own that are still read. Types must have
// been inferred, and must be inferred afresh afterwards.
void model_cut(optp_model *model, const optp_list *inputs, const optp_list *outputs);

// The value's label as an input or an output, with its inferred type. Fails if that is not known.
value_label label_at_cut(optp_model *model, const optp_value *value);

#endif
