// Proving that a mask hides exactly the later keys, by following the two numbers that it has on
// either side of the diagonal.
#include <math.h>

#include "attention.h"

enum { MAX_VISITS = 48 };

// What a stack of matrices holds up to the diagonal, and after it. NaN where that is not one
// number.
typedef struct {
    double earlier, later;
} triangle;

static const triangle irregular = {NAN, NAN};

typedef struct {
    optp_dim side; // of the scores
    int visits;
} proof;

static triangle triangle_of(proof *p, const optp_value *value);

static bool is_square(const proof *p, const optp_value *value)
{
    return optp_dim_equal(optp_length(value, -1), p->side) &&
           optp_dim_equal(optp_length(value, -2), p->side);
}

static triangle triangle_in(const optp_tensor *tensor)
{
    double number;
    if (optp_tensor_is_uniform(tensor, &number))
        return (triangle){number, number};
    int64_t side = tensor && tensor->rank > 1 && tensor->count ? tensor->dims[tensor->rank - 1] : 0;
    if (side < 2 || tensor->dims[tensor->rank - 2] != side ||
        !(optp_dtype_is_float(tensor->dtype) || optp_dtype_is_integer(tensor->dtype) ||
          tensor->dtype == OPTP_BOOL))
        return irregular;
    triangle t = {optp_float_at(tensor, 0), optp_float_at(tensor, 1)};
    for (int64_t i = 0; i < tensor->count; i++)
        if (optp_float_at(tensor, i) != (i % side > i / side % side ? t.later : t.earlier))
            return irregular;
    return t;
}

// Whether the value is 0, 1, 2 and so on along this axis of the scores, and nothing else.
static bool counts_along(const proof *p, const optp_value *value, int axis)
{
    if (!optp_dim_equal(optp_length(value, axis), p->side) ||
        !optp_dim_equal(optp_type_count(optp_value_type(value)), p->side))
        return false;
    const optp_node *node = optp_value_producer(value);
    for (int i = 0; i < MAX_VISITS && only_reshapes(node); i++)
        node = optp_value_producer(optp_node_operand(node, 0));
    return optp_node_is(node, "Range") && optp_is_all(optp_node_operand(node, 0), 0) &&
           optp_is_all(optp_node_operand(node, 2), 1) && !optp_is_float(value);
}

// Of `key <= query`, or of its opposite.
static triangle compare_positions(const proof *p, const optp_node *node, int key, bool holds)
{
    bool compares = counts_along(p, optp_node_operand(node, key), -1) &&
                    counts_along(p, optp_node_operand(node, !key), -2);
    return compares ? (triangle){holds, !holds} : irregular;
}

static triangle cut_triangle(const proof *p, const optp_node *node, triangle whole)
{
    const optp_value *diagonal = optp_node_operand(node, 1);
    bool upper = optp_node_int(node, "upper", 1);
    if (!is_square(p, optp_node_result(node, 0)) ||
        (diagonal ? !optp_is_all(diagonal, upper) : upper))
        return irregular;
    return upper ? (triangle){0, whole.later} : (triangle){whole.earlier, 0};
}

// Whether the node's result is its operand under more axes, or the operand's top left corner.
static bool keeps_diagonal(const optp_node *node)
{
    const optp_value *from = optp_node_operand(node, 0), *to = optp_node_result(node, 0);
    if (optp_node_is(node, "Slice")) {
        const optp_value *steps = optp_node_operand(node, 4);
        return optp_is_all(optp_node_operand(node, 1), 0) && (!steps || optp_is_all(steps, 1));
    }
    return (only_reshapes(node) || optp_node_is(node, "Expand")) &&
           optp_dim_equal(optp_length(from, -1), optp_length(to, -1)) &&
           optp_dim_equal(optp_length(from, -2), optp_length(to, -2));
}

static double compute(const optp_node *node, double a, double b, double c)
{
    if (isnan(a) || isnan(b))
        return NAN;
    if (optp_node_is(node, "Where"))
        return a ? b : c;
    if (optp_node_is(node, "Equal"))
        return a == b;
    if (optp_node_is(node, "And"))
        return a && b;
    if (optp_node_is(node, "Not"))
        return !a;
    return optp_node_is(node, "Cast") && (a == 0 || a == 1) ? a : NAN;
}

static triangle triangle_of_node(proof *p, const optp_node *node)
{
    if (optp_node_is(node, "ConstantOfShape"))
        return triangle_in(optp_node_argument(node, "value"));
    if (optp_node_is_any(node, "LessOrEqual|Greater"))
        return compare_positions(p, node, 0, optp_node_is(node, "LessOrEqual"));
    if (optp_node_is_any(node, "GreaterOrEqual|Less"))
        return compare_positions(p, node, 1, optp_node_is(node, "GreaterOrEqual"));
    triangle a = triangle_of(p, optp_node_operand(node, 0));
    if (optp_node_is(node, "Trilu"))
        return cut_triangle(p, node, a);
    if (keeps_diagonal(node) || (optp_node_is(node, "Expand") && a.earlier == a.later))
        return a;
    triangle b = optp_node_operand(node, 1) ? triangle_of(p, optp_node_operand(node, 1)) : a;
    triangle c = triangle_of(p, optp_node_operand(node, 2));
    return (triangle){compute(node, a.earlier, b.earlier, c.earlier),
                      compute(node, a.later, b.later, c.later)};
}

static triangle triangle_of(proof *p, const optp_value *value)
{
    if (optp_value_constant(value))
        return triangle_in(optp_value_constant(value));
    const optp_node *node = optp_value_producer(value);
    if (!node || ++p->visits > MAX_VISITS)
        return irregular;
    triangle t = triangle_of_node(p, node);
    // A row or a column that is broadcast has no diagonal.
    return t.earlier == t.later || is_square(p, value) ? t : irregular;
}

bool attention_is_causal(const attention *found)
{
    proof p = {.side = found->query.at[0].layout.length[TIME]};
    const masking *step = found->maskings;
    if (found->masking_count != 1 || !optp_dim_equal(p.side, found->key.at[0].layout.length[TIME]))
        return false;
    if (optp_node_is(step->node, "Where")) {
        triangle keeps = triangle_of(&p, optp_node_operand(step->node, 0));
        return keeps.earlier == (step->scores_index == 1) && keeps.later == !keeps.earlier;
    }
    triangle added = triangle_of(&p, optp_node_operand(step->node, !step->scores_index));
    return added.earlier == 0 && added.later <= SWALLOWS_SCORES;
}
