// Pack and Unpack: small codes to and from a stream of bits along an axis.
#include "ops/operands.h"

// Each group of `size` codes is one number in base `radix`, which takes `width` bits.
typedef struct {
    int64_t radix, size, limit;
    int width;
} code_groups;

static code_groups groups_of(optp_call *call)
{
    int64_t bits = optp_arg_int(call, "bits", 0);
    code_groups groups = {optp_arg_int(call, "radix", 0), optp_arg_int(call, "group_size", 0), 1};
    if (bits >= 1 && bits <= 8 && groups.radix == 0 && groups.size == 0)
        groups = (code_groups){(int64_t)1 << bits, 1, 1};
    else if (bits != 0 || groups.radix < 2 || groups.radix > 256 || groups.size < 1)
        optp_give_up(call, "the size of a code is wrong");
    for (int64_t i = 0; i < groups.size; i++)
        if (__builtin_mul_overflow(groups.limit, groups.radix, &groups.limit))
            optp_give_up(call, "a group does not fit 63 bits");
    while ((groups.limit - 1) >> groups.width)
        groups.width++;
    return groups;
}

static optp_dim word_count(optp_call *call, optp_dim codes, optp_dtype word)
{
    code_groups groups = groups_of(call);
    optp_dim bits =
        optp_dim_mul(optp_dim_ceil_div(codes, optp_dim_of(groups.size)), optp_dim_of(groups.width));
    return optp_dim_ceil_div(bits, optp_dim_of(optp_dtype_bits(word)));
}

static void infer_pack(optp_call *call)
{
    optp_dtype word = dtype_of_arg(call, "output_type", OPTP_UINT8);
    if (word != OPTP_UINT8 && word != OPTP_UINT32)
        optp_give_up(call, "the dtype of a word is wrong");
    optp_set_dtype(call, 0, word);
    dim_list shape = dims_of_input(call, 0);
    optp_dim *length = &shape.dims[axis_of(call, -1, shape.rank)];
    *length = word_count(call, *length, word);
    set_dims(call, 0, &shape);
}

static void infer_unpack(optp_call *call)
{
    dim_list shape = dims_of_input(call, 0);
    optp_dim *length = &shape.dims[axis_of(call, -1, shape.rank)],
             count = arg_scalar(call, "count");
    optp_require_equal(call, *length, word_count(call, count, optp_input_type(call, 0)->dtype));
    *length = count;
    set_dims(call, 0, &shape);
}

// The two tensors of a node, and how their lanes lie.
typedef struct {
    code_groups groups;
    axis_view codes, words;
    int word_bytes;
} packing;

static packing packing_between(optp_call *call, const optp_tensor *codes, const optp_tensor *words)
{
    enum { STEPS_PER_CODE = 40 };
    optp_spend(call, STEPS_PER_CODE * (double)codes->count);
    int axis = axis_of(call, -1, codes->rank);
    return (packing){groups_of(call), view_around(codes, axis), view_around(words, axis),
                     optp_dtype_bits(words->dtype) / 8};
}

// Which byte of the words, which are little-endian, holds a bit of a lane's stream.
static int64_t byte_of_bit(const packing *p, int64_t lane, int64_t bit)
{
    int64_t word = lane_start(p->words, lane) + bit / 8 / p->word_bytes * p->words.inner;
    return word * p->word_bytes + bit / 8 % p->word_bytes;
}

static void compute_pack(optp_call *call)
{
    optp_tensor *result = optp_output(call, 0);
    packing p = packing_between(call, optp_input(call, 0), result);
    const uint8_t *codes = optp_tensor_bytes(optp_input(call, 0));
    uint8_t *bytes = optp_tensor_data(result);
    for (int64_t lane = 0; lane < p.codes.outer * p.codes.inner; lane++) {
        for (int64_t first = 0, bit = 0; first < p.codes.length; first += p.groups.size) {
            int64_t number = 0;
            for (int64_t i = first + p.groups.size - 1; i >= first; i--) {
                int code =
                    i < p.codes.length ? codes[lane_start(p.codes, lane) + i * p.codes.inner] : 0;
                if (code >= p.groups.radix)
                    optp_give_up(call, "a code is out of range");
                number = number * p.groups.radix + code;
            }
            for (int k = 0; k < p.groups.width; k++, bit++)
                bytes[byte_of_bit(&p, lane, bit)] |= (uint8_t)((number >> k & 1) << bit % 8);
        }
    }
}

static void compute_unpack(optp_call *call)
{
    optp_tensor *result = optp_output(call, 0);
    packing p = packing_between(call, result, optp_input(call, 0));
    const uint8_t *bytes = optp_tensor_bytes(optp_input(call, 0));
    uint8_t *codes = optp_tensor_data(result);
    for (int64_t lane = 0; lane < p.codes.outer * p.codes.inner; lane++) {
        for (int64_t first = 0, bit = 0; first < p.codes.length; first += p.groups.size) {
            int64_t number = 0;
            for (int k = 0; k < p.groups.width; k++, bit++)
                number |= (int64_t)(bytes[byte_of_bit(&p, lane, bit)] >> bit % 8 & 1) << k;
            if (number >= p.groups.limit)
                optp_give_up(call, "a group is out of range");
            for (int64_t i = first; i < first + p.groups.size && i < p.codes.length; i++) {
                codes[lane_start(p.codes, lane) + i * p.codes.inner] =
                    (uint8_t)(number % p.groups.radix);
                number /= p.groups.radix;
            }
        }
    }
}

// clang-format off
OP_FAMILY(packing,
    {"Pack", OPTP_EXACT, infer_pack, compute_pack},
    {"Unpack", OPTP_EXACT, infer_unpack, compute_unpack});
