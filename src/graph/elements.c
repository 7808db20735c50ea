// Widening and narrowing elements, so that other code deals only in doubles and 64-bit integers.
#include <math.h>
#include <string.h>

#include "base/error.h"
#include "graph/dtype.h"
#include "graph/tensor.h"

// Through memcpy, since a view of a file may be unaligned.
#define LOAD_EACH(type, bytes, out)                                                                \
    for (int64_t i = 0; i < count; i++) {                                                          \
        type element;                                                                              \
        memcpy(&element, (bytes) + (size_t)(first + i) * sizeof element, sizeof element);          \
        (out)[i] = element;                                                                        \
    }

#define STORE_EACH(type, bytes, in)                                                                \
    for (int64_t i = 0; i < count; i++) {                                                          \
        ((type *)(bytes))[first + i] = (type)(in)[i];                                              \
    }

enum { BLOCK = 256 };

static int64_t block_length(int64_t done, int64_t count)
{
    return count - done < BLOCK ? count - done : BLOCK;
}

// An element of at most 16 bits, which may straddle two bytes.
static uint32_t load_code(const uint8_t *bytes, int bits, int64_t index)
{
    const uint8_t *at = bytes + index * bits / 8;
    int shift = (int)(index * bits % 8);
    uint32_t window = at[0] | (shift + bits > 8 ? (uint32_t)at[1] << 8 : 0);
    return (window >> shift) & ((1U << bits) - 1);
}

static void store_code(uint8_t *bytes, int bits, int64_t index, uint32_t code)
{
    uint8_t *at = bytes + index * bits / 8;
    int shift = (int)(index * bits % 8);
    uint32_t mask = ((1U << bits) - 1) << shift, placed = (code << shift) & mask;
    at[0] = (uint8_t)((at[0] & ~mask) | placed);
    if (shift + bits > 8)
        at[1] = (uint8_t)((at[1] & ~(mask >> 8)) | placed >> 8);
}

// Toward zero, without the undefined behaviour of a cast that is out of range.
static int64_t truncated(double number, optp_dtype dtype)
{
    if (dtype == OPTP_BOOL)
        return number != 0;
    if (dtype == OPTP_UINT64 && number >= 0x1p63)
        return (int64_t)(number < 0x1p64 ? (uint64_t)number : UINT64_MAX);
    if (isnan(number))
        return 0;
    return number >= 0x1p63 ? INT64_MAX : number <= -0x1p63 ? INT64_MIN : (int64_t)number;
}

void optp_read_floats(const optp_tensor *tensor, int64_t first, int64_t count, double *out)
{
    const uint8_t *bytes = optp_tensor_bytes(tensor);
    optp_dtype dtype = tensor->dtype;
    if (dtype == OPTP_FLOAT) {
        LOAD_EACH(float, bytes, out)
    } else if (dtype == OPTP_DOUBLE) {
        LOAD_EACH(double, bytes, out)
    } else if (optp_dtype_is_float(dtype)) {
        int bits = optp_dtype_bits(dtype);
        for (int64_t i = 0; i < count; i++)
            out[i] = small_float_decode(dtype, load_code(bytes, bits, first + i));
    } else {
        int64_t block[BLOCK];
        for (int64_t done = 0; done < count; done += BLOCK) {
            int64_t length = block_length(done, count);
            optp_read_ints(tensor, first + done, length, block);
            for (int64_t i = 0; i < length; i++)
                out[done + i] =
                    dtype == OPTP_UINT64 ? (double)(uint64_t)block[i] : (double)block[i];
        }
    }
}

void optp_read_ints(const optp_tensor *tensor, int64_t first, int64_t count, int64_t *out)
{
    const uint8_t *bytes = optp_tensor_bytes(tensor);
    optp_dtype dtype = tensor->dtype;
    if (dtype == OPTP_INT64 || dtype == OPTP_UINT64) {
        LOAD_EACH(int64_t, bytes, out)
    } else if (dtype == OPTP_INT32) {
        LOAD_EACH(int32_t, bytes, out)
    } else if (dtype == OPTP_UINT32) {
        LOAD_EACH(uint32_t, bytes, out)
    } else if (dtype == OPTP_BOOL) {
        for (int64_t i = 0; i < count; i++)
            out[i] = bytes[first + i] != 0;
    } else if (optp_dtype_is_integer(dtype)) {
        int bits = optp_dtype_bits(dtype);
        int64_t sign = optp_dtype_is_signed(dtype) ? (int64_t)1 << (bits - 1) : 0;
        for (int64_t i = 0; i < count; i++)
            out[i] = (load_code(bytes, bits, first + i) ^ sign) - sign;
    } else {
        for (int64_t i = 0; i < count; i++)
            out[i] = optp_dtype_is_float(dtype)
                         ? truncated(optp_float_at(tensor, first + i), OPTP_INT64)
                         : 0;
    }
}

void optp_write_floats(optp_tensor *tensor, int64_t first, int64_t count, const double *in)
{
    void *bytes = optp_tensor_data(tensor);
    optp_dtype dtype = tensor->dtype;
    if (dtype == OPTP_FLOAT) {
        STORE_EACH(float, bytes, in)
    } else if (dtype == OPTP_DOUBLE) {
        STORE_EACH(double, bytes, in)
    } else if (optp_dtype_is_float(dtype)) {
        int bits = optp_dtype_bits(dtype);
        for (int64_t i = 0; i < count; i++)
            store_code(bytes, bits, first + i, small_float_encode(dtype, in[i]));
    } else {
        int64_t block[BLOCK];
        for (int64_t done = 0; done < count; done += BLOCK) {
            int64_t length = block_length(done, count);
            for (int64_t i = 0; i < length; i++)
                block[i] = truncated(in[done + i], dtype);
            optp_write_ints(tensor, first + done, length, block);
        }
    }
}

void optp_write_ints(optp_tensor *tensor, int64_t first, int64_t count, const int64_t *in)
{
    void *bytes = optp_tensor_data(tensor);
    optp_dtype dtype = tensor->dtype;
    if (dtype == OPTP_INT64 || dtype == OPTP_UINT64) {
        STORE_EACH(int64_t, bytes, in)
    } else if (dtype == OPTP_INT32 || dtype == OPTP_UINT32) {
        STORE_EACH(uint32_t, bytes, in)
    } else if (dtype == OPTP_BOOL) {
        STORE_EACH(bool, bytes, in)
    } else if (dtype == OPTP_FLOAT) { // not through a double, which would round twice
        STORE_EACH(float, bytes, in)
    } else if (optp_dtype_is_integer(dtype)) {
        int bits = optp_dtype_bits(dtype);
        for (int64_t i = 0; i < count; i++)
            store_code(bytes, bits, first + i, (uint32_t)in[i]);
    } else if (optp_dtype_is_float(dtype)) {
        for (int64_t i = 0; i < count; i++)
            optp_write_floats(tensor, first + i, 1, &(double){(double)in[i]});
    }
}

double optp_float_at(const optp_tensor *tensor, int64_t index)
{
    double number = 0;
    optp_read_floats(tensor, index, 1, &number);
    return number;
}

int64_t optp_int_at(const optp_tensor *tensor, int64_t index)
{
    int64_t number = 0;
    optp_read_ints(tensor, index, 1, &number);
    return number;
}

optp_text optp_text_at(const optp_tensor *tensor, int64_t index)
{
    return ((const optp_text *)optp_tensor_bytes(tensor))[index];
}

double optp_dtype_round(optp_dtype dtype, double number)
{
    uint64_t element[2] = {0};
    tensor_record one = {.head = {.dtype = dtype, .count = 1}, .elements = element};
    optp_write_floats(&one.head, 0, 1, &number);
    return optp_float_at(&one.head, 0);
}

void optp_copy_elements(optp_tensor *to, int64_t to_first, const optp_tensor *from,
                        int64_t from_first, int64_t count)
{
    uint8_t *target = optp_tensor_data(to);
    const uint8_t *source = optp_tensor_bytes(from);
    int bits = optp_dtype_bits(to->dtype), width = bits / 8;
    if (width && count)
        memcpy(target + to_first * width, source + from_first * width, (size_t)(count * width));
    for (int64_t i = 0; !width && i < count; i++)
        store_code(target, bits, to_first + i, load_code(source, bits, from_first + i));
}

const optp_tensor *optp_tensor_converted(optp_arena *arena, const optp_tensor *tensor,
                                         optp_dtype dtype)
{
    if (!tensor || tensor->dtype == dtype)
        return tensor;
    ENTER_API(arena->context, NULL);
    if (tensor_deferral(tensor))
        tensor = tensor_copy(scratch(arena->context), tensor);
    optp_tensor *converted = optp_tensor_create(arena, dtype, tensor->rank, tensor->dims);
    bool through_floats = optp_dtype_is_float(tensor->dtype) ||
                          (tensor->dtype == OPTP_UINT64 && optp_dtype_is_float(dtype));
    for (int64_t done = 0; done < tensor->count; done += BLOCK) {
        int64_t length = block_length(done, tensor->count);
        if (through_floats) {
            double block[BLOCK];
            optp_read_floats(tensor, done, length, block);
            optp_write_floats(converted, done, length, block);
        } else {
            int64_t block[BLOCK];
            optp_read_ints(tensor, done, length, block);
            optp_write_ints(converted, done, length, block);
        }
    }
    return converted;
}

bool optp_tensor_is_uniform(const optp_tensor *tensor, double *number)
{
    if (!tensor || !tensor->count ||
        !(optp_dtype_is_float(tensor->dtype) || optp_dtype_is_integer(tensor->dtype) ||
          tensor->dtype == OPTP_BOOL))
        return false;
    tensor = tensor_in_any_order(tensor);
    const uint8_t *bytes = optp_tensor_bytes(tensor);
    int bits = optp_dtype_bits(tensor->dtype), width = bits / 8;
    if (width && memcmp(bytes, bytes + width, (size_t)((tensor->count - 1) * width)) != 0)
        return false;
    for (int64_t i = 1; !width && i < tensor->count; i++)
        if (load_code(bytes, bits, i) != load_code(bytes, bits, 0))
            return false;
    *number = optp_float_at(tensor, 0);
    return true;
}

// Whole weights come through here, so the commonest dtype is not widened.
static bool floats_are_finite(const char *bytes, int64_t count)
{
    uint32_t carries = 0; // out of an exponent that is all ones
    for (int64_t i = 0; i < count; i++) {
        uint32_t bits;
        memcpy(&bits, bytes + 4 * i, sizeof bits);
        carries |= (bits & 0x7f800000) + 0x00800000;
    }
    return !(carries >> 31);
}

bool optp_tensor_is_finite(const optp_tensor *tensor)
{
    tensor = tensor_in_any_order(tensor);
    if (tensor->dtype == OPTP_FLOAT)
        return floats_are_finite(optp_tensor_bytes(tensor), tensor->count);
    for (int64_t done = 0; optp_dtype_is_float(tensor->dtype) && done < tensor->count;
         done += BLOCK) {
        double block[BLOCK];
        int64_t length = block_length(done, tensor->count);
        optp_read_floats(tensor, done, length, block);
        for (int64_t i = 0; i < length; i++)
            if (!isfinite(block[i]))
                return false;
    }
    return true;
}
