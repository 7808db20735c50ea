// The state of writing one TFLite file. An untouched model keeps every index as it was read.
#ifndef FORMATS_TFLITE_WRITER_H
#define FORMATS_TFLITE_WRITER_H

#include "base/error.h"
#include "formats/tflite/extras.h"

// A tensor of the subgraph that is being written.
typedef struct {
    const optp_value *value;
    const value_label *label;
    flat_table *table;
    int old_index; // -1 if it had none
    int index;
} placed_tensor;

typedef struct {
    optp_model *model;
    optp_arena *arena;
    flat_table *root;
    flat_field old_buffers, old_codes;
    bool keeps_indices, weights_outside;
    optp_map *buffer_indices, *code_indices; // one more than the index, by what tells them apart
    optp_map *new_indices;                   // the same, by subgraph and old tensor index
    placed_tensor **tensors;                 // by value id
    const char *runtime_needed;              // by the ops whose versions were raised, or NULL
} tflite_writer;

// write_model.c

// The index of a buffer with these bytes. `old_index` is the one that they were read from.
int64_t place_buffer(tflite_writer *w, optp_text bytes, int64_t old_index);

// write_tensors.c

// Gives each value of the graph, and each of these weights, a tensor.
flat_field write_tensors(tflite_writer *w, int graph_index, const optp_list *weights);

// Where the tensor went that had this index.
int64_t new_tensor_index(const tflite_writer *w, int64_t graph_index, int64_t old_index);

// -1 for NULL.
int32_t index_of_value(const tflite_writer *w, const optp_value *value);

// write_operators.c

flat_table *write_operator(tflite_writer *w, const optp_node *node);

// versions.c

// The version of a rewritten node, at least `version`. Notes the runtime that it needs.
int raised_version(tflite_writer *w, const optp_node *node, int code, int version);

// The value of a min_runtime_version entry that allows for those nodes.
optp_text raised_runtime(const tflite_writer *w, optp_text stated);

#endif
