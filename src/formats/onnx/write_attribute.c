// Writes an AttributeProto.
#include <string.h>

#include "formats/onnx/writer.h"

static uint32_t float_bits_at(const optp_tensor *tensor, int64_t index)
{
    uint32_t bits;
    if (tensor->dtype == OPTP_FLOAT) { // widening would change a signalling NaN
        memcpy(&bits, (const char *)optp_tensor_bytes(tensor) + sizeof bits * (size_t)index,
               sizeof bits);
    } else {
        float number = (float)optp_float_at(tensor, index);
        memcpy(&bits, &number, sizeof bits);
    }
    return bits;
}

static void write_numbers(rope *out, int field, const optp_attribute *attribute, wire_type type)
{
    const optp_tensor *tensor = attribute->tensor;
    bool is_list = field == ATTRIBUTE_FLOATS || field == ATTRIBUTE_INTS;
    bool packed = is_list && attribute->encoding & ATTRIBUTE_PACKED && tensor->count > 0;
    wire_mark run = packed ? wire_begin(out, field) : (wire_mark){0};
    for (int64_t i = 0; i < tensor->count; i++) {
        uint64_t bits =
            type == WIRE_VARINT ? (uint64_t)optp_int_at(tensor, i) : float_bits_at(tensor, i);
        if (bits == 0 && !is_list && attribute->encoding & ATTRIBUTE_IMPLICIT)
            continue;
        if (!packed)
            wire_put_tag(out, field, type);
        if (type == WIRE_VARINT)
            wire_put_varint(out, bits);
        else
            rope_add(out, &bits, sizeof(float));
    }
    if (packed)
        wire_end(out, run);
}

static void write_value(onnx_writer *writer, const optp_attribute *attribute, move_level level)
{
    const optp_tensor *tensor = attribute->tensor;
    int field = attribute_field(attribute->kind);
    switch (attribute->kind) {
    case OPTP_ATTRIBUTE_FLOAT:
    case OPTP_ATTRIBUTE_FLOATS:
        write_numbers(writer->out, field, attribute, WIRE_FIXED32);
        break;
    case OPTP_ATTRIBUTE_INT:
    case OPTP_ATTRIBUTE_INTS:
        write_numbers(writer->out, field, attribute, WIRE_VARINT);
        break;
    case OPTP_ATTRIBUTE_STRING:
        if (!(attribute->encoding & ATTRIBUTE_IMPLICIT) || optp_text_at(tensor, 0).size)
            write_strings(writer->out, field, tensor);
        break;
    case OPTP_ATTRIBUTE_STRINGS:
    case OPTP_ATTRIBUTE_TYPES:
        write_strings(writer->out, field, tensor);
        break;
    case OPTP_ATTRIBUTE_TENSOR:
    case OPTP_ATTRIBUTE_SPARSE_TENSOR:
        write_tensor(writer, field, tensor, NULL, level);
        break;
    case OPTP_ATTRIBUTE_TENSORS:
    case OPTP_ATTRIBUTE_SPARSE_TENSORS:
        for (int64_t i = 0; i < tensor->count; i++)
            write_tensor(writer, field, ((const optp_tensor *const *)optp_tensor_bytes(tensor))[i],
                         NULL, level);
        break;
    case OPTP_ATTRIBUTE_GRAPH:
    case OPTP_ATTRIBUTE_GRAPHS:
        for (int i = 0; i < attribute->region_count; i++) {
            wire_mark mark = wire_begin(writer->out, field);
            write_graph(writer, attribute->regions[i]);
            wire_end(writer->out, mark);
        }
        break;
    case OPTP_ATTRIBUTE_TYPE:
        write_type(writer->out, field, attribute->type);
        break;
    case OPTP_ATTRIBUTE_UNDEFINED:
        break;
    }
}

void write_attribute(onnx_writer *writer, int number, const optp_attribute *attribute,
                     move_level level)
{
    rope *out = writer->out;
    wire_mark mark = wire_begin(out, number);
    wire_put_nonempty(out, ATTRIBUTE_NAME, attribute->name);
    if (!attribute->reference)
        write_value(writer, attribute, level);
    bool untyped = writer->as_read && attribute->encoding & ATTRIBUTE_UNTYPED;
    if (attribute->kind != OPTP_ATTRIBUTE_UNDEFINED && !untyped)
        wire_put_int(out, ATTRIBUTE_TYPE, attribute->kind);
    wire_put_nonempty(out, ATTRIBUTE_REF_ATTR_NAME, attribute->reference);
    write_extras(out, attribute->extras);
    wire_end(out, mark);
}
