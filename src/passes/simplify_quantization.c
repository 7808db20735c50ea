// Removes what a quantization grid makes needless: a trip off the grid and back, and a clamp that
// the grid's own ends imply. No quantized number changes, and no quantized op is taken apart.
#include <math.h>

#include "optpipe/pass.h"

// The grid of a QuantizeLinear or a DequantizeLinear, if it is of integers that floats hold
// exactly.
typedef struct {
    optp_dtype dtype; // OPTP_UNDEFINED if the rest is not known
    const optp_tensor *scales, *zeros;
    int64_t axis, block_size;
} grid;

static grid grid_of(const optp_node *node)
{
    bool quantizes = optp_node_is(node, "QuantizeLinear");
    const optp_type *in = optp_value_type(optp_node_operand(node, 0));
    const optp_type *out = optp_value_type(optp_node_result(node, 0));
    grid g = {(quantizes ? out : in)->dtype, optp_value_constant(optp_node_operand(node, 1)),
              optp_value_constant(optp_node_operand(node, 2)), optp_node_int(node, "axis", 1),
              optp_node_int(node, "block_size", 0)};
    if (!optp_dtype_is_integer(g.dtype) || optp_dtype_bits(g.dtype) > 16 ||
        (quantizes ? in : out)->dtype != OPTP_FLOAT || optp_node_int(node, "precision", 0) ||
        !g.scales || g.scales->dtype != OPTP_FLOAT ||
        (optp_node_operand(node, 2) && (!g.zeros || g.zeros->count != g.scales->count)))
        return (grid){0};
    // Far from where a product could overflow or underflow.
    for (int64_t i = 0; i < g.scales->count; i++)
        if (!(optp_float_at(g.scales, i) > 1e-30 && optp_float_at(g.scales, i) < 1e30))
            return (grid){0};
    g.axis += g.axis < 0 && in->rank > 0 ? in->rank : 0;
    return g;
}

static double zero_at(const grid *g, int64_t index)
{
    return g->zeros ? optp_float_at(g->zeros, index) : 0;
}

static bool same_grid(const optp_node *first, const optp_node *second)
{
    grid a = grid_of(first), b = grid_of(second);
    if (!a.dtype || a.dtype != b.dtype || a.scales->count != b.scales->count ||
        (a.scales->count > 1 && (a.axis != b.axis || a.block_size != b.block_size)))
        return false;
    for (int64_t i = 0; i < a.scales->count; i++)
        if (optp_float_at(a.scales, i) != optp_float_at(b.scales, i) ||
            zero_at(&a, i) != zero_at(&b, i))
            return false;
    return true;
}

OPTP_RULE(drop_round_trip, "real = &DequantizeLinear(q, ...); QuantizeLinear(real, ...)", real)
{
    if (!same_grid(optp_value_producer(m.real), optp_root(rw)))
        return optp_decline(rw, "the grids are not proved to be the same");
    return optp_emit(rw, "q");
}

// NaN if it is not known.
static double bound_of(const optp_node *clamp, const char *name, double absent)
{
    if (!optp_node_has_argument(clamp, name))
        return absent;
    const optp_tensor *bound = optp_node_argument(clamp, name);
    return bound && bound->count == 1 ? optp_float_at(bound, 0) : NAN;
}

// Whether the clamp's bounds are beyond the ends of the grid, or within `slack` steps of them.
static bool implies(const optp_node *quantizer, const optp_node *clamp, double slack)
{
    grid g = grid_of(quantizer);
    double low = optp_node_is(clamp, "Relu") ? 0 : bound_of(clamp, "min", -INFINITY);
    double high = bound_of(clamp, "max", INFINITY);
    for (int64_t i = 0; g.dtype && i < g.scales->count; i++) {
        double scale = optp_float_at(g.scales, i), zero = zero_at(&g, i);
        double first = (optp_dtype_lowest(g.dtype) - zero + slack) * scale;
        double last = (optp_dtype_highest(g.dtype) - zero - slack) * scale;
        if (!(low <= (float)first && high >= (float)last))
            return false;
    }
    return g.dtype != OPTP_UNDEFINED;
}

// Whatever is less than half a step from an end is rounded to it.
OPTP_RULE(drop_clamp_before_grid, "clamp = Relu|Clip(x, ...); QuantizeLinear(clamp, ...)", clamp)
{
    if (!implies(optp_root(rw), optp_value_producer(m.clamp), 0.45))
        return optp_decline(rw, "the grid reaches beyond the clamp");
    return optp_emit(rw, "QuantizeLinear(x, ...root)");
}

OPTP_RULE(drop_clamp_after_grid, "real = &DequantizeLinear(...); Relu|Clip(real, ...)", real)
{
    if (!implies(optp_value_producer(m.real), optp_root(rw), 0))
        return optp_decline(rw, "the grid reaches beyond the clamp");
    return optp_emit(rw, "real");
}

// Some runtimes drop these two themselves, and others need them to see that the op is quantized.
OPTP_RULE(move_quantized_data,
          "real = DequantizeLinear(q, ...);"
          "moved = Reshape|Flatten|Squeeze|Unsqueeze|Transpose|Slice|Gather|Tile(real, ...);"
          "QuantizeLinear(moved, ...)",
          real)
{
    grid g = grid_of(optp_root(rw));
    if (!optp_option(rw, "unwrap_moves"))
        return optp_decline(rw, "unwrap_moves is not set");
    if (!same_grid(optp_value_producer(m.real), optp_root(rw)) || g.scales->count != 1 ||
        optp_dtype_bits(g.dtype) != 8)
        return optp_decline(rw, "the grids are not one grid of bytes for the whole tensor");
    return optp_emit(rw, "moved(q, ...moved)");
}

OPTP_PASS(
    simplify_quantization, .name = "simplify-quantization", .version = 1,
    .description = "Removes round trips and clamps that a quantization grid makes needless.",
    .ops = "QuantizeLinear 10-28, DequantizeLinear 10-28, Relu 6-14, Clip 6-13, "
           "Reshape 5-25, Flatten 1-25, Squeeze 1-25, Unsqueeze 1-25, Transpose 1-25, "
           "Slice 1-13, Gather 1-13, Tile 6-13",
    .rules = OPTP_RULES(&drop_round_trip, &drop_clamp_before_grid, &drop_clamp_after_grid,
                        &move_quantized_data),
    .options = OPTP_OPTIONS({"unwrap_moves", OPTP_OPTION_BOOL, 0,
                             "Lets an op that only moves data work on the quantized numbers."}),
    .flags = OPTP_KEEPS_BITS | OPTP_REWRITES_QUANTIZED);
