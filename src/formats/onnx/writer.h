// The parts of the ONNX writer. Those that take a `number` add one field with that number.
#ifndef FORMATS_ONNX_WRITER_H
#define FORMATS_ONNX_WRITER_H

#include "formats/names.h"
#include "formats/onnx/records.h"

// Which tensors go in a data file. Each level includes those before it.
typedef enum {
    MOVE_NONE,
    MOVE_EXTERNAL, // those that came from a data file
    MOVE_WEIGHTS,  // initializers, unless they are in typed fields
    MOVE_ALL,      // every initializer, and the values of Constant nodes
} move_level;

typedef struct {
    optp_context *context;
    optp_model *model;
    optp_arena *arena;
    destination *to;
    rope *out;
    bool as_read;
    model_layout *layout;

    move_level moves;
    optp_map *data_offsets;  // of runs that are in the new data file, by address and size
    optp_map *reused;        // the data files that the new model shares with its input
    optp_list old_locations; // the data files that the file to be replaced names

    wire_input input; // for looking into extras
    int written_annotations, lost_shardings;
} onnx_writer;

static inline void write_extras(rope *out, optp_text extras)
{
    rope_add(out, extras.bytes, extras.size);
}

// The fields of a GraphProto; and those of a FunctionProto that make up its body.
void write_graph(onnx_writer *writer, const optp_region *region);
void write_function_body(onnx_writer *writer, const optp_region *body);

// `level` is the lowest at which its tensor goes in a data file, if it did not come from one.
void write_attribute(onnx_writer *writer, int number, const optp_attribute *attribute,
                     move_level level);

void write_type(rope *out, int number, const optp_type *type);

// A field for each element.
void write_strings(rope *out, int number, const optp_tensor *tensor);

// Adds the elements in the plain layout, unread.
void append_elements(rope *out, const optp_tensor *tensor);

// Their size, and an address that tensors have in common if they share them.
optp_text elements_key(const optp_tensor *tensor);

bool tensor_is_sparse(const optp_tensor *tensor);

// Sparse or not. A NULL name is the one that it came with.
void write_tensor(onnx_writer *writer, int number, const optp_tensor *tensor, const char *name,
                  move_level level);

// Data files

// Looks at the file that is to be replaced. Fails if the model needs it as a data file.
void survey_destination(onnx_writer *writer);

// These add the fields of a TensorProto that say where its data is.
void write_into_data_file(onnx_writer *writer, const optp_tensor *tensor);
void write_as_reused(onnx_writer *writer, const stored_tensor *stored);

void list_obsolete_data(onnx_writer *writer);

// Names outside the graph's own structure

// The erased weights that annotations of live values name.
optp_list annotation_weights(onnx_writer *writer);
void write_annotations(onnx_writer *writer, const optp_region *region);

// With the names in its sharding specs brought up to date.
void write_node_extras(onnx_writer *writer, const optp_node *node);

#endif
