// The bits of numbers.
#include "formats/json/values.h"

#include <string.h>

#include "graph/dtype.h"

const char base64_alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

uint64_t element_at(optp_dtype dtype, const char *elements, size_t index)
{
    size_t width = (size_t)optp_dtype_bits(dtype) / 8, spare = 64 - 8 * width;
    uint64_t bits = 0;
    memcpy(&bits, elements + index * width, width);
    bool has_sign = optp_dtype_is_integer(dtype) && optp_dtype_is_signed(dtype);
    return has_sign ? (uint64_t)((int64_t)(bits << spare) >> spare) : bits;
}

typedef union {
    uint64_t bits;
    double wide;
    float narrow;
} float_bits;

double float_of_bits(optp_dtype dtype, uint64_t bits)
{
    if (dtype == OPTP_DOUBLE)
        return (float_bits){bits}.wide;
    return dtype == OPTP_FLOAT ? (float_bits){bits}.narrow
                               : small_float_decode(dtype, (uint32_t)bits);
}

uint64_t bits_of_float(optp_dtype dtype, double number)
{
    if (dtype == OPTP_DOUBLE)
        return (float_bits){.wide = number}.bits;
    return dtype == OPTP_FLOAT ? (uint32_t)(float_bits){.narrow = (float)number}.bits
                               : small_float_encode(dtype, number);
}
