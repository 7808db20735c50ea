// Following the axes of an attention operand through reshapes and transposes. Every step is proved
// by products of symbolic lengths.
#include "arrangement.h"

#include <string.h>

static arrangement in_order(const optp_dim *length, const head_axis *order, int count)
{
    arrangement layout = {.count = count, .rank = count};
    memcpy(layout.length, length, sizeof layout.length);
    for (int i = 0; i < count; i++) {
        layout.order[i] = order[i];
        layout.dims[i] = length[order[i]];
    }
    return layout;
}

arrangement heads_apart(const optp_dim length[HEAD_AXIS_COUNT])
{
    return in_order(length, (head_axis[]){BATCH, HEADS, TIME, WIDTH}, 4);
}

arrangement heads_side_by_side(const optp_dim length[HEAD_AXIS_COUNT])
{
    arrangement layout = in_order(length, (head_axis[]){BATCH, TIME, PART, HEADS, WIDTH}, 5);
    layout.dims[2] = optp_dim_product(layout.dims + 2, 3);
    layout.rank = 3;
    if (optp_dim_is(length[PART], 1)) {
        layout.order[2] = HEADS;
        layout.order[3] = WIDTH;
        layout.count = 4;
    }
    return layout;
}

bool arrange_as(arrangement *layout, const optp_value *value)
{
    layout->rank = optp_rank(value);
    for (int i = 0; i < layout->rank; i++)
        layout->dims[i] = optp_length(value, i);
    return layout->rank > 0;
}

// Where in the order each of the tensor's axes starts. False if one of them splits a head axis.
static bool find_groups(const arrangement *layout, int starts[OPTP_MAX_RANK + 1])
{
    int next = 0;
    for (int axis = 0; axis < layout->rank; axis++) {
        starts[axis] = next;
        for (optp_dim size = optp_dim_of(1); !optp_dim_equal(size, layout->dims[axis]); next++) {
            if (next == layout->count)
                return false;
            size = optp_dim_mul(size, layout->length[layout->order[next]]);
        }
    }
    starts[layout->rank] = layout->count;
    for (; next < layout->count; next++)
        if (!optp_dim_is(layout->length[layout->order[next]], 1))
            return false;
    return true;
}

static bool permute(arrangement *layout, int rank, const int64_t *perm)
{
    int starts[OPTP_MAX_RANK + 1], count = 0;
    if (rank != layout->rank || !find_groups(layout, starts))
        return false;
    const arrangement old = *layout;
    for (int axis = 0; axis < rank; axis++)
        for (int i = starts[perm[axis]]; i < starts[perm[axis] + 1]; i++)
            layout->order[count++] = old.order[i];
    return true;
}

bool only_reshapes(const optp_node *node)
{
    if (optp_node_is(node, "Cast"))
        return optp_node_int(node, "to", 0) == optp_value_type(optp_node_operand(node, 0))->dtype;
    return node && (optp_node_is(node, "Identity") || optp_node_has_trait(node, OPTP_RESHAPES));
}

bool arrange_after(arrangement *layout, const optp_node *node)
{
    int64_t perm[OPTP_MAX_RANK];
    int rank = optp_read_perm(node, perm);
    return (only_reshapes(node) || (rank > 0 && permute(layout, rank, perm))) &&
           arrange_as(layout, optp_node_result(node, 0));
}

bool arrange_before(arrangement *layout, const optp_node *node)
{
    int64_t perm[OPTP_MAX_RANK], inverse[OPTP_MAX_RANK];
    int rank = optp_read_perm(node, perm);
    for (int i = 0; i < rank; i++)
        inverse[perm[i]] = i;
    return (only_reshapes(node) || (rank > 0 && permute(layout, rank, inverse))) &&
           arrange_as(layout, optp_node_operand(node, 0));
}

// The axis must end where the heads do, so that the copies of a head are neighbours.
bool arrange_unrepeated(arrangement *layout, int axis, int64_t times)
{
    optp_dim through_heads = layout->length[HEADS];
    for (int i = 0; layout->order[i] != HEADS; i++)
        through_heads = optp_dim_mul(through_heads, layout->length[layout->order[i]]);
    if (times < 1 || layout->length[HEADS].offset % times ||
        !optp_dim_equal(through_heads, optp_dim_product(layout->dims, axis + 1)))
        return false;
    layout->length[HEADS].offset /= times;
    return true;
}

bool arrange_packed(arrangement *layout, int axis, int64_t parts)
{
    int starts[OPTP_MAX_RANK + 1];
    if (layout->count == HEAD_AXIS_COUNT || !find_groups(layout, starts))
        return false;
    for (int i = layout->count++; i > starts[axis]; i--)
        layout->order[i] = layout->order[i - 1];
    layout->order[starts[axis]] = PART;
    layout->length[PART] = optp_dim_of(parts);
    return true;
}

// An axis of length 1 may be anywhere.
static int long_axes(const arrangement *layout, head_axis *axes)
{
    int count = 0;
    for (int i = 0; i < layout->count; i++)
        if (!optp_dim_is(layout->length[layout->order[i]], 1))
            axes[count++] = layout->order[i];
    return count;
}

bool same_axis_order(const arrangement *a, const arrangement *b)
{
    head_axis of_a[HEAD_AXIS_COUNT], of_b[HEAD_AXIS_COUNT];
    int count = long_axes(a, of_a);
    return count == long_axes(b, of_b) && !memcmp(of_a, of_b, (size_t)count * sizeof *of_a);
}

// Fills in a constant target for a Reshape, and returns the number of nodes that it takes.
static int plan_reshape(const arrangement *from, const arrangement *to, int64_t *target)
{
    int kept = 0, left_open = 0;
    for (int i = 0; i < to->rank; i++) {
        bool is_kept = i < from->rank && optp_dim_equal(from->dims[i], to->dims[i]);
        target[i] = optp_dim_is_constant(to->dims[i]) ? to->dims[i].offset : is_kept ? 0 : -1;
        kept += is_kept;
        left_open += target[i] < 0;
    }
    return left_open > 1 ? NO_WAY : kept < to->rank || from->rank != to->rank;
}

typedef struct {
    const char *term;
    int cost, count;
    int64_t argument[OPTP_MAX_RANK];
} move;

static move reshaping(const arrangement *from, const arrangement *to)
{
    move reshape = {"Reshape(moved, how)", .count = to->rank};
    reshape.cost = plan_reshape(from, to, reshape.argument);
    return reshape;
}

// Heads that lie side by side can stay so while the time trades places with another axis.
static bool plan_swap(const arrangement *from, const arrangement *to, move moves[3])
{
    static const int64_t swaps[][3] = {{1, 0, 2}, {0, 2, 1}};
    for (int i = 0; i < 2; i++) {
        arrangement swapped = *from;
        if (!permute(&swapped, 3, swaps[i]) || !same_axis_order(&swapped, to))
            continue;
        moves[0] = (move){"Transpose(moved, perm=how)", .cost = 1, .count = 3};
        for (int axis = 0; axis < 3; axis++) {
            moves[0].argument[axis] = swaps[i][axis];
            swapped.dims[axis] = from->dims[swaps[i][axis]];
        }
        moves[1] = reshaping(&swapped, to);
        return true;
    }
    return false;
}

// At most a Reshape, a Transpose and a Reshape. Those that cost nothing are not needed.
static void plan_moves(const arrangement *from, const arrangement *to, move moves[3])
{
    if (same_axis_order(from, to)) {
        moves[0] = reshaping(from, to);
        return;
    }
    if (plan_swap(from, to, moves))
        return;
    arrangement before = in_order(from->length, from->order, from->count);
    arrangement after = in_order(to->length, to->order, to->count);
    moves[0] = reshaping(from, &before);
    moves[1] = (move){"Transpose(moved, perm=how)", .cost = 1, .count = to->count};
    for (int i = 0; i < to->count; i++)
        for (int j = 0; j < from->count; j++)
            if (to->order[i] == from->order[j])
                moves[1].argument[i] = j;
    moves[2] = reshaping(&after, to);
}

int rearranging_cost(const arrangement *from, const arrangement *to)
{
    move moves[3] = {0};
    plan_moves(from, to, moves);
    return moves[0].cost + moves[1].cost + moves[2].cost;
}

optp_value *rearrange(optp_rewriter *rw, optp_value *value, const arrangement *from,
                      const arrangement *to)
{
    move moves[3] = {0};
    plan_moves(from, to, moves);
    for (int i = 0; i < 3; i++) {
        if (!moves[i].cost)
            continue;
        optp_let(rw, "moved", value);
        optp_let_ints(rw, "how", moves[i].count, moves[i].argument);
        value = optp_node_result(optp_build_node(rw, moves[i].term, 1), 0);
    }
    return value;
}
