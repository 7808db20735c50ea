// The size of a tensor with all that it points to.
#ifndef GRAPH_FOOTPRINT_H
#define GRAPH_FOOTPRINT_H

#include "optpipe/tensor.h"

// In bytes, with strings and items counted as often as they occur. 0 for NULL.
double tensor_footprint(const optp_tensor *tensor);

#endif
