// Conversions between dtypes: Cast, CastLike and BitCast.
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "ops/symbolic.h"
#include "ops/texts.h"
#include "ops/wide.h"

typedef struct {
    optp_call *call;
    optp_dtype to;
    bool saturates;
    double round_up_from; // for float8e8m0: the least significand, in [0.5, 1), that rounds up
} conversion;

static optp_dtype target_dtype(optp_call *call)
{
    return optp_has_input(call, 1) ? optp_input_type(call, 1)->dtype
                                   : dtype_of_arg(call, "to", OPTP_UNDEFINED);
}

static void infer_bit_cast(optp_call *call)
{
    optp_set_dtype(call, 0, target_dtype(call));
    infer_like_input(call);
}

static optp_dim cast_element(optp_call *call, const dim_list *shape, int64_t index)
{
    optp_dim x = broadcast_element(call, 0, shape, index);
    if (target_dtype(call) != OPTP_BOOL)
        return x;
    return truth_of(optp_dim_differ(x, optp_dim_of(0)), optp_dim_is(x, 0));
}

static void infer_cast(optp_call *call)
{
    optp_set_dtype(call, 0, target_dtype(call));
    set_each_element(call, dims_of_input(call, 0), target_dtype(call), cast_element);
}

static double to_power_of_two(const conversion *how, double x)
{
    if (isnan(x))
        return x;
    double lowest = 0x1p-127, highest = 0x1p127;
    if (signbit(x) || (!how->saturates && (x < lowest || x > highest)))
        optp_give_up(how->call, "the number is out of float8e8m0's range");
    int exponent;
    double significand = frexp(fmin(fmax(x, lowest), highest), &exponent);
    return ldexp(significand >= how->round_up_from ? 1 : 0.5, exponent);
}

static double saturated(optp_dtype dtype, double x)
{
    double highest = optp_dtype_highest(dtype);
    return fabs(x) > highest ? copysign(highest, x) : x;
}

// What to store so that plain rounding gives the cast's result. Runtimes reach the floats of under
// 32 bits by way of float.
static double to_narrow_float(const conversion *how, double x)
{
    x = optp_dtype_round(OPTP_FLOAT, x);
    if (how->to == OPTP_FLOAT8E8M0)
        return to_power_of_two(how, x);
    int bits = optp_dtype_bits(how->to);
    if (bits < 8 && isnan(x))
        optp_give_up(how->call, "the dtype has no NaN");
    if (bits != 8 || !how->saturates)
        return x;
    bool has_no_negative_zero = how->to == OPTP_FLOAT8E4M3FNUZ || how->to == OPTP_FLOAT8E5M2FNUZ;
    if (isinf(x) && has_no_negative_zero && optp_call_version(how->call) < 24)
        optp_give_up(how->call, "the spec and runtimes differ on saturating infinity");
    return saturated(how->to, x);
}

static int64_t to_integer(const conversion *how, double x)
{
    if (how->to == OPTP_BOOL)
        return x != 0;
    if (optp_dtype_bits(how->to) < 8 && x != trunc(x))
        optp_give_up(how->call, "runtimes round differently into this dtype");
    // Such a result is undefined, and a model that works throws it away, as T5 does with Log(0).
    if (optp_call_may_guess(how->call) && !(x >= -0x1p63 && x < 0x1p64))
        return INT64_MIN;
    check_integer_range(how->call, how->to, x);
    return x < 0x1p63 ? (int64_t)x : (int64_t)(uint64_t)x;
}

// Going through double on the way to float would round twice.
static double to_real(const conversion *how, optp_dtype from, int64_t x)
{
    if (how->to == OPTP_DOUBLE)
        return from == OPTP_UINT64 ? (double)(uint64_t)x : (double)x;
    return from == OPTP_UINT64 ? (float)(uint64_t)x : (float)x;
}

static void convert_block(const conversion *how, const number_kind *from, wide_number *block,
                          int count)
{
    if (!optp_dtype_is_float(how->to)) {
        for (int i = 0; from->is_real && i < count; i++)
            block[i].integer = to_integer(how, block[i].real);
        for (int i = 0; how->to == OPTP_BOOL && i < count; i++)
            block[i].integer = block[i].integer != 0;
        return;
    }
    for (int i = 0; !from->is_real && i < count; i++)
        block[i].real = to_real(how, from->dtype, block[i].integer);
    int bits = optp_dtype_bits(how->to);
    if (bits < 16 || (bits == 16 && from->dtype == OPTP_DOUBLE))
        for (int i = 0; i < count; i++)
            block[i].real = to_narrow_float(how, block[i].real);
}

static void cast_numbers(const conversion *how, const optp_tensor *input, optp_tensor *result)
{
    number_kind from = kind_of_dtype(how->call, input->dtype);
    number_kind to = kind_of_dtype(how->call, how->to);
    wide_number block[NUMBER_BLOCK];
    for (int64_t first = 0; first < result->count; first += NUMBER_BLOCK) {
        int count = block_size(first, result->count);
        read_numbers(&from, input, first, count, block);
        convert_block(how, &from, block, count);
        for (int i = 0; to.is_real && result->dtype != how->to && i < count; i++)
            block[i].real = optp_dtype_round(how->to, block[i].real);
        write_numbers(&to, result, first, count, block);
    }
}

// Only plain spellings are read, since runtimes differ on the others.
static wide_number parse_number(const number_kind *kind, optp_text text)
{
    char spelling[64] = {0}, *end = spelling;
    memcpy(spelling, text.bytes, text.size < sizeof spelling ? text.size : 0);
    wide_number number = {0};
    errno = 0;
    if (strspn(spelling, kind->is_real ? "+-.0123456789eEINFAinfa" : "-0123456789") == text.size) {
        if (kind->is_real)
            number.real = parse_double(spelling, &end);
        else
            number.integer = strtoll(spelling, &end, 10);
    }
    if (errno != 0 || text.size == 0 || (size_t)(end - spelling) != text.size)
        optp_give_up(kind->call, "a string is not a plain number");
    if (!kind->is_real)
        check_integer_range(kind->call, kind->dtype, (double)number.integer);
    return number;
}

static void cast_from_strings(const conversion *how, const optp_tensor *input, optp_tensor *result)
{
    number_kind to = kind_of_dtype(how->call, how->to);
    if (how->to == OPTP_BOOL)
        optp_give_up(how->call, "runtimes read booleans differently");
    number_kind parsed = kind_of_dtype(how->call, to.is_real ? OPTP_DOUBLE : OPTP_INT64);
    for (int64_t i = 0; i < result->count; i++) {
        wide_number number = parse_number(&to, text_element(how->call, input, i));
        convert_block(how, &parsed, &number, 1);
        write_numbers(&to, result, i, 1, &number);
    }
}

static void cast_to_strings(optp_call *call, const optp_tensor *input, optp_tensor *result)
{
    enum { STEPS_PER_NUMBER = 200 };
    if (!optp_dtype_is_integer(input->dtype))
        optp_give_up(call, "runtimes spell floats and booleans differently");
    optp_spend(call, STEPS_PER_NUMBER * (double)result->count);
    optp_arena *arena = optp_call_arena(call);
    for (int64_t i = 0; i < result->count; i++) {
        int64_t x = optp_int_at(input, i);
        const char *digits = input->dtype == OPTP_UINT64
                                 ? optp_format(arena, "%" PRIu64, (uint64_t)x)
                                 : optp_format(arena, "%" PRId64, x);
        set_text(call, result, i, (optp_text){digits, strlen(digits)});
    }
}

static double rounding_threshold(optp_call *call)
{
    if (optp_arg_is(call, "round_mode", "down"))
        return 1;
    return optp_arg_is(call, "round_mode", "nearest") ? 0.75 : nextafter(0.5, 1);
}

static void compute_cast(optp_call *call)
{
    const optp_tensor *input = optp_input(call, 0);
    conversion how = {call, target_dtype(call), optp_arg_int(call, "saturate", 1),
                      rounding_threshold(call)};
    if (input->dtype == how.to)
        optp_set_output(call, 0, input);
    else if (input->dtype == OPTP_STRING)
        cast_from_strings(&how, input, optp_output(call, 0));
    else if (how.to == OPTP_STRING)
        cast_to_strings(call, input, optp_output(call, 0));
    else
        cast_numbers(&how, input, optp_output(call, 0));
}

static void compute_bit_cast(optp_call *call)
{
    const optp_tensor *input = optp_input(call, 0);
    optp_tensor *result = optp_output(call, 0);
    if (optp_dtype_bits(input->dtype) != optp_dtype_bits(result->dtype) ||
        result->dtype != target_dtype(call) || input->dtype == OPTP_STRING ||
        input->dtype == OPTP_NESTED || result->dtype == OPTP_STRING)
        optp_give_up(call, "the dtypes do not have the same bits");
    const unsigned char *bytes = optp_tensor_bytes(input);
    for (int64_t i = 0; result->dtype == OPTP_BOOL && i < result->count; i++)
        if (bytes[i] > 1)
            optp_give_up(call, "a byte is no boolean");
    if (result->count > 0)
        memcpy(optp_tensor_data(result), bytes, optp_tensor_size(result));
}

// clang-format off
OP_FAMILY(cast,
    {"Cast", OPTP_ELEMENTWISE | OPTP_EXACT, infer_cast, compute_cast},
    {"CastLike", OPTP_EXACT, infer_cast, compute_cast},
    {"BitCast", OPTP_ELEMENTWISE | OPTP_EXACT, infer_bit_cast, compute_bit_cast});
