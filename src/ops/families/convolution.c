// Convolutions: plain, transposed, deformable and causal; and Col2Im, which is half of one.
#include <math.h>
#include <string.h>

#include "ops/activation.h"
#include "ops/matrix.h"
#include "ops/ranked.h"
#include "ops/window.h"

static void infer_conv(optp_call *call)
{
    set_convolution_shape(call, 0, 1);
}

static void compute_conv(optp_call *call)
{
    numbers y = convolve_numbers(call, input_numbers(call, 0), input_numbers(call, 1), NULL, NULL);
    add_channel_input(call, y, 2);
    add_input(call, y, 3, 1);
    numbers parameters = floats_arg(call, "activation_params");
    apply_fused_activation(call, y, &parameters, &parameters);
    store_numbers(call, 0, y);
}

typedef struct {
    numbers shifts, mask;
    int64_t groups;
} deformation;

// Interpolates linearly between the pixels around `position`, with zeros outside the image.
static double sample_linear(const window *w, const double *image, const double *position)
{
    double sum = 0;
    for (int corner = 0; corner < 1 << w->rank; corner++) {
        double weight = 1;
        int64_t offset = 0;
        for (int i = 0; i < w->rank && weight != 0; i++) {
            double pixel = floor(position[i]) + (corner >> i & 1);
            bool inside = pixel >= 0 && pixel < (double)w->axes[i].length;
            weight = inside ? weight * (1 - fabs(position[i] - pixel)) : 0;
            offset = inside ? offset * w->axes[i].length + (int64_t)pixel : 0;
        }
        if (weight != 0)
            sum += weight * image[offset];
    }
    return sum;
}

static void read_deformed_tap(const void *state, const window *w, numbers x, int64_t n, int64_t tap,
                              double *rows)
{
    const deformation *d = state;
    for (int64_t c = 0; c < x.dims[1]; c++) {
        int64_t row = (n * d->groups + c / (x.dims[1] / d->groups)) * w->taps + tap;
        for (int64_t p = 0; p < w->places; p++) {
            double position[OPTP_MAX_RANK];
            int64_t place = p, cell = tap;
            for (int i = w->rank - 1; i >= 0; i--) {
                const window_axis *axis = &w->axes[i];
                position[i] = (double)(place % axis->places * axis->stride +
                                       cell % axis->size * axis->dilation - axis->before) +
                              d->shifts.at[(row * w->rank + i) * w->places + p];
                place /= axis->places;
                cell /= axis->size;
            }
            *rows++ = d->mask.at[row * w->places + p] *
                      sample_linear(w, x.at + (n * x.dims[1] + c) * w->pixels, position);
        }
    }
}

static void compute_deform_conv(optp_call *call)
{
    numbers x = input_numbers(call, 0), weights = input_numbers(call, 1);
    deformation d = {.groups = positive_arg(call, "offset_group")};
    expect(call, weights.count && x.dims[1] % d.groups == 0, "the channels do not divide");
    int64_t dims[OPTP_MAX_RANK], taps = axis_span(weights, 2, x.rank);
    memcpy(dims, optp_output(call, 0)->dims, (size_t)x.rank * sizeof *dims);
    expect(call, taps <= INT32_MAX / d.groups, "the window is too large");
    dims[1] = d.groups * taps;
    d.mask = shaped_input(call, 4, 1, x.rank, dims);
    dims[1] *= x.rank - 2;
    d.shifts = shaped_input(call, 2, 0, x.rank, dims);
    expect_no_nan(call, d.shifts);
    optp_spend(call, ldexp((double)d.shifts.count * (double)x.dims[1] / (double)d.groups, x.rank));

    numbers y = convolve_numbers(call, x, weights, read_deformed_tap, &d);
    add_channel_input(call, y, 3);
    store_numbers(call, 0, y);
}

// The length along an axis before any automatic padding is cut off.
static optp_dim full_length(optp_call *call, const window *w, int i, optp_dim size, optp_dim length)
{
    int64_t extra = window_arg(call, "output_padding", w->rank, 0)[i];
    return optp_dim_add(window_source_length(&w->axes[i], size, length), optp_dim_of(extra));
}

static void infer_conv_transpose(optp_call *call)
{
    int rank = input_rank(call, input_rank(call, 1) != OPTP_UNRANKED);
    window w = read_window(call, rank - 2);
    const optp_dim *x = required_dims(call, 0, rank), *weights = required_dims(call, 1, rank);
    optp_require_equal(call, x[1], weights[0]);
    const int64_t *sizes = window_arg(call, "kernel_shape", w.rank, 0);
    const int64_t *extra = window_arg(call, "output_padding", w.rank, 0);
    const int64_t *wanted = window_arg(call, "output_shape", w.rank, 0);
    optp_dim groups = optp_dim_of(positive_arg(call, "group"));
    optp_dim dims[OPTP_MAX_RANK] = {x[0], optp_dim_mul(weights[1], groups)};
    for (int i = 0; i < w.rank; i++) {
        optp_dim size = weights[2 + i], stride = optp_dim_of(w.axes[i].stride);
        if (sizes[i])
            size = optp_require_equal(call, size, optp_dim_of(sizes[i]));
        if (wanted[i])
            dims[2 + i] = optp_dim_of(wanted[i]);
        else if (!pads_to_same(&w))
            dims[2 + i] = full_length(call, &w, i, size, x[2 + i]);
        else if (!extra[i] && optp_dim_at_most(stride, window_extent(&w.axes[i], size)))
            dims[2 + i] = optp_dim_mul(x[2 + i], stride);
        else // the specification, the checker and the runtimes differ
            dims[2 + i] = optp_dim_unknown();
    }
    optp_set_shape(call, 0, rank, dims);
}

static window transposed_window(optp_call *call, numbers x, numbers weights, numbers y)
{
    window w = read_window(call, x.rank - 2);
    bool automatic = pads_to_same(&w) || optp_arg_ints(call, "output_shape").count;
    for (int i = 0; automatic && i < w.rank; i++) {
        window_axis *axis = &w.axes[i];
        axis->before = axis->after = 0;
        optp_dim size = optp_dim_of(weights.dims[2 + i]), length = optp_dim_of(x.dims[2 + i]);
        int64_t total = full_length(call, &w, i, size, length).offset - y.dims[2 + i];
        expect(call, total >= -1, "runtimes differ on negative padding");
        expect(call, optp_call_version(call) >= 11 || total < 0 || total % 2 == 0,
               "runtimes differ on which end is padded more");
        split_padding(&w, axis, total);
    }
    w.padding = PADS_GIVEN;
    fit_window(call, &w, weights.dims + 2, y.dims + 2, x.dims + 2);
    return w;
}

static void compute_conv_transpose(optp_call *call)
{
    numbers x = input_numbers(call, 0), weights = input_numbers(call, 1);
    numbers y = result_numbers(call, 0);
    window w = transposed_window(call, x, weights, y);
    int64_t groups = positive_arg(call, "group"), maps = weights.dims[1];
    int64_t depth = x.dims[1] / groups;
    expect(call, weights.count && depth * groups == x.dims[1], "the channels do not divide");

    int64_t slices = x.count ? x.dims[0] * groups : 0;
    multiplier plan = plan_products(call, maps, w.places, depth, (double)slices * (double)w.taps);
    numbers rows = zero_numbers(call, SIZES(maps, w.places));
    for (int64_t tap = 0; tap < w.taps; tap++) {
        tap_offsets(&w, tap);
        for (int64_t s = 0; s < slices; s++) {
            matrix a = {weights.at + s % groups * depth * maps * w.taps + tap, w.taps,
                        maps * w.taps};
            memset(rows.at, 0, (size_t)rows.count * sizeof(double));
            multiply_add(&plan, rows.at, a, matrix_of(x.at + s * depth * w.places, w.places));
            scatter_tap(&w, y.at + s * maps * w.pixels, rows.at, maps, w.places);
        }
    }
    add_channel_input(call, y, 2);
    store_numbers(call, 0, y);
}

static void infer_col2im(optp_call *call)
{
    const optp_dim *x = expected_dims(call, 0, 3);
    optp_dims image = optp_arg_dims(call, "image_shape");
    optp_dims block = optp_arg_dims(call, "block_shape");
    expect(call, image.count == block.count && image.count <= OPTP_MAX_RANK - 2,
           "the image and the block differ in rank");
    optp_dim dims[OPTP_MAX_RANK] = {
        x[0], optp_dim_floor_div(x[1], optp_dim_product(block.at, block.count))};
    for (int i = 0; i < image.count; i++)
        dims[2 + i] = image.at[i];
    optp_set_shape(call, 0, image.count + 2, dims);
}

static void compute_col2im(optp_call *call)
{
    numbers x = input_numbers(call, 0), y = result_numbers(call, 0);
    window w = read_window(call, y.rank - 2);
    const int64_t *sizes = window_arg(call, "block_shape", w.rank, 0);
    int64_t places[OPTP_MAX_RANK];
    double place_count = 1;
    for (int i = 0; i < w.rank; i++) {
        optp_dim size = optp_dim_of(sizes[i]), length = optp_dim_of(y.dims[2 + i]);
        int64_t travel = window_travel(&w.axes[i], size, length).offset;
        expect(call, travel >= 0, "the block is larger than the image");
        places[i] = travel / w.axes[i].stride + 1;
        place_count *= (double)places[i];
    }
    expect(call, place_count == (double)x.dims[2], "the number of blocks is wrong");
    fit_window(call, &w, sizes, y.dims + 2, places);
    expect(call, x.dims[1] % w.taps == 0, "the channels do not divide");
    for (int64_t tap = 0; x.count && tap < w.taps; tap++) {
        tap_offsets(&w, tap);
        scatter_tap(&w, y.at, x.at + tap * w.places, axis_span(y, 0, 2), w.taps * w.places);
    }
    store_numbers(call, 0, y);
}

static int64_t causal_dilation(optp_call *call)
{
    return optp_has_arg(call, "dilation") ? positive_arg(call, "dilation") : 1;
}

static void infer_causal_conv(optp_call *call)
{
    const optp_dim *x = required_dims(call, 0, 3), *weights = required_dims(call, 1, 3);
    optp_set_shape(call, 0, 3, x);
    optp_dim history =
        optp_dim_mul(optp_dim_sub(weights[2], optp_dim_of(1)), optp_dim_of(causal_dilation(call)));
    optp_set_shape(call, 1, DIMS(x[0], x[1], history));
}

static void compute_causal_conv(optp_call *call)
{
    numbers x = input_numbers(call, 0), y = result_numbers(call, 0);
    numbers present = result_numbers(call, 1), past = shaped_input(call, 3, 0, 3, present.dims);
    int64_t channels = x.dims[1], length = x.dims[2], history = past.dims[2];
    int64_t dilation = causal_dilation(call), taps = history / dilation + 1;
    numbers weights = shaped_input(call, 1, 0, SIZES(channels, 1, taps));
    double *joined = OPTP_TEMPORARY(call, double, history + length);
    multiplier plan = plan_products(call, 1, length, taps, (double)axis_span(x, 0, 2));
    for (int64_t row = 0; row < axis_span(x, 0, 2); row++) {
        memcpy(joined, past.at + row * history, (size_t)history * sizeof(double));
        memcpy(joined + history, x.at + row * length, (size_t)length * sizeof(double));
        memcpy(present.at + row * history, joined + length, (size_t)history * sizeof(double));
        multiply_add(&plan, y.at + row * length, matrix_of(weights.at + row % channels * taps, 0),
                     matrix_of(joined, dilation));
    }
    add_channel_input(call, y, 2);
    if (CHOICE_ARG(call, "activation", "none", "silu", "swish"))
        for (int64_t i = 0; i < y.count; i++)
            y.at[i] = swish_of(y.at[i], 1);
    store_numbers(call, 0, y);
    store_numbers(call, 1, present);
}

OP_FAMILY(convolution, {"Conv", 0, infer_conv, compute_conv},
          {"ConvTranspose", 0, infer_conv_transpose, compute_conv_transpose},
          {"DeformConv", 0, infer_conv, compute_deform_conv},
          {"Col2Im", 0, infer_col2im, compute_col2im},
          {"CausalConvWithState", 0, infer_causal_conv, compute_causal_conv},
          {"com.microsoft.FusedConv", 0, infer_conv, compute_conv});
