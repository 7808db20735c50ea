// For a model that is about to be written many times.
#ifndef FORMATS_TFLITE_TRIM_H
#define FORMATS_TFLITE_TRIM_H

#include "graph/graph.h"

// Drops the file's list of buffers from the extras of a touched model, but for those of its
// metadata. The writer has no use for the rest, and would decode them each time.
void tflite_trim_extras(optp_model *model);

#endif
