// Ops that change or report a shape, and ops that make a tensor from one.
#include <math.h>

#include "graph/dim.h"
#include "infer/call.h"
#include "ops/ops.h"
#include "ops/strided.h"

static optp_dims shape_argument(optp_call *call, const char *name)
{
    optp_dims shape = optp_arg_dims(call, name);
    if (shape.count > OPTP_MAX_RANK)
        optp_give_up(call, "the rank is too high");
    return shape;
}

// Reshape

typedef struct {
    const optp_type *data;
    optp_dim count;
    optp_dims target;
} reshaping;

// Whether copying the input's dim in place of a 0 would give an empty input some elements.
static bool zero_would_fail(const reshaping *r, int axis)
{
    if (!optp_dim_is_positive(r->data->dims[axis]) ||
        !dim_is_multiple(r->count, r->target.at[axis]))
        return false;
    for (int i = 0; i < r->target.count; i++)
        if (i != axis && !optp_dim_is_positive(r->target.at[i]))
            return false;
    return true;
}

// Whether `dim` is `unit` times a positive number, as heads * batch is of batch.
static bool is_scaled(optp_dim dim, optp_dim unit)
{
    optp_dim factor = optp_dim_floor_div(dim, unit);
    return optp_dim_is_positive(factor) && optp_dim_equal(optp_dim_mul(factor, unit), dim);
}

// The length that an element of the target asks for, where a 0 copies the input's.
static optp_dim copied_if_zero(optp_call *call, const reshaping *r, int axis)
{
    optp_dim wanted = r->target.at[axis];
    if (optp_dim_is_positive(wanted))
        return wanted;
    if (r->data->rank != OPTP_UNRANKED) {
        if (axis >= r->data->rank || (wanted.expr && zero_would_fail(r, axis))) {
            optp_require_at_most(call, optp_dim_of(1), wanted);
            return wanted;
        }
        if (optp_dim_is(wanted, 0))
            return r->data->dims[axis];
        // Either way, the input's length is 0 whenever this one is.
        if (dim_is_multiple(r->data->dims[axis], wanted) || is_scaled(wanted, r->data->dims[axis]))
            return wanted;
    }
    call_doubt_zero(call, wanted);
    return optp_dim_unknown();
}

static void infer_reshape(optp_call *call)
{
    const optp_type *data = optp_input_type(call, 0);
    reshaping r = {data, optp_type_count(data), shape_argument(call, "shape")};
    bool allows_zero = optp_arg_int(call, "allowzero", 0);
    optp_dim dims[OPTP_MAX_RANK], others[OPTP_MAX_RANK];
    int rank = r.target.count, other_count = 0, open_axis = -1, wildcards = 0;
    for (int i = 0; i < rank; i++) {
        optp_dim wanted = r.target.at[i];
        if (!wanted.expr && wanted.offset < 0 && (wanted.offset < -1 || wildcards++))
            optp_reject(call, "the target has a negative length");
        if (!optp_dim_at_most(optp_dim_of(0), wanted))
            dims[i] = optp_dim_unknown();
        else
            dims[i] = allows_zero ? wanted : copied_if_zero(call, &r, i);
        if (optp_dim_is_unknown(dims[i]))
            open_axis = i;
        else
            others[other_count++] = dims[i];
    }
    for (int i = 0; wildcards && !allows_zero && i < other_count; i++)
        optp_require_at_most(call, optp_dim_of(1), others[i]);

    optp_dim known = optp_dim_product(others, other_count);
    if (other_count == rank) {
        optp_require_equal(call, known, r.count);
    } else if (other_count == rank - 1 && (wildcards || optp_dim_is_positive(known))) {
        dims[open_axis] = optp_dim_floor_div(r.count, known);
        if (!dims[open_axis].expr)
            optp_require_equal(call, optp_dim_mul(dims[open_axis], known), r.count);
    }
    optp_set_shape(call, 0, rank, dims);
}

static void infer_flatten(optp_call *call)
{
    optp_set_shape(call, 0, 2, (optp_dim[]){optp_dim_unknown(), optp_dim_unknown()});
    const optp_type *data = optp_input_shape(call, 0);
    int64_t given = optp_arg_int(call, "axis", 1);
    int axis = given == data->rank ? data->rank : optp_axis(call, given, data->rank);
    optp_dim dims[] = {optp_dim_product(data->dims, axis),
                       optp_dim_product(data->dims + axis, data->rank - axis)};
    optp_set_shape(call, 0, 2, dims);
}

// Squeeze and Unsqueeze

// A bit for each axis.
static unsigned axis_set(optp_call *call, optp_ints axes, int rank)
{
    unsigned set = 0;
    for (int i = 0; i < axes.count; i++)
        set |= 1u << optp_axis(call, axes.at[i], rank);
    return set;
}

static unsigned unit_axes(optp_call *call, const optp_type *data)
{
    unsigned set = 0;
    for (int i = 0; i < data->rank; i++) {
        if (optp_dim_is(data->dims[i], 1))
            set |= 1u << i;
        else if (!optp_dim_differ(data->dims[i], optp_dim_of(1)))
            optp_give_up(call, "an axis may or may not be squeezed");
    }
    return set;
}

static void infer_squeeze(optp_call *call)
{
    const optp_type *data = optp_input_shape(call, 0);
    optp_ints axes = optp_arg_ints(call, "axes");
    unsigned squeezed = axes.count ? axis_set(call, axes, data->rank) : unit_axes(call, data);
    if (!axes.count && squeezed && optp_has_arg(call, "axes"))
        optp_give_up(call, "runtimes disagree on an empty list of axes");
    optp_dim dims[OPTP_MAX_RANK];
    int rank = 0;
    for (int i = 0; i < data->rank; i++) {
        if (squeezed >> i & 1)
            optp_require_equal(call, data->dims[i], optp_dim_of(1));
        else
            dims[rank++] = data->dims[i];
    }
    optp_set_shape(call, 0, rank, dims);
}

static void infer_unsqueeze(optp_call *call)
{
    const optp_type *data = optp_input_shape(call, 0);
    optp_ints axes = optp_arg_ints(call, "axes");
    if (axes.count > OPTP_MAX_RANK - data->rank)
        optp_give_up(call, "the rank is too high");
    int rank = data->rank + axes.count;
    unsigned added = axis_set(call, axes, rank);
    if (__builtin_popcount(added) != axes.count)
        optp_reject(call, "an axis is listed twice");
    optp_dim dims[OPTP_MAX_RANK];
    for (int i = 0, next = 0; i < rank; i++)
        dims[i] = added >> i & 1 ? optp_dim_of(1) : data->dims[next++];
    optp_set_shape(call, 0, rank, dims);
}

static void infer_identity(optp_call *call)
{
    optp_set_type(call, 0, optp_input_type(call, 0));
}

static void compute_identity(optp_call *call)
{
    optp_set_output(call, 0, optp_input(call, 0));
}

// Shape and Size

static int clamped_axis(int64_t axis, int rank)
{
    axis += axis < 0 ? rank : 0;
    return axis < 0 ? 0 : axis > rank ? rank : (int)axis;
}

static void infer_shape(optp_call *call)
{
    optp_set_shape(call, 0, 1, (optp_dim[]){optp_dim_unknown()});
    const optp_type *data = optp_input_shape(call, 0);
    int start = clamped_axis(optp_arg_int(call, "start", 0), data->rank);
    int end = clamped_axis(optp_arg_int(call, "end", data->rank), data->rank);
    optp_set_shape(call, 0, 1, (optp_dim[]){optp_dim_of(end > start ? end - start : 0)});
    optp_set_elements(call, 0, data->dims + start);
}

static void infer_size(optp_call *call)
{
    optp_set_shape(call, 0, 0, NULL);
    optp_set_elements(call, 0, (optp_dim[]){optp_type_count(optp_input_type(call, 0))});
}

static void compute_stated_elements(optp_call *call)
{
    if (optp_has_output(call, 0))
        optp_set_output(call, 0, call->results[0].type.contents);
}

// Constant and ConstantOfShape

// Whichever form the value has, it is the only attribute.
static const optp_tensor *constant_value(optp_call *call)
{
    const optp_node *node = optp_call_node(call);
    if (node->attribute_count != 1)
        optp_give_up(call, "it does not have exactly one value");
    return optp_arg(call, node->attributes[0].name);
}

static void infer_constant(optp_call *call)
{
    optp_set_type(call, 0, optp_type_of_tensor(call_scratch(call), constant_value(call)));
}

static void compute_constant(optp_call *call)
{
    optp_set_output(call, 0, constant_value(call));
}

static void require_lengths(optp_call *call, optp_dims shape)
{
    for (int i = 0; i < shape.count; i++)
        optp_require_at_most(call, optp_dim_of(0), shape.at[i]);
}

static void infer_constant_of_shape(optp_call *call)
{
    const optp_tensor *value = optp_has_arg(call, "value") ? optp_arg(call, "value") : NULL;
    optp_set_dtype(call, 0, value ? value->dtype : OPTP_FLOAT);
    if (value && value->count != 1)
        optp_give_up(call, "the value is not one element");
    optp_dims shape = shape_argument(call, "input");
    require_lengths(call, shape);
    optp_set_shape(call, 0, shape.count, shape.at);
}

static void compute_constant_of_shape(optp_call *call)
{
    optp_tensor *result = optp_output(call, 0);
    if (result && optp_has_arg(call, "value"))
        copy_broadcast(result,
                       optp_tensor_reshaped(call_scratch(call), optp_arg(call, "value"), 0, NULL));
}

// Expand

static void infer_expand(optp_call *call)
{
    const optp_type *data = optp_input_shape(call, 0);
    optp_dims shape = shape_argument(call, "shape");
    for (int i = 0; i < shape.count; i++)
        if (!shape.at[i].expr && shape.at[i].offset < 0)
            optp_give_up(call, "the target has a negative length");
    optp_dim dims[OPTP_MAX_RANK];
    int rank = 0;
    optp_broadcast(call, &rank, dims, data->rank, data->dims);
    optp_broadcast(call, &rank, dims, shape.count, shape.at);
    optp_set_shape(call, 0, rank, dims);
}

static void compute_expand(optp_call *call)
{
    optp_tensor *result = optp_output(call, 0);
    if (result)
        copy_broadcast(result, optp_input(call, 0));
}

// Range

static optp_dim float_range_length(optp_call *call)
{
    double start = optp_arg_float(call, "start", 0), limit = optp_arg_float(call, "limit", 0);
    double delta = optp_arg_float(call, "delta", 1), length = ceil((limit - start) / delta);
    if (!(fabs(length) < 0x1p48))
        optp_give_up(call, "the range has no end");
    optp_dtype dtype = optp_input_type(call, 0)->dtype == OPTP_DOUBLE ? OPTP_DOUBLE : OPTP_FLOAT;
    if (ceil(optp_dtype_round(dtype, optp_dtype_round(dtype, limit - start) / delta)) != length)
        optp_give_up(call, "the length depends on how a runtime rounds");
    return optp_dim_of((int64_t)length);
}

static optp_dim range_argument(optp_call *call, const char *name)
{
    optp_dims scalar = optp_arg_dims(call, name);
    if (scalar.count != 1)
        optp_give_up(call, "an operand is not one element");
    return scalar.at[0];
}

static void infer_range(optp_call *call)
{
    optp_set_shape(call, 0, 1, (optp_dim[]){optp_dim_unknown()});
    optp_dim start = range_argument(call, "start"), limit = range_argument(call, "limit");
    optp_dim delta = range_argument(call, "delta");
    bool is_integer = optp_dtype_is_integer(optp_input_type(call, 0)->dtype);
    optp_dim length = is_integer ? optp_dim_ceil_div(optp_dim_sub(limit, start), delta)
                                 : float_range_length(call);
    length = optp_dim_max(length, optp_dim_of(0));
    optp_set_shape(call, 0, 1, &length);
    if (!is_integer || length.expr || length.offset > OPTP_MAX_CONTENTS)
        return;
    optp_dim elements[OPTP_MAX_CONTENTS];
    for (int i = 0; i < length.offset; i++)
        elements[i] = optp_dim_add(start, optp_dim_mul(delta, optp_dim_of(i)));
    optp_set_elements(call, 0, elements);
}

// Runtimes add the step again and again, and the error of that grows: so it is done here too.
static void fill_float_range(optp_call *call, optp_tensor *result)
{
    optp_dtype sum_dtype = optp_input(call, 0)->dtype == OPTP_DOUBLE ? OPTP_DOUBLE : OPTP_FLOAT;
    double number = optp_arg_float(call, "start", 0), delta = optp_arg_float(call, "delta", 1);
    for (int64_t i = 0; i < result->count; i++) {
        optp_write_floats(result, i, 1, &number);
        number = optp_dtype_round(sum_dtype, number + delta);
    }
}

static void compute_range(optp_call *call)
{
    optp_tensor *result = optp_output(call, 0);
    if (!result)
        return;
    if (optp_dtype_is_float(result->dtype)) {
        fill_float_range(call, result);
        return;
    }
    int64_t start = optp_arg_int(call, "start", 0), delta = optp_arg_int(call, "delta", 1);
    for (int64_t i = 0; i < result->count; i++)
        optp_write_ints(result, i, 1, (int64_t[]){start + i * delta});
}

// clang-format off
OP_FAMILY(reshape,
    {"Reshape", OPTP_RESHAPES, infer_reshape},
    {"Flatten", OPTP_RESHAPES, infer_flatten},
    {"Squeeze", OPTP_RESHAPES, infer_squeeze},
    {"Unsqueeze", OPTP_RESHAPES, infer_unsqueeze},
    {"Identity", OPTP_RESHAPES, infer_identity, compute_identity},
    {"Shape", OPTP_EXACT, infer_shape, compute_stated_elements},
    {"Size", OPTP_EXACT, infer_size, compute_stated_elements},
    {"Constant", OPTP_EXACT, infer_constant, compute_constant},
    {"ConstantOfShape", OPTP_EXACT, infer_constant_of_shape, compute_constant_of_shape},
    {"Expand", OPTP_MOVES_DATA, infer_expand, compute_expand},
    {"Range", 0, infer_range, compute_range});
// clang-format on
