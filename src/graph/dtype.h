// The bit patterns of the floats that C has no type for.
#ifndef GRAPH_DTYPE_H
#define GRAPH_DTYPE_H

#include "optpipe/dtype.h"

// Both take a float dtype of at most 16 bits.
double small_float_decode(optp_dtype dtype, uint32_t code);
uint32_t small_float_encode(optp_dtype dtype, double number);

#endif
