// Reads an AttributeProto. One that makes no sense has no kind, and passes through in its extras.
#include <string.h>

#include "base/text.h"
#include "formats/onnx/reader.h"

static const int kind_fields[] = {
    [OPTP_ATTRIBUTE_FLOAT] = ATTRIBUTE_F,
    [OPTP_ATTRIBUTE_INT] = ATTRIBUTE_I,
    [OPTP_ATTRIBUTE_STRING] = ATTRIBUTE_S,
    [OPTP_ATTRIBUTE_TENSOR] = ATTRIBUTE_T,
    [OPTP_ATTRIBUTE_GRAPH] = ATTRIBUTE_G,
    [OPTP_ATTRIBUTE_FLOATS] = ATTRIBUTE_FLOATS,
    [OPTP_ATTRIBUTE_INTS] = ATTRIBUTE_INTS,
    [OPTP_ATTRIBUTE_STRINGS] = ATTRIBUTE_STRINGS,
    [OPTP_ATTRIBUTE_TENSORS] = ATTRIBUTE_TENSORS,
    [OPTP_ATTRIBUTE_GRAPHS] = ATTRIBUTE_GRAPHS,
    [OPTP_ATTRIBUTE_SPARSE_TENSOR] = ATTRIBUTE_SPARSE_TENSOR,
    [OPTP_ATTRIBUTE_SPARSE_TENSORS] = ATTRIBUTE_SPARSE_TENSORS,
    [OPTP_ATTRIBUTE_TYPE] = ATTRIBUTE_TP,
    [OPTP_ATTRIBUTE_TYPES] = ATTRIBUTE_TYPE_PROTOS,
};

int attribute_field(int64_t kind)
{
    return kind >= 0 && kind < OPTP_COUNT(kind_fields) ? kind_fields[kind] : 0;
}

static optp_attribute_kind stated_kind(const wire_message *message)
{
    if (wire_count(message, ATTRIBUTE_TYPE)) {
        int64_t kind = wire_int(message, ATTRIBUTE_TYPE);
        return attribute_field(kind) ? (optp_attribute_kind)kind : OPTP_ATTRIBUTE_UNDEFINED;
    }
    for (int kind = OPTP_ATTRIBUTE_FLOAT; kind < OPTP_COUNT(kind_fields); kind++)
        if (wire_count(message, kind_fields[kind]))
            return (optp_attribute_kind)kind;
    return OPTP_ATTRIBUTE_UNDEFINED;
}

static bool has_value(const optp_node *node, const wire_message *message, optp_attribute_kind kind)
{
    bool given = wire_count(message, kind_fields[kind]) > 0;
    switch (kind) {
    case OPTP_ATTRIBUTE_GRAPH:
    case OPTP_ATTRIBUTE_GRAPHS:
        return given && node; // only a node can own a region
    case OPTP_ATTRIBUTE_TENSOR:
    case OPTP_ATTRIBUTE_SPARSE_TENSOR:
    case OPTP_ATTRIBUTE_TYPE:
        return given;
    default:
        return kind != OPTP_ATTRIBUTE_UNDEFINED;
    }
}

// As a scalar, it is the last number, or 0.
static optp_tensor *read_numbers(onnx_reader *reader, const wire_message *message, int field,
                                 optp_dtype dtype, int rank)
{
    wire_type type = dtype == OPTP_FLOAT ? WIRE_FIXED32 : WIRE_VARINT;
    size_t width = (size_t)optp_dtype_bits(dtype) / 8;
    int64_t count = rank ? (int64_t)wire_count_numbers(message, field, type) : 1;
    optp_tensor *tensor = optp_tensor_create(reader->arena, dtype, rank, &count);
    char *next = optp_tensor_data(tensor);
    wire_cursor cursor = wire_items(message, field);
    for (uint64_t bits; wire_next_number(&cursor, type, &bits); next += rank ? width : 0)
        memcpy(next, &bits, width);
    return tensor;
}

static optp_tensor *read_strings(onnx_reader *reader, const wire_message *message, int field,
                                 int rank)
{
    int64_t count = wire_count(message, field);
    optp_tensor *tensor = optp_tensor_create(reader->arena, OPTP_STRING, rank, &count);
    optp_text *next = optp_tensor_data(tensor);
    if (rank == 0) {
        *next = wire_bytes(message, field);
        return tensor;
    }
    WIRE_EACH (item, message, field)
        *next++ = item;
    return tensor;
}

static optp_tensor *read_tensors(onnx_reader *reader, const wire_message *message, int field,
                                 const optp_tensor *(*read)(onnx_reader *, optp_text))
{
    int64_t count = wire_count(message, field);
    optp_tensor *tensor = optp_tensor_create(reader->arena, OPTP_NESTED, 1, &count);
    const optp_tensor **next = (const optp_tensor **)optp_tensor_data(tensor);
    WIRE_EACH (item, message, field)
        *next++ = read(reader, item);
    return tensor;
}

static const optp_tensor *read_as_tensor(onnx_reader *reader, const wire_message *message,
                                         optp_attribute_kind kind)
{
    int field = kind_fields[kind];
    switch (kind) {
    case OPTP_ATTRIBUTE_FLOAT:
    case OPTP_ATTRIBUTE_FLOATS:
        return read_numbers(reader, message, field, OPTP_FLOAT, kind == OPTP_ATTRIBUTE_FLOATS);
    case OPTP_ATTRIBUTE_INT:
    case OPTP_ATTRIBUTE_INTS:
        return read_numbers(reader, message, field, OPTP_INT64, kind == OPTP_ATTRIBUTE_INTS);
    case OPTP_ATTRIBUTE_TENSOR:
        return read_tensor(reader, wire_child(message, field));
    case OPTP_ATTRIBUTE_SPARSE_TENSOR:
        return read_sparse_tensor(reader, wire_child(message, field));
    case OPTP_ATTRIBUTE_TENSORS:
        return read_tensors(reader, message, field, read_tensor);
    case OPTP_ATTRIBUTE_SPARSE_TENSORS:
        return read_tensors(reader, message, field, read_sparse_tensor);
    default: // strings; a list of types, which no op looks into, stays a list of encoded ones
        return read_strings(reader, message, field, kind != OPTP_ATTRIBUTE_STRING);
    }
}

static void read_value(onnx_reader *reader, optp_node *node, optp_attribute *attribute,
                       const wire_message *message)
{
    int field = kind_fields[attribute->kind];
    if (field == ATTRIBUTE_G) {
        optp_text graph = wire_child(message, field);
        postpone(reader, (postponed){graph, .subgraph = attribute_add_region(node, attribute)});
    } else if (field == ATTRIBUTE_GRAPHS) {
        WIRE_EACH (graph, message, field)
            postpone(reader, (postponed){graph, .subgraph = attribute_add_region(node, attribute)});
    } else if (field == ATTRIBUTE_TP) {
        attribute->type = read_type(reader, wire_child(message, field));
    } else {
        attribute->tensor = read_as_tensor(reader, message, attribute->kind);
        attribute->encoding |= wire_count(message, field) ? 0 : ATTRIBUTE_IMPLICIT;
    }
    if ((field == ATTRIBUTE_FLOATS || field == ATTRIBUTE_INTS) && wire_is_packed(message, field))
        attribute->encoding |= ATTRIBUTE_PACKED;
}

static void read_new_attribute(onnx_reader *reader, optp_node *node, optp_attribute *attribute,
                               optp_text bytes)
{
    wire_message message;
    wire_parse(&message, &reader->input, bytes);
    attribute->name = wire_string(reader->arena, &message, ATTRIBUTE_NAME);
    const char *reference = wire_string(reader->arena, &message, ATTRIBUTE_REF_ATTR_NAME);
    optp_attribute_kind kind = stated_kind(&message);

    uint32_t known = WIRE_BIT(ATTRIBUTE_NAME) | WIRE_BIT(ATTRIBUTE_REF_ATTR_NAME);
    if (*reference) {
        attribute->reference = reference;
        attribute->kind = kind;
    } else if (has_value(node, &message, kind)) {
        attribute->kind = kind;
        read_value(reader, node, attribute, &message);
        known |= WIRE_BIT(kind_fields[kind]);
    }
    if (attribute->kind != OPTP_ATTRIBUTE_UNDEFINED) {
        known |= WIRE_BIT(ATTRIBUTE_TYPE);
        attribute->encoding |= wire_count(&message, ATTRIBUTE_TYPE) ? 0 : ATTRIBUTE_UNTYPED;
    }
    attribute->extras = read_extras(reader, &message, known);
}

void read_attribute(onnx_reader *reader, optp_node *node, optp_attribute *attribute,
                    optp_text bytes)
{
    enum { LONGEST_SHARED = 128 };
    if (!bytes.size || bytes.size > LONGEST_SHARED) {
        read_new_attribute(reader, node, attribute, bytes);
        return;
    }
    recent_attribute *recent =
        &reader->recent_attributes[optp_hash(bytes.bytes, bytes.size, 0) % RECENT_ATTRIBUTES];
    if (texts_equal(recent->encoded, bytes)) {
        *attribute = recent->attribute;
        return;
    }
    read_new_attribute(reader, node, attribute, bytes);
    if (attribute->tensor)
        *recent = (recent_attribute){bytes, *attribute};
}
