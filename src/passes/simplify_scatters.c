// Undoes the ScatterNDs that exporters write for assignments to slices. One that overwrites all of
// a tensor is its updates, and some that overwrite runs of one axis are a Concat.
#include "optpipe/pass.h"

enum { MAX_WRITES = 16 };

// An assignment of `updates` to a run of one axis, and to all of the others.
typedef struct {
    optp_value *updates;
    int axis;
    int64_t start, end;
} assignment;

// Whether the tuples list the box from the first of them to the last, in order.
static bool read_box(const optp_tensor *indices, int width, int64_t *low, int64_t *high)
{
    int64_t expected[OPTP_MAX_RANK], tuple[OPTP_MAX_RANK];
    optp_read_ints(indices, 0, width, low);
    optp_read_ints(indices, 0, width, expected);
    optp_read_ints(indices, indices->count - width, width, high);
    for (int64_t at = width; at < indices->count; at += width) {
        int axis = width - 1;
        for (; axis >= 0 && expected[axis] >= high[axis]; axis--)
            expected[axis] = low[axis];
        if (axis < 0)
            return false;
        expected[axis]++;
        optp_read_ints(indices, at, width, tuple);
        for (int i = 0; i < width; i++)
            if (tuple[i] != expected[i])
                return false;
    }
    return true;
}

static bool read_assignment(const optp_node *node, assignment *a)
{
    if (!optp_node_is(node, "ScatterND") ||
        (optp_node_has_argument(node, "reduction") &&
         !optp_tensor_is_text(optp_node_argument(node, "reduction"), "none")))
        return false;
    const optp_value *data = optp_node_operand(node, 0);
    const optp_tensor *indices = optp_value_constant(optp_node_operand(node, 1));
    int64_t low[OPTP_MAX_RANK], high[OPTP_MAX_RANK];
    if (!indices || indices->dtype != OPTP_INT64 || !indices->count || !indices->rank)
        return false;
    int64_t width = indices->dims[indices->rank - 1];
    if (width > optp_rank(data) || !read_box(indices, (int)width, low, high))
        return false;
    int partial = 0;
    for (int axis = 0; axis < width; axis++) {
        optp_dim length = optp_length(data, axis);
        if (!optp_dim_is_constant(length) || low[axis] < 0 || high[axis] >= length.offset)
            return false;
        bool is_partial = high[axis] - low[axis] + 1 < length.offset;
        if (is_partial || !axis)
            *a = (assignment){optp_node_operand(node, 2), axis, low[axis], high[axis] + 1};
        partial += is_partial;
    }
    return partial <= 1;
}

OPTP_RULE(scatter_every_row, "ScatterND(data, indices, updates)", data, indices, updates)
{
    if (!optp_tuples_count_up(m.indices, m.data))
        return optp_decline(rw, "the indices are not those of every row, in order");
    return optp_emit_reshaped(rw, m.updates);
}

// The assignments that end in the root, in the order of their runs, and what they are made to.
typedef struct {
    assignment writes[MAX_WRITES];
    int count;
    optp_value *base;
} assignments;

static bool add_if_apart(assignments *all, assignment a)
{
    for (int i = 0; i < all->count; i++)
        if (a.axis != all->writes[i].axis ||
            (a.start < all->writes[i].end && all->writes[i].start < a.end))
            return false;
    int at = all->count++;
    for (; at && all->writes[at - 1].start > a.start; at--)
        all->writes[at] = all->writes[at - 1];
    all->writes[at] = a;
    return true;
}

static assignments find_assignments(optp_value *result)
{
    assignments all = {.base = result};
    assignment a;
    while (all.count < MAX_WRITES && optp_value_region(all.base) == optp_value_region(result) &&
           (!all.count || optp_value_sole_user(all.base)) &&
           read_assignment(optp_value_producer(all.base), &a) && add_if_apart(&all, a))
        all.base = optp_node_operand(optp_value_producer(all.base), 0);
    return all;
}

static optp_value *shaped_updates(optp_rewriter *rw, const optp_value *base, assignment a)
{
    optp_dim dims[OPTP_MAX_RANK];
    for (int i = 0; i < optp_rank(base); i++)
        dims[i] = i == a.axis ? optp_dim_of(a.end - a.start) : optp_length(base, i);
    return optp_reshape(rw, a.updates, optp_rank(base), dims);
}

OPTP_RULE(scatters_to_concat, "ScatterND(_, #indices, _)", root)
{
    assignments all = find_assignments(m.root);
    if (!all.count)
        return optp_decline(rw, "it overwrites no run of one fixed axis");
    int axis = all.writes[0].axis, count = 0, nodes = 0;
    optp_value *parts[2 * MAX_WRITES + 1];
    int64_t reached = 0;
    for (int i = 0; i <= all.count; i++) {
        int64_t next = i < all.count ? all.writes[i].start : optp_length(m.root, axis).offset;
        if (reached < next) {
            parts[count++] = optp_slice_run(rw, all.base, axis, reached, next);
            nodes += !optp_value_constant(all.base);
        }
        if (i < all.count) {
            optp_value *updates = all.writes[i].updates;
            parts[count] = shaped_updates(rw, all.base, all.writes[i]);
            nodes += parts[count++] != updates && !optp_value_constant(updates);
            reached = all.writes[i].end;
        }
    }
    if (nodes + (count > 1) > all.count)
        return optp_decline(rw, "Slices and a Concat would be more nodes");
    optp_let_list(rw, "parts", count, parts);
    optp_let(rw, "part", parts[0]);
    optp_let_int(rw, "axis", axis);
    return optp_emit(rw, count > 1 ? "Concat(*parts, axis=axis)" : "part");
}

OPTP_RULE(slice_beside_scatter, "Slice(written:&ScatterND(data, #indices, _), ...)", written, data)
{
    optp_cut cuts[OPTP_MAX_RANK];
    assignment a;
    if (optp_read_cuts(optp_root(rw), cuts) < 0 ||
        !read_assignment(optp_value_producer(m.written), &a) || cuts[a.axis].step < 0 ||
        (cuts[a.axis].start < a.end && a.start < cuts[a.axis].end))
        return optp_decline(rw, "it may take something that was overwritten");
    optp_replace_operand(rw, optp_root(rw), 0, m.data);
    return optp_commit(rw);
}

OPTP_PASS(simplify_scatters, .name = "simplify-scatters", .version = 1,
          .description = "Replaces ScatterNDs that overwrite a whole tensor, or runs of one axis.",
          .ops = "ScatterND 11-29, Slice 1-13",
          .rules = OPTP_RULES(&scatter_every_row, &scatters_to_concat, &slice_beside_scatter),
          .flags = OPTP_KEEPS_BITS);
