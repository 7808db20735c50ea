// Softmax and its relatives, and the losses over class scores.
#include <string.h>

#include "ops/numbers.h"
#include "ops/ranked.h"

typedef void line_fn(double *x, int64_t length, int64_t step);

// Applies `f` to each line that runs through the axes from `first` up to `end`.
static void map_lines(numbers x, int first, int end, line_fn *f)
{
    int64_t length = axis_span(x, first, end), step = axis_span(x, end, x.rank);
    for (int64_t block = 0; block < x.count; block += length * step)
        for (int64_t i = 0; i < step; i++)
            f(x.at + block + i, length, step);
}

static void softmax_line(double *x, int64_t length, int64_t step)
{
    softmax_in_place(x, length, step, false);
}

static void log_softmax_line(double *x, int64_t length, int64_t step)
{
    softmax_in_place(x, length, step, true);
}

static void hardmax_line(double *x, int64_t length, int64_t step)
{
    int64_t best = 0;
    for (int64_t i = 1; i < length; i++)
        best = x[i * step] > x[best * step] ? i : best;
    for (int64_t i = 0; i < length; i++)
        x[i * step] = i == best;
}

// Before version 13, a line takes in all later axes too.
static void compute_along_axis(optp_call *call, line_fn *f)
{
    numbers x = input_numbers(call, 0);
    expect_no_nan(call, x);
    int axis = axis_of(call, -1, x.rank);
    map_lines(x, axis, optp_call_version(call) < 13 ? x.rank : axis + 1, f);
    store_numbers(call, 0, x);
}

static void compute_softmax(optp_call *call)
{
    compute_along_axis(call, softmax_line);
}

static void compute_log_softmax(optp_call *call)
{
    compute_along_axis(call, log_softmax_line);
}

static void compute_hardmax(optp_call *call)
{
    compute_along_axis(call, hardmax_line);
}

static void infer_loss(optp_call *call)
{
    copy_input_shape(call, 1, 0);
    if (optp_arg_is(call, "reduction", "none"))
        copy_input_shape(call, 0, 1);
    else
        optp_set_shape(call, 0, 0, (optp_dim[1]){0});
}

static numbers class_scores(optp_call *call)
{
    numbers scores = input_numbers(call, 0);
    expect(call, scores.rank >= 2, "the scores have no class axis");
    return scores;
}

static void store_loss(optp_call *call, numbers log_probabilities)
{
    numbers x = log_probabilities;
    int64_t dims[OPTP_MAX_RANK] = {x.dims[0]}, classes = x.dims[1], step = axis_span(x, 2, x.rank);
    memcpy(dims + 1, x.dims + 2, (size_t)(x.rank - 2) * sizeof *dims);
    numbers labels = shaped_input(call, 1, 0, x.rank - 1, dims);
    numbers weights = shaped_input(call, 2, 1, SIZES(classes));
    numbers losses = zero_numbers(call, labels.rank, labels.dims);
    bool ignores = optp_has_arg(call, "ignore_index");
    double ignored = (double)optp_arg_int(call, "ignore_index", 0), sum = 0, total_weight = 0;
    for (int64_t i = 0; i < labels.count; i++) {
        if (ignores && labels.at[i] == ignored)
            continue;
        int64_t label = index_below(call, labels.at[i], classes);
        losses.at[i] = -weights.at[label] * x.at[(i / step * classes + label) * step + i % step];
        sum += losses.at[i];
        total_weight += weights.at[label];
    }
    int reduction = CHOICE_ARG(call, "reduction", "mean", "sum", "none");
    if (reduction == 0) {
        expect(call, total_weight != 0, "runtimes differ on the mean of nothing");
        sum /= total_weight;
    }
    store_numbers(call, 0, reduction == 2 ? losses : (numbers){.count = 1, .at = &sum});
}

static void compute_likelihood_loss(optp_call *call)
{
    store_loss(call, class_scores(call));
}

static void compute_cross_entropy_loss(optp_call *call)
{
    numbers x = class_scores(call);
    map_lines(x, 1, 2, log_softmax_line);
    store_numbers(call, 1, x);
    store_loss(call, x);
}

OP_FAMILY(softmax, {"Softmax", 0, infer_like_input, compute_softmax},
          {"LogSoftmax", 0, infer_like_input, compute_log_softmax},
          {"Hardmax", OPTP_EXACT, infer_like_input, compute_hardmax},
          {"NegativeLogLikelihoodLoss", 0, infer_loss, compute_likelihood_loss},
          {"SoftmaxCrossEntropyLoss", 0, infer_loss, compute_cross_entropy_loss});
