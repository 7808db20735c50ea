// What the reader leaves in a model for the writer.
#ifndef FORMATS_ONNX_RECORDS_H
#define FORMATS_ONNX_RECORDS_H

#include "formats/onnx/fields.h"
#include "formats/onnx/onnx.h"
#include "formats/onnx/wire.h"

// A model's `format_data`.
typedef struct {
    optp_list data_files;  // of file_view
    optp_list annotations; // of all regions
    optp_text training_info;
} model_record;

// A quantization_annotation, which names values.
typedef struct {
    optp_text encoded;
    optp_value *subject;  // NULL if the name is unknown
    optp_list parameters; // of optp_value, or NULL likewise
} annotation;

// A region's `as_read`.
typedef struct {
    optp_list nodes;
    optp_text declarations; // its inputs, outputs and value_info, as encoded
    optp_list annotations;
} region_record;

// A tensor's origin.
typedef struct {
    tensor_origin origin;
    const char *name;
    optp_text extras;

    const file_view *model_file;
    optp_text typed; // its typed fields, as encoded
    optp_text raw;   // no bytes if there is no raw_data and no external data

    // Of an external tensor.
    const file_view *data_file;
    const char *location;
    optp_text external_data; // as encoded

    // Of a sparse tensor, which has nothing else but extras.
    const optp_tensor *values, *indices;
} stored_tensor;

static inline const file_view *file_of(const stored_tensor *stored)
{
    return stored->data_file ? stored->data_file : stored->model_file;
}

// How an ONNX file stored the tensor, or the one that it is a reshaped view of; or NULL.
const stored_tensor *tensor_as_stored(const optp_tensor *tensor);

// How a dtype is kept outside raw_data.
typedef struct {
    int field;
    wire_type type;
    int bits; // of the plain layout that each item gives
} typed_field;

// All zero for an unknown dtype.
typed_field typed_field_of(optp_dtype dtype);

// An attribute's `encoding`.
enum {
    ATTRIBUTE_UNTYPED = 1 << 0,  // only the field in use tells its kind
    ATTRIBUTE_IMPLICIT = 1 << 1, // a zero or an empty string was left out
    ATTRIBUTE_PACKED = 1 << 2,
};

// The field that holds an attribute of this kind, or 0.
int attribute_field(int64_t kind);

#endif
