// Ops that reorder or repeat all of a tensor's elements.
#include "ops/deferred.h"
#include "ops/operands.h"
#include "ops/strided.h"

static void find_permutation(optp_call *call, int rank, int64_t *perm)
{
    optp_ints given = optp_arg_ints(call, "perm");
    if (optp_has_arg(call, "perm") && given.count != rank)
        optp_give_up(call, "perm does not list every axis");
    bool seen[OPTP_MAX_RANK] = {0};
    for (int i = 0; i < rank; i++) {
        perm[i] = given.count > 0 ? given.at[i] : rank - 1 - i;
        if (perm[i] < 0 || perm[i] >= rank || seen[perm[i]])
            optp_give_up(call, "perm is no permutation");
        seen[perm[i]] = true;
    }
}

static void infer_transpose(optp_call *call)
{
    bool only_perm_tells =
        !is_ranked_tensor(optp_input_type(call, 0)) && optp_has_arg(call, "perm");
    dim_list input = only_perm_tells ? unknown_dims(call, optp_arg_ints(call, "perm").count)
                                     : dims_of_input(call, 0);
    int64_t perm[OPTP_MAX_RANK];
    find_permutation(call, input.rank, perm);
    dim_list shape = {input.rank};
    for (int i = 0; i < input.rank; i++)
        shape.dims[i] = input.dims[perm[i]];
    set_dims(call, 0, &shape);
}

static void compute_transpose(optp_call *call)
{
    int64_t perm[OPTP_MAX_RANK];
    find_permutation(call, optp_input(call, 0)->rank, perm);
    const optp_tensor *deferred = defer_transpose(call, perm);
    if (deferred) {
        optp_set_output(call, 0, deferred);
        return;
    }
    optp_tensor *result = optp_output(call, 0);
    const optp_tensor *input = input_for(call, 0, result);
    copy_transposed(result, input, input->rank, input->dims, perm);
}

static void infer_tile(optp_call *call)
{
    dim_list shape = dims_of_input(call, 0);
    if (!optp_has_arg(call, "repeats") || !arg_has_known_count(call, "repeats")) {
        shape = unknown_dims(call, shape.rank);
    } else {
        optp_dims repeats = optp_arg_dims(call, "repeats");
        if (repeats.count != shape.rank)
            optp_give_up(call, "there is not one count for each axis");
        for (int i = 0; i < shape.rank; i++) {
            if (optp_dim_at_most(repeats.at[i], optp_dim_of(-1)))
                optp_give_up(call, "a count is negative");
            shape.dims[i] = optp_dim_mul(shape.dims[i], repeats.at[i]);
        }
    }
    set_dims(call, 0, &shape);
}

// Each axis of the result is split into which copy it is, and the place in that copy.
static void compute_tile(optp_call *call)
{
    optp_tensor *result = optp_output(call, 0);
    const optp_tensor *input = input_for(call, 0, result);
    if (result->count == 0)
        return;
    int64_t dims[MAX_WALK_RANK] = {0};
    strided_layout dense = dense_layout(input->rank, input->dims), from = {0};
    for (int i = 0; i < input->rank; i++) {
        dims[2 * i] = result->dims[i] / input->dims[i];
        dims[2 * i + 1] = input->dims[i];
        from.strides[2 * i + 1] = dense.strides[i];
    }
    strided_layout to = dense_layout(2 * input->rank, dims);
    copy_strided(result, &to, input, &from, 2 * input->rank, dims);
}

static optp_dim divide_evenly(optp_call *call, optp_dim dim, optp_dim divisor)
{
    optp_dim quotient = optp_dim_floor_div(dim, divisor);
    optp_require_equal(call, optp_dim_mul(quotient, divisor), dim);
    return quotient;
}

static void infer_blocks(optp_call *call, bool to_space)
{
    dim_list shape =
        is_ranked_tensor(optp_input_type(call, 0)) ? dims_of_input(call, 0) : unknown_dims(call, 4);
    optp_dim side = optp_dim_of(optp_arg_int(call, "blocksize", 0));
    if (shape.rank != 4 || side.offset < 1 || side.offset > INT32_MAX)
        optp_give_up(call, "the rank or the block size is wrong");
    for (int axis = 1; axis < 4; axis++) {
        optp_dim factor = axis == 1 ? optp_dim_mul(side, side) : side, *dim = &shape.dims[axis];
        bool shrinks = (axis == 1) == to_space;
        *dim = shrinks ? divide_evenly(call, *dim, factor) : optp_dim_mul(*dim, factor);
    }
    set_dims(call, 0, &shape);
}

static void infer_depth_to_space(optp_call *call)
{
    infer_blocks(call, true);
}

static void infer_space_to_depth(optp_call *call)
{
    infer_blocks(call, false);
}

// Whether the channel is the outer part of the depth, and the place in the block the inner.
static bool channel_comes_first(optp_call *call)
{
    bool first = optp_arg_is(call, "mode", "CRD");
    if (!first && optp_has_arg(call, "mode") && !optp_arg_is(call, "mode", "DCR"))
        optp_give_up(call, "the mode is unknown");
    return first;
}

static void compute_depth_to_space(optp_call *call)
{
    optp_tensor *result = optp_output(call, 0);
    const optp_tensor *input = input_for(call, 0, result);
    int64_t side = optp_arg_int(call, "blocksize", 0), channels = result->dims[1];
    const int64_t *in = input->dims;
    if (channel_comes_first(call))
        copy_transposed(result, input, 6, (int64_t[]){in[0], channels, side, side, in[2], in[3]},
                        (int64_t[]){0, 1, 4, 2, 5, 3});
    else
        copy_transposed(result, input, 6, (int64_t[]){in[0], side, side, channels, in[2], in[3]},
                        (int64_t[]){0, 3, 4, 1, 5, 2});
}

static void compute_space_to_depth(optp_call *call)
{
    static const int64_t channel_first[] = {0, 1, 3, 5, 2, 4}, block_first[] = {0, 3, 5, 1, 2, 4};
    optp_tensor *result = optp_output(call, 0);
    const optp_tensor *input = input_for(call, 0, result);
    int64_t side = optp_arg_int(call, "blocksize", 0);
    int64_t dims[] = {input->dims[0], input->dims[1], result->dims[2], side, result->dims[3], side};
    copy_transposed(result, input, 6, dims,
                    channel_comes_first(call) ? channel_first : block_first);
}

static void compute_reverse_sequence(optp_call *call)
{
    optp_tensor *result = optp_output(call, 0);
    const optp_tensor *input = input_for(call, 0, result);
    int64_t batch_axis = optp_arg_int(call, "batch_axis", 1);
    if (input->rank < 2 || (batch_axis != 0 && batch_axis != 1) ||
        optp_arg_int(call, "time_axis", 0) != 1 - batch_axis ||
        optp_input(call, 1)->count != input->dims[batch_axis])
        optp_give_up(call, "the axes or the lengths are wrong");
    const int64_t *lengths = input_ints(call, 1);
    strided_layout layout = dense_layout(input->rank, input->dims);
    int64_t times = input->dims[1 - batch_axis], time_stride = layout.strides[1 - batch_axis];
    for (int64_t batch = 0; batch < input->dims[batch_axis]; batch++) {
        int64_t length = lengths[batch], first = batch * layout.strides[batch_axis];
        if (length < 0 || length > times)
            optp_give_up(call, "a length is out of range");
        for (int64_t time = 0; result->count > 0 && time < times; time++) {
            int64_t source = time < length ? length - 1 - time : time;
            optp_copy_elements(result, first + time * time_stride, input,
                               first + source * time_stride, layout.strides[1]);
        }
    }
}

#define MOVES (OPTP_MOVES_DATA | OPTP_EXACT)

// clang-format off
OP_FAMILY(rearranging,
    {"Transpose", MOVES, infer_transpose, compute_transpose},
    {"Tile", MOVES, infer_tile, compute_tile},
    {"DepthToSpace", MOVES, infer_depth_to_space, compute_depth_to_space},
    {"SpaceToDepth", MOVES, infer_space_to_depth, compute_space_to_depth},
    {"ReverseSequence", MOVES, infer_like_input, compute_reverse_sequence});
