// Resize and Upsample. Every mode is separable, so an image is resampled one axis at a time.
#include <math.h>
#include <string.h>

#include "ops/cubic.h"
#include "ops/numbers.h"
#include "ops/ranked.h"

// Each in the order of its names in read_sampling.
enum {
    NEAREST,
    LINEAR,
    CUBIC,
};

enum {
    HALF_PIXEL,
    HALF_PIXEL_SYMMETRIC,
    PYTORCH_HALF_PIXEL,
    ALIGN_CORNERS,
    ASYMMETRIC,
    HALF_PIXEL_FOR_NEAREST,
    CROP_AND_RESIZE,
};

enum {
    TIES_DOWN,
    TIES_UP,
    ROUND_DOWN,
    ROUND_UP,
    UP_IF_SHRINKING, // the only way before version 11
};

typedef struct {
    int mode, coordinates, rounding;
    bool antialias, exclude_outside;
    double cubic_a;
} sampling;

// Scales and coordinates are floats, as in runtimes: they decide which pixel is nearest.
typedef struct {
    int64_t from, to;
    float scale, crop_start, crop_end;
} stretch;

typedef struct {
    int count;
    const int *at;
} axis_list;

static axis_list resized_axes(optp_call *call, int rank)
{
    int given = optp_arg_ints(call, "axes").count, count = given ? given : rank;
    return (axis_list){count, listed_axes(call, count, rank)};
}

// An empty operand stands for an absent one.
static bool is_given(optp_call *call, const char *name)
{
    return optp_has_arg(call, name) && !optp_dim_is(optp_type_count(optp_arg_type(call, name)), 0);
}

// Runtimes multiply in single precision and the checker in double; they have to agree.
static optp_dim scaled_length(optp_dim length, double scale)
{
    if (!(scale > 0 && scale < 0x1p20))
        return optp_dim_unknown();
    if (scale == 1)
        return length;
    if (optp_dim_is_constant(length)) {
        double exact = floor(scale * (double)length.offset);
        bool agreed = exact == floorf((float)scale * (float)length.offset) && exact < 0x1p40;
        return agreed ? optp_dim_of((int64_t)exact) : optp_dim_unknown();
    }
    for (int64_t divisor = 1; divisor <= 64; divisor *= 2) {
        double factor = scale * (double)divisor;
        if (factor == floor(factor))
            return optp_dim_floor_div(optp_dim_mul(length, optp_dim_of((int64_t)factor)),
                                      optp_dim_of(divisor));
    }
    return optp_dim_unknown();
}

static int aspect_policy(optp_call *call)
{
    return CHOICE_ARG(call, "keep_aspect_ratio_policy", "stretch", "not_larger", "not_smaller");
}

// The one scale that keeps the aspect ratio, or NaN if it is not known.
static double common_scale(optp_call *call, const optp_dim *dims, const axis_list *axes)
{
    optp_dims sizes = optp_arg_dims(call, "sizes");
    double scale = NAN;
    for (int i = 0; i < axes->count; i++) {
        optp_dim from = dims[axes->at[i]], to = sizes.at[i];
        if (!optp_dim_is_constant(from) || !optp_dim_is_constant(to) || from.offset <= 0)
            return NAN;
        double ratio = (double)to.offset / (double)from.offset;
        scale = aspect_policy(call) == 1 ? fmin(scale, ratio) : fmax(scale, ratio);
    }
    return scale;
}

static void apply_sizes(optp_call *call, optp_dim *dims, const axis_list *axes)
{
    optp_dims sizes = optp_arg_dims(call, "sizes");
    expect(call, sizes.count == axes->count, "the number of sizes is wrong");
    double scale = aspect_policy(call) ? common_scale(call, dims, axes) : NAN;
    for (int i = 0; i < axes->count; i++) {
        optp_dim *dim = &dims[axes->at[i]];
        double length = round(scale * (double)dim->offset);
        if (!aspect_policy(call))
            *dim = sizes.at[i];
        else if (fabs(length) < 0x1p40 && length == roundf((float)scale * (float)dim->offset))
            *dim = optp_dim_of((int64_t)length);
        else
            *dim = optp_dim_unknown();
    }
}

static void infer_resize(optp_call *call)
{
    bool sized = is_given(call, "sizes");
    int rank = input_rank(call, 0);
    if (rank == OPTP_UNRANKED && !optp_has_arg(call, "axes")) {
        optp_dim count = optp_type_count(optp_arg_type(call, sized ? "sizes" : "scales"));
        if (optp_dim_is_constant(count) && count.offset <= OPTP_MAX_RANK)
            rank = (int)count.offset;
    }
    expect(call, rank > 0, "the rank is not known");
    axis_list axes = resized_axes(call, rank);
    optp_dim dims[OPTP_MAX_RANK];
    memcpy(dims, expected_dims(call, 0, rank), (size_t)rank * sizeof *dims);

    const optp_type *given = optp_arg_type(call, sized ? "sizes" : "scales");
    if (!given->contents || !optp_dim_is(optp_type_count(given), axes.count)) {
        for (int i = 0; i < axes.count; i++)
            dims[axes.at[i]] = optp_dim_unknown();
    } else if (sized) {
        apply_sizes(call, dims, &axes);
    } else {
        numbers scales = widened_numbers(call, optp_arg(call, "scales"));
        for (int i = 0; i < axes.count; i++)
            dims[axes.at[i]] = scaled_length(dims[axes.at[i]], scales.at[i]);
    }
    optp_set_shape(call, 0, rank, dims);
}

static sampling read_sampling(optp_call *call)
{
    sampling s = {CHOICE_ARG(call, "mode", "nearest", "linear", "cubic"), ASYMMETRIC,
                  UP_IF_SHRINKING};
    if (optp_call_version(call) < 11)
        return s;
    s.coordinates = CHOICE_ARG(call, "coordinate_transformation_mode", "half_pixel",
                               "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                               "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize");
    s.rounding = CHOICE_ARG(call, "nearest_mode", "round_prefer_floor", "round_prefer_ceil",
                            "floor", "ceil");
    s.antialias = optp_arg_int(call, "antialias", 0);
    s.exclude_outside = optp_arg_int(call, "exclude_outside", 0);
    s.cubic_a = optp_arg_float(call, "cubic_coeff_a", -0.75);
    return s;
}

static float source_coordinate(const sampling *s, const stretch *axis, int64_t index)
{
    float x = (float)index, from = (float)axis->from, to = (float)axis->to;
    switch (s->coordinates) {
    case HALF_PIXEL_SYMMETRIC:
        return (float)(from / 2 * (1 - to / (axis->scale * from)) + (x + 0.5) / axis->scale - 0.5);
    case ALIGN_CORNERS:
        return axis->to == 1 ? 0 : x * (from - 1) / (to - 1);
    case ASYMMETRIC:
        return x / axis->scale;
    case HALF_PIXEL_FOR_NEAREST:
        return (x + 0.5f) / axis->scale;
    case CROP_AND_RESIZE:
        if (axis->to == 1)
            return 0.5f * (axis->crop_start + axis->crop_end) * (from - 1);
        return axis->crop_start * (from - 1) +
               x * (axis->crop_end - axis->crop_start) * (from - 1) / (to - 1);
    default:
        if (s->coordinates == PYTORCH_HALF_PIXEL && axis->to == 1)
            return 0;
        return (x + 0.5f) / axis->scale - 0.5f;
    }
}

static double nearest_pixel(const sampling *s, const stretch *axis, double x)
{
    switch (s->rounding) {
    case TIES_DOWN:
        return ceil(x - 0.5);
    case TIES_UP:
        return floor(x + 0.5);
    case UP_IF_SHRINKING:
        return axis->scale < 1 ? ceil(x) : floor(x);
    default:
        return s->rounding == ROUND_UP ? ceil(x) : floor(x);
    }
}

static double filter_weight(const sampling *s, double distance)
{
    return s->mode == CUBIC ? cubic_weight(distance, s->cubic_a) : fmax(1 - fabs(distance), 0);
}

// The pixels that make up one resampled pixel.
typedef struct {
    int64_t count;
    int64_t *pixels;
    double *weights;
    double narrowing; // below 1 where an antialiasing filter is widened
} filter;

static void place_filter(const sampling *s, const stretch *axis, double x, filter *f)
{
    double first =
        s->mode == NEAREST ? nearest_pixel(s, axis, x) : floor(x) + 1 - (double)f->count / 2;
    double sum = 0;
    for (int64_t i = 0; i < f->count; i++) {
        double pixel = first + (double)i, clamped = fmin(fmax(pixel, 0), (double)axis->from - 1);
        f->pixels[i] = (int64_t)clamped;
        if (s->mode == NEAREST)
            f->weights[i] = 1;
        else if (s->exclude_outside && pixel != clamped)
            f->weights[i] = 0;
        else
            f->weights[i] = filter_weight(s, (pixel - x) * f->narrowing);
        sum += f->weights[i];
    }
    for (int64_t i = 0; sum != 0 && i < f->count; i++)
        f->weights[i] /= sum;
}

static numbers resample_axis(optp_call *call, const sampling *s, numbers x, int at,
                             const stretch *axis)
{
    int64_t dims[OPTP_MAX_RANK];
    memcpy(dims, x.dims, (size_t)x.rank * sizeof *dims);
    dims[at] = axis->to;
    numbers y = zero_numbers(call, x.rank, dims);
    int64_t outer = axis_span(x, 0, at), inner = axis_span(x, at + 1, x.rank);

    filter f = {.narrowing = s->antialias ? fmin(axis->scale, 1) : 1};
    expect(call, f.narrowing > 0x1p-24, "the scale is too small");
    f.count = s->mode == NEAREST ? 1 : 2 * (int64_t)ceil((s->mode == CUBIC ? 2 : 1) / f.narrowing);
    f.pixels = OPTP_TEMPORARY(call, int64_t, f.count);
    f.weights = OPTP_TEMPORARY(call, double, f.count);
    optp_spend(call, (double)y.count * (double)f.count);
    double extrapolated = optp_arg_float(call, "extrapolation_value", 0);
    for (int64_t j = 0; j < axis->to; j++) {
        double source = source_coordinate(s, axis, j);
        bool outside =
            s->coordinates == CROP_AND_RESIZE && !(source >= 0 && source <= (double)axis->from - 1);
        place_filter(s, axis, source, &f);
        for (int64_t row = 0; row < outer; row++)
            for (int64_t i = 0; i < inner; i++) {
                const double *line = x.at + row * axis->from * inner + i;
                double sum = -0.0; // leaves the sign of a copied zero
                for (int64_t t = 0; t < f.count; t++)
                    sum += f.weights[t] * line[f.pixels[t] * inner];
                y.at[(row * axis->to + j) * inner + i] = outside ? extrapolated : sum;
            }
    }
    return y;
}

static stretch read_stretch(optp_call *call, const sampling *s, const axis_list *axes, int i)
{
    stretch axis = {optp_input(call, 0)->dims[axes->at[i]], optp_output(call, 0)->dims[axes->at[i]],
                    .crop_end = 1};
    if (!is_given(call, "sizes"))
        axis.scale = (float)optp_float_at(optp_arg(call, "scales"), i);
    else if (aspect_policy(call))
        axis.scale = (float)common_scale(call, optp_input_shape(call, 0)->dims, axes);
    else
        axis.scale = (float)axis.to / (float)axis.from;
    if (s->coordinates == CROP_AND_RESIZE) {
        numbers roi = shaped_input(call, 1, NAN, SIZES(2 * axes->count));
        expect_no_nan(call, roi);
        axis.crop_start = (float)roi.at[i];
        axis.crop_end = (float)roi.at[axes->count + i];
    }
    return axis;
}

static void compute_resize(optp_call *call)
{
    const optp_tensor *input = optp_input(call, 0);
    numbers x = input_numbers(call, 0);
    sampling s = read_sampling(call);
    expect(call, x.count && optp_output(call, 0)->count, "the image is empty");
    expect(call, s.mode == NEAREST || optp_dtype_is_float(input->dtype),
           "runtimes differ on how interpolated integers are rounded");
    expect(call, s.mode == NEAREST || optp_tensor_is_finite(input), "the image is not finite");
    axis_list axes = resized_axes(call, x.rank);
    bool resized = memcmp(x.dims, optp_output(call, 0)->dims, (size_t)x.rank * sizeof *x.dims);
    for (int i = 0; i < axes.count; i++) {
        stretch axis = read_stretch(call, &s, &axes, i);
        if (axis.from == axis.to && axis.scale == 1 && axis.crop_start == 0 && axis.crop_end == 1)
            continue;
        // ONNX Runtime copies where the scale is 1 or the shape stays, whatever else is asked.
        expect(call, axis.scale != 1 && (s.antialias ? axis.from != axis.to : resized),
               "runtimes differ on resampling to the same size");
        x = resample_axis(call, &s, x, axes.at[i], &axis);
    }
    store_numbers(call, 0, x);
}

OP_FAMILY(resize, {"Resize", 0, infer_resize, compute_resize},
          {"Upsample", 0, infer_resize, compute_resize});
