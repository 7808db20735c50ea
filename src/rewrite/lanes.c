// Following single elements back through the ops that only move data within a row.
#include "optpipe/lanes.h"

#include "optpipe/movement.h"

enum { MAX_STEPS = 12, MAX_PARTS = 8, MAX_LENGTH = 1 << 20 };

// 0 unless the length is fixed, and small enough to multiply safely.
static int64_t fixed_length(const optp_value *value, int axis)
{
    optp_dim length = optp_length(value, axis);
    return optp_dim_is_constant(length) && length.offset > 0 && length.offset <= MAX_LENGTH
               ? length.offset
               : 0;
}

int optp_row_axis(const optp_value *value, int64_t width)
{
    int64_t count = 1;
    for (int axis = optp_rank(value) - 1; axis >= 0 && width <= MAX_LENGTH; axis--) {
        count *= fixed_length(value, axis);
        if (count == width)
            return axis;
        if (!count || count > width)
            break;
    }
    return -1;
}

// A lane's place along some neighbouring axes of its row, and among those before and after them.
typedef struct {
    int64_t outer, at, inner;
    int64_t outer_count, inner_count;
} place;

static bool find_place(const optp_lane *lane, int axis, int axis_count, place *p)
{
    int first = optp_row_axis(lane->value, lane->width);
    if (first < 0 || axis < first)
        return false;
    int64_t length = 1, inner_count = 1;
    for (int i = axis; i < optp_rank(lane->value); i++)
        *(i < axis + axis_count ? &length : &inner_count) *= fixed_length(lane->value, i);
    *p = (place){lane->index / inner_count / length, lane->index / inner_count % length,
                 lane->index % inner_count, lane->width / inner_count / length, inner_count};
    return true;
}

static bool move_to(optp_lane *lane, optp_value *source, int axis, const place *p, int64_t at)
{
    int64_t length = fixed_length(source, axis);
    if (at < 0 || at >= length)
        return false;
    lane->value = source;
    lane->width = p->outer_count * length * p->inner_count;
    lane->index = (p->outer * length + at) * p->inner_count + p->inner;
    return true;
}

static bool step_concat(optp_lane *lane, const optp_node *node)
{
    int axis = optp_axis_of(node);
    place p;
    if (!find_place(lane, axis, 1, &p))
        return false;
    for (int i = 0; i < optp_node_operand_count(node) && i < MAX_PARTS; i++) {
        optp_value *part = optp_node_operand(node, i);
        if (!fixed_length(part, axis))
            return false;
        if (move_to(lane, part, axis, &p, p.at))
            return true;
        p.at -= fixed_length(part, axis);
    }
    return false;
}

static bool step_split(optp_lane *lane, const optp_node *node)
{
    int axis = optp_axis_of(node), part = optp_value_index(lane->value);
    place p;
    if (part >= MAX_PARTS || !find_place(lane, axis, 1, &p))
        return false;
    for (int i = 0; i < part; i++) {
        if (!fixed_length(optp_node_result(node, i), axis))
            return false;
        p.at += fixed_length(optp_node_result(node, i), axis);
    }
    return move_to(lane, optp_node_operand(node, 0), axis, &p, p.at);
}

static bool step_slice(optp_lane *lane, const optp_node *node)
{
    optp_cut cuts[OPTP_MAX_RANK];
    if (optp_read_cuts(node, cuts) != 1)
        return false;
    int axis = 0;
    while (!cuts[axis].is_partial)
        axis++;
    optp_value *x = optp_node_operand(node, 0);
    place p;
    return fixed_length(x, axis) && find_place(lane, axis, 1, &p) &&
           move_to(lane, x, axis, &p, cuts[axis].start + p.at * cuts[axis].step);
}

static bool step_gather(optp_lane *lane, const optp_node *node)
{
    const optp_tensor *indices = optp_value_constant(optp_node_operand(node, 1));
    optp_value *x = optp_node_operand(node, 0);
    int axis = optp_axis_of(node);
    place p;
    if (!indices || !find_place(lane, axis, indices->rank, &p) || p.at >= indices->count)
        return false;
    int64_t at = optp_int_at(indices, p.at);
    return move_to(lane, x, axis, &p, at < 0 ? at + fixed_length(x, axis) : at);
}

// An Expand or a Tile that lengthens one axis.
static bool step_repeat(optp_lane *lane, const optp_node *node)
{
    optp_value *x = optp_node_operand(node, 0);
    int axis = -1, longer = 0;
    for (int i = 0; i < optp_rank(x); i++) {
        if (!optp_dim_equal(optp_length(x, i), optp_length(lane->value, i))) {
            axis = i;
            longer++;
        }
    }
    place p;
    return longer == 1 && optp_rank(x) == optp_rank(lane->value) && fixed_length(x, axis) &&
           find_place(lane, axis, 1, &p) &&
           move_to(lane, x, axis, &p, p.at % fixed_length(x, axis));
}

bool optp_lane_step(optp_lane *lane)
{
    const optp_node *node = optp_value_producer(lane->value);
    if (!node)
        return false;
    if (optp_node_is(node, "Neg") || optp_node_has_trait(node, OPTP_RESHAPES)) {
        if (optp_row_axis(optp_node_operand(node, 0), lane->width) < 0)
            return false;
        lane->value = optp_node_operand(node, 0);
        lane->is_negated ^= optp_node_is(node, "Neg");
        return true;
    }
    if (optp_node_is(node, "Concat"))
        return step_concat(lane, node);
    if (optp_node_is(node, "Split"))
        return step_split(lane, node);
    if (optp_node_is(node, "Slice"))
        return step_slice(lane, node);
    if (optp_node_is(node, "Gather"))
        return step_gather(lane, node);
    return optp_node_is_any(node, "Expand|Tile") && step_repeat(lane, node);
}

optp_lane optp_lane_source(optp_lane lane)
{
    for (int steps = 0; steps < MAX_STEPS && optp_lane_step(&lane);)
        steps++;
    return lane;
}

bool optp_same_lane(optp_lane a, optp_lane b)
{
    return a.value == b.value && a.width == b.width && a.index == b.index;
}
