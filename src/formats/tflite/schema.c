// The generated tables, and TFLite's numbers for dtypes.
#include "formats/tflite/schema.h"

#include "formats/tflite/generated/layouts.inc"

enum { FOREIGN_DTYPES = 1000 };

// RESOURCE and VARIANT are the gap.
static const optp_dtype dtypes[] = {
    OPTP_FLOAT,  OPTP_FLOAT16,      OPTP_INT32,     OPTP_UINT8,     OPTP_INT64,
    OPTP_STRING, OPTP_BOOL,         OPTP_INT16,     OPTP_COMPLEX64, OPTP_INT8,
    OPTP_DOUBLE, OPTP_COMPLEX128,   OPTP_UINT64,    OPTP_UNDEFINED, OPTP_UNDEFINED,
    OPTP_UINT32, OPTP_UINT16,       OPTP_INT4,      OPTP_BFLOAT16,  OPTP_INT2,
    OPTP_UINT4,  OPTP_FLOAT8E4M3FN, OPTP_FLOAT8E5M2};

optp_dtype dtype_of_tensor_type(int type)
{
    bool is_listed = type >= 0 && type < OPTP_COUNT(dtypes) && dtypes[type];
    return is_listed ? dtypes[type] : (optp_dtype)(FOREIGN_DTYPES + type);
}

bool tensor_type_of_dtype(optp_dtype dtype, int *type)
{
    for (*type = 0; *type <= INT8_MAX; ++*type)
        if (dtype_of_tensor_type(*type) == dtype)
            return true;
    return false;
}
