// Reads tensors as views of the file. Elements in typed fields are decoded when first asked for.
#include "base/text.h"
#include "formats/onnx/reader.h"

#define TYPED_FIELDS                                                                               \
    (WIRE_BIT(TENSOR_FLOAT_DATA) | WIRE_BIT(TENSOR_INT32_DATA) | WIRE_BIT(TENSOR_STRING_DATA) |    \
     WIRE_BIT(TENSOR_INT64_DATA) | WIRE_BIT(TENSOR_DOUBLE_DATA) | WIRE_BIT(TENSOR_UINT64_DATA))
#define LOCATION_FIELDS (WIRE_BIT(TENSOR_EXTERNAL_DATA) | WIRE_BIT(TENSOR_DATA_LOCATION))

typed_field typed_field_of(optp_dtype dtype)
{
    int bits = optp_dtype_bits(dtype);
    if (dtype <= OPTP_UNDEFINED || dtype >= OPTP_DTYPE_COUNT)
        return (typed_field){0};
    switch (dtype) {
    case OPTP_STRING:
        return (typed_field){TENSOR_STRING_DATA, WIRE_BYTES, bits};
    case OPTP_FLOAT:
    case OPTP_COMPLEX64:
        return (typed_field){TENSOR_FLOAT_DATA, WIRE_FIXED32, 32};
    case OPTP_DOUBLE:
    case OPTP_COMPLEX128:
        return (typed_field){TENSOR_DOUBLE_DATA, WIRE_FIXED64, 64};
    case OPTP_INT64:
        return (typed_field){TENSOR_INT64_DATA, WIRE_VARINT, bits};
    case OPTP_UINT32:
    case OPTP_UINT64:
        return (typed_field){TENSOR_UINT64_DATA, WIRE_VARINT, bits};
    default: // elements that divide a byte come a byte at a time
        return (typed_field){TENSOR_INT32_DATA, WIRE_VARINT, 8 % bits == 0 ? 8 : bits};
    }
}

static const stored_tensor *stored_of(const tensor_record *tensor)
{
    return (const stored_tensor *)tensor->origin;
}

static void put_bits(uint8_t *elements, size_t index, int bits, uint64_t item)
{
    if (bits % 8 == 0) {
        memcpy(elements + index * (size_t)(bits / 8), &item, (size_t)bits / 8);
        return;
    }
    for (size_t bit = 0, at = index * (size_t)bits; bit < (size_t)bits; bit++, at++)
        elements[at / 8] |= (uint8_t)((item >> bit & 1) << at % 8);
}

static const void *decode_strings(const tensor_record *tensor, const wire_message *message)
{
    optp_text *strings = OPTP_NEW(tensor->arena, optp_text, tensor->head.count), *next = strings;
    WIRE_EACH (item, message, TENSOR_STRING_DATA)
        *next++ = item;
    return strings;
}

static const void *decode(const tensor_record *tensor)
{
    wire_input input = {tensor->arena->context};
    wire_message message;
    wire_parse(&message, &input, stored_of(tensor)->typed);
    if (tensor->head.dtype == OPTP_STRING)
        return decode_strings(tensor, &message);

    typed_field typed = typed_field_of(tensor->head.dtype);
    if (typed.type != WIRE_VARINT && wire_count(&message, typed.field) == 1 &&
        wire_is_packed(&message, typed.field))
        return wire_bytes(&message, typed.field).bytes;
    uint8_t *elements = OPTP_NEW(tensor->arena, uint8_t, optp_tensor_size(&tensor->head));
    wire_cursor cursor = wire_items(&message, typed.field);
    size_t index = 0;
    for (uint64_t item; wire_next_number(&cursor, typed.type, &item); index++)
        put_bits(elements, index, typed.bits, tensor->head.dtype == OPTP_BOOL ? item != 0 : item);
    return elements;
}

static void release(const tensor_record *tensor, size_t offset, size_t size)
{
    const stored_tensor *stored = stored_of(tensor);
    if (tensor->elements)
        file_release(file_of(stored), (const char *)tensor->elements + offset, size);
}

static const tensor_storage onnx_storage = {decode, release};

const stored_tensor *tensor_as_stored(const optp_tensor *tensor)
{
    const tensor_record *record = record_of(tensor);
    while (!record->origin && record->base)
        record = record->base;
    return record->origin && record->origin->storage == &onnx_storage ? stored_of(record) : NULL;
}

static void expect_amount(onnx_reader *reader, const tensor_record *tensor, size_t found,
                          size_t needed, const char *unit)
{
    if (found != needed)
        fail(reader->context, OPTP_BAD_MODEL,
             "the tensor '%s' holds %zu %s, but its shape needs %zu", stored_of(tensor)->name,
             found, unit, needed);
}

// Done now, so that decoding cannot go wrong.
static void check_typed_field(onnx_reader *reader, const tensor_record *tensor,
                              const wire_message *message)
{
    size_t found = 0, needed = (size_t)tensor->head.count;
    if (tensor->head.dtype == OPTP_STRING) {
        WIRE_EACH (item, message, TENSOR_STRING_DATA)
            found++;
    } else {
        typed_field typed = typed_field_of(tensor->head.dtype);
        found = wire_count_numbers(message, typed.field, typed.type);
        if (typed.bits % 8 == 0)
            needed = optp_tensor_size(&tensor->head) / (size_t)(typed.bits / 8);
    }
    expect_amount(reader, tensor, found, needed, "items");
}

static tensor_record *create_record(onnx_reader *reader, optp_dtype dtype,
                                    const wire_message *message, int dims_field,
                                    stored_tensor *stored)
{
    int64_t *dims = NULL;
    int rank = 0;
    arena_reset(reader->brief);
    wire_cursor cursor = wire_items(message, dims_field);
    for (uint64_t dim; wire_next_number(&cursor, WIRE_VARINT, &dim);) {
        if ((int64_t)dim < 0 || rank == UINT16_MAX)
            fail(reader->context, OPTP_BAD_MODEL, "the tensor '%s' has %s", stored->name,
                 (int64_t)dim < 0 ? "a negative dim" : "too many dims");
        *APPEND(reader->brief, dims, rank) = (int64_t)dim;
    }
    tensor_record *tensor = tensor_record_create(reader->arena, dtype, rank, dims);
    stored->origin.storage = &onnx_storage;
    stored->model_file = reader->input.file;
    tensor->origin = &stored->origin;
    return tensor;
}

static void find_elements(onnx_reader *reader, tensor_record *tensor, const wire_message *message)
{
    const stored_tensor *stored = stored_of(tensor);
    bool is_raw = stored->raw.size > 0 || stored->data_file;
    if (is_raw && tensor->head.dtype == OPTP_STRING)
        fail(reader->context, OPTP_BAD_MODEL, "the tensor '%s' holds strings as raw data",
             stored->name);
    if (is_raw) {
        expect_amount(reader, tensor, stored->raw.size, optp_tensor_size(&tensor->head), "bytes");
        tensor->elements = stored->raw.bytes;
    } else {
        check_typed_field(reader, tensor, message);
    }
}

const optp_tensor *read_tensor(onnx_reader *reader, optp_text bytes)
{
    wire_message message;
    wire_parse(&message, &reader->input, bytes);
    stored_tensor *stored = OPTP_NEW(reader->arena, stored_tensor, 1);
    stored->name = wire_string(reader->arena, &message, TENSOR_NAME);
    optp_dtype dtype = read_dtype(reader, &message, TENSOR_DATA_TYPE);
    tensor_record *tensor = create_record(reader, dtype, &message, TENSOR_DIMS, stored);
    tensor->opaque = dtype == OPTP_UNDEFINED || dtype >= OPTP_DTYPE_COUNT ||
                     wire_count(&message, TENSOR_SEGMENT);
    stored->extras =
        read_extras(reader, &message,
                    WIRE_BIT(TENSOR_DIMS) | WIRE_BIT(TENSOR_DATA_TYPE) | WIRE_BIT(TENSOR_NAME) |
                        WIRE_BIT(TENSOR_RAW_DATA) | TYPED_FIELDS | LOCATION_FIELDS);

    if (wire_int(&message, TENSOR_DATA_LOCATION) == LOCATION_EXTERNAL) {
        read_external_data(reader, &message, tensor, stored);
    } else {
        stored->typed = wire_select(reader->arena, &message, TYPED_FIELDS);
        stored->external_data =
            wire_select(reader->arena, &message, WIRE_BIT(TENSOR_EXTERNAL_DATA));
        if (wire_count(&message, TENSOR_RAW_DATA))
            stored->raw = wire_bytes(&message, TENSOR_RAW_DATA);
    }
    if (!tensor->opaque)
        find_elements(reader, tensor, &message);
    return &tensor->head;
}

const optp_tensor *read_sparse_tensor(onnx_reader *reader, optp_text bytes)
{
    wire_message message;
    wire_parse(&message, &reader->input, bytes);
    if (!wire_count(&message, SPARSE_VALUES))
        fail(reader->context, OPTP_BAD_MODEL, "a sparse tensor has no values");
    stored_tensor *stored = OPTP_NEW(reader->arena, stored_tensor, 1);
    stored->values = read_tensor(reader, wire_child(&message, SPARSE_VALUES));
    if (wire_count(&message, SPARSE_INDICES))
        stored->indices = read_tensor(reader, wire_child(&message, SPARSE_INDICES));
    stored->name = tensor_as_stored(stored->values)->name;
    stored->extras =
        read_extras(reader, &message,
                    WIRE_BIT(SPARSE_VALUES) | WIRE_BIT(SPARSE_INDICES) | WIRE_BIT(SPARSE_DIMS));
    tensor_record *tensor =
        create_record(reader, stored->values->dtype, &message, SPARSE_DIMS, stored);
    tensor->opaque = true;
    return &tensor->head;
}
