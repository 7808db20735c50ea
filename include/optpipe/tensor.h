// Tensors: a dtype, a shape and row-major elements.
//
// A tensor from a file is a view of it, and its elements are not touched until they are asked for.
// A tensor that is part of a graph may be shared, and is never changed.
#ifndef OPTPIPE_TENSOR_H
#define OPTPIPE_TENSOR_H

#include "optpipe/dtype.h"
#include "optpipe/memory.h"

// Values of a higher rank pass through, but nothing is inferred about them or folded.
enum { OPTP_MAX_RANK = 16 };

// The readable head of a larger record: only the library makes one.
typedef struct optp_tensor {
    optp_dtype dtype;
    int rank;
    const int64_t *dims;
    int64_t count; // of elements
} optp_tensor;

// Filled with zeros.
OPTP_API optp_tensor *optp_tensor_create(optp_arena *arena, optp_dtype dtype, int rank,
                                         const int64_t *dims);

// Borrows `elements`, which must outlast the arena.
OPTP_API const optp_tensor *optp_tensor_borrow(optp_arena *arena, optp_dtype dtype, int rank,
                                               const int64_t *dims, const void *elements);

// The same elements under another shape, without reading or copying them.
OPTP_API const optp_tensor *optp_tensor_reshaped(optp_arena *arena, const optp_tensor *tensor,
                                                 int rank, const int64_t *dims);

// The same numbers in another dtype, converted as by optp_write_floats and optp_write_ints.
OPTP_API const optp_tensor *optp_tensor_converted(optp_arena *arena, const optp_tensor *tensor,
                                                  optp_dtype dtype);

OPTP_API const optp_tensor *optp_tensor_of_float(optp_arena *arena, optp_dtype dtype,
                                                 double number);
OPTP_API const optp_tensor *optp_tensor_of_int(optp_arena *arena, int64_t number);
OPTP_API const optp_tensor *optp_tensor_of_ints(optp_arena *arena, int count, const int64_t *items);
OPTP_API const optp_tensor *optp_tensor_of_text(optp_arena *arena, const char *text);

// In bytes.
OPTP_API size_t optp_tensor_size(const optp_tensor *tensor);

// The same, with the bytes of its strings and of the items of a sequence; 0 for NULL.
OPTP_API double optp_tensor_footprint(const optp_tensor *tensor);

// The elements, which may be unaligned: read them with memcpy, or with the calls below.
OPTP_API const void *optp_tensor_bytes(const optp_tensor *tensor);

// The aligned elements of a tensor that you created.
OPTP_API void *optp_tensor_data(optp_tensor *tensor);

// Widen `count` elements, from `first` on, of any real, integer or boolean dtype. A uint64 read as
// an integer keeps its bits.
OPTP_API void optp_read_floats(const optp_tensor *tensor, int64_t first, int64_t count,
                               double *out);
OPTP_API void optp_read_ints(const optp_tensor *tensor, int64_t first, int64_t count, int64_t *out);

// Narrow and store. Floats round to nearest, ties to even; an overflow gives infinity, or else NaN,
// or else the largest number. A float is truncated into an integer, and integers wrap.
OPTP_API void optp_write_floats(optp_tensor *tensor, int64_t first, int64_t count,
                                const double *in);
OPTP_API void optp_write_ints(optp_tensor *tensor, int64_t first, int64_t count, const int64_t *in);

OPTP_API double optp_float_at(const optp_tensor *tensor, int64_t index);
OPTP_API int64_t optp_int_at(const optp_tensor *tensor, int64_t index);
OPTP_API optp_text optp_text_at(const optp_tensor *tensor, int64_t index);

// Between two tensors of one dtype, whichever it is.
OPTP_API void optp_copy_elements(optp_tensor *to, int64_t to_first, const optp_tensor *from,
                                 int64_t from_first, int64_t count);

// Same dtype, shape and bits. Stops reading at the first difference.
OPTP_API bool optp_tensor_equal(const optp_tensor *a, const optp_tensor *b);

// Of the dtype, the shape and at most `byte_limit` leading bytes.
OPTP_API uint64_t optp_tensor_hash(const optp_tensor *tensor, size_t byte_limit);

// Whether it holds numbers, at least one, that all have the same bits; if so, gives the number.
OPTP_API bool optp_tensor_is_uniform(const optp_tensor *tensor, double *number);

// Whether it holds no infinity and no NaN.
OPTP_API bool optp_tensor_is_finite(const optp_tensor *tensor);

// Whether it is the one string `text`.
OPTP_API bool optp_tensor_is_text(const optp_tensor *tensor, const char *text);

#endif
