// Makes one Split of the nodes that share out an axis between them. Where each takes one index and
// drops the axis, as with packed queries, keys and values, that axis is first merged into the next,
// so that the parts need no Squeeze.
#include "optpipe/pass.h"

// Any of the readers of a value may look through all the others.
enum { MAX_READERS = 512 };

// Values that hold consecutive runs of an axis of `whole`, and together all of it.
typedef struct {
    optp_value *whole;
    int axis, count;
    optp_value *parts[MAX_READERS];
    int64_t lengths[MAX_READERS];
} partition;

// The axis that a reader takes a run of, with that run; otherwise -1.
typedef int run_reader(const optp_node *node, optp_cut *run);

static int read_pick(const optp_node *node, optp_cut *run)
{
    if (!optp_node_is(node, "Gather") || optp_rank(optp_node_operand(node, 1)) != 0)
        return -1;
    int axis = optp_axis_of(node);
    int64_t index = optp_node_int(node, "indices", INT64_MAX);
    int64_t length = optp_length(optp_node_operand(node, 0), axis).offset;
    if (length < 0 || index < -length || index >= length)
        return -1;
    index += index < 0 ? length : 0;
    *run = (optp_cut){true, index, index + 1, 1};
    return axis;
}

static bool add_next_part(optp_rewriter *rw, partition *p, run_reader *read, int64_t *reached)
{
    OPTP_EACH_USE (use, p->whole) {
        const optp_node *node = optp_use_node(use);
        optp_cut run;
        if (!node || optp_use_index(use) || read(node, &run) != p->axis || run.start != *reached ||
            run.end <= run.start || optp_node_region(node) != optp_node_region(optp_root(rw)))
            continue;
        p->parts[p->count] = optp_node_result(node, 0);
        p->lengths[p->count++] = run.end - run.start;
        *reached = run.end;
        return true;
    }
    return false;
}

// The root must take the first run.
static bool find_partition(optp_rewriter *rw, partition *p, run_reader *read)
{
    optp_cut run;
    p->whole = optp_node_operand(optp_root(rw), 0);
    p->axis = read(optp_root(rw), &run);
    optp_dim length = optp_length(p->whole, p->axis);
    if (p->axis < 0 || run.start || run.end < 1 || !optp_dim_is_constant(length) ||
        optp_value_use_count(p->whole) > MAX_READERS || optp_value_type(p->whole)->contents)
        return false;
    p->parts[0] = optp_node_result(optp_root(rw), 0);
    p->lengths[0] = run.end;
    p->count = 1;
    while (run.end < length.offset)
        if (!add_next_part(rw, p, read, &run.end))
            return false;
    return p->count > 1;
}

static void insert_before_parts(optp_rewriter *rw, const partition *p)
{
    optp_node *first = optp_root(rw);
    for (int i = 0; i < p->count; i++)
        if (optp_node_precedes(optp_value_producer(p->parts[i]), first))
            first = optp_value_producer(p->parts[i]);
    optp_insert_before(rw, first);
}

static bool commit_split(optp_rewriter *rw, const partition *p)
{
    optp_let(rw, "whole", p->whole);
    optp_let_int(rw, "axis", p->axis);
    optp_let_ints(rw, "lengths", p->count, p->lengths);
    const optp_node *split =
        optp_build_node(rw, "Split(whole, split=lengths, axis=axis)", p->count);
    for (int i = 0; split && i < p->count; i++)
        optp_replace(rw, p->parts[i], optp_node_result(split, i));
    return optp_commit(rw);
}

OPTP_RULE(slices_to_split, "Slice(...)", root)
{
    partition p;
    if (!find_partition(rw, &p, optp_read_run))
        return optp_decline(rw, "it is not the first of Slices that share out a fixed axis");
    insert_before_parts(rw, &p);
    return commit_split(rw, &p);
}

// Merges an axis of `x` into the next, whose fixed length each part then takes.
static optp_value *merge_with_next(optp_rewriter *rw, partition *p, optp_value *x, int axis)
{
    optp_dim dims[OPTP_MAX_RANK], next = optp_length(x, axis + 1);
    if (!optp_dim_is_constant(next) || next.offset < 1) {
        optp_decline(rw, "no axis of fixed length follows");
        return NULL;
    }
    for (int i = 0; i < optp_rank(x) - 1; i++)
        dims[i] = optp_length(x, i + (i >= axis));
    dims[axis] = optp_dim_mul(next, optp_length(x, axis));
    for (int i = 0; i < p->count; i++)
        p->lengths[i] = next.offset;
    return optp_reshape(rw, x, optp_rank(x) - 1, dims);
}

// The axes are merged ahead of a Transpose, where they may meet the Reshape that parted them.
static void merge_before_transpose(optp_rewriter *rw, partition *p, optp_value *x, int64_t *perm)
{
    int dropped = (int)perm[p->axis], rank = 0;
    for (int i = 0; i < optp_rank(x); i++) {
        if (perm[i] == dropped + 1)
            p->axis = rank;
        if (perm[i] != dropped)
            perm[rank++] = perm[i] - (perm[i] > dropped);
    }
    optp_let(rw, "merged", merge_with_next(rw, p, x, dropped));
    optp_let_ints(rw, "perm", rank, perm);
    p->whole = optp_build(rw, "Transpose(merged, perm=perm)");
}

// Each part is one index of the axis, without that axis. `readers` of the whole make them.
static bool commit_unstacking(optp_rewriter *rw, partition *p, int readers, int nodes)
{
    int64_t perm[OPTP_MAX_RANK];
    const optp_node *transpose = optp_value_producer(p->whole);
    bool is_transposed = transpose && optp_value_use_count(p->whole) == readers &&
                         optp_node_region(transpose) == optp_node_region(optp_root(rw)) &&
                         optp_read_perm(transpose, perm) == optp_rank(p->whole);
    optp_value *x = is_transposed ? optp_node_operand(transpose, 0) : p->whole;
    bool is_reshaped = optp_node_is(optp_value_producer(x), "Reshape") &&
                       optp_value_use_count(x) == (is_transposed ? 1 : readers);
    if (nodes + is_reshaped <= 2)
        return optp_decline(rw, "a Reshape and a Split would be no fewer nodes");
    insert_before_parts(rw, p);
    if (is_transposed)
        merge_before_transpose(rw, p, x, perm);
    else
        p->whole = merge_with_next(rw, p, x, p->axis);
    return commit_split(rw, p);
}

OPTP_RULE(gathers_to_split, "Gather(_, #index, ...)", root)
{
    partition p;
    if (!find_partition(rw, &p, read_pick))
        return optp_decline(rw, "it is not the first of Gathers that share out a fixed axis");
    return commit_unstacking(rw, &p, p.count, p.count);
}

// Whether the node makes `piece` lose its unit axis, and nothing else.
static bool drops_axis(const optp_node *node, const optp_value *piece, int axis)
{
    optp_dim dims[OPTP_MAX_RANK];
    for (int i = 0; i < optp_rank(piece) - 1; i++)
        dims[i] = optp_length(piece, i + (i >= axis));
    return node && optp_node_has_trait(node, OPTP_RESHAPES) &&
           optp_node_operand(node, 0) == piece && optp_dim_is(optp_length(piece, axis), 1) &&
           optp_has_shape(optp_node_result(node, 0), optp_rank(piece) - 1, dims);
}

OPTP_RULE(split_without_squeezes, "Split(x, ...)", x)
{
    const optp_node *split = optp_root(rw);
    partition p = {m.x, optp_axis_of(split), optp_node_result_count(split)};
    if (p.axis < 0 || p.count > MAX_READERS)
        return optp_decline(rw, "the axis is not known, or there are too many parts");
    for (int i = 0; i < p.count; i++) {
        const optp_value *piece = optp_node_result(split, i);
        const optp_node *squeeze = optp_value_sole_user(piece);
        if (!drops_axis(squeeze, piece, p.axis) ||
            optp_node_region(squeeze) != optp_node_region(split))
            return optp_decline(rw, "a part keeps its axis");
        p.parts[i] = optp_node_result(squeeze, 0);
    }
    return commit_unstacking(rw, &p, 1, p.count + 1);
}

OPTP_PASS(form_splits, .name = "form-splits", .version = 1,
          .description = "Makes one Split of the Slices or Gathers that share out an axis.",
          .ops = "Slice 1-13, Gather 1-13, Split 2-18, Transpose 1-25, Reshape 5-25, Squeeze 1-25",
          .rules = OPTP_RULES(&slices_to_split, &gathers_to_split, &split_without_squeezes),
          .flags = OPTP_KEEPS_BITS);
