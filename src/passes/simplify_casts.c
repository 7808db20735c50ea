// Removes casts that change no number: one to the dtype that a value has, and the first of two if
// its dtype holds every value of the one before.
#include "optpipe/pass.h"

static optp_dtype dtype_of(const optp_value *value)
{
    return optp_value_type(value)->dtype;
}

// A cast into any other dtype saturates, packs or formats.
static bool is_plain(optp_dtype dtype)
{
    return dtype != OPTP_STRING && optp_dtype_bits(dtype) >= (optp_dtype_is_float(dtype) ? 16 : 8);
}

// Whether a cast from `from` to `to` gives the same with and without a stop at `via`.
static bool may_skip(optp_dtype from, optp_dtype via, optp_dtype to)
{
    // Out of range, an integer wraps and a float need not; nor need a float do as a double does.
    bool wraps_differently = optp_dtype_is_float(via) && optp_dtype_is_integer(to) &&
                             !optp_dtype_holds(to, from) &&
                             (optp_dtype_is_integer(from) || (via == OPTP_DOUBLE && from != via));
    return optp_dtype_holds(via, from) && !wraps_differently && is_plain(via) && is_plain(to);
}

OPTP_RULE(drop_same_type_cast, "Cast(x, ...)", root, x)
{
    // A cast into a float of 8 bits saturates, even from the same dtype.
    bool saturates = optp_is_float(m.x) && !is_plain(dtype_of(m.x));
    if (!dtype_of(m.x) || dtype_of(m.x) != dtype_of(m.root) || saturates)
        return optp_decline(rw, "the cast may change something");
    return optp_emit(rw, "x");
}

OPTP_RULE(skip_lossless_cast, "Cast(via:&Cast(x, ...), ...)", root, via, x)
{
    if (!may_skip(dtype_of(m.x), dtype_of(m.via), dtype_of(m.root)))
        return optp_decline(rw, "the first cast may change a number");
    return optp_emit(rw, "Cast(x, ...root)");
}

OPTP_RULE(skip_lossless_cast_around_move,
          "move = Reshape|Flatten|Squeeze|Unsqueeze|Transpose|Slice|Gather|Expand|Tile("
          "    Cast(x, ...), ...);"
          "Cast(move, ...)",
          root, move, x)
{
    if (!may_skip(dtype_of(m.x), dtype_of(m.move), dtype_of(m.root)))
        return optp_decline(rw, "the first cast may change a number");
    return optp_emit(rw, "Cast(move(x, ...move), ...root)");
}

OPTP_PASS(simplify_casts, .name = "simplify-casts", .version = 1,
          .description = "Removes casts that change no number.",
          .ops = "Cast 6-28, Reshape 5-25, Flatten 1-25, Squeeze 1-25, Unsqueeze 1-25, "
                 "Transpose 1-25, Slice 1-13, Gather 1-13, Expand 8-13, Tile 6-13",
          .rules = OPTP_RULES(&drop_same_type_cast, &skip_lossless_cast,
                              &skip_lossless_cast_around_move),
          .flags = OPTP_KEEPS_BITS);
