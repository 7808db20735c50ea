// Slice. One piece of symbolic arithmetic gives both the shape and the kernel's starting points.
#include "ops/operands.h"
#include "ops/strided.h"

// What is taken from one axis. `first` means something only where all is constant and length > 0.
typedef struct {
    optp_dim first, length;
    int64_t step;
} axis_range;

// Counts a bound from the front, without clamping it. Symbolic lengths are taken to fit 32 bits, so
// a bound beyond that lies outside the axis.
static optp_dim from_front(optp_dim bound, optp_dim length)
{
    if (optp_dim_is_constant(bound) && !optp_dim_is_constant(length)) {
        if (bound.offset >= INT32_MAX)
            return length;
        if (bound.offset <= -INT32_MAX)
            return optp_dim_of(-1);
    }
    if (is_never_negative(bound))
        return bound;
    if (optp_dim_at_most(bound, optp_dim_of(-1)))
        return optp_dim_add(bound, length);
    return optp_dim_unknown();
}

static optp_dim steps_across(optp_dim span, int64_t step)
{
    span = optp_dim_max(span, optp_dim_of(0));
    int64_t stride = step > 0 ? step : step == INT64_MIN ? INT64_MAX : -step;
    if (optp_dim_is_constant(span))
        return optp_dim_of(span.offset == 0 ? 0 : (span.offset - 1) / stride + 1);
    return stride >= INT32_MAX ? optp_dim_min(span, optp_dim_of(1))
                               : optp_dim_ceil_div(span, optp_dim_of(stride));
}

// Each bound is clamped on one side only: beyond the other, the span is negative anyway.
static axis_range forward_range(optp_dim start, optp_dim end, int64_t step, optp_dim length)
{
    optp_dim zero = optp_dim_of(0);
    optp_dim first = from_front(start, length),
             stop = optp_dim_min(from_front(end, length), length);
    if (optp_dim_at_most(first, zero))
        first = zero;
    if (optp_dim_is(first, 0) && step == 1 && optp_dim_equal(stop, length))
        return (axis_range){first, length, step};
    if (optp_dim_at_most(stop, zero))
        stop = zero;
    optp_dim span = optp_dim_sub(stop, first);
    if (!is_never_negative(first))
        span = optp_dim_min(span, stop);
    return (axis_range){first, steps_across(span, step), step};
}

static axis_range backward_range(optp_dim start, optp_dim end, int64_t step, optp_dim length)
{
    // ONNX Runtime takes these two for "all the way", whichever way that is.
    if (optp_dim_is(end, INT32_MAX) || optp_dim_is(end, INT64_MAX))
        return (axis_range){optp_dim_unknown(), optp_dim_unknown(), step};
    optp_dim last = optp_dim_sub(length, optp_dim_of(1)), first = from_front(start, length);
    if (optp_dim_at_most(last, first))
        first = last;
    else
        first = optp_dim_min(optp_dim_max(first, optp_dim_of(0)), last);
    optp_dim stop = optp_dim_max(from_front(end, length), optp_dim_of(-1));
    return (axis_range){first, steps_across(optp_dim_sub(first, stop), step), step};
}

static void find_ranges(optp_call *call, const dim_list *shape, axis_range *ranges)
{
    for (int axis = 0; axis < shape->rank; axis++)
        ranges[axis] = (axis_range){optp_dim_of(0), shape->dims[axis], 1};
    optp_dims starts = optp_arg_dims(call, "starts"), ends = optp_arg_dims(call, "ends");
    optp_dims steps = optp_arg_dims(call, "steps");
    if (ends.count != starts.count || (steps.count > 0 && steps.count != starts.count))
        optp_give_up(call, "the lists differ in length");
    const int *axes = listed_axes(call, starts.count, shape->rank);
    for (int i = 0; i < starts.count; i++) {
        optp_dim step = steps.count > 0 ? steps.at[i] : optp_dim_of(1);
        axis_range *range = &ranges[axes[i]];
        if (!optp_dim_is_constant(step) || step.offset == 0)
            range->length = optp_dim_unknown();
        else if (step.offset > 0)
            *range = forward_range(starts.at[i], ends.at[i], step.offset, range->length);
        else
            *range = backward_range(starts.at[i], ends.at[i], step.offset, range->length);
    }
}

// Without the bounds, all that is known is which axes stay whole.
static void forget_sliced_axes(optp_call *call, dim_list *shape)
{
    optp_ints axes = arg_is_settled(call, "axes") ? optp_arg_ints(call, "axes") : (optp_ints){0};
    if (axes.count == 0)
        *shape = unknown_dims(call, shape->rank);
    for (int i = 0; i < axes.count; i++)
        shape->dims[optp_axis(call, axes.at[i], shape->rank)] = optp_dim_unknown();
}

static void infer_slice(optp_call *call)
{
    dim_list shape = dims_of_input(call, 0);
    if (arg_is_settled(call, "axes") && arg_has_known_count(call, "starts") &&
        arg_has_known_count(call, "ends") && arg_has_known_count(call, "steps")) {
        axis_range ranges[OPTP_MAX_RANK];
        find_ranges(call, &shape, ranges);
        for (int axis = 0; axis < shape.rank; axis++)
            shape.dims[axis] = ranges[axis].length;
    } else {
        forget_sliced_axes(call, &shape);
    }
    set_dims(call, 0, &shape);
}

static void compute_slice(optp_call *call)
{
    optp_tensor *result = optp_output(call, 0);
    const optp_tensor *input = input_for(call, 0, result);
    if (result->count == 0)
        return;
    dim_list shape = dims_of_input(call, 0);
    axis_range ranges[OPTP_MAX_RANK];
    find_ranges(call, &shape, ranges);
    strided_layout from = dense_layout(input->rank, input->dims);
    for (int axis = 0; axis < input->rank; axis++) {
        from.first += ranges[axis].first.offset * from.strides[axis];
        from.strides[axis] *= result->dims[axis] > 1 ? ranges[axis].step : 0;
    }
    strided_layout to = dense_layout(result->rank, result->dims);
    copy_strided(result, &to, input, &from, result->rank, result->dims);
}

// clang-format off
OP_FAMILY(slice,
    {"Slice", OPTP_MOVES_DATA | OPTP_EXACT, infer_slice, compute_slice});
