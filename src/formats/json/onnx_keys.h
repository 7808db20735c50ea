// The key and the spelling of each field of ONNX's messages. Stored files depend on them: add keys,
// but never change or remove one. A field that has no key goes under "extras", still encoded.
#ifndef FORMATS_JSON_ONNX_KEYS_H
#define FORMATS_JSON_ONNX_KEYS_H

#include "formats/json/values.h"
#include "formats/onnx/records.h"

typedef enum {
    AS_TEXT,
    AS_NUMBER,
    AS_DTYPE,
    AS_KIND,   // of an attribute
    AS_VALUES, // of a tensor

    // The messages.
    AS_MODEL,
    AS_OPSET,
    AS_ENTRY,
    AS_FUNCTION,
    AS_GRAPH,
    AS_NODE,
    AS_ATTRIBUTE,
    AS_VALUE,
    AS_TENSOR,
    AS_SPARSE,
    AS_TYPE,
    AS_TENSOR_TYPE,
    AS_CONTAINER_TYPE,
    AS_MAP_TYPE,
    AS_SHAPE,
    AS_DIM,
} spelling;

enum { ONE, MANY, MOST_KEYS = 20 };

typedef struct {
    char name[24];
    int number;
    spelling spelling;
    int count;        // ONE or MANY
    optp_dtype dtype; // of numbers
} onnx_key;

// In the order that they are written in, up to one whose number is 0.
const onnx_key *keys_of(spelling message);

// NULL if there is none.
const onnx_key *key_named(spelling message, const char *name);

wire_type wire_type_of(const onnx_key *key);

// The kind that the newest version of the op with such an attribute gives it, if any does. `op` may
// be NULL.
optp_attribute_kind declared_kind(optp_context *context, op_family *op, const char *attribute);

// The registry's op for a node's object, or NULL.
op_family *op_of_node(optp_arena *arena, const cJSON *node);

// The kind that the first key with a value in an attribute's object stands for.
optp_attribute_kind implied_kind(const cJSON *attribute);

// Fails on a name that a node or an output reads and nothing defines. The model's form is valid.
void check_names(json_place model);

#endif
