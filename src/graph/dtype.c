// What each dtype can hold, and one codec for all the small floats.
#include "graph/dtype.h"

#include <float.h>
#include <math.h>

#include "base/text.h"

typedef enum {
    OTHER,
    SIGNED,
    UNSIGNED,
    IEEE,           // the top exponent is for infinity and NaN
    TOP_NAN,        // no infinity; the top code is NaN
    MINUS_ZERO_NAN, // no infinity; the code of -0 is NaN
    FINITE,         // neither
    POWER_OF_TWO,   // no sign, zero or fraction; the top code is NaN
} number_kind;

typedef struct {
    const char *name;
    int bits;
    number_kind kind;
    int fraction_bits, bias;
} dtype_facts;

static const dtype_facts dtypes[OPTP_DTYPE_COUNT] = {
    [OPTP_UNDEFINED] = {"undefined"},
    [OPTP_FLOAT] = {"float", 32, IEEE, 23, 127},
    [OPTP_UINT8] = {"uint8", 8, UNSIGNED},
    [OPTP_INT8] = {"int8", 8, SIGNED},
    [OPTP_UINT16] = {"uint16", 16, UNSIGNED},
    [OPTP_INT16] = {"int16", 16, SIGNED},
    [OPTP_INT32] = {"int32", 32, SIGNED},
    [OPTP_INT64] = {"int64", 64, SIGNED},
    [OPTP_STRING] = {"string", 8 * sizeof(optp_text)},
    [OPTP_BOOL] = {"bool", 8},
    [OPTP_FLOAT16] = {"float16", 16, IEEE, 10, 15},
    [OPTP_DOUBLE] = {"double", 64, IEEE, 52, 1023},
    [OPTP_UINT32] = {"uint32", 32, UNSIGNED},
    [OPTP_UINT64] = {"uint64", 64, UNSIGNED},
    [OPTP_COMPLEX64] = {"complex64", 64},
    [OPTP_COMPLEX128] = {"complex128", 128},
    [OPTP_BFLOAT16] = {"bfloat16", 16, IEEE, 7, 127},
    [OPTP_FLOAT8E4M3FN] = {"float8e4m3fn", 8, TOP_NAN, 3, 7},
    [OPTP_FLOAT8E4M3FNUZ] = {"float8e4m3fnuz", 8, MINUS_ZERO_NAN, 3, 8},
    [OPTP_FLOAT8E5M2] = {"float8e5m2", 8, IEEE, 2, 15},
    [OPTP_FLOAT8E5M2FNUZ] = {"float8e5m2fnuz", 8, MINUS_ZERO_NAN, 2, 16},
    [OPTP_UINT4] = {"uint4", 4, UNSIGNED},
    [OPTP_INT4] = {"int4", 4, SIGNED},
    [OPTP_FLOAT4E2M1] = {"float4e2m1", 4, FINITE, 1, 1},
    [OPTP_FLOAT8E8M0] = {"float8e8m0", 8, POWER_OF_TWO, 0, 127},
    [OPTP_UINT2] = {"uint2", 2, UNSIGNED},
    [OPTP_INT2] = {"int2", 2, SIGNED},
    [OPTP_FLOAT6E2M3] = {"float6e2m3", 6, FINITE, 3, 1},
    [OPTP_FLOAT6E3M2] = {"float6e3m2", 6, FINITE, 2, 3},
};

static const dtype_facts *facts_of(optp_dtype dtype)
{
    static const dtype_facts unknown, symbolic = {NULL, 128}, nested = {NULL, 8 * sizeof(void *)};
    if (dtype >= 0 && dtype < OPTP_DTYPE_COUNT)
        return &dtypes[dtype];
    return dtype == OPTP_SYMBOLIC ? &symbolic : dtype == OPTP_NESTED ? &nested : &unknown;
}

const char *optp_dtype_name(optp_dtype dtype)
{
    return facts_of(dtype)->name;
}

optp_dtype optp_dtype_named(const char *name)
{
    for (int dtype = 0; dtype < OPTP_DTYPE_COUNT; dtype++)
        if (same(dtypes[dtype].name, name))
            return (optp_dtype)dtype;
    return OPTP_UNDEFINED;
}

int optp_dtype_bits(optp_dtype dtype)
{
    return facts_of(dtype)->bits;
}

bool optp_dtype_is_float(optp_dtype dtype)
{
    return facts_of(dtype)->kind >= IEEE;
}

bool optp_dtype_is_integer(optp_dtype dtype)
{
    return facts_of(dtype)->kind == SIGNED || facts_of(dtype)->kind == UNSIGNED;
}

bool optp_dtype_is_signed(optp_dtype dtype)
{
    number_kind kind = facts_of(dtype)->kind;
    return kind != OTHER && kind != UNSIGNED && kind != POWER_OF_TWO;
}

static uint32_t sign_bit(const dtype_facts *facts)
{
    return 1U << (facts->bits - 1);
}

static uint32_t largest_finite_code(const dtype_facts *facts)
{
    uint32_t reserved = facts->kind == IEEE ? 1U << facts->fraction_bits : facts->kind == TOP_NAN;
    return sign_bit(facts) - 1 - reserved;
}

static double power_of_two(int exponent)
{
    uint64_t bits = (uint64_t)(exponent + 1023) << 52;
    double number;
    memcpy(&number, &bits, sizeof number);
    return number;
}

double small_float_decode(optp_dtype dtype, uint32_t code)
{
    const dtype_facts *facts = &dtypes[dtype];
    if (facts->kind == POWER_OF_TWO)
        return code == UINT8_MAX ? NAN : power_of_two((int)code - facts->bias);
    if (facts->kind == MINUS_ZERO_NAN && code == sign_bit(facts))
        return NAN;

    uint32_t magnitude = code & (sign_bit(facts) - 1), one = 1U << facts->fraction_bits;
    int exponent = (int)(magnitude >> facts->fraction_bits);
    uint32_t significand = exponent ? (magnitude & (one - 1)) + one : magnitude;
    double number =
        significand * power_of_two((exponent ? exponent : 1) - facts->bias - facts->fraction_bits);
    if (magnitude > largest_finite_code(facts))
        number = facts->kind == IEEE && significand == one ? INFINITY : NAN;
    return code & sign_bit(facts) ? -number : number;
}

// The code of a magnitude, rounded to nearest even, as if the exponent had no upper limit.
static uint64_t unbounded_code(const dtype_facts *facts, double magnitude)
{
    uint64_t bits;
    memcpy(&bits, &magnitude, sizeof bits);
    int above_subnormal = (int)(bits >> 52) - 1023 - (1 - facts->bias);
    int dropped = 52 - facts->fraction_bits - (above_subnormal < 0 ? above_subnormal : 0);
    if (dropped > 53)
        return 0;
    uint64_t significand = (bits & ((1ULL << 52) - 1)) | 1ULL << 52;
    significand += (1ULL << (dropped - 1)) - 1 + ((significand >> dropped) & 1);
    uint64_t exponent = above_subnormal > 0 ? (uint64_t)above_subnormal : 0;
    return (exponent << facts->fraction_bits) + (significand >> dropped);
}

static uint32_t encode_power_of_two(double number)
{
    if (!(number > 0) || isinf(number))
        return UINT8_MAX;
    int exponent;
    bool rounds_up = frexp(number, &exponent) >= 0.75;
    int code = exponent - 1 + rounds_up + dtypes[OPTP_FLOAT8E8M0].bias;
    return code < 0 ? 0 : code > UINT8_MAX ? UINT8_MAX : (uint32_t)code;
}

uint32_t small_float_encode(optp_dtype dtype, double number)
{
    const dtype_facts *facts = &dtypes[dtype];
    if (facts->kind == POWER_OF_TWO)
        return encode_power_of_two(number);

    uint32_t sign = signbit(number) ? sign_bit(facts) : 0, largest = largest_finite_code(facts);
    uint64_t code = unbounded_code(facts, fabs(number));
    if (code <= largest)
        return code == 0 && facts->kind == MINUS_ZERO_NAN ? 0 : sign | (uint32_t)code;
    switch (facts->kind) {
    case IEEE:
        return sign | (largest + 1) | (isnan(number) ? 1U << (facts->fraction_bits - 1) : 0);
    case TOP_NAN:
        return sign | (largest + 1);
    case MINUS_ZERO_NAN:
        return sign_bit(facts);
    default:
        return sign | largest;
    }
}

double optp_dtype_highest(optp_dtype dtype)
{
    const dtype_facts *facts = facts_of(dtype);
    if (dtype == OPTP_FLOAT || dtype == OPTP_DOUBLE)
        return dtype == OPTP_FLOAT ? FLT_MAX : DBL_MAX;
    if (facts->kind == POWER_OF_TWO)
        return small_float_decode(dtype, UINT8_MAX - 1);
    if (optp_dtype_is_float(dtype))
        return small_float_decode(dtype, largest_finite_code(facts));
    if (optp_dtype_is_integer(dtype))
        return power_of_two(facts->bits - (facts->kind == SIGNED)) - 1;
    return dtype == OPTP_BOOL;
}

double optp_dtype_lowest(optp_dtype dtype)
{
    if (dtype == OPTP_FLOAT8E8M0)
        return small_float_decode(dtype, 0);
    if (!optp_dtype_is_signed(dtype))
        return 0;
    return -optp_dtype_highest(dtype) - optp_dtype_is_integer(dtype);
}

bool optp_dtype_holds(optp_dtype wide, optp_dtype narrow)
{
    const dtype_facts *w = facts_of(wide), *n = facts_of(narrow);
    if (wide == narrow)
        return wide != OPTP_UNDEFINED;
    // Casts into the floats under 16 bits saturate, which loses infinity.
    bool plain_float = w->kind == IEEE && w->bits >= 16;
    if (!plain_float && !optp_dtype_is_integer(wide))
        return false;
    if (optp_dtype_lowest(wide) > optp_dtype_lowest(narrow) ||
        optp_dtype_highest(wide) < optp_dtype_highest(narrow))
        return false;
    if (optp_dtype_is_float(narrow))
        return plain_float && w->fraction_bits >= n->fraction_bits && w->bias >= n->bias;
    if (optp_dtype_is_integer(narrow))
        return !plain_float || w->fraction_bits + 1 >= n->bits - (n->kind == SIGNED);
    return narrow == OPTP_BOOL;
}
