// Making symbols.
#ifndef GRAPH_DIM_H
#define GRAPH_DIM_H

#include "optpipe/graph.h"

// The model's one symbol with this name, which is copied. In a declared type it stands for the name
// as written, placeholder or not; a declared dim may also be negative, or optp_dim_unknown.
optp_dim dim_named(optp_model *model, const char *name);

#endif
