// The records behind dims. An expression is a sum of terms, and a term is a multiple of a product
// of atoms. Atoms and expressions are interned, so equal ones are the same pointer.
#ifndef GRAPH_DIM_TABLE_H
#define GRAPH_DIM_TABLE_H

#include "graph/dim.h"

// Past these limits a dim is unknown. The last also bounds all recursion over an expression.
enum {
    MAX_DEGREE = 6,
    MAX_TERMS = 12,
    MAX_OPERANDS = 4,
    MAX_EXPRESSION_SIZE = 96,
};

// No axis is longer: that leaves room to add the extreme integers that mean "to the end".
#define MAX_LENGTH ((int64_t)1 << 48)

typedef struct optp_expr expression;

// The extremes of int64_t stand for the infinities.
typedef struct {
    int64_t low, high;
} interval;

typedef enum {
    ATOM_SYMBOL,
    ATOM_QUOTIENT,
    ATOM_MIN,
    ATOM_MAX,
    ATOM_BROADCAST,
} atom_kind;

typedef struct {
    atom_kind kind;
    int operand_count;
    optp_dim operands[MAX_OPERANDS];
    const char *name; // of a symbol that has one
    int level, size;
    optp_dim self;
} atom;

typedef struct {
    int64_t factor;
    int32_t atoms[MAX_DEGREE]; // their ids, falling, and then zeros
} term;

typedef struct {
    interval range;
    bool replaced;
    optp_dim replacement; // of a symbol
} knowledge;

struct optp_expr {
    struct dim_table *table;
    const term *terms; // falling
    int term_count, id, level, size;
    knowledge known;
    interval range; // what follows from all facts, as of `range_epoch`
    uint64_t range_epoch;
};

typedef struct {
    expression *about;
    knowledge before;
} fact;

typedef struct dim_table {
    optp_arena *arena;
    optp_map *named, *anonymous, *compounds, *expressions;
    optp_list atoms; // an atom's id is one more than its place
    int expression_count;
    optp_list facts; // the first `fact_count` are in force; the rest are spare records
    int fact_count;
    uint64_t epoch; // rises whenever the facts change
} dim_table;

static inline const atom *atom_with_id(const dim_table *table, int id)
{
    return table->atoms.items[id - 1];
}

static inline int term_degree(const term *product)
{
    int degree = 0;
    while (degree < MAX_DEGREE && product->atoms[degree])
        degree++;
    return degree;
}

// The atom of a term of degree one, or NULL.
static inline const atom *term_atom(const expression *sum, int index)
{
    const term *product = &sum->terms[index];
    return product->atoms[1] ? NULL : atom_with_id(sum->table, product->atoms[0]);
}

// The atom of a dim that is one atom plus a constant, or NULL.
static inline const atom *dim_atom(optp_dim dim)
{
    bool single = dim.expr && dim.expr->term_count == 1 && dim.expr->terms[0].factor == 1;
    return single ? term_atom(dim.expr, 0) : NULL;
}

// An atom over these operands, just as they are. At least one is no constant.
optp_dim dim_compound(atom_kind kind, const optp_dim *operands, int count);

// The dim with one of its terms left out.
optp_dim dim_without_term(optp_dim dim, int index);

// Rounds down. `divisor` is positive.
static inline int64_t floor_divide(int64_t number, int64_t divisor)
{
    return number / divisor - (number % divisor < 0);
}

interval dim_range(optp_dim dim);

#endif
