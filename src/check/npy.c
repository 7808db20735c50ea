// Reading NumPy's .npy format: a header in Python's syntax, and then the elements.
#include <stdlib.h>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "ops/strided.h"
#include "optpipe/check.h"

// What follows "'key':" in the header, or "".
static const char *header_value(const char *header, const char *key)
{
    const char *at = strstr(header, key);
    return at ? at + strlen(key) + strspn(at + strlen(key), "': ") : "";
}

static optp_dtype dtype_described(const char *description)
{
    static const char *const codes[OPTP_DTYPE_COUNT] = {
        [OPTP_FLOAT] = "<f4", [OPTP_DOUBLE] = "<f8", [OPTP_FLOAT16] = "<f2", [OPTP_BOOL] = "|b1",
        [OPTP_INT8] = "|i1",  [OPTP_INT16] = "<i2",  [OPTP_INT32] = "<i4",   [OPTP_INT64] = "<i8",
        [OPTP_UINT8] = "|u1", [OPTP_UINT16] = "<u2", [OPTP_UINT32] = "<u4",  [OPTP_UINT64] = "<u8"};
    for (int dtype = 0; dtype < OPTP_DTYPE_COUNT; dtype++)
        if (codes[dtype] && strncmp(description, codes[dtype], 3) == 0 && description[3] == '\'')
            return (optp_dtype)dtype;
    return OPTP_UNDEFINED;
}

// The rank, or -1.
static int read_shape(const char *text, int64_t dims[OPTP_MAX_RANK])
{
    int rank = 0;
    if (*text++ != '(')
        return -1;
    for (char *end; *text != ')'; text = end + strspn(end, "L, ")) {
        int64_t dim = strtoll(text, &end, 10);
        if (end == text || rank == OPTP_MAX_RANK)
            return -1;
        dims[rank++] = dim;
    }
    return rank;
}

// In Fortran's order, the elements are those of the tensor with its axes reversed.
static const optp_tensor *from_column_major(optp_arena *arena, const optp_tensor *stored)
{
    int64_t reversed[OPTP_MAX_RANK], perm[OPTP_MAX_RANK];
    for (int i = 0; i < stored->rank; i++) {
        perm[i] = stored->rank - 1 - i;
        reversed[i] = stored->dims[perm[i]];
    }
    optp_tensor *tensor = optp_tensor_create(arena, stored->dtype, stored->rank, stored->dims);
    copy_transposed(tensor, stored, stored->rank, reversed, perm);
    return tensor;
}

const optp_tensor *optp_tensor_load(optp_arena *arena, const char *path)
{
    ENTER_API(arena ? arena->context : NULL, NULL);
    optp_context *context = arena->context;
    set_error_subject(context, path);
    const file_view *file = file_open(arena, path, true);
    const uint8_t *bytes = (const uint8_t *)file->bytes;
    if (file->size < 12 || memcmp(bytes, "\x93NUMPY", 6) != 0)
        fail(context, OPTP_BAD_MODEL, "is not a .npy file");
    size_t start = bytes[6] == 1 ? 10 : 12, length = 0;
    for (size_t i = start; i > 8; i--)
        length = length << 8 | bytes[i - 1];
    if (length > file->size - start)
        fail(context, OPTP_BAD_MODEL, "is cut off");

    const char *header = arena_string(scratch(context), file->bytes + start, length);
    int64_t dims[OPTP_MAX_RANK];
    int rank = read_shape(header_value(header, "shape"), dims);
    optp_dtype dtype = dtype_described(header_value(header, "descr"));
    if (rank < 0 || !dtype)
        fail(context, OPTP_BAD_MODEL,
             "does not hold an array of little-endian numbers or booleans");
    const optp_tensor *tensor =
        optp_tensor_borrow(arena, dtype, rank, dims, bytes + start + length);
    if (optp_tensor_size(tensor) > file->size - start - length)
        fail(context, OPTP_BAD_MODEL, "is cut off");
    return *header_value(header, "fortran_order") == 'T' ? from_column_major(arena, tensor)
                                                         : tensor;
}
