// The parts of the ONNX reader. Each takes the bytes of one message.
#ifndef FORMATS_ONNX_READER_H
#define FORMATS_ONNX_READER_H

#include "formats/names.h"
#include "formats/onnx/records.h"

// An operand with its name, or a subgraph with its GraphProto.
typedef struct {
    optp_text bytes;
    const optp_use *operand;
    optp_region *subgraph;
} postponed;

// A region that is being read.
typedef struct open_region {
    struct open_region *outer;
    optp_arena *arena;
    name_scope names;
    postponed *postponed;
    int postponed_count;

    // Most nodes read the result that was made just before them.
    optp_text latest_name;
    optp_value *latest_result;
} open_region;

enum { RECENT_OPS = 64, RECENT_ATTRIBUTES = 64 };

// An op that a node has named by its type alone.
typedef struct {
    optp_text type;
    const opset_imports *imports;
    const optp_op *op;
} recent_op;

// Most attributes of a model are repeats, which can share a name and a tensor.
typedef struct {
    optp_text encoded;
    optp_attribute attribute;
} recent_attribute;

typedef struct {
    optp_context *context;
    optp_model *model;
    optp_arena *arena; // the model's
    optp_arena *brief; // for strings that are only looked up
    wire_input input;
    model_record *record;

    optp_map *data_files;         // by location
    const opset_imports *imports; // of the graph or function that is being read
    open_region *region;          // the innermost
    bool unsorted;                // some value has been read before it was made
    // By hash
    recent_op recent_ops[RECENT_OPS];
    recent_attribute recent_attributes[RECENT_ATTRIBUTES];
} onnx_reader;

// The fields of a message other than these.
static inline optp_text read_extras(onnx_reader *reader, const wire_message *message,
                                    uint32_t known)
{
    return wire_select(reader->arena, message, ~known);
}

// Until all the values of the innermost region are defined.
void postpone(onnx_reader *reader, postponed work);

void read_graph(onnx_reader *reader, optp_region *region, optp_text bytes);
void read_function_body(onnx_reader *reader, optp_region *body, const wire_message *message);

// `node` is NULL for a function's parameter.
void read_attribute(onnx_reader *reader, optp_node *node, optp_attribute *attribute,
                    optp_text bytes);

const optp_type *read_type(onnx_reader *reader, optp_text bytes);
optp_dtype read_dtype(onnx_reader *reader, const wire_message *message, int number);

const optp_tensor *read_tensor(onnx_reader *reader, optp_text bytes);
const optp_tensor *read_sparse_tensor(onnx_reader *reader, optp_text bytes);

// Maps the file that a TensorProto names, and fills in what `stored` says of external data.
void read_external_data(onnx_reader *reader, const wire_message *message,
                        const tensor_record *tensor, stored_tensor *stored);

#endif
