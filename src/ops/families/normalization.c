// Ops that shift and scale their operand by its statistics, or by stored ones.
#include <math.h>

#include "ops/numbers.h"
#include "ops/ranked.h"

typedef struct {
    numbers mean, variance;
} moments;

// Of each of `rows` equal parts of `x`. Unless `centred`, the mean is taken to be zero.
static moments row_moments(optp_call *call, numbers x, int64_t rows, bool centred)
{
    moments m = {zero_numbers(call, SIZES(rows)), zero_numbers(call, SIZES(rows))};
    expect(call, x.count || !rows, "there are no elements to average");
    for (int64_t row = 0; row < rows; row++) {
        int64_t length = x.count / rows;
        const double *at = x.at + row * length;
        double sum = 0, squares = 0;
        for (int64_t i = 0; centred && i < length; i++)
            sum += at[i];
        double mean = m.mean.at[row] = sum / (double)length;
        for (int64_t i = 0; i < length; i++)
            squares += (at[i] - mean) * (at[i] - mean);
        m.variance.at[row] = squares / (double)length;
    }
    return m;
}

// One over the standard deviation.
static numbers inverse_spread(optp_call *call, numbers variance)
{
    double epsilon = optp_arg_float(call, "epsilon", 0);
    numbers inverse = zero_numbers(call, variance.rank, variance.dims);
    for (int64_t i = 0; i < inverse.count; i++)
        inverse.at[i] = 1 / sqrt(variance.at[i] + epsilon);
    return inverse;
}

// Takes `x` in runs of `length`, and the parameters in turn, starting over when they run out.
static void shift_and_scale(numbers x, int64_t length, numbers centre, numbers factor)
{
    for (int64_t run = 0; run * length < x.count; run++) {
        double subtrahend = centre.at[run % centre.count], scale = factor.at[run % factor.count];
        for (int64_t i = run * length; i < (run + 1) * length; i++)
            x.at[i] = (x.at[i] - subtrahend) * scale;
    }
}

// Applies operands 1 and 2, which each hold `count` numbers, to runs of `length`.
static void apply_scale_and_bias(optp_call *call, numbers x, int64_t count, int64_t length)
{
    numbers scale = input_numbers(call, 1), bias = input_numbers(call, 2);
    expect(call, scale.count == count && bias.count == count, "an operand has the wrong shape");
    for (int64_t run = 0; run * length < x.count; run++) {
        double factor = scale.at[run % count], addend = bias.at[run % count];
        for (int64_t i = run * length; i < (run + 1) * length; i++)
            x.at[i] = x.at[i] * factor + addend;
    }
}

static numbers channelled_input(optp_call *call)
{
    numbers x = input_numbers(call, 0);
    expect(call, x.rank >= 2, "the operand has no channels");
    return x;
}

static void infer_batch_norm(optp_call *call)
{
    infer_like_input(call);
    for (int i = 1; i < optp_output_count(call); i++)
        copy_input_shape(call, i, 3);
    if (input_rank(call, 0) >= 2 && input_rank(call, 1) == 1 && optp_arg_int(call, "spatial", 1))
        optp_require_equal(call, optp_input_shape(call, 0)->dims[1], expected_dims(call, 1, 1)[0]);
}

// Stores the running statistics, and returns the batch's own.
static moments train_batch_norm(optp_call *call, numbers x, moments running)
{
    int64_t dims[] = {x.dims[0], x.dims[1], axis_span(x, 2, x.rank)};
    numbers by_channel = transposed_numbers(call, x, 3, dims, (int64_t[]){1, 0, 2});
    moments batch = row_moments(call, by_channel, dims[1], true);
    double momentum = optp_arg_float(call, "momentum", 0.9);
    for (int64_t c = 0; c < dims[1]; c++) {
        running.mean.at[c] += (1 - momentum) * (batch.mean.at[c] - running.mean.at[c]);
        running.variance.at[c] += (1 - momentum) * (batch.variance.at[c] - running.variance.at[c]);
    }
    store_numbers(call, 1, running.mean);
    store_numbers(call, 2, running.variance);
    return batch;
}

static void compute_batch_norm(optp_call *call)
{
    numbers x = channelled_input(call);
    int end = optp_arg_int(call, "spatial", 1) ? 2 : x.rank;
    moments m = {shaped_input(call, 3, 0, end - 1, x.dims + 1),
                 shaped_input(call, 4, 0, end - 1, x.dims + 1)};
    expect(call, optp_call_version(call) >= 7 || optp_arg_int(call, "is_test", 0),
           "the node is in training mode");
    if (optp_arg_int(call, "training_mode", 0))
        m = train_batch_norm(call, x, m);
    else
        expect(call, optp_output_count(call) == 1, "the node is in training mode");
    int64_t length = axis_span(x, end, x.rank);
    shift_and_scale(x, length, m.mean, inverse_spread(call, m.variance));
    apply_scale_and_bias(call, x, m.mean.count, length);
    store_numbers(call, 0, x);
}

// Normalizes each of `rows` equal parts in place. Returns the inverse spread in the variance's
// stead.
static moments normalize_rows(optp_call *call, numbers x, int64_t rows, bool centred)
{
    moments m = row_moments(call, x, rows, centred);
    m.variance = inverse_spread(call, m.variance);
    shift_and_scale(x, rows ? x.count / rows : 0, m.mean, m.variance);
    return m;
}

// InstanceNormalization has a group for each channel.
static void compute_group_norm(optp_call *call)
{
    numbers x = channelled_input(call);
    bool grouped = optp_has_arg(call, "num_groups");
    int64_t channels = x.dims[1], groups = grouped ? positive_arg(call, "num_groups") : channels;
    expect(call, channels && channels % groups == 0, "the channels do not divide");
    normalize_rows(call, x, x.dims[0] * groups, true);
    int64_t count = optp_call_version(call) < 21 ? groups : channels;
    apply_scale_and_bias(call, x, count, axis_span(x, 1, x.rank) / count);
    store_numbers(call, 0, x);
}

// Where the variants of layer normalization keep what; 0 for what they lack.
typedef struct {
    bool centred;
    int scale, shift, skip, skip_bias; // operands
    int mean, inverse_spread, sum;     // results
} layer_norm;

static const layer_norm plain_layer = {true, 1, 2, .mean = 1, .inverse_spread = 2};
static const layer_norm rms_layer = {false, 1, .inverse_spread = 1};
static const layer_norm skip_layer = {true, 2, 3, 1, 4, .sum = 3};
static const layer_norm skip_rms_layer = {false, 2, 0, 1, 3, .sum = 3};

static void infer_layer_norm(optp_call *call)
{
    const layer_norm *norm = optp_call_data(call);
    optp_dtype stash = dtype_arg(call, "stash_type", OPTP_FLOAT);
    const int statistics[] = {norm->mean, norm->inverse_spread};
    for (int i = 0; i < 2; i++)
        if (statistics[i])
            optp_set_dtype(call, statistics[i], stash);

    const optp_type *x = optp_input_shape(call, 0);
    optp_set_shape(call, 0, x->rank, x->dims);
    if (norm->sum)
        optp_set_shape(call, norm->sum, x->rank, x->dims);
    int axis = axis_of(call, -1, x->rank);
    optp_dim dims[OPTP_MAX_RANK];
    for (int i = 0; i < x->rank; i++)
        dims[i] = i < axis ? x->dims[i] : optp_dim_of(1);
    for (int i = 0; i < 2; i++)
        if (statistics[i])
            optp_set_shape(call, statistics[i], x->rank, dims);
}

static void compute_layer_norm(optp_call *call)
{
    const layer_norm *norm = optp_call_data(call);
    numbers x = input_numbers(call, 0);
    if (norm->skip) {
        expect(call, !optp_has_output(call, 1) && !optp_has_output(call, 2),
               "runtimes differ on the statistics");
        add_input(call, x, norm->skip, 1);
        add_input(call, x, norm->skip_bias, 1);
        store_numbers(call, norm->sum, x);
    }
    int axis = axis_of(call, -1, x.rank);
    moments m = normalize_rows(call, x, axis_span(x, 0, axis), norm->centred);
    numbers scale = broadcast_numbers(call, input_numbers(call, norm->scale), x.rank, x.dims);
    for (int64_t i = 0; i < x.count; i++)
        x.at[i] *= scale.at[i];
    if (norm->shift)
        add_input(call, x, norm->shift, 1);
    store_numbers(call, 0, x);
    if (norm->mean)
        store_numbers(call, norm->mean, m.mean);
    if (norm->inverse_spread)
        store_numbers(call, norm->inverse_spread, m.variance);
}

static void compute_mean_variance_norm(optp_call *call)
{
    numbers x = input_numbers(call, 0);
    optp_ints axes = optp_arg_ints(call, "axes");
    bool reduced[OPTP_MAX_RANK] = {0};
    for (int i = 0; i < axes.count; i++)
        reduced[optp_axis(call, axes.at[i], x.rank)] = true;

    // With the reduced axes last, each set of elements is a row.
    int64_t perm[OPTP_MAX_RANK] = {0}, inverse[OPTP_MAX_RANK], rows = 1;
    for (int i = 0, front = 0, back = x.rank; i < x.rank; i++) {
        bool kept = axes.count && !reduced[i];
        inverse[i] = kept ? front++ : --back;
        perm[inverse[i]] = i;
        rows *= kept ? x.dims[i] : 1;
    }
    x = transposed_numbers(call, x, x.rank, x.dims, perm);
    moments m = row_moments(call, x, rows, true);
    double epsilon = optp_arg_float(call, "epsilon", 1e-9);
    for (int64_t row = 0; row < rows; row++)
        m.variance.at[row] = 1 / (sqrt(m.variance.at[row]) + epsilon);
    shift_and_scale(x, rows ? x.count / rows : 0, m.mean, m.variance);
    store_numbers(call, 0, transposed_numbers(call, x, x.rank, x.dims, inverse));
}

static void compute_lp_norm(optp_call *call)
{
    numbers x = input_numbers(call, 0);
    int axis = axis_of(call, -1, x.rank);
    int64_t power = optp_arg_int(call, "p", 2);
    expect(call, power == 1 || power == 2, "the power is neither 1 nor 2");
    int64_t length = x.dims[axis], step = axis_span(x, axis + 1, x.rank);
    for (int64_t line = 0; line * length < x.count; line++) {
        double *at = x.at + line / step * length * step + line % step, norm = 0;
        for (int64_t i = 0; i < length; i++)
            norm = power == 1 ? norm + fabs(at[i * step]) : hypot(norm, at[i * step]);
        for (int64_t i = 0; norm != 0 && i < length; i++)
            at[i * step] /= norm;
    }
    store_numbers(call, 0, x);
}

static void compute_local_response_norm(optp_call *call)
{
    numbers x = channelled_input(call), y = result_numbers(call, 0);
    int64_t size = positive_arg(call, "size"), step = axis_span(x, 2, x.rank);
    double alpha = optp_arg_float(call, "alpha", 0) / (double)size;
    double beta = optp_arg_float(call, "beta", 0), bias = optp_arg_float(call, "bias", 0);
    optp_spend(call, (double)x.count * (double)size);
    for (int64_t i = 0; i < x.count; i++) {
        int64_t channel = i / step % x.dims[1];
        double squares = 0;
        for (int64_t d = -(size - 1) / 2; d <= size / 2; d++)
            if (channel + d >= 0 && channel + d < x.dims[1])
                squares += x.at[i + d * step] * x.at[i + d * step];
        y.at[i] = x.at[i] / pow(bias + alpha * squares, beta);
    }
    store_numbers(call, 0, y);
}

static void infer_embed_layer_norm(optp_call *call)
{
    const optp_dim *ids = expected_dims(call, 0, 2), *words = expected_dims(call, 2, 2);
    optp_set_shape(call, 0, DIMS(ids[0], ids[1], words[1]));
    optp_set_shape(call, 2, DIMS(ids[0], ids[1], words[1]));
    if (optp_arg_int(call, "mask_index_type", 1) == 1)
        optp_set_shape(call, 1, 1, ids);
}

OP_FAMILY(normalization, {"BatchNormalization", 0, infer_batch_norm, compute_batch_norm},
          {"InstanceNormalization", 0, infer_like_input, compute_group_norm},
          {"GroupNormalization", 0, infer_like_input, compute_group_norm},
          {"LayerNormalization", 0, infer_layer_norm, compute_layer_norm, &plain_layer},
          {"RMSNormalization", 0, infer_layer_norm, compute_layer_norm, &rms_layer},
          {"MeanVarianceNormalization", 0, infer_like_input, compute_mean_variance_norm},
          {"LpNormalization", 0, infer_like_input, compute_lp_norm},
          {"LRN", 0, infer_like_input, compute_local_response_norm},
          {"SimplifiedLayerNormalization", 0, infer_layer_norm, compute_layer_norm, &rms_layer},
          {"com.microsoft.SkipLayerNormalization", 0, infer_layer_norm, compute_layer_norm,
           &skip_layer},
          {"com.microsoft.SkipSimplifiedLayerNormalization", 0, infer_layer_norm,
           compute_layer_norm, &skip_rms_layer},
          {"com.microsoft.EmbedLayerNormalization", 0, infer_embed_layer_norm},
          {"com.microsoft.GroupNorm", 0, infer_like_input});
