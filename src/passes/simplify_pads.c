// Drops a Pad that adds nothing, and merges two that fill with the same constant.
#include "optpipe/pass.h"

OPTP_REWRITE(zero_pad, "Pad(x, pads=0, ...)", "x");

// Adds a Pad's amounts to those for all axes. False if they are unknown, or if one crops.
static bool add_amounts(const optp_node *pad, int rank, int64_t *total)
{
    int64_t amounts[2 * OPTP_MAX_RANK], axes[OPTP_MAX_RANK];
    bool has_axes = optp_node_has_argument(pad, "axes");
    int count = has_axes ? optp_read_axes(optp_node_argument(pad, "axes"), rank, axes) : rank;
    if (count < 1 ||
        optp_read_list(optp_node_argument(pad, "pads"), 2 * count, amounts) != 2 * count)
        return false;
    for (int i = 0; i < 2 * count; i++) {
        if (amounts[i] < 0 || amounts[i] > INT32_MAX)
            return false;
        total[i / count * rank + (has_axes ? axes[i % count] : i % count)] += amounts[i];
    }
    return true;
}

static bool fill_alike(const optp_value *a, const optp_value *b)
{
    if ((!a || optp_is_all(a, 0)) && (!b || optp_is_all(b, 0)))
        return true;
    return a == b || (optp_value_constant(a) && optp_value_constant(b) &&
                      optp_tensor_equal(optp_value_constant(a), optp_value_constant(b)));
}

OPTP_RULE(merge_pads,
          "first = Pad(x, pads=_, constant_value=fill?, axes=_);"
          "Pad(first, pads=_, constant_value=next_fill?, axes=_)",
          first, x, fill, next_fill)
{
    int64_t total[2 * OPTP_MAX_RANK] = {0};
    int rank = optp_rank(m.x);
    if (!fill_alike(m.fill, m.next_fill))
        return optp_decline(rw, "they fill with different values");
    if (!add_amounts(optp_value_producer(m.first), rank, total) ||
        !add_amounts(optp_root(rw), rank, total))
        return optp_decline(rw, "an amount is unknown or negative");
    optp_let_ints(rw, "total", 2 * rank, total);
    return optp_emit(rw, "Pad(x, pads=total, constant_value=fill)");
}

OPTP_PASS(simplify_pads, .name = "simplify-pads", .version = 1,
          .description = "Drops Pads that add nothing, and merges those that follow each other.",
          .ops = "Pad 2-25", .rules = OPTP_RULES(&zero_pad, &merge_pads), .flags = OPTP_KEEPS_BITS);
