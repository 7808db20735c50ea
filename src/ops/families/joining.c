// Concat and Split.
#include "ops/pieces.h"

// How far an operand's other dims can be trusted. ONNX Runtime does not look at the shape of one
// that adds nothing along the axis.
typedef enum { ADDS_NOTHING, MAY_ADD, ADDS } contribution;

static contribution contribution_of(optp_dim length)
{
    return optp_dim_is_positive(length) ? ADDS : optp_dim_is(length, 0) ? ADDS_NOTHING : MAY_ADD;
}

static int plainness(optp_dim dim)
{
    return optp_dim_is_constant(dim) ? 2 : optp_dim_name(dim) != NULL;
}

static void merge_operand(optp_call *call, dim_list *shape, const optp_type *operand, int axis,
                          contribution so_far)
{
    contribution own = contribution_of(operand->dims[axis]);
    for (int i = 0; i < shape->rank; i++) {
        optp_dim *dim = &shape->dims[i], other = operand->dims[i];
        if (i == axis)
            continue;
        if (own == ADDS && so_far == ADDS)
            *dim = optp_require_equal(call, *dim, other);
        else if (own > so_far || (own == so_far && plainness(other) >= plainness(*dim)))
            *dim = other;
    }
}

static void infer_concat(optp_call *call)
{
    int first = 0;
    while (first + 1 < optp_input_count(call) && !is_ranked_tensor(optp_input_type(call, first)))
        first++;
    dim_list shape = dims_of_input(call, first);
    int axis = axis_of(call, 1, shape.rank);
    contribution most = ADDS_NOTHING;
    optp_dim length = optp_dim_of(0);
    for (int k = 0; k < optp_input_count(call); k++) {
        const optp_type *operand = optp_input_type(call, k);
        if (!is_ranked_tensor(operand)) {
            length = optp_dim_unknown();
            continue;
        }
        if (operand->rank != shape.rank)
            optp_give_up(call, "the ranks differ");
        merge_operand(call, &shape, operand, axis, most);
        if (contribution_of(operand->dims[axis]) > most)
            most = contribution_of(operand->dims[axis]);
        length = optp_dim_add(length, operand->dims[axis]);
    }
    shape.dims[axis] = length;
    set_dims(call, 0, &shape);
}

static void compute_concat(optp_call *call)
{
    optp_tensor *result = optp_output(call, 0);
    int axis = axis_of(call, 1, result->rank);
    int64_t first = 0;
    for (int k = 0; k < optp_input_count(call); k++) {
        const optp_tensor *piece = input_for(call, k, result);
        check_piece(call, result, piece, axis);
        copy_along(result, first, piece, 0, piece->dims[axis], axis);
        first += piece->dims[axis];
    }
}

static const optp_dim *listed_lengths(optp_call *call, optp_dims listed, optp_dim whole)
{
    if (listed.count != optp_output_count(call))
        optp_give_up(call, "there is not one length for each result");
    optp_dim total = optp_dim_of(0);
    for (int k = 0; k < listed.count; k++) {
        optp_require_at_most(call, optp_dim_of(0), listed.at[k]);
        total = optp_dim_add(total, listed.at[k]);
    }
    optp_require_equal(call, total, whole);
    return listed.at;
}

static const optp_dim *even_lengths(optp_call *call, optp_dim whole)
{
    int count = optp_output_count(call);
    if (count == 0 || optp_arg_int(call, "num_outputs", count) != count)
        optp_give_up(call, "the number of results is wrong");
    optp_dim parts = optp_dim_of(count), each, last;
    if (optp_has_arg(call, "num_outputs")) {
        each = optp_dim_ceil_div(whole, parts);
        last = optp_dim_sub(whole, optp_dim_mul(each, optp_dim_of(count - 1)));
        optp_require_at_most(call, optp_dim_of(0), last);
    } else {
        each = last = optp_dim_floor_div(whole, parts);
        optp_require_equal(call, optp_dim_mul(each, parts), whole);
    }
    optp_dim *lengths = OPTP_TEMPORARY(call, optp_dim, count);
    for (int k = 0; k < count; k++)
        lengths[k] = k + 1 < count ? each : last;
    return lengths;
}

// NULL if it is not known whether they are listed.
static const optp_dim *split_lengths(optp_call *call, optp_dim whole)
{
    if (!arg_has_known_count(call, "split"))
        return NULL;
    optp_dims listed = optp_arg_dims(call, "split");
    return listed.count > 0 ? listed_lengths(call, listed, whole) : even_lengths(call, whole);
}

static void infer_split(optp_call *call)
{
    dim_list shape = dims_of_input(call, 0);
    int axis = axis_of(call, 0, shape.rank);
    const optp_dim *lengths = split_lengths(call, shape.dims[axis]);
    for (int k = 0; k < optp_output_count(call); k++) {
        shape.dims[axis] = lengths ? lengths[k] : optp_dim_unknown();
        set_dims(call, k, &shape);
    }
}

static void compute_split(optp_call *call)
{
    const optp_tensor *whole = optp_input(call, 0);
    int axis = axis_of(call, 0, whole->rank);
    const optp_dim *lengths = split_lengths(call, optp_dim_of(whole->dims[axis]));
    int64_t first = 0;
    for (int k = 0; k < optp_output_count(call); k++) {
        if (lengths[k].offset > whole->dims[axis] - first)
            optp_give_up(call, "the lengths do not add up");
        optp_tensor *piece = optp_output(call, k);
        if (piece)
            copy_along(piece, 0, input_for(call, 0, piece), first, lengths[k].offset, axis);
        first += lengths[k].offset;
    }
}

// clang-format off
OP_FAMILY(joining,
    {"Concat", OPTP_MOVES_DATA | OPTP_EXACT, infer_concat, compute_concat},
    {"Split", OPTP_MOVES_DATA | OPTP_EXACT, infer_split, compute_split});
