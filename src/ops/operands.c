// Shapes under construction, and checked access to operands and arguments.
#include "ops/operands.h"

#include "infer/call.h"

dim_list dims_of_type(optp_call *call, const optp_type *type)
{
    dim_list shape = {0};
    append_dims(call, &shape, type->dims, type->rank);
    return shape;
}

dim_list dims_of_input(optp_call *call, int index)
{
    return dims_of_type(call, optp_input_shape(call, index));
}

dim_list unknown_dims(optp_call *call, int64_t rank)
{
    dim_list shape = {0};
    while (shape.rank < rank)
        insert_dim(call, &shape, shape.rank, optp_dim_unknown());
    return shape;
}

void append_dims(optp_call *call, dim_list *shape, const optp_dim *dims, int count)
{
    for (int i = 0; i < count; i++)
        insert_dim(call, shape, shape->rank, dims[i]);
}

void insert_dim(optp_call *call, dim_list *shape, int axis, optp_dim dim)
{
    if (shape->rank == OPTP_MAX_RANK)
        optp_give_up(call, "the rank is too high");
    for (int i = shape->rank++; i > axis; i--)
        shape->dims[i] = shape->dims[i - 1];
    shape->dims[axis] = dim;
}

void remove_dim(dim_list *shape, int axis)
{
    shape->rank--;
    for (int i = axis; i < shape->rank; i++)
        shape->dims[i] = shape->dims[i + 1];
}

void set_dims(optp_call *call, int index, const dim_list *shape)
{
    optp_set_shape(call, index, shape->rank, shape->dims);
}

void infer_like_input(optp_call *call)
{
    const optp_type *type = optp_input_shape(call, 0);
    optp_set_shape(call, 0, type->rank, type->dims);
}

void infer_like_input_as_dtype(optp_call *call)
{
    optp_set_dtype(call, 0, dtype_of_arg(call, "dtype", optp_input_type(call, 0)->dtype));
    infer_like_input(call);
}

dim_list broadcast_inputs(optp_call *call)
{
    dim_list shape = dims_of_input(call, 0);
    for (int i = 1; i < optp_input_count(call); i++) {
        const optp_type *other = optp_input_shape(call, i);
        optp_broadcast(call, &shape.rank, shape.dims, other->rank, other->dims);
    }
    return shape;
}

void infer_broadcast(optp_call *call)
{
    dim_list shape = broadcast_inputs(call);
    set_dims(call, 0, &shape);
}

bool is_ranked_tensor(const optp_type *type)
{
    return type->kind == OPTP_TYPE_TENSOR && type->rank >= 0 && type->rank <= OPTP_MAX_RANK;
}

bool is_never_negative(optp_dim dim)
{
    return optp_dim_at_most(optp_dim_of(0), dim);
}

bool arg_is_settled(optp_call *call, const char *name)
{
    return !optp_has_arg(call, name) || optp_type_constant(optp_arg_type(call, name));
}

bool arg_has_known_count(optp_call *call, const char *name)
{
    return !optp_has_arg(call, name) || optp_type_is_static(optp_arg_type(call, name));
}

optp_dim arg_scalar(optp_call *call, const char *name)
{
    return sole_element(optp_arg_type(call, name));
}

optp_dim sole_element(const optp_type *type)
{
    return type->contents && type->contents->count == 1 ? optp_type_element(type, 0)
                                                        : optp_dim_unknown();
}

int axis_of(optp_call *call, int64_t fallback, int rank)
{
    return optp_axis(call, optp_arg_int(call, "axis", fallback), rank);
}

const int *listed_axes(optp_call *call, int count, int rank)
{
    optp_ints given = optp_arg_ints(call, "axes");
    if (count > rank || (given.count > 0 && given.count != count))
        optp_give_up(call, "the number of axes is wrong");
    int *axes = OPTP_TEMPORARY(call, int, count);
    bool seen[OPTP_MAX_RANK] = {0};
    for (int i = 0; i < count; i++) {
        axes[i] = given.count > 0 ? optp_axis(call, given.at[i], rank) : i;
        if (seen[axes[i]])
            optp_give_up(call, "an axis is listed twice");
        seen[axes[i]] = true;
    }
    return axes;
}

optp_dtype dtype_of_arg(optp_call *call, const char *name, optp_dtype fallback)
{
    if (optp_has_arg(call, name) && optp_arg_type(call, name)->dtype == OPTP_STRING)
        optp_give_up(call, "the dtype is spelled out");
    int64_t dtype = optp_arg_int(call, name, fallback);
    if (dtype < OPTP_UNDEFINED || dtype >= OPTP_DTYPE_COUNT)
        optp_give_up(call, "the dtype is unknown");
    return (optp_dtype)dtype;
}

const optp_tensor *tensor_as(optp_call *call, const optp_tensor *tensor, optp_dtype dtype)
{
    if (tensor->dtype == dtype)
        return tensor;
    if (!optp_dtype_is_float(tensor->dtype) || !optp_dtype_is_float(dtype))
        optp_give_up(call, "the dtypes differ");
    optp_spend(call, (double)tensor->count);
    return optp_tensor_converted(optp_call_arena(call), tensor, dtype);
}

const optp_tensor *input_for(optp_call *call, int index, const optp_tensor *result)
{
    return tensor_as(call, optp_input(call, index), result->dtype);
}

optp_tensor *new_tensor(optp_call *call, optp_dtype dtype, int rank, const int64_t *dims)
{
    enum { STEPS_PER_TENSOR = 200, BYTES_PER_TENSOR = 200 };
    double count = 1;
    for (int axis = 0; axis < rank; axis++)
        count *= dims[axis] > 0 ? (double)dims[axis] : 1;
    double bytes = count * optp_dtype_bits(dtype) / 8;
    optp_spend(call, STEPS_PER_TENSOR + bytes);
    call_spend_bytes(call, BYTES_PER_TENSOR + bytes);
    return optp_tensor_create(optp_call_arena(call), dtype, rank, dims);
}

int64_t wrapped_index(optp_call *call, int64_t index, int64_t length)
{
    if (index < -length || index >= length)
        optp_give_up(call, "an index is out of range");
    return index < 0 ? index + length : index;
}

int64_t *input_ints(optp_call *call, int index)
{
    const optp_tensor *tensor = optp_input(call, index);
    if (!optp_dtype_is_integer(tensor->dtype) && tensor->dtype != OPTP_BOOL)
        optp_give_up(call, "an operand does not hold integers");
    int64_t *items = OPTP_TEMPORARY(call, int64_t, tensor->count);
    optp_read_ints(tensor, 0, tensor->count, items);
    return items;
}

axis_view view_around(const optp_tensor *tensor, int axis)
{
    axis_view view = {0, tensor->dims[axis], 0};
    if (tensor->count == 0)
        return view;
    view.outer = 1;
    for (int i = 0; i < axis; i++)
        view.outer *= tensor->dims[i];
    view.inner = tensor->count / view.outer / view.length;
    return view;
}
