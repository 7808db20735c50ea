// Types: everything that is known about a value before the model runs.
#ifndef OPTPIPE_TYPE_H
#define OPTPIPE_TYPE_H

#include "optpipe/dim.h"
#include "optpipe/tensor.h"

typedef enum {
    OPTP_TYPE_UNKNOWN,
    OPTP_TYPE_TENSOR,
    OPTP_TYPE_SEQUENCE,
    OPTP_TYPE_OPTIONAL,
    OPTP_TYPE_MAP,
    OPTP_TYPE_SPARSE,
} optp_type_kind;

enum { OPTP_UNRANKED = -1 };

// Read-only once a value has it.
typedef struct optp_type {
    optp_type_kind kind;
    optp_dtype dtype; // of a tensor's elements or a map's keys; OPTP_UNDEFINED if unknown

    // A sequence or optional whose number of items is known has rank 1, and that number as its dim.
    int rank;
    bool rounded; // `contents` came through a kernel that a runtime may round differently
    const optp_dim *dims;

    // The elements, if known. Small integer and boolean tensors may have OPTP_SYMBOLIC ones.
    const optp_tensor *contents;

    const struct optp_type *item;        // what holds for every item of a sequence, optional or map
    const struct optp_type_notes *notes; // what the file says beyond the above; may be NULL
} optp_type;

// `dims` is copied, and is ignored if `rank` is OPTP_UNRANKED.
OPTP_API optp_type *optp_type_create(optp_arena *arena, optp_dtype dtype, int rank,
                                     const optp_dim *dims);

// The type that has `tensor` as its contents.
OPTP_API optp_type *optp_type_of_tensor(optp_arena *arena, const optp_tensor *tensor);

// The contents if they are plain numbers or strings, or else NULL.
OPTP_API const optp_tensor *optp_type_constant(const optp_type *type);

// One element of integer or boolean contents, symbolic or not; unknown without such contents.
OPTP_API optp_dim optp_type_element(const optp_type *type, int64_t index);

// The number of elements; unknown without a rank.
OPTP_API optp_dim optp_type_count(const optp_type *type);

// Whether the rank and every dim are constants.
OPTP_API bool optp_type_is_static(const optp_type *type);

// Whether the shapes are proved to be equal.
OPTP_API bool optp_type_same_shape(const optp_type *a, const optp_type *b);

// Whether broadcasting `operand` against `target` is proved to give the shape of `target`.
OPTP_API bool optp_type_broadcasts_into(const optp_type *operand, const optp_type *target);

// Whether the two are proved unable to describe one value.
OPTP_API bool optp_type_contradicts(const optp_type *a, const optp_type *b);

// For people: "float[batch,3,?]".
OPTP_API const char *optp_type_text(optp_arena *arena, const optp_type *type);

#endif
