// Writes tensors. One that came from a file keeps its encoding, and its bytes are only borrowed.
#include "formats/onnx/writer.h"

// Runtimes infer shapes from small tensors, and look for those only in the model itself.
enum { SMALLEST_EXTERNAL = 1024 };

static const stored_tensor made_in_memory;

static const stored_tensor *stored_or_made(const optp_tensor *tensor)
{
    const stored_tensor *stored = tensor_as_stored(tensor);
    return stored ? stored : &made_in_memory;
}

bool tensor_is_sparse(const optp_tensor *tensor)
{
    return stored_or_made(tensor)->values != NULL;
}

void write_strings(rope *out, int number, const optp_tensor *tensor)
{
    for (int64_t i = 0; i < tensor->count; i++) {
        optp_text text = optp_text_at(tensor, i);
        wire_put_bytes(out, number, text.bytes, text.size);
    }
}

static bool is_typed(const stored_tensor *stored)
{
    return stored != &made_in_memory && stored->raw.size == 0;
}

static bool goes_external(const onnx_writer *writer, const optp_tensor *tensor, move_level level)
{
    const stored_tensor *stored = stored_or_made(tensor);
    if (stored->data_file)
        level = MOVE_EXTERNAL;
    if (level == MOVE_NONE || writer->moves < level || tensor->dtype == OPTP_STRING)
        return false;
    if (is_typed(stored) && (writer->moves < MOVE_ALL || record_of(tensor)->opaque))
        return false;
    return (stored->raw.size ? stored->raw.size : optp_tensor_size(tensor)) >= SMALLEST_EXTERNAL;
}

static optp_text raw_bytes(const optp_tensor *tensor)
{
    const stored_tensor *stored = stored_or_made(tensor);
    return stored->raw.size ? stored->raw
                            : (optp_text){optp_tensor_bytes(tensor), optp_tensor_size(tensor)};
}

void append_elements(rope *out, const optp_tensor *tensor)
{
    const stored_tensor *stored = stored_or_made(tensor);
    if (tensor_deferral(tensor))
        rope_promise(out, &tensor_deferral(tensor)->bytes);
    else
        rope_borrow(out, raw_bytes(tensor).bytes, raw_bytes(tensor).size, file_of(stored));
}

optp_text elements_key(const optp_tensor *tensor)
{
    const deferral *deferred = tensor_deferral(tensor);
    return deferred ? (optp_text){(const char *)deferred, deferred->bytes.size} : raw_bytes(tensor);
}

static void write_raw(rope *out, const optp_tensor *tensor)
{
    wire_mark mark = wire_begin(out, TENSOR_RAW_DATA);
    append_elements(out, tensor);
    wire_end(out, mark);
}

static void write_elements(onnx_writer *writer, const optp_tensor *tensor, move_level level)
{
    const stored_tensor *stored = stored_or_made(tensor);
    if (stored->data_file && writer->moves && writer->to->external_data == OPTP_EXTERNAL_REUSE) {
        write_as_reused(writer, stored);
    } else if (goes_external(writer, tensor, level)) {
        write_into_data_file(writer, tensor);
    } else if (stored != &made_in_memory) {
        rope_borrow(writer->out, stored->typed.bytes, stored->typed.size, stored->model_file);
        if (stored->raw.size)
            write_raw(writer->out, tensor);
        else if (stored->raw.bytes)
            wire_put_bytes(writer->out, TENSOR_RAW_DATA, "", 0);
        if (!stored->data_file)
            write_extras(writer->out, stored->external_data);
    } else if (tensor->dtype == OPTP_STRING) {
        write_strings(writer->out, TENSOR_STRING_DATA, tensor);
    } else {
        write_raw(writer->out, tensor);
    }
}

static void write_dims(rope *out, int number, const optp_tensor *tensor)
{
    for (int axis = 0; axis < tensor->rank; axis++)
        wire_put_int(out, number, tensor->dims[axis]);
}

void write_tensor(onnx_writer *writer, int number, const optp_tensor *tensor, const char *name,
                  move_level level)
{
    const stored_tensor *stored = stored_or_made(tensor);
    rope *out = writer->out;
    wire_mark mark = wire_begin(out, number);
    if (stored->values) {
        // The onnx package does not load external data for a sparse tensor.
        write_tensor(writer, SPARSE_VALUES, stored->values, name, MOVE_NONE);
        if (stored->indices)
            write_tensor(writer, SPARSE_INDICES, stored->indices, NULL, MOVE_NONE);
        write_dims(out, SPARSE_DIMS, tensor);
    } else {
        write_dims(out, TENSOR_DIMS, tensor);
        if (tensor->dtype != OPTP_UNDEFINED)
            wire_put_int(out, TENSOR_DATA_TYPE, tensor->dtype);
        wire_put_nonempty(out, TENSOR_NAME, name ? name : stored->name);
        if (!writer->to->outline || tensor->count <= writer->to->max_elements)
            write_elements(writer, tensor, level);
    }
    write_extras(out, stored->extras);
    wire_end(out, mark);
}
