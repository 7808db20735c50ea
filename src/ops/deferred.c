// Transposes of large weights that are put off, so that they can go from file to file in pieces.
#include "ops/deferred.h"

#include <string.h>

#include "infer/call.h"
#include "ops/strided.h"

enum {
    WORTH_DEFERRING = 32 << 10,

    // A piece stays in cache until it is written, and uses whole cache lines of the source.
    BYTES_OF_A_PIECE = 1 << 20,
    ROWS_TOGETHER = 16,
};

typedef struct {
    tensor_origin origin;
    deferral deferral;
    strided_layout layout; // of the result in the source
} deferred_transpose;

static void copy_rows(const deferred_transpose *self, const optp_tensor *whole, int64_t first,
                      int64_t count, void *to)
{
    int64_t dims[OPTP_MAX_RANK];
    memcpy(dims, whole->dims, (size_t)whole->rank * sizeof *dims);
    dims[0] = count;
    strided_layout from = self->layout, dense = dense_layout(whole->rank, dims);
    from.first = first * from.strides[0];
    tensor_record rows = {*whole, .elements = to};
    copy_strided(&rows.head, &dense, self->deferral.source, &from, whole->rank, dims);
}

static void produce(const void *record, size_t offset, size_t size, void *to)
{
    const optp_tensor *whole = record;
    const deferred_transpose *self = (const deferred_transpose *)record_of(whole)->origin;
    const optp_tensor *source = self->deferral.source;
    size_t total = optp_tensor_size(whole), row = total / (size_t)whole->dims[0];
    if (offset % row == 0 && size % row == 0) {
        copy_rows(self, whole, (int64_t)(offset / row), (int64_t)(size / row), to);
    } else {
        size_t width = total / (size_t)whole->count;
        const char *from = optp_tensor_bytes(source);
        for (size_t at = offset; at < offset + size; at++) {
            int64_t index =
                layout_offset(&self->layout, whole->rank, whole->dims, (int64_t)(at / width));
            ((char *)to)[at - offset] = from[(size_t)index * width + at % width];
        }
    }
    if (offset + size == total || size < row)
        tensor_release(source);
}

const optp_tensor *defer_transpose(optp_call *call, const int64_t *perm)
{
    const optp_tensor *source = optp_input(call, 0);
    optp_arena *home = call->node->region->model->arena;
    int bits = optp_dtype_bits(source->dtype);
    if (!call_may_defer(call) || optp_tensor_size(source) < WORTH_DEFERRING || bits % 8 ||
        source->dtype != call->results[0].type.dtype || !tensor_lies_in_file(source))
        return NULL;
    int64_t dims[OPTP_MAX_RANK];
    deferred_transpose *self = OPTP_NEW(home, deferred_transpose, 1);
    self->layout = transposed_layout(source->rank, source->dims, perm, dims);
    tensor_record *result = tensor_record_create(home, source->dtype, source->rank, dims);
    size_t size = optp_tensor_size(source), rows = size / (size_t)dims[0] * ROWS_TOGETHER;
    size_t piece = rows < BYTES_OF_A_PIECE ? BYTES_OF_A_PIECE / rows * rows : rows;
    self->deferral =
        (deferral){{produce, result, size, piece < size ? piece : size}, tensor_keep(home, source)};
    self->origin.deferral = &self->deferral;
    result->origin = &self->origin;
    return &result->head;
}
