// The state of reading one TFLite file.
#ifndef FORMATS_TFLITE_READER_H
#define FORMATS_TFLITE_READER_H

#include "base/error.h"
#include "formats/tflite/extras.h"

typedef struct {
    optp_model *model;
    optp_arena *arena; // for the tables
    optp_text file;
    size_t extent; // of all that is understood
    flat_table *root;
    bool *holds_weight;  // for each buffer
    const optp_op **ops; // for each operator code
    rope work;
} tflite_reader;

// Fails unless the index is below `count`. `noun` is what it counts.
size_t checked_index(const tflite_reader *r, int64_t index, size_t count, const char *noun);

// The bytes at an offset from the start of the file.
flat_field bytes_outside(tflite_reader *r, int64_t offset, int64_t size);

// Keeps passes away from the model. The first reason counts.
void leave_as_it_is(tflite_reader *r, const char *reason);

void read_subgraph(tflite_reader *r, optp_region *graph, const flat_table *subgraph);

#endif
