// Sampling an image at given points, and making the points of an affine map.
#include <math.h>

#include "ops/cubic.h"
#include "ops/numbers.h"
#include "ops/ranked.h"

enum {
    ZEROS,
    BORDER,
    REFLECTION,
};

typedef struct {
    int reach; // how many pixels along an axis count: 1, 2 or 4
    int padding;
    bool align_corners;
} sampler;

// The pixels along one axis that count for a point; -1 for one that reads as zero.
typedef struct {
    int64_t length, pixels[4];
    double weights[4];
} neighbours;

static void infer_grid_sample(optp_call *call)
{
    int rank = input_rank(call, input_rank(call, 0) == OPTP_UNRANKED);
    expect(call, rank >= 3, "the rank is unknown or too low");
    const optp_dim *x = required_dims(call, 0, rank), *grid = required_dims(call, 1, rank);
    optp_require_equal(call, grid[rank - 1], optp_dim_of(rank - 2));
    optp_dim dims[OPTP_MAX_RANK] = {optp_require_equal(call, x[0], grid[0]), x[1]};
    for (int i = 2; i < rank; i++)
        dims[i] = grid[i - 1];
    optp_set_shape(call, 0, rank, dims);
}

static int64_t padded_pixel(const sampler *s, int64_t pixel, int64_t length)
{
    if (pixel >= 0 && pixel < length)
        return pixel;
    if (s->padding == ZEROS)
        return -1;
    if (s->padding == BORDER || length == 1)
        return pixel < 0 ? 0 : length - 1;
    int64_t period = 2 * (length - s->align_corners), phase = (pixel % period + period) % period;
    return phase < length ? phase : period - phase - !s->align_corners;
}

static neighbours find_neighbours(optp_call *call, const sampler *s, double point, int64_t length)
{
    double size = (double)length;
    double x = s->align_corners ? (point + 1) / 2 * (size - 1) : ((point + 1) * size - 1) / 2;
    expect(call, fabs(x) < 0x1p24, "a point is too far out");
    expect(call, s->reach < 4 || s->padding != BORDER || fabs(point) <= 1 || x <= -1 || x >= size,
           "runtimes differ on cubic sampling at the border");
    if (s->reach == 1) { // in single precision, as a runtime finds the nearest pixel
        float shifted = (float)point + 1;
        x = nearbyintf(s->align_corners ? shifted / 2 * (float)(size - 1)
                                        : (shifted * (float)size - 1) / 2);
    }
    neighbours near = {length};
    for (int i = 0; i < s->reach; i++) {
        double pixel = floor(x) + i - (s->reach == 4);
        near.pixels[i] = padded_pixel(s, (int64_t)pixel, length);
        near.weights[i] = s->reach == 4 ? cubic_weight(pixel - x, -0.75) : 1 - fabs(pixel - x);
    }
    return near;
}

static double interpolate(const sampler *s, const double *image, int64_t row,
                          const neighbours *axis, int axes_left)
{
    if (!axes_left)
        return image[row];
    double sum = 0;
    for (int i = 0; i < s->reach; i++)
        if (axis->pixels[i] >= 0)
            sum += axis->weights[i] * interpolate(s, image, row * axis->length + axis->pixels[i],
                                                  axis + 1, axes_left - 1);
    return sum;
}

static void compute_grid_sample(optp_call *call)
{
    numbers x = input_numbers(call, 0), grid = input_numbers(call, 1), y = result_numbers(call, 0);
    expect(call, x.count && optp_dtype_is_float(optp_input(call, 0)->dtype),
           "the image is empty, or holds no floats");
    int mode = optp_call_version(call) < 20
                   ? CHOICE_ARG(call, "mode", "nearest", "bilinear", "bicubic")
                   : CHOICE_ARG(call, "mode", "nearest", "linear", "cubic");
    sampler s = {1 << mode, CHOICE_ARG(call, "padding_mode", "zeros", "border", "reflection"),
                 optp_arg_int(call, "align_corners", 0)};
    int rank = x.rank - 2;
    int64_t points = axis_span(y, 2, y.rank), pixels = axis_span(x, 2, x.rank);
    optp_spend(call, (double)y.count * pow(s.reach, rank));
    for (int64_t p = 0; p < x.dims[0] * points; p++) {
        neighbours axes[OPTP_MAX_RANK];
        for (int i = 0; i < rank; i++) // a point lists the innermost axis first
            axes[i] = find_neighbours(call, &s, grid.at[(p + 1) * rank - 1 - i], x.dims[2 + i]);
        for (int64_t c = 0, plane = p / points * x.dims[1]; c < x.dims[1]; c++, plane++)
            y.at[plane * points + p % points] =
                interpolate(&s, x.at + plane * pixels, 0, axes, rank);
    }
    store_numbers(call, 0, y);
}

static void infer_affine_grid(optp_call *call)
{
    optp_dims size = optp_arg_dims(call, "size");
    expect(call, size.count == 4 || size.count == 5, "the size has the wrong length");
    optp_dim dims[5] = {size.at[0]};
    for (int i = 2; i < size.count; i++)
        dims[i - 1] = size.at[i];
    dims[size.count - 1] = optp_dim_of(size.count - 2);
    optp_set_shape(call, 0, size.count, dims);
}

static void compute_affine_grid(optp_call *call)
{
    numbers y = result_numbers(call, 0);
    int rank = y.rank - 2;
    numbers theta = shaped_input(call, 0, 0, SIZES(y.dims[0], rank, rank + 1));
    bool align_corners = optp_arg_int(call, "align_corners", 0);
    for (int64_t i = 0; i < y.count; i++) {
        int64_t batch = i / axis_span(y, 1, y.rank), point = i / rank;
        const double *row = theta.at + (batch * rank + i % rank) * (rank + 1);
        y.at[i] = row[rank];
        for (int j = 0; j < rank; j++) {
            int64_t length = y.dims[rank - j];
            expect(call, length > 1 || !align_corners, "runtimes differ on an axis of one point");
            double from_middle = (double)(2 * (point % length) + 1 - length);
            y.at[i] += row[j] * from_middle / (double)(length - align_corners);
            point /= length;
        }
    }
    store_numbers(call, 0, y);
}

OP_FAMILY(grid, {"GridSample", 0, infer_grid_sample, compute_grid_sample},
          {"AffineGrid", 0, infer_affine_grid, compute_affine_grid});
