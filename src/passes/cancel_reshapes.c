// Runs ops that do not care for the shape in whichever shape takes the fewest reshapes around them.
// Those are the elementwise ops and, while the last axis stays, the ops that work along it.
#include "optpipe/pass.h"

enum { MAX_NODES = 16, MAX_OPERANDS = 4, MAX_READS = MAX_NODES * MAX_OPERANDS };

// Nodes that feed only each other and `result`, each listed before those that it reads.
typedef struct {
    optp_value *result;
    optp_node *nodes[MAX_NODES];
    int count;
    optp_value *reads[MAX_READS]; // the shaped operands that no node here makes, repeats included
    int read_count;
} group;

typedef struct {
    int rank;
    optp_dim dims[OPTP_MAX_RANK];
} shape;

// A change from one shape to another, in blocks of axes that hold as many elements in both. Block
// `i` ends before `from_end[i]` and `to_end[i]`.
typedef struct {
    const optp_value *from, *to;
    bool keeps_last_axis; // which is then in no block, and may have any length
    int count, from_end[OPTP_MAX_RANK + 1], to_end[OPTP_MAX_RANK + 1];
} change;

static bool find_change(change *c, const optp_value *from, const optp_value *to)
{
    *c = (change){from, to};
    c->keeps_last_axis = optp_rank(from) > 1 && optp_rank(to) > 1 &&
                         optp_dim_equal(optp_length(from, -1), optp_length(to, -1));
    int from_rank = optp_rank(from) - c->keeps_last_axis;
    int to_rank = optp_rank(to) - c->keeps_last_axis, reached = 0;
    for (int i = 1; i < from_rank; i++) {
        optp_dim size = optp_dim_product(optp_value_type(from)->dims, i);
        for (int j = reached + 1; j < to_rank && !optp_dim_is(size, 0); j++) {
            if (optp_dim_equal(size, optp_dim_product(optp_value_type(to)->dims, j))) {
                c->from_end[c->count] = i;
                c->to_end[c->count++] = reached = j;
                break;
            }
        }
    }
    c->from_end[c->count] = from_rank;
    c->to_end[c->count++] = to_rank;
    return from_rank >= 0 && to_rank >= 0;
}

// The length of an operand along an axis of the result that it broadcasts into.
static optp_dim aligned_length(const optp_value *operand, int rank, int axis)
{
    return rank - axis > optp_rank(operand) ? optp_dim_of(1) : optp_length(operand, axis - rank);
}

// The shape that an operand needs after the change. It must fill each block, or have length 1 in
// it.
static bool find_shape(shape *s, const change *c, const optp_value *operand)
{
    int from_rank = optp_rank(c->from), from_axis = 0;
    s->rank = 0;
    for (int block = 0; block < c->count; block++) {
        bool fills = true, is_unit = true;
        for (; from_axis < c->from_end[block]; from_axis++) {
            optp_dim length = aligned_length(operand, from_rank, from_axis);
            fills &= optp_dim_equal(length, optp_length(c->from, from_axis));
            is_unit &= optp_dim_is(length, 1);
        }
        if (!fills && !is_unit)
            return false;
        for (; s->rank < c->to_end[block]; s->rank++)
            s->dims[s->rank] = fills ? optp_length(c->to, s->rank) : optp_dim_of(1);
    }
    if (c->keeps_last_axis)
        s->dims[s->rank++] = aligned_length(operand, from_rank, from_rank - 1);
    return optp_rank(operand) != OPTP_UNRANKED && optp_rank(operand) <= from_rank;
}

// Whether a small operand, such as a bias, can do without the leading unit axes of the shape.
static bool broadcasts_as(const optp_value *operand, const shape *s)
{
    for (int i = 0; i < s->rank; i++)
        if (!optp_dim_equal(aligned_length(operand, s->rank, i), s->dims[i]))
            return false;
    return optp_rank(operand) <= s->rank;
}

static optp_node *reshape_behind(const group *g, const optp_value *value)
{
    optp_node *node = optp_value_producer(value);
    bool is_near = node && optp_node_region(node) == optp_value_region(g->result);
    return is_near && optp_node_has_trait(node, OPTP_RESHAPES) ? node : NULL;
}

static int count_reads(const group *g, const optp_value *value, int end)
{
    int count = 0;
    for (int i = 0; i < end; i++)
        count += g->reads[i] == value;
    return count;
}

static bool feeds_only(const optp_value *value, const group *g)
{
    return count_reads(g, value, g->read_count) == optp_value_use_count(value);
}

// How the group comes by an operand in its new shape.
typedef struct {
    optp_value *source;
    shape shape;
    bool is_reshaped;
    bool flips_keepdims; // of the reduction that makes it, which then does the reshaping
    int saved_nodes;
} supply;

static bool find_supply(supply *s, const group *g, const change *c, optp_value *operand)
{
    *s = (supply){operand};
    if (!find_shape(&s->shape, c, operand))
        return false;
    s->flips_keepdims = optp_value_region(operand) == optp_value_region(g->result) &&
                        feeds_only(operand, g) &&
                        optp_keepdims_gives(operand, s->shape.rank, s->shape.dims);
    if (s->flips_keepdims)
        return true;
    const optp_node *reshape = reshape_behind(g, operand);
    bool is_small = optp_rank(operand) < optp_rank(c->from) || !optp_rank(operand);
    if (reshape && optp_rank(operand) &&
        optp_can_reshape(optp_node_operand(reshape, 0), s->shape.rank, s->shape.dims)) {
        s->source = optp_node_operand(reshape, 0);
        s->saved_nodes = feeds_only(operand, g);
    }
    s->is_reshaped = !optp_has_shape(s->source, s->shape.rank, s->shape.dims) &&
                     !(is_small && broadcasts_as(s->source, &s->shape));
    s->saved_nodes -= s->is_reshaped && !optp_value_constant(s->source);
    return !s->is_reshaped || optp_can_reshape(s->source, s->shape.rank, s->shape.dims);
}

// How many fewer nodes feed the group after the change; far below zero if it cannot be made.
static int saving(const group *g, const change *c)
{
    int saved = 0;
    for (int i = 0; i < g->read_count; i++) {
        supply s;
        if (count_reads(g, g->reads[i], i))
            continue;
        if (!find_supply(&s, g, c, g->reads[i]))
            return -MAX_READS;
        saved += s.saved_nodes;
    }
    return saved;
}

static bool normalizes_last_axis(const optp_node *node)
{
    return optp_node_is_any(node, "LayerNormalization|RMSNormalization|Softmax|LogSoftmax") &&
           optp_node_int(node, "axis", 0) == -1 && optp_rank(optp_node_operand(node, 1)) <= 1 &&
           optp_rank(optp_node_operand(node, 2)) <= 1;
}

// How many of the node's first operands change their shape with it; 0 if the shape matters to it.
static int shaped_operands(const optp_node *node, const change *c)
{
    // Before opset 7, some ops had their own ways to broadcast.
    int count = optp_node_operand_count(node);
    if (optp_node_result_count(node) != 1 || count > MAX_OPERANDS || !optp_node_is_pure(node) ||
        optp_node_has_trait(node, OPTP_QUANTIZES))
        return 0;
    if (optp_node_has_trait(node, OPTP_ELEMENTWISE))
        return optp_node_is(node, "Clip")                               ? 1
               : count == 1 || optp_op_version(optp_node_op(node)) >= 7 ? count
                                                                        : 0;
    if (!c->keeps_last_axis || optp_rank(optp_node_operand(node, 0)) != optp_rank(c->from))
        return 0;
    return normalizes_last_axis(node) ||
           (optp_node_is(node, "MatMul") && optp_rank(optp_node_operand(node, 1)) == 2);
}

static bool add_node(group *g, const change *c, optp_value *value)
{
    optp_node *node = optp_value_producer(value);
    if (!node || g->count == MAX_NODES || optp_node_region(node) != optp_value_region(g->result) ||
        !shaped_operands(node, c))
        return false;
    int kept = 0;
    for (int i = 0; i < g->read_count; i++)
        if (g->reads[i] != value)
            g->reads[kept++] = g->reads[i];
    for (int i = 0; i < shaped_operands(node, c); i++)
        g->reads[kept++] = optp_node_operand(node, i);
    g->read_count = kept;
    g->nodes[g->count++] = node;
    return true;
}

static bool grow(group *g, const change *c)
{
    for (int i = 0; i < g->read_count; i++)
        if (feeds_only(g->reads[i], g) && add_node(g, c, g->reads[i]))
            return true;
    return false;
}

static optp_value *supplied(optp_rewriter *rw, const group *g, const change *c, optp_value *operand)
{
    supply s;
    find_supply(&s, g, c, operand);
    if (s.flips_keepdims)
        return optp_flip_keepdims(rw, operand);
    if (s.source != operand && feeds_only(operand, g))
        optp_erase(rw, optp_value_producer(operand));
    return s.is_reshaped ? optp_reshape(rw, s.source, s.shape.rank, s.shape.dims) : s.source;
}

// Stages the group in its new shape, and returns its result; NULL after a decline.
static optp_value *rebuild(optp_rewriter *rw, const group *g, const change *c)
{
    optp_map *changed = optp_map_create(optp_scratch(rw));
    optp_value *result = NULL;
    for (int n = g->count - 1; n >= 0; n--) {
        optp_node *node = g->nodes[n];
        optp_value *operands[MAX_OPERANDS], *old_result = optp_node_result(node, 0);
        for (int i = 0; i < optp_node_operand_count(node); i++)
            operands[i] = optp_node_operand(node, i);
        for (int i = 0; i < shaped_operands(node, c); i++) {
            void **slot = optp_map_slot(changed, &operands[i], sizeof operands[i]);
            operands[i] = *slot = *slot ? *slot : supplied(rw, g, c, operands[i]);
        }
        optp_node *copy =
            optp_copy_node(rw, node, optp_node_operand_count(node), operands, 1, NULL);
        if (!copy)
            return NULL;
        optp_erase(rw, node);
        result = optp_node_result(copy, 0);
        *optp_map_slot(changed, &old_result, sizeof old_result) = result;
    }
    return result;
}

OPTP_RULE(reshape_operands, "Reshape|Flatten|Squeeze|Unsqueeze(result, ...)", root, result)
{
    change c;
    group g = {m.result}, best = {0};
    int most_saved = -1; // the root goes too
    bool is_open = optp_value_sole_user(m.result) &&
                   optp_value_region(m.result) == optp_value_region(m.root) &&
                   find_change(&c, m.result, m.root) && add_node(&g, &c, m.result);
    for (; is_open; is_open = grow(&g, &c)) {
        int saved = saving(&g, &c);
        if (saved > most_saved) {
            most_saved = saved;
            best = g;
        }
    }
    if (!best.count)
        return optp_decline(rw, "reshaping the operands instead would save no node");
    optp_value *result = rebuild(rw, &best, &c);
    if (!optp_type_same_shape(optp_value_type(result), optp_value_type(m.root)))
        return optp_decline(rw, "no operand gives the result its rank");
    optp_let(rw, "result", result);
    return optp_emit(rw, "result");
}

OPTP_RULE(reshape_result, "elementwise(reshape(x, ...), reshape(...), ...)", root, x)
{
    change c;
    group g = {m.root};
    if (!optp_dim_equal(optp_type_count(optp_value_type(m.x)),
                        optp_type_count(optp_value_type(m.root))) ||
        !find_change(&c, m.root, m.x) || !add_node(&g, &c, m.root) || saving(&g, &c) < 2)
        return optp_decline(rw, "reshaping the result instead would save no node");
    return optp_emit_reshaped(rw, rebuild(rw, &g, &c));
}

OPTP_PASS(cancel_reshapes, .name = "cancel-reshapes", .version = 1,
          .description = "Moves reshapes across ops that ignore the shape, where they then cancel.",
          .ops = "Reshape 5-25, Flatten 1-25, Squeeze 1-25, Unsqueeze 1-25, MatMul 1-13, "
                 "LayerNormalization 17, RMSNormalization 23, Softmax 1-13, LogSoftmax 1-13",
          .rules = OPTP_RULES(&reshape_operands, &reshape_result));
