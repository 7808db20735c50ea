// DequantizePacked. The kernel reads the GGUF formats whose blocks hold 32 weights.
#include <math.h>

#include "ops/numbers.h"
#include "ops/ranked.h"

enum { BLOCK = 32 };

// A block starts with its scale and ends with its codes. The other fields are byte offsets, or 0.
typedef struct {
    const char *name;
    int size, scale_size, code_bits;
    int zero_point;
    int minimum_at, fifth_bits_at;
    const int8_t *codebook;
} block_format;

static const int8_t nonlinear[] = {-127, -104, -83, -65, -49, -35, -22, -10,
                                   1,    13,   25,  38,  53,  69,  89,  113};
static const int8_t doubled_float4[] = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};

static const block_format formats[] = {
    {"gguf:q4_0", 18, 2, 4, .zero_point = 8},
    {"gguf:q4_1", 20, 2, 4, .minimum_at = 2},
    {"gguf:q5_0", 22, 2, 4, .zero_point = 16, .fifth_bits_at = 2},
    {"gguf:q5_1", 24, 2, 4, .minimum_at = 2, .fifth_bits_at = 4},
    {"gguf:q8_0", 34, 2, 8},
    {"gguf:q8_1", 36, 2, 8},
    {"gguf:iq4_nl", 18, 2, 4, .codebook = nonlinear},
    {"gguf:mxfp4", 17, 1, 4, .codebook = doubled_float4},
};

static void infer_packed(optp_call *call)
{
    optp_set_dtype(call, 0, dtype_arg(call, "output_dtype", OPTP_FLOAT));
    optp_dims shape = optp_arg_dims(call, "shape");
    expect(call, shape.count <= OPTP_MAX_RANK, "the rank is too high");
    optp_set_shape(call, 0, shape.count, shape.at);
}

static float half_at(const uint8_t *bytes)
{
    int exponent = bytes[1] >> 2 & 31, fraction = (bytes[1] & 3) << 8 | bytes[0];
    float size = exponent == 31 ? (fraction ? NAN : INFINITY)
                 : exponent     ? ldexpf((float)(1024 + fraction), exponent - 25)
                                : ldexpf((float)fraction, -24);
    return bytes[1] & 128 ? -size : size;
}

static int block_code(const block_format *format, const uint8_t *block, int i)
{
    const uint8_t *codes = block + format->size - BLOCK * format->code_bits / 8;
    if (format->code_bits == 8)
        return (int8_t)codes[i];
    int code = codes[i % 16] >> (i / 16 * 4) & 15;
    if (format->fifth_bits_at)
        code |= (block[format->fifth_bits_at + i / 8] >> i % 8 & 1) << 4;
    return format->codebook ? format->codebook[code] : code - format->zero_point;
}

static void compute_packed(optp_call *call)
{
    numbers y = result_numbers(call, 0);
    const optp_tensor *x = optp_input(call, 0);
    if (!y.count && !x->count)
        return;
    const block_format *format = formats;
    while (!optp_arg_is(call, "format", format->name))
        expect(call, ++format < formats + OPTP_COUNT(formats), "the format has no kernel");
    expect(call,
           x->dtype == OPTP_UINT8 && y.count % BLOCK == 0 &&
               x->count == y.count / BLOCK * format->size,
           "the bytes do not match the shape");
    const uint8_t *block = optp_tensor_bytes(x);
    for (double *to = y.at; to < y.at + y.count; to += BLOCK, block += format->size) {
        float scale = format->scale_size == 2 ? half_at(block) : ldexpf(1, block[0] - 128);
        for (int i = 0; i < BLOCK; i++) {
            float weight = scale * (float)block_code(format, block, i);
            to[i] = format->minimum_at ? weight + half_at(block + format->minimum_at) : weight;
        }
    }
    store_numbers(call, 0, y);
}

OP_FAMILY(packed_weights, {"DequantizePacked", OPTP_QUANTIZES, infer_packed, compute_packed});
