// Where and Clip: each element of the result is one of several candidates.
#include <math.h>

#include "ops/symbolic.h"
#include "ops/wide.h"

static optp_dim chosen_element(optp_call *call, const dim_list *shape, int64_t index)
{
    optp_dim condition = broadcast_element(call, 0, shape, index);
    optp_dim yes = broadcast_element(call, 1, shape, index);
    optp_dim no = broadcast_element(call, 2, shape, index);
    if (optp_dim_is_constant(condition))
        return condition.offset ? yes : no;
    return optp_dim_equal(yes, no) ? yes : optp_dim_unknown();
}

static void infer_where(optp_call *call)
{
    set_each_element(call, broadcast_inputs(call), optp_input_type(call, 1)->dtype, chosen_element);
}

static void compute_where(optp_call *call)
{
    optp_tensor *result = optp_output(call, 0);
    const optp_tensor *condition = optp_input(call, 0), *yes = input_for(call, 1, result);
    if (condition->dtype != OPTP_BOOL)
        optp_give_up(call, "the condition is not boolean");
    copy_broadcast(result, input_for(call, 2, result));

    const unsigned char *holds = optp_tensor_bytes(condition);
    strided_layout layouts[] = {dense_layout(result->rank, result->dims),
                                broadcast_layout(condition->rank, condition->dims, result->rank),
                                broadcast_layout(yes->rank, yes->dims, result->rank)};
    for (strided_walk w = walk_start(result->rank, result->dims, 3, layouts); walk_next(&w);)
        for (int64_t i = 0; i < w.length; i++)
            if (holds[w.at[1] + i * w.step[1]])
                optp_copy_elements(result, w.at[0] + i, yes, w.at[2] + i * w.step[2], 1);
}

static optp_dim clipped_element(optp_call *call, const dim_list *shape, int64_t index)
{
    optp_dim x = broadcast_element(call, 0, shape, index);
    if (optp_has_input(call, 1))
        x = optp_dim_max(x, broadcast_element(call, 1, shape, index));
    return optp_has_input(call, 2) ? optp_dim_min(x, broadcast_element(call, 2, shape, index)) : x;
}

static void infer_clip(optp_call *call)
{
    set_each_element(call, dims_of_input(call, 0), optp_input_type(call, 0)->dtype,
                     clipped_element);
}

// `beyond` is the infinity that the bound keeps out.
static void clip_block(const number_kind *kind, const char *name, const operation *op,
                       double beyond, wide_number *block, int count)
{
    optp_call *call = kind->call;
    if (!optp_has_arg(call, name)) {
        for (int i = 0; kind->is_real && i < count; i++)
            if (block[i].real == beyond)
                optp_give_up(call, "runtimes differ on whether a missing bound stops infinity");
        return;
    }
    const optp_tensor *given = optp_arg(call, name);
    if (given->count != 1)
        optp_give_up(call, "a bound is not one number");
    wide_number bound;
    read_numbers(kind, given, 0, 1, &bound);
    if (kind->is_real && isnan(bound.real))
        optp_give_up(call, "a bound is NaN");
    for (int i = 0; i < count; i++)
        block[i] = apply_operation(kind, op, block[i], bound);
}

static void compute_clip(optp_call *call)
{
    const optp_tensor *input = optp_input(call, 0);
    optp_tensor *result = optp_output(call, 0);
    number_kind kind = kind_of_dtype(call, input->dtype);
    wide_number block[NUMBER_BLOCK];
    for (int64_t first = 0; first < result->count; first += NUMBER_BLOCK) {
        int count = block_size(first, result->count);
        read_numbers(&kind, input, first, count, block);
        clip_block(&kind, "min", &maximum, -INFINITY, block, count);
        clip_block(&kind, "max", &minimum, INFINITY, block, count);
        write_numbers(&kind, result, first, count, block);
    }
}

// clang-format off
OP_FAMILY(selection,
    {"Where", OPTP_ELEMENTWISE | OPTP_EXACT, infer_where, compute_where},
    {"Clip", OPTP_ELEMENTWISE | OPTP_EXACT, infer_clip, compute_clip});
