// Merges Relu, Clip, Min and Max with constant bounds. Two clamps in a row are one, whose bounds
// are the first's as the second clamps them; that holds for ranges that do not overlap, too.
#include <math.h>

#include "optpipe/pass.h"

#define CLAMP(x) "(Relu|Clip(" x ", ...) | Min|Max(" x ", _))"

// An infinite bound leaves that side open.
typedef struct {
    double low, high;
} bounds;

// False unless it is one number that a double holds, and that adds no axis to `x`.
static bool read_bound(const optp_tensor *bound, const optp_value *x, double *number)
{
    if (!bound || bound->count != 1 || (bound->rank && bound->rank > optp_rank(x)))
        return false;
    *number = optp_float_at(bound, 0);
    if (!optp_is_float(x))
        return fabs(*number) < 0x1p53;
    *number = optp_dtype_round(optp_value_type(x)->dtype, *number);
    return !isnan(*number);
}

// Where Clip stops without a bound: it makes an infinity finite.
static bounds clip_defaults(const optp_value *x)
{
    double highest = optp_is_float(x) ? optp_dtype_highest(optp_value_type(x)->dtype) : INFINITY;
    return (bounds){-highest, highest};
}

static bool read_clip_bound(const optp_node *clip, const char *name, double *number)
{
    const optp_tensor *bound = optp_node_argument(clip, name);
    return bound ? read_bound(bound, optp_node_operand(clip, 0), number)
                 : !optp_node_has_argument(clip, name);
}

static bool read_bounds(const optp_node *node, const optp_value *x, bounds *range)
{
    *range = (bounds){optp_node_is(node, "Relu") ? 0 : -INFINITY, INFINITY};
    if (optp_node_is(node, "Relu"))
        return true;
    if (optp_node_is(node, "Clip")) {
        *range = clip_defaults(x);
        return read_clip_bound(node, "min", &range->low) &&
               read_clip_bound(node, "max", &range->high) && range->low <= range->high;
    }
    const optp_value *bound = optp_node_operand(node, optp_node_operand(node, 0) == x);
    return read_bound(optp_value_constant(bound), x,
                      optp_node_is(node, "Max") ? &range->low : &range->high);
}

static double clamp(double number, bounds range)
{
    return fmin(fmax(number, range.low), range.high);
}

static bool emit_clamp(optp_rewriter *rw, const optp_value *x, bounds range)
{
    optp_let_float(rw, "low", range.low);
    optp_let_float(rw, "high", range.high);
    if (range.high == INFINITY)
        return optp_emit(rw, range.low == 0 && optp_is_float(x) ? "Relu(x)" : "Max(x, low)");
    return optp_emit(rw, range.low == -INFINITY ? "Min(x, high)" : "Clip(x, min=low, max=high)");
}

OPTP_RULE(merge_two_clamps, "inner = " CLAMP("x") ";" CLAMP("inner"), inner, x)
{
    bounds first, second;
    if (!optp_value_type(m.x)->dtype || !read_bounds(optp_value_producer(m.inner), m.x, &first) ||
        !read_bounds(optp_root(rw), m.inner, &second))
        return optp_decline(rw, "a bound is not one known number");
    return emit_clamp(rw, m.x, (bounds){clamp(first.low, second), clamp(first.high, second)});
}

// Runtimes fuse a Relu into the layer before it.
OPTP_RULE(max_to_relu, "Max(x, 0)", x)
{
    if (!optp_is_float(m.x))
        return optp_decline(rw, "the operand is not a float");
    return optp_emit(rw, "Relu(x)");
}

OPTP_PASS(merge_clamps, .name = "merge-clamps", .version = 1,
          .description = "Merges runs of Relu, Clip, Min and Max with constant bounds.",
          .ops = "Relu 6-14, Clip 6-13, Min 6-13, Max 6-13",
          .rules = OPTP_RULES(&merge_two_clamps, &max_to_relu), .flags = OPTP_KEEPS_BITS);
