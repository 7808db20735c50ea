// Proving that computed indices visit every element in order. Exporters build them from Ranges by
// broadcasting, so each is a sum of its own coordinates, with a factor for each axis.
#include "optpipe/movement.h"

enum { MAX_DEPTH = 6 };

// How much the elements rise with each step along an axis, from 0 in the first corner. Axes count
// from the end, and one of length 1 has a slope of 0.
typedef struct {
    optp_dim along[OPTP_MAX_RANK];
} slopes;

static bool find_slopes(const optp_value *value, slopes *found, int depth);

static optp_dim length_from_end(const optp_value *value, int axis)
{
    return axis < optp_rank(value) ? optp_length(value, -1 - axis) : optp_dim_of(1);
}

static slopes counting_slopes(const optp_value *value)
{
    slopes counting = {0};
    optp_dim stride = optp_dim_of(1);
    for (int axis = 0; axis < optp_rank(value); axis++) {
        if (!optp_dim_is(length_from_end(value, axis), 1))
            counting.along[axis] = stride;
        stride = optp_dim_mul(stride, length_from_end(value, axis));
    }
    return counting;
}

static bool are_counting(const slopes *found, const optp_value *value)
{
    slopes counting = counting_slopes(value);
    for (int axis = 0; axis < optp_rank(value); axis++)
        if (!optp_dim_equal(found->along[axis], counting.along[axis]))
            return false;
    return true;
}

static bool constant_slopes(const optp_value *value, slopes *found)
{
    const optp_tensor *constant = optp_value_constant(value);
    if (optp_is_all(value, 0))
        return true;
    for (int64_t i = 0; i < constant->count; i++)
        if (optp_int_at(constant, i) != i)
            return false;
    *found = counting_slopes(value);
    return true;
}

// Adds `factor` times the slopes of an operand that broadcasts into `result`.
static bool add_slopes(slopes *sum, const optp_value *operand, optp_dim factor,
                       const optp_value *result, int depth)
{
    slopes found;
    if (!find_slopes(operand, &found, depth + 1))
        return false;
    for (int axis = 0; axis < optp_rank(operand); axis++) {
        if (!optp_dim_is(found.along[axis], 0) &&
            !optp_dim_equal(length_from_end(operand, axis), length_from_end(result, axis)))
            return false;
        sum->along[axis] = optp_dim_add(sum->along[axis], optp_dim_mul(found.along[axis], factor));
    }
    return true;
}

static bool product_slopes(const optp_node *mul, slopes *found, int depth)
{
    for (int i = 0; i < 2; i++) {
        const optp_type *factor = optp_value_type(optp_node_operand(mul, i));
        if (factor->contents && optp_dim_is(optp_type_count(factor), 1) &&
            !optp_is_all(optp_node_operand(mul, i), 0))
            return add_slopes(found, optp_node_operand(mul, 1 - i), optp_type_element(factor, 0),
                              optp_node_result(mul, 0), depth);
    }
    return optp_is_all(optp_node_operand(mul, 0), 0) || optp_is_all(optp_node_operand(mul, 1), 0);
}

// Counting survives any reshape, and other slopes one that only adds or drops unit axes.
static bool reshaped_slopes(const optp_value *x, const optp_value *result, slopes *found, int depth)
{
    slopes before;
    if (!find_slopes(x, &before, depth + 1))
        return false;
    if (are_counting(&before, x)) {
        *found = counting_slopes(result);
        return true;
    }
    for (int axis = 0, from = 0; axis < optp_rank(result); axis++) {
        if (optp_dim_is(length_from_end(result, axis), 1))
            continue;
        while (from < optp_rank(x) && optp_dim_is(length_from_end(x, from), 1))
            from++;
        if (!optp_dim_equal(length_from_end(x, from), length_from_end(result, axis)))
            return false;
        found->along[axis] = before.along[from++];
    }
    return true;
}

static bool find_slopes(const optp_value *value, slopes *found, int depth)
{
    *found = (slopes){0};
    optp_dtype dtype = optp_value_type(value)->dtype;
    const optp_node *node = optp_value_producer(value);
    if (depth > MAX_DEPTH || optp_rank(value) == OPTP_UNRANKED ||
        (dtype != OPTP_INT64 && dtype != OPTP_INT32))
        return false;
    if (optp_value_constant(value))
        return constant_slopes(value, found);
    if (!node || optp_node_attribute(node, "broadcast"))
        return false;
    const optp_value *x = optp_node_operand(node, 0);
    optp_dim one = optp_dim_of(1);
    if (optp_node_is(node, "Range")) {
        *found = counting_slopes(value);
        return optp_is_all(x, 0) && optp_is_all(optp_node_operand(node, 2), 1);
    }
    if (optp_node_is(node, "Add"))
        return add_slopes(found, x, one, value, depth) &&
               add_slopes(found, optp_node_operand(node, 1), one, value, depth);
    if (optp_node_is(node, "Mul"))
        return product_slopes(node, found, depth);
    if (optp_node_is_any(node, "Expand|Cast"))
        return add_slopes(found, x, one, value, depth);
    return optp_node_has_trait(node, OPTP_RESHAPES) && reshaped_slopes(x, value, found, depth);
}

bool optp_counts_up(const optp_value *indices, optp_dim count)
{
    slopes found;
    return optp_dim_equal(optp_type_count(optp_value_type(indices)), count) &&
           find_slopes(indices, &found, 0) && are_counting(&found, indices);
}

bool optp_tuples_count_up(const optp_value *tuples, const optp_value *data)
{
    if (optp_dim_is(optp_length(tuples, -1), 1))
        return optp_counts_up(tuples, optp_length(data, 0));
    const optp_node *concat = optp_value_producer(tuples);
    if (!optp_node_is(concat, "Concat") || optp_axis_of(concat) != optp_rank(tuples) - 1 ||
        !optp_dim_is(optp_length(tuples, -1), optp_node_operand_count(concat)))
        return false;
    const optp_value *first = optp_node_operand(concat, 0);
    slopes flat = {0};
    optp_dim stride = optp_dim_of(1);
    for (int i = optp_node_operand_count(concat) - 1; i >= 0; i--) {
        const optp_value *part = optp_node_operand(concat, i);
        if (!optp_dim_is(optp_length(part, -1), 1) || !add_slopes(&flat, part, stride, first, 0))
            return false;
        stride = optp_dim_mul(stride, optp_length(data, i));
    }
    return optp_dim_equal(optp_type_count(optp_value_type(first)), stride) &&
           are_counting(&flat, first);
}
