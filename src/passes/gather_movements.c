// Makes one Gather of nodes that together only pick and reorder the rows of one tensor: a channel
// shuffle, a roll, repeated heads, a cut into windows. The indices come from running those nodes on
// the rows' numbers. The axes before and after the rows take no part, so their lengths may vary.
#include "optpipe/pass.h"

enum {
    MAX_NODES = 24,
    MAX_READS = 64,
    MAX_ROWS = 4000,    // their indices must fit the growth that one rewrite is allowed
    MIN_ROW_BYTES = 64, // a Gather copies row by row, and is the slower way for shorter ones
    FEW_ROWS = 64,
};

// A node, and the axes of its input that it works on. A reshape works on none.
typedef struct {
    optp_node *node;
    int first, end;
} step;

// Nodes that feed only each other and the root, each listed before those that it reads.
typedef struct {
    step steps[MAX_NODES];
    int count;
    optp_value *reads[MAX_READS]; // the data operands that no step makes, repeats included
    int read_count;
} web;

// Every value of a web is seen as [outer, rows, inner]. In the root's result, the rows are the axes
// from `first` to `end`.
typedef struct {
    optp_dim outer, inner;
    int first, end;
} frame;

static bool works_on(const optp_node *node, int axis)
{
    int64_t perm[OPTP_MAX_RANK];
    optp_cut cuts[OPTP_MAX_RANK];
    if (optp_read_perm(node, perm) > axis)
        return perm[axis] != axis;
    if (optp_read_cuts(node, cuts) >= 0)
        return cuts[axis].is_partial;
    if (optp_node_is_any(node, "Expand|Tile"))
        return !optp_dim_equal(optp_length(optp_node_operand(node, 0), axis),
                               optp_length(optp_node_result(node, 0), axis));
    return axis == optp_axis_of(node);
}

static bool is_fixed_movement(const optp_node *node)
{
    if (optp_node_is(node, "Gather"))
        return optp_value_constant(optp_node_operand(node, 1));
    return optp_node_is_any(node, "Transpose|Slice|Concat|Split|Expand|Tile") &&
           optp_rank(optp_node_operand(node, 0)) == optp_rank(optp_node_result(node, 0));
}

static bool read_step(optp_node *node, step *s)
{
    *s = (step){node};
    if (optp_node_has_trait(node, OPTP_RESHAPES))
        return true;
    for (int axis = optp_rank(optp_node_operand(node, 0)) - 1; axis >= 0; axis--) {
        if (is_fixed_movement(node) && works_on(node, axis)) {
            s->first = axis;
            s->end = s->end ? s->end : axis + 1;
        }
    }
    return s->end > 0;
}

static int data_operand_count(const optp_node *node)
{
    return optp_node_is(node, "Concat") ? optp_node_operand_count(node) : 1;
}

static bool add_step(web *w, optp_node *node)
{
    if (w->count == MAX_NODES || data_operand_count(node) > MAX_READS - w->read_count ||
        !read_step(node, &w->steps[w->count]))
        return false;
    int kept = 0;
    for (int i = 0; i < w->read_count; i++)
        if (optp_value_producer(w->reads[i]) != node)
            w->reads[kept++] = w->reads[i];
    for (int i = 0; i < data_operand_count(node); i++)
        w->reads[kept++] = optp_node_operand(node, i);
    w->read_count = kept;
    w->count++;
    return true;
}

static bool feeds_only(const optp_node *node, const web *w)
{
    int uses = 0;
    for (int i = 0; i < optp_node_result_count(node) && uses <= MAX_READS; i++)
        uses += optp_node_result(node, i) ? optp_value_use_count(optp_node_result(node, i))
                                          : MAX_READS + 1;
    for (int i = 0; i < w->read_count; i++)
        uses -= optp_value_producer(w->reads[i]) == node;
    return uses == 0;
}

static bool grow(web *w)
{
    for (int i = 0; i < w->read_count; i++) {
        optp_node *node = optp_value_producer(w->reads[i]);
        if (node && optp_node_region(node) == optp_node_region(w->steps[0].node) &&
            feeds_only(node, w) && add_step(w, node))
            return true;
    }
    return false;
}

static optp_value *sole_source(const web *w)
{
    for (int i = 1; i < w->read_count; i++)
        if (w->reads[i] != w->reads[0])
            return NULL;
    return w->reads[0];
}

static optp_dim size_of_axes(const optp_value *value, int first, int end)
{
    return optp_dim_product(optp_value_type(value)->dims + first, end - first);
}

// How many times `part` goes into `whole`; 0 unless that is a small, whole, fixed number.
static int64_t multiple(optp_dim whole, optp_dim part)
{
    if (optp_dim_is(part, 0))
        return 0;
    optp_dim times = optp_dim_equal(whole, part) ? optp_dim_of(1) : optp_dim_floor_div(whole, part);
    bool is_small = optp_dim_is_constant(times) && times.offset > 0 && times.offset <= MAX_ROWS;
    return is_small && optp_dim_equal(optp_dim_mul(times, part), whole) ? times.offset : 0;
}

// The dims of the row numbers that stand for an operand or a result of a step. It keeps its rank,
// and so the numbers of its axes. False if the step does not move whole rows.
static bool numbered_dims(const step *s, const optp_value *value, frame f, int64_t *dims)
{
    int rank = optp_rank(value);
    int after = optp_rank(optp_node_operand(s->node, 0)) - s->end, end = rank - after;
    if (rank == OPTP_UNRANKED || end < s->first)
        return false;
    int64_t before = multiple(size_of_axes(value, 0, s->first), f.outer);
    int64_t behind = multiple(size_of_axes(value, end, rank), f.inner);
    int64_t within = multiple(size_of_axes(value, s->first, end), optp_dim_of(1));
    for (int i = 0; i < rank; i++)
        dims[i] = i == s->first - 1         ? before
                  : i < s->first || i > end ? 1
                  : i == end                ? behind
                                            : optp_length(value, i).offset;
    return before && behind && within && before * behind * within <= MAX_ROWS;
}

static bool moves_whole_rows(const web *w, frame f)
{
    int64_t dims[OPTP_MAX_RANK];
    for (const step *s = w->steps; s < w->steps + w->count; s++) {
        for (int i = 0; s->end && i < data_operand_count(s->node); i++)
            if (!numbered_dims(s, optp_node_operand(s->node, i), f, dims))
                return false;
        for (int i = 0; s->end && i < optp_node_result_count(s->node); i++)
            if (!numbered_dims(s, optp_node_result(s->node, i), f, dims))
                return false;
    }
    return true;
}

static bool is_no_slower(const web *w, frame f, const optp_value *root)
{
    int64_t rows = size_of_axes(root, f.first, f.end).offset;
    if (optp_dim_is_constant(f.outer) && f.outer.offset <= FEW_ROWS / rows)
        return true;
    double bytes = optp_dtype_bits(optp_value_type(root)->dtype) / 8.0;
    for (int i = f.end; i < optp_rank(root); i++)
        bytes *=
            optp_dim_is_constant(optp_length(root, i)) ? (double)optp_length(root, i).offset : 1;
    if (bytes >= MIN_ROW_BYTES)
        return true;
    // Shorter rows will do where they are already copied one by one.
    for (const step *s = w->steps; s < w->steps + w->count; s++) {
        const optp_value *x = optp_node_operand(s->node, 0);
        if (s->end && !((rows == 1 || optp_node_is(s->node, "Gather")) &&
                        optp_dim_equal(size_of_axes(x, s->end, optp_rank(x)), f.inner)))
            return false;
    }
    return true;
}

// A way to replace a web: the source, reshaped to `dims`, is gathered along axis `frame.first`.
typedef struct {
    int saved_nodes, step_count;
    optp_value *source;
    frame frame;
    int rank;
    optp_dim dims[OPTP_MAX_RANK];
} plan;

// A reshape that feeds another will merge with it, whatever happens here.
static int lasting_nodes(const web *w)
{
    int count = w->count;
    for (int i = 1; i < w->count; i++) {
        const optp_node *user = optp_value_sole_user(optp_node_result(w->steps[i].node, 0));
        count -= !w->steps[i].end && user && optp_node_has_trait(user, OPTP_RESHAPES);
    }
    return count;
}

static bool fits(const web *w, frame f, const optp_value *root)
{
    return f.first + optp_rank(root) - f.end < OPTP_MAX_RANK &&
           multiple(size_of_axes(root, f.first, f.end), optp_dim_of(1)) &&
           is_no_slower(w, f, root) && moves_whole_rows(w, f);
}

static void consider(plan *best, const web *w, frame f, const optp_value *root)
{
    plan p = {0, w->count, sole_source(w), f};
    int64_t rows =
        multiple(optp_type_count(optp_value_type(p.source)), optp_dim_mul(f.outer, f.inner));
    for (int i = 0; i < f.first; i++)
        p.dims[p.rank++] = optp_length(root, i);
    p.dims[p.rank++] = optp_dim_of(rows);
    for (int i = f.end; i < optp_rank(root); i++)
        p.dims[p.rank++] = optp_length(root, i);
    p.saved_nodes = lasting_nodes(w) - 2 + optp_has_shape(p.source, p.rank, p.dims);
    if (rows && p.saved_nodes > best->saved_nodes && optp_can_reshape(p.source, p.rank, p.dims))
        *best = p;
}

// False if no frame fits, and so none will fit a larger web. Of equal plans, the first stays: the
// one with the longest rows, and then the fewest.
static bool consider_frames(plan *best, const web *w, const optp_value *root)
{
    bool any_fits = false;
    for (int end = 0, rank = optp_rank(root); end <= rank; end++) {
        for (int first = end; first >= 0; first--) {
            frame f = {size_of_axes(root, 0, first), size_of_axes(root, end, rank), first, end};
            if (fits(w, f, root)) {
                consider(best, w, f, root);
                any_fits = true;
            }
        }
    }
    return any_fits;
}

static plan find_plan(web *w, const optp_value *root)
{
    plan best = {0};
    bool moves = w->steps[0].end;
    while (grow(w)) {
        moves |= w->steps[w->count - 1].end > 0;
        if (moves && sole_source(w) && !consider_frames(&best, w, root))
            break;
    }
    return best;
}

// The row numbers that each value holds, as far as the web has been run.
typedef struct {
    optp_rewriter *rw;
    optp_map *numbers;
    frame frame;
} trace;

static void record(trace *t, const optp_value *value, const optp_tensor *numbers)
{
    *optp_map_slot(t->numbers, &value, sizeof value) = (void *)numbers;
}

static const optp_tensor *numbers_of(const trace *t, const optp_value *value)
{
    return optp_map_get(t->numbers, &value, sizeof value);
}

static optp_value *numbered_operand(const trace *t, const step *s, int index)
{
    int64_t dims[OPTP_MAX_RANK];
    const optp_value *operand = optp_node_operand(s->node, index);
    numbered_dims(s, operand, t->frame, dims);
    return optp_constant(t->rw, optp_tensor_reshaped(optp_scratch(t->rw), numbers_of(t, operand),
                                                     optp_rank(operand), dims));
}

// Terms over constants are folded, which is all that it takes to run a step. `offset` is where the
// result starts, if it is one of a Split's.
static optp_value *run_step(const trace *t, const step *s, const optp_value *result, int64_t offset)
{
    optp_rewriter *rw = t->rw;
    optp_value *parts[MAX_READS] = {0};
    int64_t list[OPTP_MAX_RANK];
    optp_cut cuts[OPTP_MAX_RANK];
    for (int i = 0; i < data_operand_count(s->node); i++)
        parts[i] = numbered_operand(t, s, i);
    if (optp_node_is(s->node, "Slice"))
        return optp_read_cuts(s->node, cuts) > 0 ? optp_slice(rw, parts[0], cuts) : NULL;
    if (optp_node_is(s->node, "Split"))
        return optp_slice_run(rw, parts[0], s->first, offset,
                              offset + optp_length(result, s->first).offset);
    optp_let_list(rw, "parts", data_operand_count(s->node), parts);
    optp_let_int(rw, "axis", s->first);
    optp_let(rw, "indices", optp_node_operand(s->node, 1));
    if (optp_node_is(s->node, "Concat"))
        return optp_build(rw, "Concat(*parts, axis=axis)");
    if (optp_node_is(s->node, "Gather"))
        return optp_build(rw, "Gather(*parts, indices, axis=axis)");
    if (optp_node_is(s->node, "Transpose")) {
        int rank = optp_read_perm(s->node, list);
        optp_let_ints(rw, "perm", rank, list);
        return optp_build(rw, "Transpose(*parts, perm=perm)");
    }
    numbered_dims(s, result, t->frame, list);
    for (int i = 0; i < optp_rank(result); i++)
        list[i] /= optp_length(parts[0], i).offset;
    optp_let_ints(rw, "repeats", optp_rank(result), list);
    return optp_build(rw, "Tile(*parts, repeats)");
}

static const optp_tensor *trace_rows(optp_rewriter *rw, const web *w, const plan *p)
{
    trace t = {rw, optp_map_create(optp_scratch(rw)), p->frame};
    int64_t rows = p->dims[p->frame.first].offset;
    optp_tensor *start = optp_tensor_create(optp_scratch(rw), OPTP_INT64, 1, &rows);
    for (int64_t i = 0; i < rows; i++)
        optp_write_ints(start, i, 1, &i);
    record(&t, p->source, start);
    for (int i = p->step_count - 1; i >= 0; i--) {
        const step *s = &w->steps[i];
        int64_t offset = 0;
        for (int j = 0; j < optp_node_result_count(s->node); j++) {
            const optp_value *result = optp_node_result(s->node, j);
            const optp_tensor *numbers = s->end
                                             ? optp_value_constant(run_step(&t, s, result, offset))
                                             : numbers_of(&t, optp_node_operand(s->node, 0));
            if (!numbers)
                return NULL;
            record(&t, result, numbers);
            offset += optp_length(result, s->first).offset;
        }
        optp_erase(rw, s->node);
    }
    return numbers_of(&t, optp_node_result(optp_root(rw), 0));
}

// A web has two nodes at least. Most roots fail this, and it is quick.
static bool may_end_web(const optp_node *root)
{
    for (int i = 0; i < data_operand_count(root) && i < MAX_READS; i++) {
        const optp_node *source = optp_value_producer(optp_node_operand(root, i));
        if (optp_node_has_trait(source, OPTP_RESHAPES | OPTP_MOVES_DATA))
            return true;
    }
    return false;
}

OPTP_RULE(movements_to_gather,
          "Reshape|Flatten|Squeeze|Unsqueeze|Transpose|Slice|Concat|Expand|Tile|Gather(...)", root)
{
    web w;
    w.count = w.read_count = 0;
    plan p = may_end_web(optp_root(rw)) && add_step(&w, optp_root(rw)) ? find_plan(&w, m.root)
                                                                       : (plan){0};
    const optp_tensor *rows = p.source ? trace_rows(rw, &w, &p) : NULL;
    if (!rows)
        return optp_decline(rw, "it ends no nodes that a Gather of long enough rows would save");
    int64_t dims[OPTP_MAX_RANK];
    for (int i = p.frame.first; i < p.frame.end; i++)
        dims[i - p.frame.first] = optp_length(m.root, i).offset;
    rows = optp_tensor_reshaped(optp_scratch(rw), rows, p.frame.end - p.frame.first, dims);
    if (rows->count > FEW_ROWS)
        rows = optp_tensor_converted(optp_scratch(rw), rows, OPTP_INT32);
    optp_let(rw, "source", optp_reshape(rw, p.source, p.rank, p.dims));
    optp_let_tensor(rw, "rows", rows);
    optp_let_int(rw, "axis", p.frame.first);
    return optp_emit(rw, "Gather(source, rows, axis=axis)");
}

OPTP_PASS(gather_movements, .name = "gather-movements", .version = 1,
          .description = "Makes one Gather of nodes that only pick and reorder a tensor's rows.",
          .ops = "Reshape 5-25, Flatten 1-25, Squeeze 1-25, Unsqueeze 1-25, Transpose 1-25, "
                 "Slice 1-13, Concat 4-13, Split 2-18, Expand 8-13, Tile 6-13, Gather 1-13",
          .rules = OPTP_RULES(&movements_to_gather), .flags = OPTP_KEEPS_BITS);
