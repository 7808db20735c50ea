// The geometry of sliding windows: attributes, result shapes and offsets.
#include "ops/window.h"

#include <string.h>

#include "ops/matrix.h"
#include "ops/ranked.h"

// Keeps products of an attribute and a dim within 64 bits.
#define LARGEST_SETTING (1 << 21)

const int64_t *window_arg(optp_call *call, const char *name, int count, int64_t fallback)
{
    optp_ints given = optp_arg_ints(call, name);
    expect(call, given.count == 0 || given.count == count, "an attribute has the wrong length");
    int64_t *settings = OPTP_TEMPORARY(call, int64_t, count);
    for (int i = 0; i < count; i++) {
        settings[i] = given.count ? given.at[i] : fallback;
        expect(call, settings[i] >= 0 && settings[i] <= LARGEST_SETTING,
               "an attribute is out of range");
    }
    return settings;
}

window read_window(optp_call *call, int rank)
{
    expect(call, rank >= 1 && rank <= OPTP_MAX_RANK - 2, "an image has the wrong rank");
    window w = {rank};
    if (!optp_arg_is(call, "auto_pad", ""))
        w.padding = CHOICE_ARG(call, "auto_pad", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER");
    const int64_t *strides = window_arg(call, "strides", rank, 1);
    const int64_t *dilations = window_arg(call, "dilations", rank, 1);
    const int64_t *pads = window_arg(call, "pads", 2 * rank, 0);
    for (int i = 0; i < rank; i++) {
        expect(call, strides[i] && dilations[i], "a stride or dilation is zero");
        expect(call, w.padding == PADS_GIVEN || pads[i] + pads[rank + i] == 0,
               "pads are both given and automatic");
        w.axes[i] = (window_axis){strides[i], dilations[i], pads[i], pads[rank + i]};
    }
    return w;
}

bool pads_to_same(const window *w)
{
    return w->padding == PADS_SAME_UPPER || w->padding == PADS_SAME_LOWER;
}

optp_dim window_extent(const window_axis *axis, optp_dim size)
{
    return optp_dim_add(optp_dim_mul(size, optp_dim_of(axis->dilation)),
                        optp_dim_of(1 - axis->dilation));
}

optp_dim window_travel(const window_axis *axis, optp_dim size, optp_dim length)
{
    return optp_dim_sub(optp_dim_add(length, optp_dim_of(axis->before + axis->after)),
                        window_extent(axis, size));
}

optp_dim window_source_length(const window_axis *axis, optp_dim size, optp_dim places)
{
    optp_dim travel = optp_dim_mul(optp_dim_sub(places, optp_dim_of(1)), optp_dim_of(axis->stride));
    return optp_dim_sub(travel, window_travel(axis, size, optp_dim_of(0)));
}

void split_padding(const window *w, window_axis *axis, int64_t total)
{
    axis->before = w->padding == PADS_SAME_UPPER ? total / 2 : (total + 1) / 2;
    axis->after = total - axis->before;
}

void fit_window(optp_call *call, window *w, const int64_t *sizes, const int64_t *lengths,
                const int64_t *places)
{
    double taps = 1;
    w->pixels = w->places = 1;
    for (int i = 0; i < w->rank; i++) {
        window_axis *axis = &w->axes[i];
        taps *= (double)sizes[i];
        expect(call, sizes[i] > 0 && taps <= INT32_MAX, "the window is empty or too large");
        axis->size = sizes[i];
        w->pixels *= axis->length = lengths[i];
        w->places *= axis->places = places[i];
        if (pads_to_same(w)) {
            optp_dim needed =
                window_source_length(axis, optp_dim_of(sizes[i]), optp_dim_of(places[i]));
            split_padding(w, axis, needed.offset - lengths[i]);
            expect(call, axis->before >= 0, "runtimes differ on negative padding");
        }
    }
    w->taps = (int64_t)taps;
    optp_spend(call, taps * ((double)w->places + 1));
    w->offsets = OPTP_TEMPORARY(call, int64_t, w->places);
}

// The offset of `position` along an axis, within the row that has the offset `row`.
static int64_t offset_along(const window_axis *axis, int64_t row, int64_t position)
{
    bool inside = row >= 0 && position >= 0 && position < axis->length;
    return inside ? row * axis->length + position : -1;
}

const int64_t *tap_offsets(const window *w, int64_t tap)
{
    if (!w->places)
        return w->offsets;
    // Each axis widens the table in place, from the back.
    int64_t rows = 1, inner_taps = w->taps;
    w->offsets[0] = 0;
    for (const window_axis *axis = w->axes; axis < w->axes + w->rank; axis++) {
        inner_taps /= axis->size;
        int64_t start = tap / inner_taps % axis->size * axis->dilation - axis->before;
        for (int64_t i = rows - 1; i >= 0; i--) {
            int64_t row = w->offsets[i];
            for (int64_t j = 0; j < axis->places; j++)
                w->offsets[i * axis->places + j] =
                    offset_along(axis, row, start + j * axis->stride);
        }
        rows *= axis->places;
    }
    return w->offsets;
}

void scatter_tap(const window *w, double *images, const double *rows, int64_t planes,
                 int64_t row_step)
{
    for (int64_t plane = 0; plane < planes; plane++)
        for (int64_t p = 0; p < w->places; p++)
            if (w->offsets[p] >= 0)
                images[plane * w->pixels + w->offsets[p]] += rows[plane * row_step + p];
}

// Where an image keeps its channels, and its first spatial axis.
typedef struct {
    int channel, spatial;
} image_axes;

static image_axes axes_of_image(optp_call *call, int rank)
{
    return optp_arg_int(call, "channels_last", 0) ? (image_axes){rank - 1, 1} : (image_axes){1, 2};
}

static optp_dim places_along(const window_axis *axis, optp_dim travel)
{
    return optp_dim_add(optp_dim_floor_div(travel, optp_dim_of(axis->stride)), optp_dim_of(1));
}

void set_convolution_shape(optp_call *call, int x_index, int w_index)
{
    int rank = input_rank(call, input_rank(call, w_index) == OPTP_UNRANKED ? x_index : w_index);
    window w = read_window(call, rank - 2);
    const optp_dim *x = required_dims(call, x_index, rank);
    const optp_dim *weights = required_dims(call, w_index, rank);
    image_axes at = axes_of_image(call, rank);
    optp_require_equal(call, x[at.channel],
                       optp_dim_mul(weights[1], optp_dim_of(positive_arg(call, "group"))));

    const int64_t *sizes = window_arg(call, "kernel_shape", w.rank, 0);
    optp_dim dims[OPTP_MAX_RANK] = {x[0]};
    dims[at.channel] = weights[0];
    for (int i = 0; i < w.rank; i++) {
        optp_dim size = weights[2 + i], length = x[at.spatial + i];
        if (sizes[i])
            size = optp_require_equal(call, size, optp_dim_of(sizes[i]));
        if (pads_to_same(&w)) {
            dims[at.spatial + i] = optp_dim_ceil_div(length, optp_dim_of(w.axes[i].stride));
            continue;
        }
        optp_dim travel = window_travel(&w.axes[i], size, length);
        optp_require_at_most(call, optp_dim_of(0), travel);
        dims[at.spatial + i] = places_along(&w.axes[i], travel);
    }
    optp_set_shape(call, 0, rank, dims);
}

// A pool's window may be longer than its image, and the division then rounds toward zero.
static optp_dim floor_mode_places(const window_axis *axis, optp_dim size, optp_dim length)
{
    optp_dim zero = optp_dim_of(0), travel = window_travel(axis, size, length);
    int64_t least_travel = window_travel(axis, size, optp_dim_of(1)).offset;
    if (axis->stride == 1 || least_travel >= 0)
        return places_along(axis, travel);
    optp_dim places = places_along(axis, optp_dim_max(travel, zero));
    if (least_travel > -axis->stride)
        return places;
    return optp_dim_add(places,
                        optp_dim_ceil_div(optp_dim_min(travel, zero), optp_dim_of(axis->stride)));
}

// Runtimes drop a last window that starts after the image; the checker does so from version 22.
static optp_dim ceil_mode_places(optp_call *call, const window_axis *axis, optp_dim size,
                                 optp_dim length)
{
    optp_dim stride = optp_dim_of(axis->stride);
    optp_dim places =
        optp_dim_add(optp_dim_ceil_div(window_travel(axis, size, length), stride), optp_dim_of(1));
    optp_dim starts = optp_dim_ceil_div(optp_dim_add(length, optp_dim_of(axis->before)), stride);
    if (axis->after + axis->stride <= window_extent(axis, size).offset ||
        optp_dim_at_most(places, starts))
        return places;
    bool agreed = optp_call_version(call) >= 22 && axis->after < size.offset;
    return agreed ? optp_dim_min(places, starts) : optp_dim_unknown();
}

void set_pool_shape(optp_call *call)
{
    window w = read_window(call, optp_arg_ints(call, "kernel_shape").count);
    const int64_t *sizes = window_arg(call, "kernel_shape", w.rank, 0);
    int rank = w.rank + 2;
    optp_dim dims[OPTP_MAX_RANK];
    memcpy(dims, expected_dims(call, 0, rank), (size_t)rank * sizeof *dims);
    optp_dim *lengths = dims + axes_of_image(call, rank).spatial;
    for (int i = 0; i < w.rank; i++) {
        const window_axis *axis = &w.axes[i];
        expect(call, sizes[i] > 0, "the window is empty");
        if (pads_to_same(&w) && axis->dilation > 1) // ONNX Runtime pads as if it were not dilated
            lengths[i] = optp_dim_unknown();
        else if (pads_to_same(&w))
            lengths[i] = optp_dim_ceil_div(lengths[i], optp_dim_of(axis->stride));
        else if (optp_arg_int(call, "ceil_mode", 0))
            lengths[i] = ceil_mode_places(call, axis, optp_dim_of(sizes[i]), lengths[i]);
        else
            lengths[i] = floor_mode_places(axis, optp_dim_of(sizes[i]), lengths[i]);
    }
    optp_set_shape(call, 0, rank, dims);
    optp_set_shape(call, 1, rank, dims);
}

void set_global_pool_shape(optp_call *call)
{
    const optp_type *x = optp_input_shape(call, 0);
    expect(call, x->rank >= 2, "an image has the wrong rank");
    int channel = axes_of_image(call, x->rank).channel;
    optp_dim dims[OPTP_MAX_RANK];
    for (int i = 0; i < x->rank; i++)
        dims[i] = i == 0 || i == channel ? x->dims[i] : optp_dim_of(1);
    optp_set_shape(call, 0, x->rank, dims);
}

static void read_plain_tap(const void *state, const window *w, numbers x, int64_t n, int64_t tap,
                           double *rows)
{
    (void)state;
    const int64_t *offsets = tap_offsets(w, tap);
    for (int64_t c = 0; c < x.dims[1]; c++) {
        const double *image = x.at + (n * x.dims[1] + c) * w->pixels;
        for (int64_t p = 0; p < w->places; p++)
            *rows++ = offsets[p] < 0 ? 0 : image[offsets[p]];
    }
}

numbers convolve_numbers(optp_call *call, numbers x, numbers weights, tap_reader *read,
                         const void *state)
{
    numbers y = result_numbers(call, 0);
    window w = read_window(call, x.rank - 2);
    fit_window(call, &w, weights.dims + 2, x.dims + 2, y.dims + 2);
    int64_t groups = positive_arg(call, "group"), depth = weights.dims[1];
    int64_t maps = weights.dims[0] / groups;
    expect(call, weights.count && maps * groups == weights.dims[0],
           "the weights do not divide into groups");

    double repeats = (double)x.dims[0] * (double)groups * (double)w.taps;
    multiplier plan = plan_products(call, maps, w.places, depth, repeats);
    numbers rows = zero_numbers(call, SIZES(x.dims[1], w.places));
    for (int64_t n = 0; y.count && n < x.dims[0]; n++)
        for (int64_t tap = 0; tap < w.taps; tap++) {
            (read ? read : read_plain_tap)(state, &w, x, n, tap, rows.at);
            for (int64_t g = 0; g < groups; g++) {
                matrix a = {weights.at + g * maps * depth * w.taps + tap, depth * w.taps, w.taps};
                multiply_add(&plan, y.at + (n * groups + g) * maps * w.places, a,
                             matrix_of(rows.at + g * depth * w.places, w.places));
            }
        }
    return y;
}
