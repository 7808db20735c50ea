// Replaces computed shapes with constants: where inference knows the numbers, and where an op has a
// constant that means "as the input has it". What then feeds nothing else goes with them.
#include "optpipe/pass.h"

static bool reads_only_constants(const optp_node *node)
{
    for (int i = 0; i < optp_node_operand_count(node); i++)
        if (optp_node_operand(node, i) && !optp_value_constant(optp_node_operand(node, i)))
            return false;
    return true;
}

// Folding takes over from here: floats, and whatever reads only constants, are left to it.
OPTP_RULE(known_integers, "any(...)", root)
{
    const optp_node *node = optp_root(rw);
    bool knows_any = false;
    for (int i = 0; i < optp_node_result_count(node); i++) {
        optp_value *result = optp_node_result(node, i);
        const optp_type *type = optp_value_type(result);
        if (!optp_type_constant(type) || type->rounded || !optp_value_use_count(result) ||
            optp_dtype_is_float(type->dtype))
            continue;
        if (!knows_any && reads_only_constants(node))
            break;
        optp_replace(rw, result, optp_constant(rw, type->contents));
        knows_any = true;
    }
    return knows_any ? optp_commit(rw) : optp_decline(rw, "no result follows from shapes alone");
}

static bool replace_with_list(optp_rewriter *rw, int index, int count, const int64_t *items)
{
    optp_arena *arena = optp_scratch(rw);
    optp_dtype dtype = optp_value_type(optp_node_operand(optp_root(rw), index))->dtype;
    const optp_tensor *list = optp_tensor_of_ints(arena, count, items);
    optp_replace_operand(rw, optp_root(rw), index,
                         optp_constant(rw, optp_tensor_converted(arena, list, dtype)));
    return optp_commit(rw);
}

OPTP_RULE(constant_reshape_target, "Reshape(x, target, ...)", root, x, target)
{
    int rank = optp_rank(m.root);
    if (optp_value_constant(m.target) || rank == OPTP_UNRANKED)
        return optp_decline(rw, "the target is constant, or of unknown length");
    bool allows_zero = optp_node_int(optp_root(rw), "allowzero", 0);
    int64_t target[OPTP_MAX_RANK];
    const char *obstacle =
        optp_constant_target(m.x, rank, optp_value_type(m.root)->dims,
                             allows_zero ? NULL : optp_value_type(m.target), target);
    if (obstacle)
        return optp_decline(rw, obstacle);
    if (!allows_zero)
        return replace_with_list(rw, 1, rank, target);
    optp_let_ints(rw, "target", rank, target);
    return optp_emit(rw, "Reshape(x, target)");
}

// A 1 keeps the input's length.
OPTP_RULE(constant_expand_target, "Expand(x, target)", root, x, target)
{
    int rank = optp_rank(m.root);
    if (optp_value_constant(m.target) || rank == OPTP_UNRANKED)
        return optp_decline(rw, "the target is constant, or of unknown length");
    int64_t target[OPTP_MAX_RANK];
    for (int i = 0; i < rank; i++) {
        optp_dim length = optp_length(m.root, i);
        if (length.expr && !optp_dim_equal(length, optp_length(m.x, i - rank)))
            return optp_decline(rw, "an axis is stretched to a length that varies");
        target[i] = length.expr ? 1 : length.offset;
    }
    return replace_with_list(rw, 1, rank, target);
}

// A bound at or past the end is the largest integer, and one shortly before it counts from there.
static bool constant_bound(optp_dim bound, optp_dim length, int64_t largest, int64_t *constant)
{
    optp_dim from_end = optp_dim_sub(bound, length);
    if (!bound.expr)
        *constant = bound.offset;
    else if (optp_dim_at_most(length, bound))
        *constant = largest;
    else if (!from_end.expr && from_end.offset > -largest &&
             optp_dim_at_most(optp_dim_of(0), bound))
        *constant = from_end.offset;
    else
        return false;
    return true;
}

static bool replace_slice_bounds(optp_rewriter *rw, int index)
{
    const optp_node *slice = optp_root(rw);
    const optp_value *x = optp_node_operand(slice, 0), *bounds = optp_node_operand(slice, index);
    const optp_type *type = optp_value_type(bounds);
    if (!type->contents || type->contents->dtype != OPTP_SYMBOLIC)
        return optp_decline(rw, "the bounds are constant, or unknown");
    int64_t axes[OPTP_MAX_RANK], steps[OPTP_MAX_RANK], constants[OPTP_MAX_RANK];
    int count = (int)type->contents->count;
    bool has_axes = optp_node_has_argument(slice, "axes");
    bool has_steps = optp_node_has_argument(slice, "steps");
    if (count > optp_rank(x) ||
        (has_axes &&
         optp_read_axes(optp_node_argument(slice, "axes"), optp_rank(x), axes) != count) ||
        (has_steps && optp_read_list(optp_node_argument(slice, "steps"), count, steps) != count))
        return optp_decline(rw, "the axes or the steps are not known");
    for (int i = 0; i < count; i++) {
        optp_dim bound = optp_type_element(type, i),
                 length = optp_length(x, has_axes ? axes[i] : i);
        if ((bound.expr && has_steps && steps[i] < 0) ||
            !constant_bound(bound, length, type->dtype == OPTP_INT32 ? INT32_MAX : INT64_MAX,
                            &constants[i]))
            return optp_decline(rw, "a bound is at no fixed distance from either end");
    }
    return replace_with_list(rw, index, count, constants);
}

OPTP_RULE(constant_slice_starts, "Slice@10(x, starts, ends, ...)", root)
{
    return replace_slice_bounds(rw, 1);
}

OPTP_RULE(constant_slice_ends, "Slice@10(x, starts, ends, ...)", root)
{
    return replace_slice_bounds(rw, 2);
}

// A runtime works out the scales from the sizes, and whole ones come out exactly.
OPTP_RULE(constant_resize_scales,
          "Resize@11(x, _?, _?, sizes, axes=none, keep_aspect_ratio_policy='stretch', ...)", x,
          sizes)
{
    enum { LARGEST_SCALE = 1024 };
    int rank = optp_rank(m.x);
    const optp_type *sizes = optp_value_type(m.sizes);
    if (optp_value_constant(m.sizes) || rank < 1 || !optp_dim_is(optp_type_count(sizes), rank) ||
        optp_tensor_is_text(optp_node_argument(optp_root(rw), "coordinate_transformation_mode"),
                            "tf_crop_and_resize"))
        return optp_decline(rw, "the sizes are constant or unknown, or the input is cropped");
    optp_tensor *scales = optp_tensor_create(optp_scratch(rw), OPTP_FLOAT, 1, (int64_t[]){rank});
    for (int i = 0; i < rank; i++) {
        optp_dim size = optp_type_element(sizes, i), length = optp_length(m.x, i);
        optp_dim scale = optp_dim_floor_div(size, length);
        if (scale.expr || scale.offset < 1 || scale.offset > LARGEST_SCALE ||
            !optp_dim_equal(optp_dim_mul(scale, length), size))
            return optp_decline(rw, "a size is no whole multiple of the input's length");
        optp_write_ints(scales, i, 1, &scale.offset);
    }
    optp_replace_operand(rw, optp_root(rw), 2, optp_constant(rw, scales));
    optp_replace_operand(rw, optp_root(rw), 3, NULL);
    return optp_commit(rw);
}

OPTP_RULE(cast_like_to_cast, "CastLike(x, like, ...)", like)
{
    optp_dtype dtype = optp_value_type(m.like)->dtype;
    if (dtype == OPTP_UNDEFINED)
        return optp_decline(rw, "the dtype is not known");
    optp_let_int(rw, "dtype", dtype);
    return optp_emit(rw, "Cast(x, to=dtype, ...root)");
}

// A node that is run only for its result's shape need not be, if an operand has that shape.
OPTP_RULE(shape_of_operand, "Shape|Size(x, ...)", x)
{
    const optp_node *producer = optp_value_producer(m.x);
    for (int i = 0; producer && optp_value_sole_user(m.x) && i < optp_node_operand_count(producer);
         i++) {
        optp_value *operand = optp_node_operand(producer, i);
        if (optp_value_type(operand)->kind == OPTP_TYPE_TENSOR &&
            optp_type_same_shape(optp_value_type(operand), optp_value_type(m.x))) {
            optp_replace_operand(rw, optp_root(rw), 0, operand);
            return optp_commit(rw);
        }
    }
    return optp_decline(rw, "the value has another user, or no operand has its shape");
}

OPTP_RULE(part_of_shape, "Gather(Shape@15(x), #indices, ...)", x, indices)
{
    int64_t axes[OPTP_MAX_RANK];
    int count = optp_read_axes(optp_value_constant(m.indices), optp_rank(m.x), axes);
    if (optp_rank(m.indices) != 1 || count < 1)
        return optp_decline(rw, "the indices are not a list of axes");
    for (int i = 1; i < count; i++)
        if (axes[i] != axes[0] + i)
            return optp_decline(rw, "the axes are not adjacent");
    optp_let_int(rw, "first", axes[0]);
    optp_let_int(rw, "last", axes[0] + count);
    return optp_emit(rw, "Shape(x, start=first, end=last)");
}

OPTP_PASS(simplify_shapes, .name = "simplify-shapes", .version = 1,
          .description = "Replaces computed shapes, targets and bounds with constants.",
          .ops = "Reshape 5-25, Expand 8-13, Slice 1-13, CastLike 15-25, Shape 1-25, Size 1-25, "
                 "Gather 1-13, Resize 10-19",
          .rules = OPTP_RULES(&known_integers, &constant_reshape_target, &constant_expand_target,
                              &constant_slice_starts, &constant_slice_ends, &constant_resize_scales,
                              &cast_like_to_cast, &shape_of_operand, &part_of_shape),
          .flags = OPTP_KEEPS_BITS | OPTP_ANY_FORMAT);
