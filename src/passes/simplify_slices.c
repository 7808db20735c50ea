// Takes the shortest way to the elements that a Slice or a Gather picks: past another of its kind,
// or straight from the part of a Concat that holds them.
#include "optpipe/pass.h"

// Each reader of a Concat looks through its parts, so there must not be too many.
enum { MAX_PARTS = 256 };

OPTP_RULE(whole_slice, "Slice(x, steps=steps?, ...)", root, x, steps)
{
    optp_cut cuts[OPTP_MAX_RANK];
    bool keeps_shape = optp_type_same_shape(optp_value_type(m.x), optp_value_type(m.root));
    if (optp_read_cuts(optp_root(rw), cuts) == 0 ||
        (keeps_shape && (!m.steps || optp_is_all(m.steps, 1))))
        return optp_emit(rw, "x");
    return optp_decline(rw, "it may leave something out, or change the order");
}

static bool counts_from_front(optp_cut cut)
{
    return cut.start >= 0 && cut.end >= 0 && cut.step > 0;
}

// Where an index into a cut lies on the whole axis.
static int64_t position_in(optp_cut cut, int64_t index)
{
    return index > (INT64_MAX - cut.start) / cut.step ? INT64_MAX : cut.start + index * cut.step;
}

// Makes `cut` the cut that `next` makes of it.
static bool narrow(optp_cut *cut, optp_cut next)
{
    if (!cut->is_partial || !next.is_partial) {
        *cut = next.is_partial ? next : *cut;
        return true;
    }
    if (!counts_from_front(*cut) || !counts_from_front(next) || next.step > INT32_MAX / cut->step)
        return false;
    int64_t end = position_in(*cut, next.end);
    *cut = (optp_cut){true, position_in(*cut, next.start), end < cut->end ? end : cut->end,
                      cut->step * next.step};
    return true;
}

OPTP_RULE(merge_slices, "Slice(first:&Slice(x, ...), ...)", first, x)
{
    optp_cut cuts[OPTP_MAX_RANK], next[OPTP_MAX_RANK];
    if (optp_read_cuts(optp_value_producer(m.first), cuts) < 0 ||
        optp_read_cuts(optp_root(rw), next) < 0)
        return optp_decline(rw, "the bounds are not constant");
    for (int axis = 0; axis < OPTP_MAX_RANK; axis++)
        if (!narrow(&cuts[axis], next[axis]))
            return optp_decline(rw, "an axis is cut twice, and not from the front");
    optp_let(rw, "merged", optp_slice(rw, m.x, cuts));
    return optp_emit(rw, "merged");
}

// The parts of a Concat that a run of its axis touches, and where they start and end.
typedef struct {
    optp_value *parts[MAX_PARTS];
    int count;
    optp_dim start, end;
} covering;

static bool cover(covering *c, const optp_node *concat, int axis, optp_dim start, optp_dim end)
{
    if (axis < 0 || axis != optp_axis_of(concat) || optp_node_operand_count(concat) > MAX_PARTS)
        return false;
    c->count = 0;
    c->start = c->end = optp_dim_of(0);
    for (int i = 0; i < optp_node_operand_count(concat); i++) {
        optp_value *part = optp_node_operand(concat, i);
        c->end = optp_dim_add(c->end, optp_length(part, axis));
        if (!c->count && optp_dim_at_most(c->end, start))
            c->start = c->end;
        else
            c->parts[c->count++] = part;
        if (c->count && optp_dim_at_most(end, c->end))
            return optp_dim_at_most(c->start, start) && optp_dim_at_most(start, end);
    }
    return false;
}

static optp_dim from_front(int64_t bound, optp_dim length)
{
    if (bound >= INT32_MAX && !optp_dim_is_constant(length))
        return length;
    return optp_dim_add(optp_dim_of(bound), bound < 0 ? length : optp_dim_of(0));
}

OPTP_RULE(slice_of_concat, "Slice(joined:&Concat(_, axis=axis, ...), ...)", joined)
{
    optp_node *concat = optp_value_producer(m.joined);
    optp_cut cut = {0};
    int axis = optp_read_run(optp_root(rw), &cut);
    optp_dim length = optp_length(m.joined, axis);
    optp_dim start = from_front(cut.start, length), end = from_front(cut.end, length);
    covering c;
    if (!cover(&c, concat, axis, start, end))
        return optp_decline(rw, "it takes no known run of the joined axis");
    if (optp_dim_equal(c.start, start) && optp_dim_equal(c.end, end)) {
        optp_let_list(rw, "parts", c.count, c.parts);
        optp_let(rw, "part", c.parts[0]);
        return optp_emit(rw, c.count == 1 ? "part" : "Concat(*parts, axis=axis)");
    }
    start = optp_dim_sub(start, c.start);
    end = optp_dim_sub(end, c.start);
    if (c.count > 1 || !optp_dim_is_constant(start) || !optp_dim_is_constant(end))
        return optp_decline(rw, "it takes neither whole parts nor a fixed run of one");
    optp_let(rw, "part", optp_slice_run(rw, c.parts[0], axis, start.offset, end.offset));
    return optp_emit(rw, "part");
}

// The indices counted from the front of an axis of fixed length, or NULL if one lies outside it.
static int64_t *read_indices(optp_rewriter *rw, const optp_tensor *indices, optp_dim length)
{
    enum { MAX_INDICES = 1 << 16 };
    if (!indices->count || indices->count > MAX_INDICES || !optp_dim_is_constant(length) ||
        !optp_dtype_is_integer(indices->dtype))
        return NULL;
    int64_t *items = OPTP_NEW(optp_scratch(rw), int64_t, indices->count);
    optp_read_ints(indices, 0, indices->count, items);
    for (int64_t i = 0; i < indices->count; i++) {
        items[i] += items[i] < 0 ? length.offset : 0;
        if (items[i] < 0 || items[i] >= length.offset)
            return NULL;
    }
    return items;
}

OPTP_RULE(gather_of_concat, "Gather(joined:&Concat(...), #indices, axis=axis)", joined, indices)
{
    const optp_tensor *indices = optp_value_constant(m.indices);
    int axis = optp_axis_of(optp_root(rw));
    int64_t *items = read_indices(rw, indices, optp_length(m.joined, axis));
    if (!items)
        return optp_decline(rw, "the indices are not within an axis of fixed length");
    int64_t low = items[0], high = items[0];
    for (int64_t i = 0; i < indices->count; i++) {
        low = items[i] < low ? items[i] : low;
        high = items[i] > high ? items[i] : high;
    }
    covering c;
    if (!cover(&c, optp_value_producer(m.joined), axis, optp_dim_of(low), optp_dim_of(high + 1)) ||
        c.count > 1 || !optp_dim_is_constant(c.start))
        return optp_decline(rw, "the indices are not within one part");
    for (int64_t i = 0; i < indices->count; i++)
        items[i] -= c.start.offset;
    optp_tensor *within =
        optp_tensor_create(optp_scratch(rw), OPTP_INT64, indices->rank, indices->dims);
    optp_write_ints(within, 0, within->count, items);
    optp_let(rw, "part", c.parts[0]);
    optp_let_tensor(rw, "within", within);
    return optp_emit(rw, "Gather(part, within, axis=axis)");
}

OPTP_RULE(merge_gathers, "Gather(picked:Gather(x, #first, axis=axis), #second, ...)", picked, first)
{
    int inner = optp_axis_of(optp_value_producer(m.picked)), outer = optp_axis_of(optp_root(rw));
    if (inner < 0 || outer < inner || outer >= inner + optp_rank(m.first))
        return optp_decline(rw, "they pick along different axes");
    optp_let_int(rw, "within", outer - inner);
    return optp_emit(rw, "Gather(x, Gather(first, second, axis=within), axis=axis)");
}

// A Slice copies whole runs at once, and may merge with its neighbours.
OPTP_RULE(gather_to_slice, "Gather(x, #indices, ...)", x, indices)
{
    const optp_tensor *indices = optp_value_constant(m.indices);
    int axis = optp_axis_of(optp_root(rw));
    if (axis < 0 || indices->rank != 1 || indices->count < 2 || optp_value_type(m.x)->contents)
        return optp_decline(rw, "it picks one element, or parts of a shape");
    const int64_t *items = read_indices(rw, indices, optp_length(m.x, axis));
    for (int64_t i = 1; items && i < indices->count; i++)
        if (items[i] <= items[i - 1] || items[i] - items[i - 1] != items[1] - items[0])
            items = NULL;
    if (!items)
        return optp_decline(rw, "the indices do not rise in equal steps");
    optp_cut cuts[OPTP_MAX_RANK] = {0};
    cuts[axis] = (optp_cut){true, items[0], items[indices->count - 1] + 1, items[1] - items[0]};
    optp_let(rw, "run", optp_slice(rw, m.x, cuts));
    return optp_emit(rw, "run");
}

OPTP_PASS(simplify_slices, .name = "simplify-slices", .version = 1,
          .description = "Drops whole Slices, and merges Slices and Gathers with what they read.",
          .ops = "Slice 1-13, Gather 1-13, Concat 4-13",
          .rules = OPTP_RULES(&whole_slice, &merge_slices, &slice_of_concat, &gather_of_concat,
                              &merge_gathers, &gather_to_slice),
          .flags = OPTP_KEEPS_BITS);
