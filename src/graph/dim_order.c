// Proving that one dim is at most another, and the operations that choose between dims.
#include "graph/dim_table.h"

static const interval everything = {INT64_MIN, INT64_MAX};

static int64_t lesser(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static int64_t greater(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static bool is_infinite(int64_t bound)
{
    return bound == INT64_MIN || bound == INT64_MAX;
}

// A bound that overflows becomes `widest`, the infinity on its own side.
static int64_t bound_sum(int64_t a, int64_t b, int64_t widest)
{
    int64_t sum;
    return a == widest || b == widest || __builtin_add_overflow(a, b, &sum) ? widest : sum;
}

static int64_t bound_product(int64_t a, int64_t b)
{
    int64_t product;
    if (a && b && (is_infinite(a) || is_infinite(b) || __builtin_mul_overflow(a, b, &product)))
        return (a < 0) == (b < 0) ? INT64_MAX : INT64_MIN;
    return a * b;
}

static interval interval_sum(interval a, interval b)
{
    return (interval){bound_sum(a.low, b.low, INT64_MIN), bound_sum(a.high, b.high, INT64_MAX)};
}

static interval interval_product(interval a, interval b)
{
    int64_t p = bound_product(a.low, b.low), q = bound_product(a.low, b.high);
    int64_t r = bound_product(a.high, b.low), s = bound_product(a.high, b.high);
    return (interval){lesser(lesser(p, q), lesser(r, s)), greater(greater(p, q), greater(r, s))};
}

static interval interval_quotient(interval a, interval b)
{
    if (b.low < 0 || b.high < 1)
        return everything;
    int64_t least = greater(b.low, 1); // nothing runs past a division by zero
    return (interval){a.low == INT64_MIN ? a.low : floor_divide(a.low, a.low < 0 ? least : b.high),
                      a.high == INT64_MAX ? a.high
                                          : floor_divide(a.high, a.high < 0 ? b.high : least)};
}

static interval atom_range(const atom *part)
{
    if (part->kind == ATOM_SYMBOL)
        return (interval){0, MAX_LENGTH};
    interval a = dim_range(part->operands[0]);
    for (int i = 1; i < part->operand_count; i++) {
        interval b = dim_range(part->operands[i]);
        if (part->kind == ATOM_QUOTIENT)
            return interval_quotient(a, b);
        a.low = part->kind == ATOM_MAX ? greater(a.low, b.low) : lesser(a.low, b.low);
        a.high = part->kind == ATOM_MIN ? lesser(a.high, b.high) : greater(a.high, b.high);
    }
    if (part->kind == ATOM_BROADCAST)
        a.low = greater(a.low, 0);
    return a;
}

static interval range_of_terms(const expression *sum)
{
    interval range = {0, 0};
    for (int i = 0; i < sum->term_count; i++) {
        const term *product = &sum->terms[i];
        interval part = {product->factor, product->factor};
        for (int j = 0; j < term_degree(product); j++)
            part = interval_product(part,
                                    dim_range(atom_with_id(sum->table, product->atoms[j])->self));
        range = interval_sum(range, part);
    }
    return range;
}

interval dim_range(optp_dim dim)
{
    interval offset = {dim.offset, dim.offset};
    if (!dim.expr)
        return offset;
    if (optp_dim_is_unknown(dim))
        return everything;
    expression *sum = (expression *)dim.expr;
    if (sum->range_epoch != sum->table->epoch) {
        const atom *only = dim_atom(dim);
        interval range = only ? atom_range(only) : range_of_terms(sum);
        sum->range.low = greater(range.low, sum->known.range.low);
        sum->range.high = lesser(range.high, sum->known.range.high);
        sum->range_epoch = sum->table->epoch;
    }
    return interval_sum(sum->range, offset);
}

// Proofs. Where ranges do not settle it, one atom is traded for what bounds it. `fuel` limits the
// search.

static bool prove_not_negative(optp_dim dim, int *fuel);

// `rest + factor * part`, where the atom is one of its operands.
static bool prove_by_cases(optp_dim rest, int64_t factor, const atom *part, int *fuel)
{
    bool one_is_enough = part->kind == (factor > 0 ? ATOM_MAX : ATOM_MIN);
    for (int i = 0; i < part->operand_count; i++) {
        optp_dim chosen = optp_dim_mul(part->operands[i], optp_dim_of(factor));
        if (prove_not_negative(optp_dim_add(rest, chosen), fuel) == one_is_enough)
            return one_is_enough;
    }
    return !one_is_enough;
}

// k * floor(x / k) lies between x - (k - 1) and x.
static bool prove_by_scaling(optp_dim rest, int64_t factor, const atom *quotient, int *fuel)
{
    optp_dim divisor = quotient->operands[1], slack = optp_dim_sub(divisor, optp_dim_of(1));
    if (divisor.expr)
        return false;
    optp_dim bound = optp_dim_sub(quotient->operands[0], factor > 0 ? slack : optp_dim_of(0));
    optp_dim scaled =
        optp_dim_add(optp_dim_mul(rest, divisor), optp_dim_mul(bound, optp_dim_of(factor)));
    return prove_not_negative(optp_dim_add(scaled, slack), fuel);
}

// As in batch * seq - batch, where seq is positive.
static bool prove_by_factoring(optp_dim dim, int *fuel)
{
    const term *last = &dim.expr->terms[dim.expr->term_count - 1];
    optp_dim terms = {0, dim.expr};
    if (dim.offset < 0 || !dim.expr->terms[0].atoms[1])
        return false;
    for (int i = 0; i < term_degree(last); i++) {
        optp_dim factor = atom_with_id(dim.expr->table, last->atoms[i])->self;
        if (dim_range(factor).low >= 0 && dim_is_multiple(terms, factor))
            return prove_not_negative(optp_dim_floor_div(terms, factor), fuel);
    }
    return false;
}

static bool prove_not_negative(optp_dim dim, int *fuel)
{
    interval range = dim_range(dim);
    if (range.low >= 0 || range.high < 0 || optp_dim_is_unknown(dim) || --*fuel < 0)
        return range.low >= 0;
    for (int i = 0; i < dim.expr->term_count; i++) {
        const atom *part = term_atom(dim.expr, i);
        if (!part || part->kind == ATOM_SYMBOL)
            continue;
        optp_dim rest = dim_without_term(dim, i);
        int64_t factor = dim.expr->terms[i].factor;
        if (part->kind == ATOM_QUOTIENT ? prove_by_scaling(rest, factor, part, fuel)
                                        : prove_by_cases(rest, factor, part, fuel))
            return true;
    }
    return dim.expr->term_count > 1 && prove_by_factoring(dim, fuel);
}

bool optp_dim_equal(optp_dim a, optp_dim b)
{
    return a.expr == b.expr && a.offset == b.offset && !optp_dim_is_unknown(a);
}

bool optp_dim_at_most(optp_dim a, optp_dim b)
{
    if (optp_dim_is_unknown(a) || optp_dim_is_unknown(b))
        return false;
    if (a.expr == b.expr)
        return a.offset <= b.offset;
    interval left = dim_range(a), right = dim_range(b);
    if (left.high <= right.low || left.low > right.high)
        return left.high <= right.low;
    int fuel = 24;
    return prove_not_negative(optp_dim_sub(b, a), &fuel);
}

static bool is_less(optp_dim a, optp_dim b)
{
    return optp_dim_at_most(optp_dim_add(a, optp_dim_of(1)), b);
}

bool optp_dim_differ(optp_dim a, optp_dim b)
{
    if (a.expr == b.expr)
        return a.offset != b.offset;
    return is_less(a, b) || is_less(b, a);
}

bool optp_dim_is_positive(optp_dim dim)
{
    return optp_dim_at_most(optp_dim_of(1), dim);
}

// The order of an atom's operands: constants come last.
static bool comes_before(optp_dim a, optp_dim b)
{
    if (a.expr == b.expr)
        return a.offset < b.offset;
    return !b.expr || (a.expr && a.expr->id < b.expr->id);
}

// The first operand's offset moves out, so that min(x + 1, y + 1) is min(x, y) + 1.
static optp_dim extreme(atom_kind kind, optp_dim a, optp_dim b)
{
    if (optp_dim_at_most(a, b))
        return kind == ATOM_MIN ? a : b;
    if (optp_dim_at_most(b, a))
        return kind == ATOM_MIN ? b : a;
    optp_dim first = comes_before(a, b) ? a : b, second = comes_before(a, b) ? b : a;
    optp_dim offset = optp_dim_of(first.offset);
    optp_dim operands[] = {optp_dim_sub(first, offset), optp_dim_sub(second, offset)};
    return optp_dim_add(dim_compound(kind, operands, 2), offset);
}

optp_dim optp_dim_min(optp_dim a, optp_dim b)
{
    return extreme(ATOM_MIN, a, b);
}

optp_dim optp_dim_max(optp_dim a, optp_dim b)
{
    return extreme(ATOM_MAX, a, b);
}

// Broadcasting

static bool is_never_one(optp_dim dim)
{
    return optp_dim_differ(dim, optp_dim_of(1));
}

// Whether `cut` is min(whole, limit) with a limit above 1, as when a table is sliced to a length.
static bool is_cut_from(optp_dim cut, optp_dim whole)
{
    const atom *least = dim_atom(cut);
    for (int i = 0; least && least->kind == ATOM_MIN && i < 2; i++) {
        optp_dim offset = optp_dim_of(cut.offset);
        if (optp_dim_equal(optp_dim_add(least->operands[i], offset), whole) &&
            optp_dim_at_most(optp_dim_of(2), optp_dim_add(least->operands[1 - i], offset)))
            return true;
    }
    return false;
}

bool dim_broadcast_needs_equal(optp_dim a, optp_dim b)
{
    return (is_never_one(a) && is_never_one(b)) || is_cut_from(a, b) || is_cut_from(b, a);
}

// Returns the new count. The set stays sorted.
static int add_member(optp_dim *members, int count, optp_dim added)
{
    for (int i = 0; i < count; i++)
        if (optp_dim_equal(members[i], added) || is_cut_from(added, members[i]))
            return count;
    int kept = 0;
    for (int i = 0; i < count; i++)
        if (!is_cut_from(members[i], added))
            members[kept++] = members[i];
    int at = kept;
    for (; at > 0 && comes_before(added, members[at - 1]); at--)
        members[at] = members[at - 1];
    members[at] = added;
    return kept + 1;
}

static int add_members(optp_dim *members, int count, optp_dim dim)
{
    const atom *set = dim_atom(dim);
    if (!set || set->kind != ATOM_BROADCAST || dim.offset)
        return add_member(members, count, dim);
    for (int i = 0; i < set->operand_count; i++)
        count = add_member(members, count, set->operands[i]);
    return count;
}

optp_dim optp_dim_broadcast(optp_dim a, optp_dim b)
{
    if (optp_dim_is(b, 1) || optp_dim_equal(a, b))
        return a;
    if (optp_dim_is(a, 1) || !b.expr)
        return b;
    if (is_never_one(a))
        return a;
    if (is_never_one(b))
        return b;
    optp_dim members[2 * MAX_OPERANDS];
    int count = add_members(members, add_members(members, 0, a), b);
    if (count > MAX_OPERANDS)
        return optp_dim_unknown();
    return count == 1 ? members[0] : dim_compound(ATOM_BROADCAST, members, count);
}
