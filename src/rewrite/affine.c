// Constant factors and addends: when they may move, and what they become on the way.
#include "optpipe/affine.h"

#include <math.h>

// A step with more numbers than this is no scale or bias of a layer.
enum { MAX_CHANNELS = 1 << 18 };

enum { MAX_PARTS = 16 };

bool optp_is_wide_float(const optp_value *value)
{
    return optp_is_float(value) && optp_dtype_bits(optp_value_type(value)->dtype) >= 32;
}

// Infinite if it holds a NaN, or is too large to look at.
static double largest_magnitude(const optp_value *constant)
{
    const optp_tensor *tensor = optp_value_constant(constant);
    if (!optp_is_float(constant) || tensor->count > MAX_CHANNELS)
        return INFINITY;
    double largest = 0, block[256];
    for (int64_t first = 0; first < tensor->count; first += OPTP_COUNT(block)) {
        int64_t left = tensor->count - first,
                count = left < OPTP_COUNT(block) ? left : OPTP_COUNT(block);
        optp_read_floats(tensor, first, count, block);
        for (int64_t i = 0; i < count; i++)
            if (!(fabs(block[i]) <= largest))
                largest = isnan(block[i]) ? INFINITY : fabs(block[i]);
    }
    return largest;
}

bool optp_is_mild_factor(const optp_value *constant)
{
    double largest = largest_magnitude(constant);
    return largest >= 0x1p-24 && largest <= 0x1p24;
}

bool optp_is_mild_addend(const optp_value *constant)
{
    return largest_magnitude(constant) <= 0x1p9;
}

static const optp_node *source(const optp_node *node, int index)
{
    return optp_value_producer(optp_node_operand(node, index));
}

static bool has_operand_of(const optp_node *node, const char *op, double number)
{
    return optp_node_is(node, op) && (optp_is_all(optp_node_operand(node, 0), number) ||
                                      optp_is_all(optp_node_operand(node, 1), number));
}

// 1 + Erf(...) or 1 + Tanh(...)
static bool is_gelu_gate(const optp_node *node)
{
    for (int i = 0; i < 2 && has_operand_of(node, "Add", 1); i++)
        if (optp_node_is(source(node, i), "Erf") || optp_node_is(source(node, i), "Tanh"))
            return true;
    return false;
}

static bool applies_gelu_gate(const optp_node *node)
{
    return optp_node_is(node, "Mul") &&
           (is_gelu_gate(source(node, 0)) || is_gelu_gate(source(node, 1)));
}

bool optp_is_part_of_activation(const optp_node *node)
{
    const optp_node *user = optp_value_sole_user(optp_node_result(node, 0));
    if (has_operand_of(node, "Add", 3))
        return optp_node_is_any(user, "Clip|Relu|Max");
    return has_operand_of(node, "Mul", 0.5) &&
           (applies_gelu_gate(node) || applies_gelu_gate(user) ||
            applies_gelu_gate(source(node, 0)) || applies_gelu_gate(source(node, 1)));
}

bool optp_is_softmax_of_rows(const optp_node *node)
{
    if (!optp_node_is(node, "Softmax"))
        return false;
    int64_t axis = optp_node_int(node, "axis", 0);
    return axis == -1 || (axis >= 0 && axis == optp_rank(optp_node_operand(node, 0)) - 1);
}

static void read_arithmetic(optp_rewriter *rw, const optp_node *node, optp_affine *step)
{
    bool x_is_first = optp_node_operand(node, 0) == step->x;
    optp_value *constant = optp_node_operand(node, x_is_first);
    if (!optp_type_broadcasts_into(optp_value_type(constant), optp_value_type(step->x)))
        optp_decline(rw, "the constant may widen the result");
    if (isinf(largest_magnitude(constant)))
        optp_decline(rw, "the constant is large, or not finite floats");
    if (optp_node_is_any(node, "Mul|Div")) {
        step->scale = optp_build(rw, "root(1.0, k)");
    } else if (x_is_first || optp_node_is(node, "Add")) {
        step->shift = optp_build(rw, "root(0.0, k)");
    } else {
        step->scale = optp_build(rw, "-1.0");
        step->shift = constant;
    }
}

static void read_batch_norm(optp_rewriter *rw, optp_affine *step)
{
    step->scale = optp_build(rw, "k = Div(gamma, Sqrt(Add(var, eps))); Along(k, x, 1)");
    step->shift = optp_build(rw, "Along(Sub(beta, Mul(mean, k)), x, 1)");
    if (step->shift &&
        !optp_type_broadcasts_into(optp_value_type(step->shift), optp_value_type(step->x)))
        optp_decline(rw, "the statistics do not fit the channels");
}

// Building gives nothing once the rewrite is declined.
static bool still_stands(optp_rewriter *rw)
{
    return optp_build(rw, "0");
}

bool optp_read_affine(optp_rewriter *rw, optp_value *x, optp_affine *step)
{
    const optp_node *root = optp_root(rw);
    *step = (optp_affine){.x = x};
    if (!optp_is_float(x))
        return optp_decline(rw, "the operand is not a float");
    if (optp_is_part_of_activation(root))
        return optp_decline(rw, "the constant belongs to an activation");
    if (optp_node_is(root, "BatchNormalization"))
        read_batch_norm(rw, step);
    else if (optp_node_is(root, "Neg"))
        step->scale = optp_build(rw, "-1.0");
    else
        read_arithmetic(rw, root, step);
    if (step->scale && !optp_is_mild_factor(step->scale))
        optp_decline(rw, "the factor is extreme");
    return still_stands(rw);
}

bool optp_only_rearranges(const optp_node *node)
{
    return node && (optp_node_is(node, "Transpose") || optp_node_has_trait(node, OPTP_RESHAPES));
}

// The constant's dims with leading ones, up to the rank. False if it does not have that rank.
static bool aligned_dims(const optp_value *constant, int rank, int64_t dims[OPTP_MAX_RANK])
{
    const optp_tensor *tensor = optp_value_constant(constant);
    for (int i = 0; i < rank; i++)
        dims[i] = i < rank - tensor->rank ? 1 : tensor->dims[i - rank + tensor->rank];
    return tensor->rank <= rank;
}

static optp_value *transposed(optp_rewriter *rw, const optp_node *node, int rank, bool forward)
{
    int64_t perm[OPTP_MAX_RANK], order[OPTP_MAX_RANK];
    if (optp_read_perm(node, perm) != rank)
        return NULL;
    for (int i = 0; i < rank; i++)
        order[forward ? i : perm[i]] = forward ? perm[i] : i;
    optp_let_ints(rw, "order", rank, order);
    return optp_build(rw, "Transpose(carried, perm=order)");
}

// The axes from `first` up to `end`.
typedef struct {
    const optp_value *value;
    int first, end;
} span;

static optp_dim count_in(const optp_value *value, int first, int end)
{
    return optp_dim_product(optp_value_type(value)->dims + first, end - first);
}

// Finds the axes of a reshaped value that number its elements as `from` does.
static bool find_same_span(span from, span *to)
{
    optp_dim count = count_in(from.value, from.first, from.end);
    if (!optp_dim_is_constant(count) || count.offset > MAX_CHANNELS)
        return false;
    optp_dim before = count_in(from.value, 0, from.first);
    optp_dim after = count_in(from.value, from.end, optp_rank(from.value));
    int rank = optp_rank(to->value);
    for (to->first = 0; to->first < rank; to->first++)
        for (to->end = to->first + 1; to->end <= rank; to->end++)
            if (optp_dim_equal(count_in(to->value, to->first, to->end), count) &&
                (optp_dim_equal(count_in(to->value, to->end, rank), after) ||
                 optp_dim_equal(count_in(to->value, 0, to->first), before)))
                return true;
    return false;
}

static void let_dims(optp_rewriter *rw, const char *name, span axes)
{
    int64_t dims[OPTP_MAX_RANK];
    for (int i = 0; i < optp_rank(axes.value); i++)
        dims[i] = i >= axes.first && i < axes.end ? optp_length(axes.value, i).offset : 1;
    optp_let_ints(rw, name, optp_rank(axes.value), dims);
}

// The axes along which the constant varies are widened until the other shape has them too.
static optp_value *reshaped(optp_rewriter *rw, const int64_t *dims, const optp_value *from,
                            const optp_value *to)
{
    int rank = optp_rank(from), first = 0, end = rank;
    while (dims[first] == 1)
        first++;
    while (dims[end - 1] == 1)
        end--;
    for (int extra = 0; extra < rank; extra++) {
        for (int left = 0; left <= extra; left++) {
            span wide = {from, first - left, end + extra - left}, same = {.value = to};
            if (wide.first < 0 || wide.end > rank || !find_same_span(wide, &same))
                continue;
            let_dims(rw, "wide", wide);
            let_dims(rw, "same", same);
            return optp_build(rw, "Reshape(Expand(carried, wide), same)");
        }
    }
    return NULL;
}

static optp_value *carry(optp_rewriter *rw, const optp_node *node, const optp_value *from,
                         const optp_value *to, optp_value *constant)
{
    if (!constant)
        return NULL;
    int64_t dims[OPTP_MAX_RANK], count = optp_value_constant(constant)->count;
    optp_value *moved = NULL;
    optp_let(rw, "carried", constant);
    if (count == 1) {
        moved = optp_build(rw, "Reshape(carried, [])");
    } else if (count && aligned_dims(constant, optp_rank(from), dims)) {
        optp_let_ints(rw, "aligned", optp_rank(from), dims);
        optp_let(rw, "carried", optp_build(rw, "Reshape(carried, aligned)"));
        moved = optp_node_is(node, "Transpose")
                    ? transposed(rw, node, optp_rank(from), optp_value_producer(to) == node)
                    : reshaped(rw, dims, from, to);
    }
    if (!moved)
        optp_decline(rw, "the constant does not line up with the other shape");
    return moved;
}

// The constant for all of a Split's operand: `neutral` but for the one part.
static optp_value *for_whole(optp_rewriter *rw, const optp_value *part, optp_value *constant,
                             double neutral)
{
    if (!constant)
        return NULL;
    const optp_node *split = optp_value_producer(part);
    int rank = optp_rank(part), count = optp_node_result_count(split);
    int64_t dims[OPTP_MAX_RANK], axis[OPTP_MAX_RANK];
    if (optp_read_axes(optp_node_argument(split, "axis"), rank, axis) != 1 ||
        !aligned_dims(constant, rank, dims) || count > MAX_PARTS) {
        optp_decline(rw, "the Split's shapes are not known");
        return NULL;
    }
    optp_value *parts[MAX_PARTS];
    optp_let(rw, "carried", constant);
    optp_let_float(rw, "neutral", neutral);
    for (int i = 0; i < count; i++) {
        optp_dim length = optp_length(optp_node_result(split, i), *axis);
        if (!optp_dim_is_constant(length) ||
            (double)length.offset * (double)optp_value_constant(constant)->count > MAX_CHANNELS)
            optp_decline(rw, "a part's length is unknown or extreme");
        dims[*axis] = length.offset;
        optp_let_ints(rw, "dims", rank, dims);
        parts[i] = optp_build(rw, i == optp_value_index(part) ? "Expand(carried, dims)"
                                                              : "Expand(neutral, dims)");
    }
    optp_let_list(rw, "parts", count, parts);
    optp_let_int(rw, "axis", *axis);
    return optp_build(rw, "Concat(*parts, axis=axis)");
}

bool optp_carry_affine(optp_rewriter *rw, const optp_node *node, optp_value *to, optp_affine *step)
{
    if (optp_node_is(node, "Split"))
        *step = (optp_affine){to, for_whole(rw, step->x, step->scale, 1),
                              for_whole(rw, step->x, step->shift, 0)};
    else
        *step = (optp_affine){to, carry(rw, node, step->x, to, step->scale),
                              carry(rw, node, step->x, to, step->shift)};
    return still_stands(rw);
}

static void let_vector(optp_rewriter *rw, const char *name, optp_value *constant, int rank,
                       int axis, int64_t length)
{
    if (!constant)
        return;
    int64_t dims[OPTP_MAX_RANK], count = optp_value_constant(constant)->count;
    if (count != 1 && !(count == length && aligned_dims(constant, rank, dims) && axis < rank &&
                        axis >= -rank && dims[axis < 0 ? axis + rank : axis] == count))
        optp_decline(rw, "the constant varies along another axis than the channels");
    optp_let(rw, "carried", constant);
    optp_let(rw, name, optp_build(rw, "Expand(Reshape(carried, [-1]), channels)"));
}

bool optp_let_channels(optp_rewriter *rw, const optp_affine *step, int axis, int64_t length)
{
    if (length < 1 || length > MAX_CHANNELS)
        return optp_decline(rw, "the number of channels is unknown or extreme");
    optp_let_ints(rw, "channels", 1, &length);
    let_vector(rw, "scale", step->scale ? step->scale : optp_build(rw, "1.0"), optp_rank(step->x),
               axis, length);
    let_vector(rw, "shift", step->shift ? step->shift : optp_build(rw, "0.0"), optp_rank(step->x),
               axis, length);
    return still_stands(rw);
}
