// Ops that set elements into a background: padding, triangles, diagonals and one-hot codes.
#include <math.h>

#include "ops/wide.h"

// How much each axis gains at its two ends; a negative amount crops.
typedef struct {
    optp_dim before[OPTP_MAX_RANK], after[OPTP_MAX_RANK];
} margins;

static const char *pads_name(optp_call *call)
{
    return optp_call_version(call) == 1 ? "paddings" : "pads";
}

static margins pad_margins(optp_call *call, int rank)
{
    optp_dims pads = optp_arg_dims(call, pads_name(call));
    int count = pads.count / 2;
    if (pads.count % 2 != 0 || (!optp_has_arg(call, "axes") && count != rank))
        optp_give_up(call, "there are not two pads for each axis");
    const int *axes = listed_axes(call, count, rank);
    margins added = {0};
    for (int i = 0; i < count; i++) {
        added.before[axes[i]] = pads.at[i];
        added.after[axes[i]] = pads.at[count + i];
    }
    return added;
}

static void infer_pad(optp_call *call)
{
    dim_list shape = dims_of_input(call, 0), unknown = unknown_dims(call, shape.rank);
    set_dims(call, 0, &unknown);
    margins added = pad_margins(call, shape.rank);
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] =
            optp_dim_add(shape.dims[axis], optp_dim_add(added.before[axis], added.after[axis]));
    set_dims(call, 0, &shape);
}

// Copies what is not cropped of `input` to its place in `result`.
static void copy_inside(optp_call *call, optp_tensor *result, const optp_tensor *input,
                        const margins *added)
{
    strided_layout to = dense_layout(result->rank, result->dims);
    strided_layout from = dense_layout(input->rank, input->dims);
    int64_t kept[OPTP_MAX_RANK];
    for (int axis = 0; axis < input->rank; axis++) {
        int64_t before = added->before[axis].offset, after = added->after[axis].offset;
        int64_t length = input->dims[axis], skipped = before < 0 && before >= -length ? -before : 0;
        if (before < -length || after < skipped - length)
            optp_give_up(call, "more is cropped than there is");
        kept[axis] = length - skipped + (after < 0 ? after : 0);
        from.first += skipped * from.strides[axis];
        to.first += (before + skipped) * to.strides[axis];
    }
    copy_strided(result, &to, input, &from, input->rank, kept);
}

// Fills `count` places of an axis from `first` on, with those from `source` on, `step` apart.
static void copy_margin(optp_tensor *result, int axis, int64_t first, int64_t count, int64_t source,
                        int64_t step)
{
    axis_view view = view_around(result, axis);
    int64_t inner = view.inner;
    strided_layout to = {first * inner, {view.length * inner, inner, 1}};
    strided_layout from = {source * inner, {view.length * inner, step * inner, 1}};
    copy_strided(result, &to, result, &from, 3, (int64_t[]){view.outer, count, inner});
}

// What is cropped is gone before the ends are extended.
static void extend_axis(optp_call *call, optp_tensor *result, int axis, int64_t before,
                        int64_t after)
{
    before = before > 0 ? before : 0;
    after = after > 0 ? after : 0;
    if (before == 0 && after == 0)
        return;
    int64_t end = result->dims[axis] - after, length = end - before;
    int64_t widest = before > after ? before : after;
    if (length == 0)
        optp_give_up(call, "an empty axis cannot be extended");
    if (optp_arg_is(call, "mode", "edge")) {
        copy_margin(result, axis, 0, before, before, 0);
        copy_margin(result, axis, end, after, end - 1, 0);
    } else if (optp_arg_is(call, "mode", "reflect") && widest < length) {
        copy_margin(result, axis, 0, before, 2 * before, -1);
        copy_margin(result, axis, end, after, end - 2, -1);
    } else if (optp_arg_is(call, "mode", "wrap") && widest <= length) {
        copy_margin(result, axis, 0, before, length, 1);
        copy_margin(result, axis, end, after, before, 1);
    } else {
        optp_give_up(call, "the mode is unknown, or the pads are wider than the data");
    }
}

static void fill_background(optp_call *call, optp_tensor *result, const char *name)
{
    const optp_tensor *value = optp_arg(call, name);
    if (value->count != 1)
        optp_give_up(call, "the fill is not one element");
    value = optp_tensor_reshaped(optp_call_arena(call), value, 0, NULL);
    copy_broadcast(result, tensor_as(call, value, result->dtype));
}

// Their zeroed bits are not the number zero.
static void expect_zero_in(optp_call *call, const optp_tensor *result)
{
    if (result->dtype == OPTP_FLOAT8E8M0)
        optp_give_up(call, "the dtype has no zero");
}

static void compute_pad(optp_call *call)
{
    optp_tensor *result = optp_output(call, 0);
    margins added = pad_margins(call, result->rank);
    bool is_constant = optp_arg_is(call, "mode", "constant");
    const char *fill = optp_call_version(call) < 11 ? "value" : "constant_value";
    if (is_constant && optp_has_arg(call, fill))
        fill_background(call, result, fill);
    else if (is_constant)
        expect_zero_in(call, result);
    copy_inside(call, result, input_for(call, 0, result), &added);
    for (int axis = 0; !is_constant && axis < result->rank; axis++)
        extend_axis(call, result, axis, added.before[axis].offset, added.after[axis].offset);
}

static void infer_center_crop_pad(optp_call *call)
{
    dim_list shape = dims_of_input(call, 0), unknown = unknown_dims(call, shape.rank);
    set_dims(call, 0, &unknown);
    optp_dims wanted = optp_arg_dims(call, "shape");
    if (!optp_has_arg(call, "axes") && wanted.count != shape.rank)
        optp_give_up(call, "there is not one length for each axis");
    const int *axes = listed_axes(call, wanted.count, shape.rank);
    for (int i = 0; i < wanted.count; i++)
        shape.dims[axes[i]] = wanted.at[i];
    set_dims(call, 0, &shape);
}

static void compute_center_crop_pad(optp_call *call)
{
    optp_tensor *result = optp_output(call, 0);
    const optp_tensor *input = input_for(call, 0, result);
    margins added = {0};
    for (int axis = 0; axis < input->rank; axis++) {
        int64_t gain = result->dims[axis] - input->dims[axis];
        added.before[axis] = optp_dim_of(gain / 2);
        added.after[axis] = optp_dim_of(gain - gain / 2);
    }
    copy_inside(call, result, input, &added);
}

static int64_t clamped(int64_t number, int64_t low, int64_t high)
{
    return number < low ? low : number > high ? high : number;
}

// The argument "k", kept within the diagonals that matter.
static int64_t diagonal_of(optp_call *call, const optp_tensor *matrices)
{
    if (matrices->rank < 2)
        optp_give_up(call, "the operand is no matrix");
    const int64_t *dims = matrices->dims + matrices->rank - 2;
    return clamped(optp_arg_int(call, "k", 0), -dims[0], dims[1]);
}

static void compute_trilu(optp_call *call)
{
    optp_tensor *result = optp_output(call, 0);
    const optp_tensor *input = input_for(call, 0, result);
    int64_t diagonal = diagonal_of(call, result);
    int64_t rows = result->dims[result->rank - 2], columns = result->dims[result->rank - 1];
    bool upper = optp_arg_int(call, "upper", 1);
    for (int64_t row = 0; row * columns < result->count; row++) {
        int64_t edge = clamped(row % rows + diagonal + !upper, 0, columns);
        int64_t first = row * columns + (upper ? edge : 0);
        optp_copy_elements(result, first, input, first, upper ? columns - edge : edge);
    }
}

static void compute_eye_like(optp_call *call)
{
    optp_tensor *result = optp_output(call, 0);
    int64_t diagonal = diagonal_of(call, result);
    if (result->rank != 2)
        optp_give_up(call, "the operand is no matrix");
    kind_of_dtype(call, result->dtype);
    expect_zero_in(call, result);
    for (int64_t row = 0; result->count > 0 && row < result->dims[0]; row++)
        if (row + diagonal >= 0 && row + diagonal < result->dims[1])
            optp_write_ints(result, row * result->dims[1] + row + diagonal, 1, &(int64_t){1});
}

static void infer_one_hot(optp_call *call)
{
    dim_list shape = dims_of_input(call, 0);
    const optp_tensor *given = optp_type_constant(optp_input_type(call, 1));
    optp_dim depth = arg_scalar(call, "depth");
    if (given && given->count == 1 && optp_dtype_is_float(given->dtype)) {
        check_integer_range(call, OPTP_INT64, optp_float_at(given, 0));
        depth = optp_dim_of((int64_t)optp_float_at(given, 0));
    }
    insert_dim(call, &shape, axis_of(call, -1, shape.rank + 1), depth);
    set_dims(call, 0, &shape);
}

static void compute_one_hot(optp_call *call)
{
    optp_tensor *result = optp_output(call, 0);
    const optp_tensor *indices = optp_input(call, 0), *values = input_for(call, 2, result);
    axis_view view = view_around(result, axis_of(call, -1, result->rank));
    if (values->count != 2 || view.length == 0)
        optp_give_up(call, "the depth or the values are wrong");
    strided_layout everywhere = {0, {1}}, off = {0};
    copy_strided(result, &everywhere, values, &off, 1, &result->count);
    for (int64_t lane = 0; lane < indices->count; lane++) {
        double index = optp_float_at(indices, lane), depth = (double)view.length;
        if (index != trunc(index) || (index < 0 && optp_call_version(call) < 11))
            optp_give_up(call, "runtimes differ on this index");
        if (index >= -depth && index < depth) {
            int64_t place = wrapped_index(call, (int64_t)index, view.length);
            optp_copy_elements(result, lane_start(view, lane) + place * view.inner, values, 1, 1);
        }
    }
}

// clang-format off
OP_FAMILY(filling,
    {"Pad", OPTP_EXACT, infer_pad, compute_pad},
    {"CenterCropPad", OPTP_EXACT, infer_center_crop_pad, compute_center_crop_pad},
    {"Trilu", OPTP_EXACT, infer_like_input, compute_trilu},
    {"EyeLike", OPTP_EXACT, infer_like_input_as_dtype, compute_eye_like},
    {"OneHot", OPTP_EXACT, infer_one_hot, compute_one_hot});
