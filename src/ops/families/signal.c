// Fourier transforms, window functions and mel filters.
#include <math.h>

#include "ops/numbers.h"
#include "ops/ranked.h"

// A discrete Fourier transform of `length` points, computed term by term.
typedef struct {
    int64_t length;
    double *cosines, *sines;
    int64_t inputs, input_step, outputs, output_step; // of the points that are read and written
    bool complex_input, complex_output;
    const double *weights; // one for each input
} transform;

static void prepare_transform(optp_call *call, transform *t, bool inverse, double lines)
{
    expect(call, t->length > 0, "the transform has no points");
    optp_spend(call, 4 * lines * (double)t->inputs * (double)t->outputs + 32 * (double)t->length);
    t->cosines = OPTP_TEMPORARY(call, double, t->length);
    t->sines = OPTP_TEMPORARY(call, double, t->length);
    for (int64_t i = 0; i < t->length; i++) {
        double angle = 2 * M_PI * (double)i / (double)t->length;
        t->cosines[i] = cos(angle);
        t->sines[i] = inverse ? sin(angle) : -sin(angle);
    }
}

static void transform_line(const transform *t, const double *x, double *y)
{
    for (int64_t k = 0; k < t->outputs; k++) {
        double real = 0, imaginary = 0;
        for (int64_t n = 0, phase = 0; n < t->inputs; n++) {
            double a = t->weights[n] * x[n * t->input_step];
            double b = t->complex_input ? t->weights[n] * x[n * t->input_step + 1] : 0;
            real += a * t->cosines[phase] - b * t->sines[phase];
            imaginary += a * t->sines[phase] + b * t->cosines[phase];
            phase += phase + k < t->length ? k : k - t->length;
        }
        y[k * t->output_step] = real;
        if (t->complex_output)
            y[k * t->output_step + 1] = imaginary;
    }
}

static optp_dim one_side(optp_dim length)
{
    return optp_dim_add(optp_dim_floor_div(length, optp_dim_of(2)), optp_dim_of(1));
}

static bool has_complex_elements(optp_call *call, numbers x)
{
    int64_t parts = x.dims[x.rank - 1];
    expect(call, parts == 1 || parts == 2, "the signal is neither real nor complex");
    return parts == 2;
}

// The inverse of a one-sided transform gives back real numbers.
static bool has_real_result(optp_call *call)
{
    return optp_arg_int(call, "inverse", 0) && optp_arg_int(call, "onesided", 0);
}

static int signal_axis(optp_call *call, int rank)
{
    int axis = axis_of(call, -2, rank);
    expect(call, axis < rank - 1, "the axis is that of the complex parts");
    return axis;
}

static optp_dim transform_length(optp_call *call, optp_dim given)
{
    if (optp_has_input(call, 1))
        return scalar_dim(call, 1);
    if (has_real_result(call))
        return optp_dim_mul(optp_dim_sub(given, optp_dim_of(1)), optp_dim_of(2));
    return given;
}

static void infer_dft(optp_call *call)
{
    const optp_type *x = optp_input_shape(call, 0);
    expect(call, x->rank >= 2, "the signal has the wrong rank");
    bool halved = optp_arg_int(call, "onesided", 0) && !has_real_result(call);
    bool resized = optp_has_input(call, 1) || optp_arg_int(call, "onesided", 0);
    bool axis_known = !optp_has_input(call, 2) || optp_type_constant(optp_input_type(call, 2));
    optp_dim dims[OPTP_MAX_RANK];
    for (int i = 0; i < x->rank - 1; i++)
        dims[i] = axis_known || !resized ? x->dims[i] : optp_dim_unknown();
    dims[x->rank - 1] = optp_dim_of(has_real_result(call) ? 1 : 2);
    if (axis_known) {
        optp_dim *length = &dims[signal_axis(call, x->rank)];
        *length = transform_length(call, *length);
        *length = halved ? one_side(*length) : *length;
    }
    optp_set_shape(call, 0, x->rank, dims);
}

static void compute_dft(optp_call *call)
{
    numbers x = input_numbers(call, 0), y = result_numbers(call, 0);
    int axis = signal_axis(call, x.rank);
    bool inverse = optp_arg_int(call, "inverse", 0), real = has_real_result(call);
    transform t = {transform_length(call, optp_dim_of(x.dims[axis])).offset,
                   .input_step = axis_span(x, axis + 1, x.rank),
                   .outputs = y.dims[axis],
                   .output_step = axis_span(y, axis + 1, y.rank),
                   .complex_input = has_complex_elements(call, x),
                   .complex_output = !real};
    expect(call, !real || x.dims[axis] == t.length / 2 + 1,
           "runtimes differ on a spectrum of another length");
    t.inputs = x.dims[axis] < t.length ? x.dims[axis] : t.length;
    int64_t outer = axis_span(x, 0, axis), inner = axis_span(x, axis + 1, x.rank - 1);
    prepare_transform(call, &t, inverse, (double)outer * (double)inner);

    // A one-sided spectrum stands for its mirror image too.
    double *weights = OPTP_TEMPORARY(call, double, t.inputs);
    for (int64_t n = 0; n < t.inputs; n++)
        weights[n] = (real && n && 2 * n != t.length ? 2 : 1) / (inverse ? (double)t.length : 1);
    t.weights = weights;
    for (int64_t i = 0; i < outer; i++)
        for (int64_t j = 0; j < inner; j++)
            transform_line(&t, x.at + (i * x.dims[axis] * inner + j) * x.dims[x.rank - 1],
                           y.at + (i * t.outputs * inner + j) * y.dims[y.rank - 1]);
    store_numbers(call, 0, y);
}

static optp_dim frame_length(optp_call *call)
{
    if (optp_has_input(call, 3))
        return scalar_dim(call, 3);
    return optp_has_input(call, 2) ? expected_dims(call, 2, 1)[0] : expected_dims(call, 0, 3)[1];
}

static void infer_stft(optp_call *call)
{
    const optp_dim *x = expected_dims(call, 0, 3);
    optp_dim length = frame_length(call);
    optp_dim hops = optp_dim_floor_div(optp_dim_sub(x[1], length), scalar_dim(call, 1));
    optp_set_shape(call, 0,
                   DIMS(x[0], optp_dim_add(hops, optp_dim_of(1)),
                        optp_arg_int(call, "onesided", 1) ? one_side(length) : length,
                        optp_dim_of(2)));
}

static void compute_stft(optp_call *call)
{
    numbers x = input_numbers(call, 0), y = result_numbers(call, 0);
    int64_t length = frame_length(call).offset, hop = scalar_dim(call, 1).offset;
    expect(call, hop > 0 && length <= x.dims[1], "the frames do not fit the signal");
    transform t = {length,
                   .inputs = length,
                   .input_step = x.dims[2],
                   .outputs = y.dims[2],
                   .output_step = 2,
                   .complex_input = has_complex_elements(call, x),
                   .complex_output = true,
                   .weights = shaped_input(call, 2, 1, SIZES(length)).at};
    int64_t frames = y.dims[1];
    prepare_transform(call, &t, false, (double)axis_span(y, 0, 2));
    for (int64_t i = 0; i < axis_span(y, 0, 2); i++)
        transform_line(&t, x.at + (i / frames * x.dims[1] + i % frames * hop) * x.dims[2],
                       y.at + i * t.outputs * 2);
    store_numbers(call, 0, y);
}

// The coefficients of the cosines in each window.
static const double hann[] = {0.5, 0.5, 0};
static const double hamming[] = {25.0 / 46, 21.0 / 46, 0};
static const double blackman[] = {0.42, 0.5, 0.08};

static void infer_window(optp_call *call)
{
    optp_set_dtype(call, 0, dtype_arg(call, "output_datatype", OPTP_FLOAT));
    optp_set_shape(call, 0, DIMS(scalar_dim(call, 0)));
}

static numbers float_result(optp_call *call)
{
    numbers y = result_numbers(call, 0);
    expect(call, optp_dtype_is_float(optp_output(call, 0)->dtype), "the result holds no floats");
    return y;
}

static void compute_window(optp_call *call)
{
    const double *a = optp_call_data(call);
    double alpha = optp_arg_float(call, "alpha", a[0]), beta = optp_arg_float(call, "beta", a[1]);
    numbers y = float_result(call);
    int64_t period = y.count - !optp_arg_int(call, "periodic", 1);
    expect(call, period > 0, "the window has no period");
    for (int64_t i = 0; i < y.count; i++) {
        double angle = 2 * M_PI * (double)i / (double)period;
        y.at[i] = alpha - beta * cos(angle) + a[2] * cos(2 * angle);
    }
    store_numbers(call, 0, y);
}

static void infer_mel(optp_call *call)
{
    optp_set_dtype(call, 0, dtype_arg(call, "output_datatype", OPTP_FLOAT));
    optp_set_shape(call, 0, DIMS(one_side(scalar_dim(call, 1)), scalar_dim(call, 0)));
}

// The frequency bins at which the triangles start, peak and end.
static const int64_t *mel_edges(optp_call *call, int64_t count, int64_t bins)
{
    double bins_per_hertz = (scalar_input(call, 1) + 1) / scalar_input(call, 2);
    double low = log1p(scalar_input(call, 3) / 700), high = log1p(scalar_input(call, 4) / 700);
    expect(call, low < high, "the band is empty");
    int64_t *edges = OPTP_TEMPORARY(call, int64_t, count);
    for (int64_t i = 0; i < count; i++) {
        double bin = 700 * expm1(low + (high - low) * (double)i / (double)count) * bins_per_hertz;
        expect(call, floor(bin * (1 - 1e-6)) == floor(bin * (1 + 1e-6)),
               "an edge depends on rounding");
        edges[i] = index_below(call, bin, bins);
    }
    return edges;
}

static void compute_mel(optp_call *call)
{
    numbers y = float_result(call);
    int64_t filters = y.dims[1];
    const int64_t *edges = mel_edges(call, filters + 2, y.dims[0]);
    for (int64_t i = 0; i < filters; i++) {
        int64_t start = edges[i], peak = edges[i + 1], end = edges[i + 2];
        for (int64_t bin = start; bin < end; bin++)
            y.at[bin * filters + i] = bin < peak ? (double)(bin - start) / (double)(peak - start)
                                                 : (double)(end - bin) / (double)(end - peak);
        y.at[peak * filters + i] = 1;
    }
    store_numbers(call, 0, y);
}

OP_FAMILY(signal, {"DFT", 0, infer_dft, compute_dft}, {"STFT", 0, infer_stft, compute_stft},
          {"HannWindow", 0, infer_window, compute_window, hann},
          {"HammingWindow", 0, infer_window, compute_window, hamming},
          {"BlackmanWindow", 0, infer_window, compute_window, blackman},
          {"MelWeightMatrix", 0, infer_mel, compute_mel});
