// The layout of TFLite's tables. It holds no pointers, so that it costs nothing at start-up.
#ifndef FORMATS_TFLITE_SCHEMA_H
#define FORMATS_TFLITE_SCHEMA_H

#include "optpipe/dtype.h"

// TABLE_TENSOR and the like, each table's slots such as TENSOR_SHAPE, and the BUILTIN_ op codes.
#include "formats/tflite/generated/names.inc"

enum { SCHEMA_NAME_SIZE = 48 };

typedef enum {
    FLAT_UNUSED, // deprecated
    FLAT_SCALAR,
    FLAT_STRING,
    FLAT_VECTOR,
    FLAT_TABLE,
    FLAT_TABLES,
    FLAT_UNION, // a table of the kind that the slot before it gives
} flat_form;

typedef struct {
    char name[SCHEMA_NAME_SIZE];
    flat_form form;
    optp_dtype dtype;
    int fallback; // a scalar's default

    // The layout of its tables; or a span of schema_members in a union, and of schema_value_names
    // in a scalar.
    int16_t target, target_count;
} flat_slot;

typedef struct {
    char name[SCHEMA_NAME_SIZE];
    int first_slot, slot_count;
} flat_layout;

typedef struct {
    char name[SCHEMA_NAME_SIZE];
    int options; // a layout, or NO_TABLE
} schema_builtin;

extern const flat_slot schema_slots[];
extern const flat_layout schema_layouts[];
extern const int16_t schema_members[];
extern const char schema_value_names[][SCHEMA_NAME_SIZE];
extern const schema_builtin schema_builtins[];

static inline const flat_slot *slot_at(int layout, int index)
{
    return &schema_slots[schema_layouts[layout].first_slot + index];
}

// Of a scalar, or of an item of a string or a vector, in bytes.
static inline size_t slot_width(const flat_slot *slot)
{
    return (size_t)optp_dtype_bits(slot->dtype) / 8;
}

// Between TensorType and dtypes. A type that ONNX lacks gets a number that no dtype has.
optp_dtype dtype_of_tensor_type(int type);
bool tensor_type_of_dtype(optp_dtype dtype, int *type);

#endif
