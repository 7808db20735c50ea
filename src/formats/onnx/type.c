// Reads and writes a TypeProto.
#include <limits.h>

#include "formats/onnx/reader.h"
#include "formats/onnx/writer.h"
#include "graph/dim.h"
#include "graph/type_notes.h"

enum { MAX_TYPE_DEPTH = 64 };

// Where each kind of type keeps its parts; 0 for a part that it does not have.
static const struct kind_layout {
    int field, dtype, shape, item;
} kinds[] = {
    [OPTP_TYPE_TENSOR] = {TYPE_TENSOR, TENSOR_TYPE_ELEM_TYPE, TENSOR_TYPE_SHAPE},
    [OPTP_TYPE_SPARSE] = {TYPE_SPARSE_TENSOR, TENSOR_TYPE_ELEM_TYPE, TENSOR_TYPE_SHAPE},
    [OPTP_TYPE_SEQUENCE] = {TYPE_SEQUENCE, .item = CONTAINER_TYPE_ELEM_TYPE},
    [OPTP_TYPE_OPTIONAL] = {TYPE_OPTIONAL, .item = CONTAINER_TYPE_ELEM_TYPE},
    [OPTP_TYPE_MAP] = {TYPE_MAP, MAP_TYPE_KEY, .item = MAP_TYPE_VALUE},
};

optp_dtype read_dtype(onnx_reader *reader, const wire_message *message, int number)
{
    int64_t dtype = wire_int(message, number);
    if (dtype < 0 || dtype > INT_MAX)
        fail(reader->context, OPTP_BAD_MODEL, "%lld cannot be an element type", (long long)dtype);
    return (optp_dtype)dtype;
}

static optp_dim read_dim(onnx_reader *reader, const wire_message *dim)
{
    if (wire_count(dim, DIM_VALUE))
        return optp_dim_of(wire_int(dim, DIM_VALUE));
    if (!wire_count(dim, DIM_PARAM))
        return optp_dim_unknown();
    arena_reset(reader->brief);
    return dim_named(reader->model, wire_string(reader->brief, dim, DIM_PARAM));
}

static void read_shape(onnx_reader *reader, optp_text bytes, optp_type *type, type_notes *notes)
{
    wire_message shape, dim;
    wire_parse(&shape, &reader->input, bytes);
    notes->on_shape = read_extras(reader, &shape, WIRE_BIT(SHAPE_DIM));
    notes->rank = type->rank = wire_count(&shape, SHAPE_DIM);
    optp_dim *dims = OPTP_NEW(reader->arena, optp_dim, type->rank);
    optp_text *on_dims = NULL;
    int axis = 0;
    WIRE_EACH (item, &shape, SHAPE_DIM) {
        wire_parse(&dim, &reader->input, item);
        dims[axis] = read_dim(reader, &dim);
        optp_text extras = read_extras(reader, &dim, WIRE_BIT(DIM_VALUE) | WIRE_BIT(DIM_PARAM));
        if (extras.size) {
            on_dims = on_dims ? on_dims : OPTP_NEW(reader->arena, optp_text, type->rank);
            on_dims[axis] = extras;
        }
        axis++;
    }
    type->dims = dims;
    notes->on_dims = on_dims;
}

static const optp_type *read_nested_type(onnx_reader *reader, optp_text bytes, int depth);

static void read_kind(onnx_reader *reader, optp_text bytes, optp_type *type, type_notes *notes,
                      int depth)
{
    const struct kind_layout *parts = &kinds[type->kind];
    wire_message message;
    wire_parse(&message, &reader->input, bytes);
    if (parts->dtype)
        type->dtype = read_dtype(reader, &message, parts->dtype);
    if (parts->shape && wire_count(&message, parts->shape))
        read_shape(reader, wire_child(&message, parts->shape), type, notes);
    if (parts->item && wire_count(&message, parts->item))
        type->item = read_nested_type(reader, wire_child(&message, parts->item), depth + 1);
    uint32_t known = WIRE_BIT(parts->dtype) | WIRE_BIT(parts->shape) | WIRE_BIT(parts->item);
    notes->kind = type->kind;
    notes->on_kind = read_extras(reader, &message, known & ~WIRE_BIT(0));
}

static const optp_type *read_nested_type(onnx_reader *reader, optp_text bytes, int depth)
{
    if (depth > MAX_TYPE_DEPTH)
        fail(reader->context, OPTP_BAD_MODEL, "a type is nested more than %d deep", MAX_TYPE_DEPTH);
    wire_message message;
    wire_parse(&message, &reader->input, bytes);
    optp_type *type = OPTP_NEW(reader->arena, optp_type, 1);
    type->rank = OPTP_UNRANKED;
    for (int kind = OPTP_TYPE_TENSOR; kind < OPTP_COUNT(kinds); kind++)
        if (wire_count(&message, kinds[kind].field))
            type->kind = (optp_type_kind)kind;

    type_notes notes = {0};
    int field = kinds[type->kind].field;
    if (field)
        read_kind(reader, wire_child(&message, field), type, &notes, depth);
    notes.on_type = read_extras(reader, &message, field ? WIRE_BIT(field) : 0);
    if (notes.on_type.size || notes.on_kind.size || notes.on_shape.size || notes.on_dims)
        type->notes = arena_copy(reader->arena, &notes, sizeof notes);
    return type;
}

const optp_type *read_type(onnx_reader *reader, optp_text bytes)
{
    return read_nested_type(reader, bytes, 0);
}

static void write_shape(rope *out, int number, const optp_type *type, const type_notes *notes)
{
    wire_mark shape = wire_begin(out, number);
    for (int axis = 0; axis < type->rank; axis++) {
        wire_mark mark = wire_begin(out, SHAPE_DIM);
        optp_dim dim = type->dims[axis];
        if (optp_dim_is_constant(dim))
            wire_put_int(out, DIM_VALUE, dim.offset);
        else if (optp_dim_name(dim))
            wire_put_string(out, DIM_PARAM, optp_dim_name(dim));
        if (notes->on_dims && notes->rank == type->rank)
            write_extras(out, notes->on_dims[axis]);
        wire_end(out, mark);
    }
    write_extras(out, notes->on_shape);
    wire_end(out, shape);
}

static void write_kind(rope *out, const optp_type *type)
{
    static const type_notes no_notes;
    const type_notes *notes =
        type->notes && type->notes->kind == type->kind ? type->notes : &no_notes;
    const struct kind_layout *parts = &kinds[type->kind];
    wire_mark mark = wire_begin(out, parts->field);
    if (parts->dtype && type->dtype > OPTP_UNDEFINED)
        wire_put_int(out, parts->dtype, type->dtype);
    if (parts->shape && type->rank != OPTP_UNRANKED)
        write_shape(out, parts->shape, type, notes);
    if (parts->item && type->item)
        write_type(out, parts->item, type->item);
    write_extras(out, notes->on_kind);
    wire_end(out, mark);
}

void write_type(rope *out, int number, const optp_type *type)
{
    wire_mark mark = wire_begin(out, number);
    // These come first: they may hold an opaque type, which a kind that follows overrides.
    if (type->notes)
        write_extras(out, type->notes->on_type);
    if (type->kind != OPTP_TYPE_UNKNOWN)
        write_kind(out, type);
    wire_end(out, mark);
}
