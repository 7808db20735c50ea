// The ops of object detectors: pooling over regions of interest, and choosing among boxes.
//
// Coordinates are floats, as in runtimes, since they are rounded and compared.
#include <math.h>
#include <stdlib.h>

#include "ops/numbers.h"
#include "ops/ranked.h"

// Rows of `width` numbers, of which the last four are corners and get scaled.
static numbers region_operand(optp_call *call, numbers y, int width)
{
    numbers regions = shaped_input(call, 1, 0, SIZES(y.dims[0], width));
    float scale = (float)optp_arg_float(call, "spatial_scale", 1);
    for (int64_t i = 0; i < regions.count; i++) {
        if (i % width >= width - 4)
            regions.at[i] = (float)regions.at[i] * scale;
        expect(call, fabs(regions.at[i]) < 0x1p24, "a region is too far out");
    }
    return regions;
}

static void infer_roi_align(optp_call *call)
{
    optp_dim count = expected_dims(call, 1, 2)[0];
    count = optp_require_equal(call, count, expected_dims(call, 2, 1)[0]);
    optp_set_shape(call, 0,
                   DIMS(count, expected_dims(call, 0, 4)[1],
                        optp_dim_of(positive_arg(call, "output_height")),
                        optp_dim_of(positive_arg(call, "output_width"))));
}

// The sample points along one axis of a region.
typedef struct {
    float start, bin;
    int64_t samples, pixels;
} sample_axis;

static sample_axis plan_samples(optp_call *call, double low, double high, int64_t bins,
                                int64_t pixels)
{
    bool half_pixel = optp_arg_is(call, "coordinate_transformation_mode", "half_pixel");
    float shift = half_pixel ? 0.5f : 0, start = (float)low - shift;
    float length = (float)high - shift - start;
    float bin = (half_pixel ? length : fmaxf(length, 1)) / (float)bins;
    expect(call, bin > 0, "a region is empty");
    bool adaptive = !optp_arg_int(call, "sampling_ratio", 0);
    return (sample_axis){
        start, bin, adaptive ? (int64_t)ceilf(bin) : positive_arg(call, "sampling_ratio"), pixels};
}

// The two pixels around a sample, with zero weights if it is off the image.
static void find_pixels(const sample_axis *axis, int64_t bin, int64_t sample, int64_t *pixels,
                        double *weights)
{
    float x = axis->start + (float)bin * axis->bin +
              ((float)sample + 0.5f) * axis->bin / (float)axis->samples;
    bool inside = x >= -1 && x <= (float)axis->pixels;
    double clamped = fmin(fmax(x, 0), (double)axis->pixels - 1);
    pixels[0] = (int64_t)clamped;
    pixels[1] = pixels[0] + (pixels[0] + 1 < axis->pixels);
    weights[1] = inside * (clamped - floor(clamped));
    weights[0] = inside - weights[1];
}

// The maximum is over the weighted corners, not over the interpolated samples.
static double align_bin(const double *image, const sample_axis *down, const sample_axis *across,
                        int64_t row, int64_t column, bool maximum)
{
    double sum = 0, largest = -INFINITY;
    for (int64_t s = 0; s < down->samples * across->samples; s++) {
        int64_t ys[2], xs[2];
        double y_weights[2], x_weights[2];
        find_pixels(down, row, s / across->samples, ys, y_weights);
        find_pixels(across, column, s % across->samples, xs, x_weights);
        for (int i = 0; i < 4; i++) {
            double term =
                y_weights[i / 2] * x_weights[i % 2] * image[ys[i / 2] * across->pixels + xs[i % 2]];
            sum += term;
            largest = fmax(largest, term);
        }
    }
    return maximum ? largest : sum / (double)(down->samples * across->samples);
}

static numbers finite_images(optp_call *call)
{
    numbers x = input_numbers(call, 0);
    expect(call, x.count && optp_tensor_is_finite(optp_input(call, 0)),
           "the image is empty or not finite");
    return x;
}

static void compute_roi_align(optp_call *call)
{
    numbers x = finite_images(call), y = result_numbers(call, 0);
    numbers regions = region_operand(call, y, 4), batches = input_numbers(call, 2);
    bool maximum = CHOICE_ARG(call, "mode", "avg", "max");
    int64_t bins = axis_span(y, 2, 4), size = axis_span(y, 1, 4);
    for (int64_t r = 0; r < y.dims[0]; r++) {
        const double *box = regions.at + 4 * r;
        sample_axis down = plan_samples(call, box[1], box[3], y.dims[2], x.dims[2]);
        sample_axis across = plan_samples(call, box[0], box[2], y.dims[3], x.dims[3]);
        optp_spend(call, 16 * (double)size * (double)down.samples * (double)across.samples);
        int64_t plane = index_below(call, batches.at[r], x.dims[0]) * x.dims[1];
        for (int64_t i = 0; i < size; i++)
            y.at[r * size + i] = align_bin(x.at + (plane + i / bins) * axis_span(x, 2, 4), &down,
                                           &across, i % bins / y.dims[3], i % y.dims[3], maximum);
    }
    store_numbers(call, 0, y);
}

static void infer_max_roi_pool(optp_call *call)
{
    optp_ints pooled = optp_arg_ints(call, "pooled_shape");
    expect(call, pooled.count == 2 && pooled.at[0] > 0 && pooled.at[1] > 0, "the shape is wrong");
    optp_set_shape(call, 0,
                   DIMS(expected_dims(call, 1, 2)[0], expected_dims(call, 0, 4)[1],
                        optp_dim_of(pooled.at[0]), optp_dim_of(pooled.at[1])));
}

// The first pixel of a bin, and the one after its last.
static void bin_pixels(double low, double high, int64_t bin, int64_t bins, int64_t pixels,
                       int64_t *bounds)
{
    float size = (float)fmax(round(high) - round(low) + 1, 1) / (float)bins;
    double edges[] = {floorf((float)bin * size), ceilf((float)(bin + 1) * size)};
    for (int i = 0; i < 2; i++)
        bounds[i] = (int64_t)fmin(fmax(round(low) + edges[i], 0), (double)pixels);
}

static void compute_max_roi_pool(optp_call *call)
{
    numbers x = finite_images(call), y = result_numbers(call, 0);
    numbers regions = region_operand(call, y, 5);
    for (int64_t i = 0; i < y.count; i++) {
        const double *box = regions.at + i / axis_span(y, 1, 4) * 5;
        int64_t plane =
            index_below(call, box[0], x.dims[0]) * x.dims[1] + i / axis_span(y, 2, 4) % y.dims[1];
        int64_t ys[2], xs[2];
        bin_pixels(box[2], box[4], i / y.dims[3] % y.dims[2], y.dims[2], x.dims[2], ys);
        bin_pixels(box[1], box[3], i % y.dims[3], y.dims[3], x.dims[3], xs);
        optp_spend(call, (double)((ys[1] - ys[0]) * (xs[1] - xs[0] + 1)));
        double largest = -INFINITY;
        for (int64_t row = ys[0]; row < ys[1]; row++)
            for (int64_t column = xs[0]; column < xs[1]; column++)
                largest = fmax(largest, x.at[(plane * x.dims[2] + row) * x.dims[3] + column]);
        y.at[i] = isinf(largest) ? 0 : largest;
    }
    store_numbers(call, 0, y);
}

static void infer_suppression(optp_call *call)
{
    optp_set_shape(call, 0, DIMS(optp_dim_unknown(), optp_dim_of(3)));
}

typedef struct {
    double score;
    int64_t index;
    float low[2], high[2];
} candidate;

static candidate read_candidate(const double *box, bool centred, double score, int64_t index)
{
    candidate c = {score, index};
    for (int i = 0; i < 2; i++) {
        float a = (float)box[i], b = (float)box[2 + i];
        c.low[i] = centred ? a - b / 2 : fminf(a, b);
        c.high[i] = centred ? a + b / 2 : fmaxf(a, b);
    }
    return c;
}

static int best_first(const void *left, const void *right)
{
    const candidate *a = left, *b = right;
    if (a->score != b->score)
        return a->score > b->score ? -1 : 1;
    return (a->index > b->index) - (a->index < b->index);
}

static float shared_area(const candidate *a, const candidate *b)
{
    float area = 1;
    for (int i = 0; i < 2; i++)
        area *= fmaxf(fminf(a->high[i], b->high[i]) - fmaxf(a->low[i], b->low[i]), 0);
    return area;
}

static bool overlaps(const candidate *a, const candidate *b, float threshold)
{
    float shared = shared_area(a, b);
    return shared > 0 && shared / (shared_area(a, a) + shared_area(b, b) - shared) > threshold;
}

// Moves the chosen candidates to the front, and returns their number.
static int64_t suppress(optp_call *call, candidate *list, int64_t count)
{
    double limit = optp_arg_float(call, "max_output_boxes_per_class", 0);
    float threshold = (float)optp_arg_float(call, "iou_threshold", 0);
    expect(call, threshold >= 0 && threshold <= 1, "the threshold is out of range");
    qsort(list, (size_t)count, sizeof *list, best_first);
    int64_t chosen = 0;
    for (int64_t i = 0; i < count && (double)chosen < limit; i++) {
        optp_spend(call, 8 * (double)chosen);
        int64_t j = 0;
        while (j < chosen && !overlaps(&list[i], &list[j], threshold))
            j++;
        if (j == chosen)
            list[chosen++] = list[i];
    }
    return chosen;
}

static void compute_suppression(optp_call *call)
{
    numbers scores = input_numbers(call, 1);
    expect(call, scores.rank == 3, "the scores have the wrong rank");
    int64_t classes = scores.dims[1], count = scores.dims[2];
    numbers boxes = shaped_input(call, 0, 0, SIZES(scores.dims[0], count, 4));
    expect_no_nan(call, scores);
    expect_no_nan(call, boxes);
    double least = optp_arg_float(call, "score_threshold", NAN);
    bool centred = optp_arg_int(call, "center_point_box", 0);
    candidate *list = OPTP_TEMPORARY(call, candidate, count);
    numbers y = {.at = OPTP_TEMPORARY(call, double, 3 * scores.count)};
    for (int64_t row = 0; row * count < scores.count; row++) {
        int64_t batch = row / classes, listed = 0;
        for (int64_t i = 0; i < count; i++)
            if (!(scores.at[row * count + i] <= least))
                list[listed++] = read_candidate(boxes.at + (batch * count + i) * 4, centred,
                                                scores.at[row * count + i], i);
        for (int64_t i = 0, chosen = suppress(call, list, listed); i < chosen; i++) {
            y.at[y.count++] = (double)batch;
            y.at[y.count++] = (double)(row % classes);
            y.at[y.count++] = (double)list[i].index;
        }
    }
    optp_tensor *result = optp_output_shaped(call, 0, SIZES(y.count / 3, 3));
    expect(call, result, "the node lacks a result");
    optp_write_floats(result, 0, y.count, y.at);
}

OP_FAMILY(detection, {"RoiAlign", 0, infer_roi_align, compute_roi_align},
          {"MaxRoiPool", 0, infer_max_roi_pool, compute_max_roi_pool},
          {"NonMaxSuppression", 0, infer_suppression, compute_suppression});
