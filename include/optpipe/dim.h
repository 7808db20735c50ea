// Symbolic dims: integer expressions over the lengths of a model's inputs.
//
// Expressions are kept in one normal form, so two dims that are written alike are equal on every
// input. Two that differ may still be equal: the questions below answer "is this proved?", and a
// false proves nothing.
#ifndef OPTPIPE_DIM_H
#define OPTPIPE_DIM_H

#include "optpipe/memory.h"

// The number `offset + expr`, passed by value. It lasts as long as its model.
typedef struct {
    int64_t offset;
    const struct optp_expr *expr; // NULL in a constant
} optp_dim;

static inline optp_dim optp_dim_of(int64_t number)
{
    optp_dim dim = {number, NULL};
    return dim;
}

static inline bool optp_dim_is_constant(optp_dim dim)
{
    return !dim.expr;
}

static inline bool optp_dim_is(optp_dim dim, int64_t number)
{
    return !dim.expr && dim.offset == number;
}

// A number about which nothing is known, and which equals nothing, not even itself. Arithmetic
// gives it on overflow, on division by zero, and where an expression grows too long.
OPTP_API optp_dim optp_dim_unknown(void);
OPTP_API bool optp_dim_is_unknown(optp_dim dim);

OPTP_API optp_dim optp_dim_add(optp_dim a, optp_dim b);
OPTP_API optp_dim optp_dim_sub(optp_dim a, optp_dim b);
OPTP_API optp_dim optp_dim_mul(optp_dim a, optp_dim b);
OPTP_API optp_dim optp_dim_floor_div(optp_dim a, optp_dim b);
OPTP_API optp_dim optp_dim_ceil_div(optp_dim a, optp_dim b);
OPTP_API optp_dim optp_dim_min(optp_dim a, optp_dim b);
OPTP_API optp_dim optp_dim_max(optp_dim a, optp_dim b);
OPTP_API optp_dim optp_dim_product(const optp_dim *dims, int count);

// The length of an axis along which `a` and `b` broadcast.
OPTP_API optp_dim optp_dim_broadcast(optp_dim a, optp_dim b);

OPTP_API bool optp_dim_equal(optp_dim a, optp_dim b);
OPTP_API bool optp_dim_differ(optp_dim a, optp_dim b);
OPTP_API bool optp_dim_at_most(optp_dim a, optp_dim b);
OPTP_API bool optp_dim_is_positive(optp_dim dim);

// The name of a dim that is exactly one named symbol, or NULL.
OPTP_API const char *optp_dim_name(optp_dim dim);

// For people: "3", "batch*seq + 1", "?".
OPTP_API const char *optp_dim_text(optp_arena *arena, optp_dim dim);

#endif
