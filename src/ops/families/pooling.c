// Pools over a sliding window or a whole image, and MaxUnpool.
#include <math.h>

#include "ops/ranked.h"
#include "ops/window.h"

typedef struct {
    numbers x, y;
    window w;
    int64_t planes;
} pool;

// A global pool has one window, as large as the image.
static pool start_pool(optp_call *call)
{
    pool p = {input_numbers(call, 0), result_numbers(call, 0)};
    p.w = read_window(call, p.x.rank - 2);
    bool global = !optp_has_arg(call, "kernel_shape");
    const int64_t *sizes = global ? p.x.dims + 2 : window_arg(call, "kernel_shape", p.w.rank, 0);
    fit_window(call, &p.w, sizes, p.x.dims + 2, p.y.dims + 2);
    for (int i = 0; i < p.w.rank; i++) {
        const window_axis *axis = &p.w.axes[i];
        optp_dim travel = window_travel(axis, optp_dim_of(sizes[i]), optp_dim_of(axis->length));
        expect(call, travel.offset >= 0, "the window is larger than the image");
        expect(call,
               (axis->places - 1) * axis->stride <= travel.offset ||
                   !optp_arg_int(call, "count_include_pad", 0),
               "runtimes differ on counting the cells past the padding");
    }
    p.planes = p.y.count ? axis_span(p.x, 0, 2) : 0;
    optp_spend(call, (double)p.y.count * (double)p.w.taps);
    return p;
}

// Sums each window into `y`, and returns how many cells count at each place.
static const double *sum_windows(optp_call *call, const pool *p, bool count_padding)
{
    double *counts = OPTP_TEMPORARY(call, double, p->w.places);
    for (int64_t tap = 0; tap < p->w.taps; tap++) {
        const int64_t *offsets = tap_offsets(&p->w, tap);
        for (int64_t i = 0; i < p->w.places; i++)
            counts[i] += offsets[i] >= 0 || count_padding;
        for (int64_t plane = 0; plane < p->planes; plane++)
            for (int64_t i = 0; i < p->w.places; i++)
                if (offsets[i] >= 0)
                    p->y.at[plane * p->w.places + i] += p->x.at[plane * p->w.pixels + offsets[i]];
    }
    return counts;
}

static void compute_average_pool(optp_call *call)
{
    pool p = start_pool(call);
    const double *counts = sum_windows(call, &p, optp_arg_int(call, "count_include_pad", 0));
    for (int64_t i = 0; i < p.y.count; i++) {
        expect(call, counts[i % p.w.places] > 0, "a window holds only padding");
        p.y.at[i] /= counts[i % p.w.places];
    }
    store_numbers(call, 0, p.y);
}

static void compute_lp_pool(optp_call *call)
{
    pool p = start_pool(call);
    double power = optp_arg_float(call, "p", 2);
    expect(call, power > 0, "the power is not positive");
    for (int64_t i = 0; i < p.x.count; i++)
        p.x.at[i] = pow(fabs(p.x.at[i]), power);
    sum_windows(call, &p, false);
    for (int64_t i = 0; i < p.y.count; i++)
        p.y.at[i] = pow(p.y.at[i], 1 / power);
    store_numbers(call, 0, p.y);
}

// Renumbers an element as if the axes of its image were in reverse order.
static int64_t column_major_index(const window *w, int64_t index)
{
    int64_t reversed = 0;
    for (int i = w->rank - 1; i >= 0; i--) {
        reversed = reversed * w->axes[i].length + index % w->axes[i].length;
        index /= w->axes[i].length;
    }
    return index * w->pixels + reversed;
}

static void compute_max_pool(optp_call *call)
{
    pool p = start_pool(call);
    expect_no_nan(call, p.x);
    numbers indices = result_numbers(call, 0);
    for (int64_t i = 0; i < p.y.count; i++)
        p.y.at[i] = -INFINITY;
    for (int64_t tap = 0; tap < p.w.taps; tap++) {
        const int64_t *offsets = tap_offsets(&p.w, tap);
        for (int64_t plane = 0; plane < p.planes; plane++)
            for (int64_t i = 0; i < p.w.places; i++) {
                int64_t from = plane * p.w.pixels + offsets[i], to = plane * p.w.places + i;
                if (offsets[i] >= 0 && p.x.at[from] > p.y.at[to]) {
                    p.y.at[to] = p.x.at[from];
                    indices.at[to] = (double)from;
                }
            }
    }
    bool column_major = optp_arg_int(call, "storage_order", 0);
    for (int64_t i = 0; i < p.y.count; i++) {
        expect(call, p.y.at[i] > -INFINITY, "runtimes differ on a window with no finite number");
        if (column_major)
            indices.at[i] = (double)column_major_index(&p.w, (int64_t)indices.at[i]);
    }
    store_numbers(call, 0, p.y);
    store_numbers(call, 1, indices);
}

static void infer_max_unpool(optp_call *call)
{
    window w = read_window(call, optp_arg_ints(call, "kernel_shape").count);
    const optp_dim *x = expected_dims(call, 0, w.rank + 2);
    if (optp_has_input(call, 2)) {
        optp_dims wanted = optp_arg_dims(call, "output_shape");
        expect(call, wanted.count == w.rank + 2, "the output shape has the wrong rank");
        optp_set_shape(call, 0, wanted.count, wanted.at);
        return;
    }
    const int64_t *sizes = window_arg(call, "kernel_shape", w.rank, 0);
    optp_dim dims[OPTP_MAX_RANK] = {x[0], x[1]};
    for (int i = 0; i < w.rank; i++)
        dims[2 + i] = window_source_length(&w.axes[i], optp_dim_of(sizes[i]), x[2 + i]);
    optp_set_shape(call, 0, w.rank + 2, dims);
}

static void compute_max_unpool(optp_call *call)
{
    numbers x = input_numbers(call, 0), y = result_numbers(call, 0);
    numbers indices = shaped_input(call, 1, 0, x.rank, x.dims);
    for (int64_t i = 0; i < x.count; i++)
        y.at[index_below(call, indices.at[i], y.count)] = x.at[i];
    store_numbers(call, 0, y);
}

OP_FAMILY(pooling, {"AveragePool", 0, set_pool_shape, compute_average_pool},
          {"LpPool", 0, set_pool_shape, compute_lp_pool},
          {"MaxPool", OPTP_EXACT, set_pool_shape, compute_max_pool},
          {"GlobalAveragePool", 0, set_global_pool_shape, compute_average_pool},
          {"GlobalLpPool", 0, set_global_pool_shape, compute_lp_pool},
          {"GlobalMaxPool", OPTP_EXACT, set_global_pool_shape, compute_max_pool},
          {"MaxUnpool", OPTP_EXACT, infer_max_unpool, compute_max_unpool},
          {"com.microsoft.QLinearAveragePool", OPTP_QUANTIZES, set_pool_shape},
          {"com.microsoft.QLinearGlobalAveragePool", OPTP_QUANTIZES, set_global_pool_shape});
