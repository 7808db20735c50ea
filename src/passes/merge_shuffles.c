// Makes one Transpose of two that have a reshape between them. If the reshape only splits and joins
// axes, the axes on both sides of it are products of the same factors, which one Transpose can
// move.
#include "optpipe/layout.h"
#include "optpipe/movement.h"
#include "optpipe/pass.h"

// Runtimes transpose more axes than this slowly.
enum { MAX_FACTORS = 6 };

enum { BEFORE, AFTER };

typedef struct {
    optp_dim length;
    int axis[2]; // that it is a part of, before the reshape and after it
} factor;

typedef struct {
    int count;
    factor items[2 * OPTP_MAX_RANK];
} factoring;

// One side of the reshape, as it is used up from the front.
typedef struct {
    const optp_type *type;
    int axis;
    optp_dim left; // of that axis
} cursor;

static bool is_done(const cursor *c)
{
    return c->axis == c->type->rank;
}

static void advance(cursor *c)
{
    c->axis++;
    c->left = is_done(c) ? optp_dim_unknown() : c->type->dims[c->axis];
}

// Takes what is left of `part`'s axis out of `whole`'s, if it is proved to divide it.
static bool divide(cursor *whole, const cursor *part)
{
    if (is_done(whole) || is_done(part))
        return false;
    optp_dim rest = optp_dim_floor_div(whole->left, part->left), following = optp_dim_of(1);
    for (int i = part->axis + 1; !optp_dim_equal(optp_dim_mul(rest, part->left), whole->left);
         i++) {
        if (i == part->type->rank)
            return false;
        rest = following = optp_dim_mul(following, part->type->dims[i]);
    }
    whole->left = rest;
    return true;
}

// A unit axis that only one side has is a factor if that side is `keeper`.
static bool factorize(const optp_value *before, const optp_value *after, int keeper, factoring *f)
{
    cursor sides[] = {{optp_value_type(before), -1}, {optp_value_type(after), -1}};
    cursor *a = &sides[BEFORE], *b = &sides[AFTER];
    advance(a);
    advance(b);
    while (!is_done(a) || !is_done(b)) {
        factor next = {a->left, {a->axis - is_done(a), b->axis - is_done(b)}};
        if (optp_dim_equal(a->left, b->left)) {
            advance(a);
            advance(b);
        } else if (optp_dim_is(a->left, 1) || optp_dim_is(b->left, 1)) {
            int side = optp_dim_is(a->left, 1) ? BEFORE : AFTER;
            next.length = optp_dim_of(1);
            advance(&sides[side]);
            if (side != keeper)
                continue;
        } else if (divide(b, a)) {
            advance(a);
        } else if (divide(a, b)) {
            next.length = b->left;
            advance(b);
        } else {
            return false;
        }
        f->items[f->count++] = next;
    }
    return f->count <= MAX_FACTORS;
}

// The order of the factors where the axes of one side come in the order of `axes`.
static optp_layout order_of(const factoring *f, int side, int rank, const int64_t *axes)
{
    int64_t order[MAX_FACTORS];
    int count = 0;
    for (int i = 0; i < rank; i++)
        for (int k = 0; k < f->count; k++)
            if (f->items[k].axis[side] == axes[i])
                order[count++] = k;
    return optp_layout_of(count, order);
}

// A reshape to `dims`, a Transpose by `perm`, and a reshape to the result.
typedef struct {
    int rank, reshape_count;
    optp_dim dims[MAX_FACTORS];
    int64_t perm[MAX_FACTORS];
} shuffle;

// Its rank is 0 if there is none.
static shuffle plan_shuffle(const optp_node *first, const optp_node *second,
                            const optp_value *result, int keeper)
{
    int64_t first_perm[OPTP_MAX_RANK], second_perm[OPTP_MAX_RANK];
    const optp_value *x = optp_node_operand(first, 0), *before = optp_node_result(first, 0);
    const optp_value *after = optp_node_operand(second, 0);
    int first_rank = optp_read_perm(first, first_perm);
    int second_rank = optp_read_perm(second, second_perm);
    factoring f = {0};
    if (first_rank < 1 || second_rank < 1 || optp_rank(before) != first_rank ||
        optp_rank(after) != second_rank || !factorize(before, after, keeper, &f))
        return (shuffle){0};

    optp_layout start = order_of(&f, BEFORE, first_rank, optp_layout_of(first_rank, first_perm).to);
    optp_layout end = order_of(&f, AFTER, second_rank, second_perm);
    shuffle s = {f.count};
    optp_dim moved[MAX_FACTORS];
    for (int i = 0; i < f.count; i++) {
        s.dims[i] = f.items[start.from[i]].length;
        s.perm[i] = start.to[end.from[i]];
        moved[i] = f.items[end.from[i]].length;
    }
    s.reshape_count = !optp_has_shape(x, s.rank, s.dims) + !optp_has_shape(result, s.rank, moved);
    return s;
}

// Where lengths vary, the shape after a further reshape may be the one that can be reached.
OPTP_RULE(merge_shuffle,
          "first = Transpose(x, ...); middle = reshape(first, ...);"
          "Transpose(middle, ...) | reshape(second:Transpose(middle, ...), ...)",
          first, second, x, root)
{
    const optp_node *first = optp_value_producer(m.first),
                    *second = optp_value_producer(m.second ? m.second : m.root);
    shuffle s = plan_shuffle(first, second, m.root, BEFORE);
    shuffle other = plan_shuffle(first, second, m.root, AFTER);
    if (other.rank && (!s.rank || other.reshape_count < s.reshape_count))
        s = other;
    if (!s.rank)
        return optp_decline(rw, "the axes do not have a few factors in common");
    if (optp_is_identity_perm(s.rank, s.perm))
        return optp_emit_reshaped(rw, m.x);
    optp_let(rw, "factored", optp_reshape(rw, m.x, s.rank, s.dims));
    optp_let_ints(rw, "perm", s.rank, s.perm);
    return optp_emit_reshaped(rw, optp_build(rw, "Transpose(factored, perm=perm)"));
}

// The permutation that gives `after` from `before`, if only unit axes are in other places.
static bool read_unit_move(const optp_value *before, const optp_value *after, int64_t *perm)
{
    int rank = optp_rank(before), next[] = {0, 0}; // other axis, and unit axis
    for (int i = 0; i < rank; i++) {
        bool is_unit = optp_dim_is(optp_length(after, i), 1);
        while (next[is_unit] < rank &&
               optp_dim_is(optp_length(before, next[is_unit]), 1) != is_unit)
            next[is_unit]++;
        perm[i] = next[is_unit]++;
        if (!optp_dim_equal(optp_length(before, perm[i]), optp_length(after, i)))
            return false;
    }
    return rank > 0 && rank == optp_rank(after);
}

OPTP_RULE(absorb_unit_move,
          "Reshape(middle:Transpose(x, ...), ...) | Transpose(middle:Reshape(x, ...), ...)", x,
          middle, root)
{
    int64_t first[OPTP_MAX_RANK], perm[OPTP_MAX_RANK];
    int rank = optp_rank(m.x);
    bool fits =
        optp_node_is(optp_root(rw), "Transpose")
            ? read_unit_move(m.x, m.middle, first) && optp_read_perm(optp_root(rw), perm) == rank
            : read_unit_move(m.middle, m.root, perm) &&
                  optp_read_perm(optp_value_producer(m.middle), first) == rank;
    if (!fits)
        return optp_decline(rw, "the Reshape does more than move unit axes");
    for (int i = 0; i < rank; i++)
        perm[i] = first[perm[i]];
    optp_let_ints(rw, "both", rank, perm);
    return optp_emit(rw, "Transpose(x, perm=both)");
}

OPTP_PASS(merge_shuffles, .name = "merge-shuffles", .version = 1,
          .description = "Merges two Transposes across a reshape, and a Transpose with a Reshape "
                         "that only moves unit axes.",
          .ops = "Transpose 1-25, Reshape 5-25",
          .rules = OPTP_RULES(&merge_shuffle, &absorb_unit_move), .flags = OPTP_KEEPS_BITS);
