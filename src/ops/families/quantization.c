// Converting to and from quantized numbers, and the products that are computed on them.
#include <math.h>
#include <string.h>

#include "ops/matrix.h"
#include "ops/ranked.h"
#include "ops/window.h"

// A scale or zero point for each element of `x`, from an operand that has one in all, one for each
// index of `axis`, or one for each block along it. An absent operand gives zeros.
static numbers spread_parameter(optp_call *call, int index, numbers x, int64_t axis_number)
{
    if (!optp_has_input(call, index))
        return zero_numbers(call, x.rank, x.dims);
    numbers given = input_numbers(call, index);
    strided_layout layout = {0};
    if (given.count == 1)
        return gather_numbers(call, given, &layout, x.rank, x.dims);

    int axis = optp_axis(call, axis_number, x.rank);
    int64_t block = optp_arg_int(call, "block_size", 0), length = x.dims[axis];
    if (!block) {
        expect(call, given.rank == 1 && given.count == length, "an operand has the wrong shape");
        layout.strides[axis] = 1;
        return gather_numbers(call, given, &layout, x.rank, x.dims);
    }
    int64_t dims[OPTP_MAX_RANK], step = axis_span(x, axis + 1, x.rank);
    memcpy(dims, x.dims, (size_t)x.rank * sizeof *dims);
    dims[axis] = (length + positive_arg(call, "block_size") - 1) / block;
    given = shaped_input(call, index, 0, x.rank, dims);
    numbers spread = zero_numbers(call, x.rank, x.dims);
    for (int64_t row = 0; row * step < x.count; row++)
        memcpy(spread.at + row * step,
               given.at + (row / length * dims[axis] + row % length / block) * step,
               (size_t)step * sizeof(double));
    return spread;
}

static double saturated(optp_dtype dtype, double x)
{
    return fmin(fmax(x, optp_dtype_lowest(dtype)), optp_dtype_highest(dtype));
}

static double quantized(optp_dtype dtype, double quotient, double zero_point, bool saturate)
{
    if (optp_dtype_is_integer(dtype))
        return saturated(dtype, nearbyint(quotient) + zero_point);
    double sum = zero_point != 0 ? (float)(quotient + zero_point) : quotient;
    return optp_dtype_round(dtype, saturate ? saturated(dtype, sum) : sum);
}

static double quotient_as(optp_dtype precision, double x, double scale)
{
    return optp_dtype_round(precision,
                            optp_dtype_round(precision, x) / optp_dtype_round(precision, scale));
}

static void infer_quantize(optp_call *call)
{
    if (!optp_has_input(call, 2))
        optp_set_dtype(call, 0, dtype_arg(call, "output_dtype", OPTP_UINT8));
    infer_like_input(call);
}

static void compute_quantize(optp_call *call)
{
    numbers x = input_numbers(call, 0);
    int64_t axis = optp_arg_int(call, "axis", 1);
    numbers scale = spread_parameter(call, 1, x, axis), zero = spread_parameter(call, 2, x, axis);
    optp_dtype dtype = optp_output(call, 0)->dtype;
    optp_dtype precision = dtype_arg(call, "precision", optp_input(call, 1)->dtype);
    bool in_half = precision == OPTP_FLOAT16 || precision == OPTP_BFLOAT16;
    bool saturate = optp_arg_int(call, "saturate", 1);
    bool is_float = optp_dtype_is_float(dtype);
    expect(call, precision != OPTP_DOUBLE, "runtimes differ on the precision of the division");
    expect(call, !is_float || optp_dtype_bits(dtype) < 8 || largest_magnitude(zero) == 0,
           "runtimes differ on the zero point of an 8-bit float");
    for (int64_t i = 0; i < x.count; i++) {
        double quotient = (float)x.at[i] / (float)scale.at[i];
        expect(call, is_float ? isfinite(quotient) : !isnan(quotient), "a number is not finite");
        double y = quantized(dtype, quotient, zero.at[i], saturate);
        // The specification divides in the scale's precision, and ONNX Runtime in single.
        if (in_half) {
            quotient = quotient_as(precision, x.at[i], scale.at[i]);
            expect(call, y == quantized(dtype, quotient, zero.at[i], saturate),
                   "runtimes differ on the precision of the division");
        }
        x.at[i] = y;
    }
    store_numbers(call, 0, x);
}

// An operand less its zero point.
static numbers centred_input(optp_call *call, int index, int zero_index, int64_t axis)
{
    numbers x = input_numbers(call, index), zero = spread_parameter(call, zero_index, x, axis);
    for (int64_t i = 0; i < x.count; i++)
        x.at[i] -= zero.at[i];
    return x;
}

static void infer_dequantize(optp_call *call)
{
    optp_dtype dtype = dtype_arg(call, "output_dtype", optp_input_type(call, 1)->dtype);
    if (dtype != OPTP_UNDEFINED && dtype != OPTP_FLOAT8E8M0)
        optp_set_dtype(call, 0, dtype);
    infer_like_input(call);
}

static void compute_dequantize(optp_call *call)
{
    int64_t axis = optp_arg_int(call, "axis", 1);
    numbers x = centred_input(call, 0, 2, axis), scale = spread_parameter(call, 1, x, axis);
    for (int64_t i = 0; i < x.count; i++)
        x.at[i] = (float)x.at[i] * (float)scale.at[i];
    store_numbers(call, 0, x);
}

static void infer_dynamic_quantize(optp_call *call)
{
    infer_like_input(call);
    for (int i = 1; i <= 2; i++)
        optp_set_shape(call, i, 0, (optp_dim[1]){0});
}

static void compute_dynamic_quantize(optp_call *call)
{
    numbers x = input_numbers(call, 0);
    expect_no_nan(call, x);
    float low = 0, high = 0;
    for (int64_t i = 0; i < x.count; i++) {
        low = fminf(low, (float)x.at[i]);
        high = fmaxf(high, (float)x.at[i]);
    }
    float scale = low == high ? 1 : (high - low) / 255;
    expect(call, isnormal(scale), "the range is too wide or too narrow");
    double zero_point = quantized(OPTP_UINT8, -low / scale, 0, true);
    for (int64_t i = 0; i < x.count; i++)
        x.at[i] = quantized(OPTP_UINT8, (float)x.at[i] / scale, zero_point, true);
    store_numbers(call, 0, x);
    store_numbers(call, 1, (numbers){.count = 1, .at = &(double){scale}});
    store_numbers(call, 2, (numbers){.count = 1, .at = &zero_point});
}

// Where a product of quantized operands keeps its weights and zero points.
typedef struct {
    int weights, input_zero, weight_zero;
    bool requantizes; // by the scales at 1, 4 and 6, and the zero point at 7
} product;

static const product integer_product = {1, 2, 3, false};
static const product linear_product = {3, 2, 5, true};

// The weights' scales run along `axis` of the sums.
static void store_product(optp_call *call, numbers sums, int64_t axis)
{
    const product *p = optp_call_data(call);
    expect(call, largest_magnitude(sums) <= INT32_MAX, "a sum overflows");
    if (p->requantizes) {
        optp_dtype dtype = optp_output(call, 0)->dtype;
        float input_scale = (float)scalar_input(call, 1), scale = (float)scalar_input(call, 6);
        double zero_point = scalar_input(call, 7);
        numbers weight_scale = spread_parameter(call, 4, sums, axis);
        for (int64_t i = 0; i < sums.count; i++) {
            float factor = input_scale * (float)weight_scale.at[i] / scale;
            expect(call, isfinite(factor), "a scale is not finite");
            sums.at[i] = quantized(dtype, (float)sums.at[i] * factor, zero_point, true);
        }
    }
    store_numbers(call, 0, sums);
}

static void infer_quantized_matmul(optp_call *call)
{
    const product *p = optp_call_data(call);
    set_matmul_shape(call, optp_input_shape(call, 0), optp_input_shape(call, p->weights));
}

static void compute_quantized_matmul(optp_call *call)
{
    const product *p = optp_call_data(call);
    numbers a = centred_input(call, 0, p->input_zero, -2);
    numbers b = centred_input(call, p->weights, p->weight_zero, -1);
    store_product(call, matmul_numbers(call, a, b), -1);
}

static void infer_quantized_conv(optp_call *call)
{
    set_convolution_shape(call, 0, ((const product *)optp_call_data(call))->weights);
}

static void compute_quantized_conv(optp_call *call)
{
    const product *p = optp_call_data(call);
    numbers x = centred_input(call, 0, p->input_zero, 1);
    numbers weights = centred_input(call, p->weights, p->weight_zero, 0);
    numbers sums = convolve_numbers(call, x, weights, NULL, NULL);
    add_channel_input(call, sums, 8);
    store_product(call, sums, 1);
}

OP_FAMILY(
    quantization, {"QuantizeLinear", OPTP_QUANTIZES, infer_quantize, compute_quantize},
    {"DequantizeLinear", OPTP_QUANTIZES, infer_dequantize, compute_dequantize},
    {"DynamicQuantizeLinear", OPTP_QUANTIZES, infer_dynamic_quantize, compute_dynamic_quantize},
    {"MatMulInteger", OPTP_QUANTIZES, infer_quantized_matmul, compute_quantized_matmul,
     &integer_product},
    {"QLinearMatMul", OPTP_QUANTIZES, infer_quantized_matmul, compute_quantized_matmul,
     &linear_product},
    {"ConvInteger", OPTP_QUANTIZES, infer_quantized_conv, compute_quantized_conv, &integer_product},
    {"QLinearConv", OPTP_QUANTIZES, infer_quantized_conv, compute_quantized_conv, &linear_product},
    {"com.microsoft.QuantizeLinear", OPTP_QUANTIZES, infer_quantize, compute_quantize},
    {"com.microsoft.DequantizeLinear", OPTP_QUANTIZES, infer_dequantize, compute_dequantize},
    {"com.microsoft.QLinearConv", OPTP_QUANTIZES, infer_quantized_conv, NULL, &linear_product},
    {"com.microsoft.MatMulIntegerToFloat", OPTP_QUANTIZES, infer_quantized_matmul, NULL,
     &integer_product},
    {"com.microsoft.DynamicQuantizeMatMul", OPTP_QUANTIZES, infer_quantized_matmul, NULL,
     &integer_product});
