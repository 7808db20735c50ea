// Widening operands to doubles, rearranging them, and narrowing results.
#include "ops/numbers.h"

#include <math.h>
#include <string.h>

numbers zero_numbers(optp_call *call, int rank, const int64_t *dims)
{
    expect(call, rank <= OPTP_MAX_RANK, "the rank is too high");
    int64_t *own_dims = OPTP_TEMPORARY(call, int64_t, rank);
    double extent = 1;
    bool empty = false;
    for (int i = 0; i < rank; i++) {
        expect(call, dims[i] >= 0, "a dim is negative");
        own_dims[i] = dims[i];
        empty |= dims[i] == 0;
        extent *= dims[i] ? (double)dims[i] : 1;
    }
    // Loops go over the other axes of an empty tensor too, though no memory limits them.
    expect(call, extent <= (empty ? 0x1p30 : 0x1p40), "a tensor is too large");
    optp_spend(call, extent);
    int64_t count = empty ? 0 : (int64_t)extent;
    return (numbers){rank, own_dims, count, OPTP_TEMPORARY(call, double, count)};
}

numbers widened_numbers(optp_call *call, const optp_tensor *tensor)
{
    bool integers = optp_dtype_is_integer(tensor->dtype);
    expect(call, integers || optp_dtype_is_float(tensor->dtype) || tensor->dtype == OPTP_BOOL,
           "an operand does not hold real numbers");
    numbers x = zero_numbers(call, tensor->rank, tensor->dims);
    optp_read_floats(tensor, 0, x.count, x.at);
    expect(call, !integers || largest_magnitude(x) < EXACT_INTEGER_LIMIT,
           "an integer is too large to compute with exactly");
    return x;
}

numbers input_numbers(optp_call *call, int index)
{
    return widened_numbers(call, optp_input(call, index));
}

numbers shaped_input(optp_call *call, int index, double fill, int rank, const int64_t *dims)
{
    if (optp_has_input(call, index)) {
        numbers x = input_numbers(call, index);
        expect(call, x.rank == rank && !memcmp(x.dims, dims, (size_t)rank * sizeof *dims),
               "an operand has the wrong shape");
        return x;
    }
    numbers x = zero_numbers(call, rank, dims);
    for (int64_t i = 0; i < x.count; i++)
        x.at[i] = fill;
    return x;
}

double scalar_input(optp_call *call, int index)
{
    numbers x = input_numbers(call, index);
    expect(call, x.count == 1, "an operand is not a single number");
    return x.at[0];
}

int64_t index_below(optp_call *call, double index, int64_t end)
{
    expect(call, index >= 0 && index < (double)end, "an index is out of range");
    return (int64_t)index;
}

numbers result_numbers(optp_call *call, int index)
{
    const optp_tensor *result = optp_output(call, index);
    expect(call, result, "the node lacks a result");
    return zero_numbers(call, result->rank, result->dims);
}

void store_numbers(optp_call *call, int index, numbers values)
{
    optp_tensor *result = optp_output(call, index);
    if (!result)
        return;
    expect(call, result->count == values.count, "a result has the wrong shape");
    expect(call, optp_dtype_is_float(result->dtype) || optp_dtype_is_integer(result->dtype),
           "a result does not hold real numbers");
    optp_write_floats(result, 0, values.count, values.at);
}

int64_t axis_span(numbers x, int first, int end)
{
    int64_t product = 1;
    for (int axis = first; axis < end; axis++)
        product *= x.dims[axis];
    return product;
}

double largest_magnitude(numbers x)
{
    double largest = 0;
    for (int64_t i = 0; i < x.count; i++)
        largest = fabs(x.at[i]) > largest ? fabs(x.at[i]) : largest;
    return largest;
}

void expect_no_nan(optp_call *call, numbers x)
{
    for (int64_t i = 0; i < x.count; i++)
        expect(call, !isnan(x.at[i]), "runtimes differ on NaN");
}

numbers gather_numbers(optp_call *call, numbers x, const strided_layout *layout, int rank,
                       const int64_t *dims)
{
    numbers y = zero_numbers(call, rank, dims);
    double *to = y.at;
    for (strided_walk w = walk_start(rank, dims, 1, layout); walk_next(&w);)
        for (int64_t i = 0; i < w.length; i++)
            *to++ = x.at[w.at[0] + i * w.step[0]];
    return y;
}

numbers broadcast_numbers(optp_call *call, numbers x, int rank, const int64_t *dims)
{
    expect(call, x.rank <= rank, "an operand does not broadcast");
    bool same = x.rank == rank;
    for (int i = 1; i <= x.rank; i++) {
        bool equal = x.dims[x.rank - i] == dims[rank - i];
        expect(call, equal || x.dims[x.rank - i] == 1, "an operand does not broadcast");
        same &= equal;
    }
    if (same)
        return x;
    strided_layout layout = broadcast_layout(x.rank, x.dims, rank);
    return gather_numbers(call, x, &layout, rank, dims);
}

numbers transposed_numbers(optp_call *call, numbers x, int rank, const int64_t *dims,
                           const int64_t *perm)
{
    strided_layout dense = dense_layout(rank, dims), layout = {0};
    int64_t new_dims[OPTP_MAX_RANK];
    for (int i = 0; i < rank; i++) {
        new_dims[i] = dims[perm[i]];
        layout.strides[i] = dense.strides[perm[i]];
    }
    return gather_numbers(call, x, &layout, rank, new_dims);
}

void add_input(optp_call *call, numbers y, int index, double factor)
{
    if (!optp_has_input(call, index))
        return;
    numbers addend = broadcast_numbers(call, input_numbers(call, index), y.rank, y.dims);
    for (int64_t i = 0; i < y.count; i++)
        y.at[i] += factor * addend.at[i];
}

void add_channel_input(optp_call *call, numbers y, int index)
{
    if (!optp_has_input(call, index))
        return;
    numbers addend = shaped_input(call, index, 0, 1, &y.dims[1]);
    int64_t planes = axis_span(y, 0, 2), plane_size = axis_span(y, 2, y.rank);
    for (int64_t plane = 0; plane < planes; plane++) {
        double number = addend.at[plane % addend.count];
        for (int64_t i = 0; i < plane_size; i++)
            y.at[plane * plane_size + i] += number;
    }
}

void softmax_in_place(double *x, int64_t length, int64_t step, bool logarithm)
{
    double largest = -INFINITY, sum = 0;
    for (int64_t i = 0; i < length; i++)
        largest = x[i * step] > largest ? x[i * step] : largest;
    for (int64_t i = 0; i < length; i++) {
        double shifted = x[i * step] - largest, power = exp(shifted);
        x[i * step] = logarithm ? shifted : power;
        sum += power;
    }
    double log_sum = log(sum);
    for (int64_t i = 0; i < length; i++)
        x[i * step] = logarithm ? x[i * step] - log_sum : x[i * step] / sum;
}
