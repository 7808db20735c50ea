// What lies behind a tensor's public head.
#ifndef GRAPH_TENSOR_H
#define GRAPH_TENSOR_H

#include "base/rope.h"
#include "optpipe/tensor.h"

typedef struct tensor_record tensor_record;

// How a format gets at the elements of the tensors that it has read.
typedef struct {
    // Returns the elements in the plain layout, from the record's arena. Called on first use.
    const void *(*decode)(const tensor_record *tensor);

    // Told that a range of the elements has been read, so that a mapping can drop its pages.
    void (*release)(const tensor_record *tensor, size_t offset, size_t size);
} tensor_storage;

// Elements that are yet to be computed: those of `source`, in another order.
typedef struct {
    byte_source bytes;
    const optp_tensor *source;
} deferral;

// Where a tensor's elements come from: one of the two. It starts a larger record of its maker's.
typedef struct tensor_origin {
    const tensor_storage *storage;
    const deferral *deferral;
} tensor_origin;

struct tensor_record {
    optp_tensor head;
    optp_arena *arena;
    const void *elements;        // NULL until decoded
    bool borrowed;               // the elements outlast the model
    bool opaque;                 // sparse, or of an unknown dtype: it has no elements to read
    const tensor_origin *origin; // NULL unless it is deferred, or just as a file had it
    const tensor_record *base;   // whose elements a reshaped view shows
};

static inline tensor_record *record_of(const optp_tensor *tensor)
{
    return (tensor_record *)tensor;
}

// A record with no elements yet. Fails on a negative dim, or a size that overflows.
tensor_record *tensor_record_create(optp_arena *arena, optp_dtype dtype, int rank,
                                    const int64_t *dims);

// Whether the tensor and its elements last at least as long as `arena`.
bool tensor_outlasts(const optp_tensor *tensor, const optp_arena *arena);

// The tensor, made to last as long as `arena`. Large elements are moved there rather than copied,
// which leaves the original readable for as long as both arenas live.
const optp_tensor *tensor_keep(optp_arena *arena, const optp_tensor *tensor);

// A copy that depends on no other memory.
const optp_tensor *tensor_copy(optp_arena *arena, const optp_tensor *tensor);

// Whether reading the elements takes no memory but the pages of a file.
bool tensor_lies_in_file(const optp_tensor *tensor);

// NULL unless the elements are still to be computed.
const deferral *tensor_deferral(const optp_tensor *tensor);

// The same elements in some order, for questions to which that makes no difference.
const optp_tensor *tensor_in_any_order(const optp_tensor *tensor);

// Says that the elements will not be needed again soon.
void tensor_release(const optp_tensor *tensor);

#endif
