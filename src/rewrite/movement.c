// Reading and staging the ops that only move data.
#include "optpipe/movement.h"

#include <string.h>

// Reshapes

bool optp_has_shape(const optp_value *value, int rank, const optp_dim *dims)
{
    if (rank == OPTP_UNRANKED || optp_rank(value) != rank)
        return false;
    for (int i = 0; i < rank; i++)
        if (!optp_dim_equal(optp_length(value, i), dims[i]))
            return false;
    return true;
}

// One node that changes a shape: a term over "data" and "numbers".
typedef struct {
    const char *term;
    int count;
    int64_t numbers[OPTP_MAX_RANK];
} reshaping;

// Whether `longer` is `shorter` with unit axes added, which are then listed.
static bool list_unit_axes(reshaping *how, int rank, const optp_dim *longer, int short_rank,
                           const optp_dim *shorter)
{
    int matched = 0;
    how->count = 0;
    for (int i = 0; i < rank; i++) {
        if (matched < short_rank && optp_dim_equal(longer[i], shorter[matched]))
            matched++;
        else if (optp_dim_is(longer[i], 1))
            how->numbers[how->count++] = i;
        else
            return false;
    }
    return matched == short_rank;
}

static bool has_wildcard(const optp_type *target, int count)
{
    for (int i = 0; i < count; i++)
        if (optp_dim_is(optp_type_element(target, i), -1))
            return true;
    return false;
}

// A 0 copies the input's length. One other length may be -1, unless the rest could multiply to 0.
const char *optp_constant_target(const optp_value *x, int rank, const optp_dim *dims,
                                 const optp_type *computed, int64_t *target)
{
    int wildcards = 0;
    bool may_be_empty = false, fails_if_empty = computed && has_wildcard(computed, rank);
    for (int i = 0; i < rank; i++) {
        optp_dim asked = computed ? optp_type_element(computed, i) : optp_dim_unknown();
        bool is_fixed = optp_dim_is_constant(dims[i]) && dims[i].offset > 0;
        bool is_copied = optp_dim_equal(dims[i], optp_length(x, i)) || optp_dim_is(asked, 0);
        target[i] = is_fixed ? dims[i].offset : is_copied ? 0 : -1;
        wildcards += target[i] == -1;
        may_be_empty |= target[i] == 0 && !optp_dim_is_positive(dims[i]) &&
                        (!fails_if_empty || optp_dim_is(asked, -1));
    }
    if (wildcards > 1)
        return "several lengths are neither constant nor the input's";
    return wildcards && may_be_empty ? "a -1 would fail on an empty input" : NULL;
}

static bool list_target(reshaping *how, const optp_value *x, int rank, const optp_dim *dims)
{
    how->count = rank;
    return !optp_constant_target(x, rank, dims, NULL, how->numbers);
}

static bool list_flatten_axis(reshaping *how, const optp_value *x, const optp_dim dims[2])
{
    const optp_dim *from = optp_value_type(x)->dims;
    how->count = 1;
    for (int axis = 1, rank = optp_rank(x); axis < rank; axis++) {
        how->numbers[0] = axis;
        if (optp_dim_equal(optp_dim_product(from, axis), dims[0]) &&
            optp_dim_equal(optp_dim_product(from + axis, rank - axis), dims[1]))
            return true;
    }
    return false;
}

static reshaping find_reshaping(const optp_value *x, int rank, const optp_dim *dims)
{
    reshaping how = {0};
    int from_rank = optp_rank(x);
    const optp_dim *from = optp_value_type(x)->dims;
    if (rank < 0 || rank > OPTP_MAX_RANK)
        return how;
    if (optp_has_shape(x, rank, dims))
        how.term = "data";
    else if (from_rank >= 0 && list_unit_axes(&how, rank, dims, from_rank, from))
        how.term = "Unsqueeze(data, axes=numbers)";
    else if (from_rank >= 0 && list_unit_axes(&how, from_rank, from, rank, dims))
        how.term = "Squeeze(data, axes=numbers)";
    else if (list_target(&how, x, rank, dims))
        how.term = "Reshape(data, shape=numbers)";
    else if (rank == 2 && list_flatten_axis(&how, x, dims))
        how.term = "Flatten(data, axis=Squeeze(numbers))";
    return how;
}

bool optp_can_reshape(const optp_value *x, int rank, const optp_dim *dims)
{
    return find_reshaping(x, rank, dims).term;
}

optp_value *optp_reshape(optp_rewriter *rw, optp_value *x, int rank, const optp_dim *dims)
{
    reshaping how = find_reshaping(x, rank, dims);
    if (!x || !how.term) {
        optp_decline(rw, "no constant target gives the shape on every input");
        return NULL;
    }
    optp_let(rw, "data", x);
    optp_let_ints(rw, "numbers", how.count, how.numbers);
    return optp_build(rw, how.term);
}

bool optp_emit_reshaped(optp_rewriter *rw, optp_value *x)
{
    const optp_value *root = optp_node_result(optp_root(rw), 0);
    optp_let(rw, "reshaped", optp_reshape(rw, x, optp_rank(root), optp_value_type(root)->dims));
    return optp_emit(rw, "reshaped");
}

// Reductions

static bool finds_index(const optp_node *node)
{
    return optp_node_is_any(node, "ArgMax|ArgMin");
}

static bool is_reduction(const optp_node *node)
{
    if (!node || optp_node_has_trait(node, OPTP_OPAQUE))
        return false;
    return finds_index(node) || strncmp(optp_op_name(optp_node_op(node)), "Reduce", 6) == 0;
}

unsigned optp_reduced_axes(const optp_node *reduction)
{
    int64_t axes[OPTP_MAX_RANK];
    int rank = optp_rank(optp_node_operand(reduction, 0));
    if (rank > 0 && optp_node_is(reduction, "GlobalAveragePool"))
        return ((1U << rank) - 1) & ~3U;
    bool has_one_axis = finds_index(reduction);
    int count = has_one_axis || optp_node_has_argument(reduction, "axes")
                    ? optp_read_axes(optp_node_argument(reduction, has_one_axis ? "axis" : "axes"),
                                     rank, axes)
                    : 0;
    if (rank > 0 && count == 0 && !optp_node_int(reduction, "noop_with_empty_axes", 0))
        return (1U << rank) - 1;
    unsigned set = 0;
    for (int i = 0; i < count; i++)
        set |= 1U << axes[i];
    return set;
}

bool optp_keepdims_gives(const optp_value *reduced, int rank, const optp_dim *dims)
{
    const optp_node *reduction = optp_value_producer(reduced);
    if (!is_reduction(reduction))
        return false;
    const optp_value *x = optp_node_operand(reduction, 0);
    unsigned axes = optp_reduced_axes(reduction);
    bool keeps = !optp_node_int(reduction, "keepdims", 1);
    int at = 0;
    for (int i = 0; i < optp_rank(x); i++) {
        if (axes >> i & 1 && !keeps)
            continue;
        optp_dim length = axes >> i & 1 ? optp_dim_of(1) : optp_length(x, i);
        if (at >= rank || !optp_dim_equal(dims[at++], length))
            return false;
    }
    return axes && at == rank;
}

optp_value *optp_flip_keepdims(optp_rewriter *rw, optp_value *reduced)
{
    optp_node *reduction = optp_value_producer(reduced);
    optp_erase(rw, reduction);
    optp_let(rw, "reduced", reduced);
    optp_let(rw, "data", optp_node_operand(reduction, 0));
    optp_let_int(rw, "keeps", !optp_node_int(reduction, "keepdims", 1));
    return optp_build(rw, "reduced(data, keepdims=keeps, ...reduced)");
}

// Axes

int optp_axis_of(const optp_node *node)
{
    int64_t axis = optp_node_int(node, "axis", INT64_MAX);
    int rank = optp_rank(optp_node_operand(node, 0));
    if (axis < 0 && rank != OPTP_UNRANKED)
        axis += rank;
    return axis >= 0 && axis < (rank == OPTP_UNRANKED ? OPTP_MAX_RANK : rank) ? (int)axis : -1;
}

// Slices

static int64_t clamped(int64_t bound, int64_t length, int64_t highest)
{
    bound += bound < 0 ? length : 0;
    return bound < 0 ? 0 : bound > highest ? highest : bound;
}

static optp_cut cut_of(int64_t start, int64_t end, int64_t step, optp_dim length)
{
    if (optp_dim_is_constant(length) && length.offset > 0) {
        start = clamped(start, length.offset, length.offset - (step < 0));
        end = step > 0 ? clamped(end, length.offset, length.offset) : end;
    }
    // As in inference, a length that varies is taken to fit 32 bits.
    bool reaches_end = optp_dim_at_most(length, optp_dim_of(end)) ||
                       (!optp_dim_is_constant(length) && end >= INT32_MAX);
    return (optp_cut){start != 0 || step != 1 || !reaches_end, start, end, step};
}

// Leaves `items` alone if the argument is absent.
static bool read_optional_list(const optp_node *node, const char *name, int count, int64_t *items)
{
    return !optp_node_has_argument(node, name) ||
           optp_read_list(optp_node_argument(node, name), count, items) == count;
}

int optp_read_cuts(const optp_node *slice, optp_cut cuts[OPTP_MAX_RANK])
{
    int64_t starts[OPTP_MAX_RANK], ends[OPTP_MAX_RANK], axes[OPTP_MAX_RANK], steps[OPTP_MAX_RANK];
    if (!optp_node_is(slice, "Slice"))
        return -1;
    for (int i = 0; i < OPTP_MAX_RANK; i++) {
        cuts[i] = (optp_cut){false, 0, INT64_MAX, 1};
        axes[i] = i;
        steps[i] = 1;
    }
    int count = optp_read_list(optp_node_argument(slice, "starts"), OPTP_MAX_RANK, starts);
    if (count < 0 || optp_read_list(optp_node_argument(slice, "ends"), count, ends) != count ||
        !read_optional_list(slice, "axes", count, axes) ||
        !read_optional_list(slice, "steps", count, steps))
        return -1;
    const optp_value *x = optp_node_operand(slice, 0);
    int rank = optp_rank(x), partial = 0;
    for (int i = 0; i < count; i++) {
        int64_t axis = axes[i] + (axes[i] < 0 && rank > 0 ? rank : 0);
        if (axis < 0 || axis >= (rank < 0 ? OPTP_MAX_RANK : rank) || !steps[i] ||
            cuts[axis].is_partial)
            return -1;
        cuts[axis] = cut_of(starts[i], ends[i], steps[i], optp_length(x, axis));
        partial += cuts[axis].is_partial;
    }
    return partial;
}

int optp_read_run(const optp_node *slice, optp_cut *cut)
{
    optp_cut cuts[OPTP_MAX_RANK];
    if (optp_read_cuts(slice, cuts) != 1)
        return -1;
    int axis = 0;
    while (!cuts[axis].is_partial)
        axis++;
    *cut = cuts[axis];
    return cut->step == 1 ? axis : -1;
}

optp_value *optp_slice(optp_rewriter *rw, optp_value *x, const optp_cut cuts[OPTP_MAX_RANK])
{
    int64_t starts[OPTP_MAX_RANK], ends[OPTP_MAX_RANK], axes[OPTP_MAX_RANK], steps[OPTP_MAX_RANK];
    int count = 0;
    bool skips = false;
    for (int axis = 0; axis < OPTP_MAX_RANK; axis++) {
        if (!cuts[axis].is_partial)
            continue;
        skips |= cuts[axis].step != 1;
        starts[count] = cuts[axis].start;
        ends[count] = cuts[axis].end;
        steps[count] = cuts[axis].step;
        axes[count++] = axis;
    }
    if (!count)
        return x;
    optp_let(rw, "data", x);
    optp_let_ints(rw, "starts", count, starts);
    optp_let_ints(rw, "ends", count, ends);
    optp_let_ints(rw, "axes", count, axes);
    optp_let_ints(rw, "steps", count, steps);
    return optp_build(rw, skips ? "Slice(data, starts=starts, ends=ends, axes=axes, steps=steps)"
                                : "Slice(data, starts=starts, ends=ends, axes=axes)");
}

optp_value *optp_slice_run(optp_rewriter *rw, optp_value *x, int axis, int64_t start, int64_t end)
{
    optp_cut cuts[OPTP_MAX_RANK] = {0};
    cuts[axis] = cut_of(start, end, 1, optp_length(x, axis));
    return optp_slice(rw, x, cuts);
}

bool optp_moves_only_unit_axes(const optp_node *transpose)
{
    int64_t perm[OPTP_MAX_RANK], last = -1;
    const optp_value *x = optp_node_operand(transpose, 0);
    if (optp_read_perm(transpose, perm) < 0 || optp_rank(x) == OPTP_UNRANKED)
        return false;
    for (int i = 0; i < optp_rank(x); i++) {
        if (optp_dim_is(optp_length(x, perm[i]), 1))
            continue;
        if (perm[i] < last)
            return false;
        last = perm[i];
    }
    return true;
}
