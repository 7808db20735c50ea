// Element types. They are numbered as in ONNX; a number that is not listed passes through unread.
#ifndef OPTPIPE_DTYPE_H
#define OPTPIPE_DTYPE_H

#include "optpipe/api.h"

typedef enum {
    OPTP_UNDEFINED,
    OPTP_FLOAT,
    OPTP_UINT8,
    OPTP_INT8,
    OPTP_UINT16,
    OPTP_INT16,
    OPTP_INT32,
    OPTP_INT64,
    OPTP_STRING, // elements are optp_text
    OPTP_BOOL,
    OPTP_FLOAT16,
    OPTP_DOUBLE,
    OPTP_UINT32,
    OPTP_UINT64,
    OPTP_COMPLEX64,
    OPTP_COMPLEX128,
    OPTP_BFLOAT16,
    OPTP_FLOAT8E4M3FN,
    OPTP_FLOAT8E4M3FNUZ,
    OPTP_FLOAT8E5M2,
    OPTP_FLOAT8E5M2FNUZ,
    OPTP_UINT4,
    OPTP_INT4,
    OPTP_FLOAT4E2M1,
    OPTP_FLOAT8E8M0,
    OPTP_UINT2,
    OPTP_INT2,
    OPTP_FLOAT6E2M3,
    OPTP_FLOAT6E3M2,
    OPTP_DTYPE_COUNT,

    // These two exist in memory only.
    OPTP_SYMBOLIC = -1, // elements are optp_dim: the contents of a computed shape
    OPTP_NESTED = -2,   // elements are const optp_tensor *: a sequence's or an optional's items
} optp_dtype;

// Bytes that may hold NULs and need not end in one.
typedef struct {
    const char *bytes;
    size_t size;
} optp_text;

// ONNX's lower-case name, or NULL for a number that is not listed.
OPTP_API const char *optp_dtype_name(optp_dtype dtype);

// OPTP_UNDEFINED for an unknown name.
OPTP_API optp_dtype optp_dtype_named(const char *name);

// The width of an element, or 0 if unknown. Elements under 8 bits are packed, lowest bits first.
OPTP_API int optp_dtype_bits(optp_dtype dtype);

OPTP_API bool optp_dtype_is_float(optp_dtype dtype);
OPTP_API bool optp_dtype_is_integer(optp_dtype dtype); // bool is not
OPTP_API bool optp_dtype_is_signed(optp_dtype dtype);

// The extreme finite numbers of a dtype.
OPTP_API double optp_dtype_lowest(optp_dtype dtype);
OPTP_API double optp_dtype_highest(optp_dtype dtype);

// Whether every value of `narrow` survives a cast to `wide` and back.
OPTP_API bool optp_dtype_holds(optp_dtype wide, optp_dtype narrow);

// The number after being stored as `dtype`, as by optp_write_floats.
OPTP_API double optp_dtype_round(optp_dtype dtype, double number);

#endif
