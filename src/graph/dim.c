// Interning dims, and their arithmetic as polynomials.
#include <stdlib.h>

#include "base/text.h"
#include "graph/dim_table.h"
#include "graph/graph.h"

static const expression unknown_expression;

optp_dim optp_dim_unknown(void)
{
    return (optp_dim){0, &unknown_expression};
}

bool optp_dim_is_unknown(optp_dim dim)
{
    return dim.expr == &unknown_expression;
}

int dim_level(optp_dim dim)
{
    return dim.expr ? dim.expr->level : LEVEL_INPUT;
}

bool dim_is_simpler(optp_dim a, optp_dim b)
{
    if (optp_dim_is_unknown(a) || !b.expr)
        return false;
    if (optp_dim_is_unknown(b) || !a.expr)
        return true;
    if (a.expr->level != b.expr->level)
        return a.expr->level < b.expr->level;
    return a.expr->size < b.expr->size;
}

// Polynomials: dims being worked on. The constant is a term without atoms, and so comes last.

typedef struct {
    dim_table *table;
    bool lost; // it overflowed, grew too long, or took in an unknown
    int count;
    term terms[2 * MAX_TERMS];
} polynomial;

static const term one = {1, {0}};

static void start(polynomial *sum, optp_dim a, optp_dim b)
{
    sum->lost = optp_dim_is_unknown(a) || optp_dim_is_unknown(b);
    sum->table = a.expr ? a.expr->table : b.expr ? b.expr->table : NULL;
    sum->count = 0;
}

// This order survives multiplying both sides by an atom, which long division relies on.
static int compare_products(const term *a, const term *b)
{
    for (int i = 0; i < MAX_DEGREE; i++)
        if (a->atoms[i] != b->atoms[i])
            return a->atoms[i] > b->atoms[i] ? 1 : -1;
    return 0;
}

static void add_term(polynomial *sum, term added)
{
    if (!added.factor)
        return;
    int at = 0, order = 1;
    while (at < sum->count && (order = compare_products(&sum->terms[at], &added)) > 0)
        at++;
    term *place = &sum->terms[at];
    if (order == 0) {
        sum->lost |= __builtin_add_overflow(place->factor, added.factor, &place->factor);
        if (!place->factor)
            memmove(place, place + 1, (size_t)(--sum->count - at) * sizeof *place);
    } else if (sum->count == OPTP_COUNT(sum->terms)) {
        sum->lost = true;
    } else {
        memmove(place + 1, place, (size_t)(sum->count++ - at) * sizeof *place);
        *place = added;
    }
}

static void add_product(polynomial *sum, const term *a, const term *b)
{
    term product = {0};
    int degree = term_degree(a) + term_degree(b);
    if (degree > MAX_DEGREE || __builtin_mul_overflow(a->factor, b->factor, &product.factor)) {
        sum->lost = true;
        return;
    }
    for (int i = 0, j = 0; i + j < degree;) {
        int32_t *next = &product.atoms[i + j];
        *next = a->atoms[i] >= b->atoms[j] ? a->atoms[i++] : b->atoms[j++];
    }
    add_term(sum, product);
}

static void add_multiple(polynomial *sum, optp_dim dim, const term *times)
{
    for (int i = 0; dim.expr && i < dim.expr->term_count; i++)
        add_product(sum, &dim.expr->terms[i], times);
    if (dim.offset)
        add_product(sum, &(term){dim.offset, {0}}, times);
}

static optp_dim interned(polynomial *sum)
{
    int64_t offset = 0;
    if (sum->count && !sum->terms[sum->count - 1].atoms[0])
        offset = sum->terms[--sum->count].factor;
    if (sum->lost || sum->count > MAX_TERMS)
        return optp_dim_unknown();
    if (!sum->count)
        return optp_dim_of(offset);

    dim_table *table = sum->table;
    size_t bytes = (size_t)sum->count * sizeof(term);
    void **slot = optp_map_slot(table->expressions, sum->terms, bytes);
    if (*slot)
        return (optp_dim){offset, *slot};

    expression made = {.table = table, .term_count = sum->count};
    for (int i = 0; i < sum->count; i++) {
        if (sum->terms[i].factor == INT64_MIN)
            return optp_dim_unknown();
        for (int j = 0; j < term_degree(&sum->terms[i]); j++) {
            const atom *part = atom_with_id(table, sum->terms[i].atoms[j]);
            made.size += part->size;
            made.level = part->level > made.level ? part->level : made.level;
        }
    }
    if (made.size > MAX_EXPRESSION_SIZE)
        return optp_dim_unknown();
    made.terms = arena_copy(table->arena, sum->terms, bytes);
    made.id = ++table->expression_count;
    made.known.range = (interval){INT64_MIN, INT64_MAX};
    *slot = arena_copy(table->arena, &made, sizeof made);
    return (optp_dim){offset, *slot};
}

// Atoms

static dim_table *table_of(optp_model *model)
{
    if (!model->dims) {
        optp_arena *arena = model->arena;
        dim_table table = {.arena = arena, .epoch = 1};
        table.named = optp_map_create(arena);
        table.anonymous = optp_map_create(arena);
        table.compounds = optp_map_create(arena);
        table.expressions = optp_map_create(arena);
        model->dims = arena_copy(arena, &table, sizeof table);
    }
    return model->dims;
}

static optp_dim intern_atom(dim_table *table, void **slot, const atom *wanted)
{
    if (!*slot) {
        atom *made = arena_copy(table->arena, wanted, sizeof *wanted);
        optp_list_add(table->arena, &table->atoms, made);
        made->self = interned(&(polynomial){table, false, 1, {{1, {table->atoms.count}}}});
        *slot = made;
    }
    return ((const atom *)*slot)->self;
}

optp_dim dim_named(optp_model *model, const char *name)
{
    dim_table *table = table_of(model);
    void **slot = optp_map_slot(table->named, name, strlen(name));
    return intern_atom(table, slot, &(atom){ATOM_SYMBOL, .name = map_key(slot), .size = 1});
}

optp_dim dim_anonymous(optp_model *model, int value_id, int axis, int level)
{
    dim_table *table = table_of(model);
    int key[] = {value_id, axis, level};
    void **slot = optp_map_slot(table->anonymous, key, sizeof key);
    return intern_atom(table, slot, &(atom){ATOM_SYMBOL, .level = level, .size = 1});
}

optp_dim dim_compound(atom_kind kind, const optp_dim *operands, int count)
{
    atom wanted = {kind, count, .size = 1};
    int64_t key[1 + 2 * MAX_OPERANDS] = {kind};
    dim_table *table = NULL;
    for (int i = 0; i < count; i++) {
        const expression *operand = operands[i].expr;
        if (operand == &unknown_expression)
            return optp_dim_unknown();
        wanted.operands[i] = operands[i];
        key[1 + 2 * i] = operands[i].offset;
        if (operand) {
            key[2 + 2 * i] = operand->id;
            table = operand->table;
            wanted.size += operand->size;
            wanted.level = operand->level > wanted.level ? operand->level : wanted.level;
        }
    }
    return intern_atom(table, optp_map_slot(table->compounds, key, sizeof key), &wanted);
}

// Sums and products

static optp_dim shifted(optp_dim dim, int64_t by)
{
    bool lost = optp_dim_is_unknown(dim) || __builtin_add_overflow(dim.offset, by, &dim.offset);
    return lost ? optp_dim_unknown() : dim;
}

static optp_dim combined(optp_dim a, const term *b_times, optp_dim b)
{
    polynomial sum;
    start(&sum, a, b);
    add_multiple(&sum, a, &one);
    add_multiple(&sum, b, b_times);
    return interned(&sum);
}

optp_dim optp_dim_add(optp_dim a, optp_dim b)
{
    return !b.expr ? shifted(a, b.offset) : !a.expr ? shifted(b, a.offset) : combined(a, &one, b);
}

optp_dim optp_dim_sub(optp_dim a, optp_dim b)
{
    if (!b.expr && b.offset != INT64_MIN)
        return shifted(a, -b.offset);
    return combined(a, &(term){-1, {0}}, b);
}

optp_dim optp_dim_mul(optp_dim a, optp_dim b)
{
    int64_t number;
    if (!a.expr && !b.expr)
        return __builtin_mul_overflow(a.offset, b.offset, &number) ? optp_dim_unknown()
                                                                   : optp_dim_of(number);
    if (optp_dim_is(a, 1) || optp_dim_is(b, 0))
        return b;
    if (optp_dim_is(b, 1) || optp_dim_is(a, 0))
        return a;
    polynomial sum;
    start(&sum, a, b);
    for (int i = 0; b.expr && i < b.expr->term_count; i++)
        add_multiple(&sum, a, &b.expr->terms[i]);
    if (b.offset)
        add_multiple(&sum, a, &(term){b.offset, {0}});
    return interned(&sum);
}

optp_dim optp_dim_product(const optp_dim *dims, int count)
{
    optp_dim constant = optp_dim_of(1), symbolic = optp_dim_of(1);
    for (int i = 0; i < count; i++) {
        optp_dim *part = dims[i].expr ? &symbolic : &constant;
        *part = optp_dim_mul(*part, dims[i]);
    }
    return optp_dim_mul(symbolic, constant);
}

optp_dim dim_without_term(optp_dim dim, int index)
{
    polynomial rest;
    start(&rest, dim, dim);
    for (int i = 0; i < dim.expr->term_count; i++)
        if (i != index)
            add_term(&rest, dim.expr->terms[i]);
    return shifted(interned(&rest), dim.offset);
}

// Division

static bool divide_term(const term *a, const term *b, term *quotient)
{
    if (a->factor == INT64_MIN || a->factor % b->factor)
        return false;
    *quotient = (term){a->factor / b->factor, {0}};
    int matched = 0, kept = 0, degree = term_degree(b);
    for (int i = 0; i < term_degree(a); i++) {
        if (matched < degree && a->atoms[i] == b->atoms[matched])
            matched++;
        else
            quotient->atoms[kept++] = a->atoms[i];
    }
    return matched == degree;
}

// Long division; unknown if it leaves a remainder. `b` is not 0.
static optp_dim exact_quotient(optp_dim a, optp_dim b)
{
    polynomial rest, quotient;
    start(&rest, a, b);
    start(&quotient, a, b);
    add_multiple(&rest, a, &one);
    term step, constant = {b.offset, {0}};
    while (rest.count && !rest.lost && !quotient.lost) {
        if (!divide_term(&rest.terms[0], b.expr ? b.expr->terms : &constant, &step))
            return optp_dim_unknown();
        add_term(&quotient, step);
        step.factor = -step.factor;
        add_multiple(&rest, b, &step);
    }
    return rest.lost ? optp_dim_unknown() : interned(&quotient);
}

bool dim_is_multiple(optp_dim a, optp_dim b)
{
    return optp_dim_is(a, 0) || (!optp_dim_is(b, 0) && !optp_dim_is_unknown(exact_quotient(a, b)));
}

// The greatest common divisor of `number` and the factors of the terms.
static int64_t common_factor(const expression *sum, int64_t number)
{
    for (int i = 0; i < sum->term_count; i++)
        for (int64_t other = sum->terms[i].factor; other;) {
            int64_t rest = number % other;
            number = other;
            other = rest;
        }
    return llabs(number);
}

// floor((floor(x / j) + rest) / k) is floor((x + j * rest) / (j * k)), so strides pile up flat.
static optp_dim merged_quotient(optp_dim dim, optp_dim divisor)
{
    for (int i = 0; i < dim.expr->term_count; i++) {
        const atom *inner = term_atom(dim.expr, i);
        if (!inner || inner->kind != ATOM_QUOTIENT || inner->operands[1].expr ||
            dim.expr->terms[i].factor != 1)
            continue;
        optp_dim rest = optp_dim_mul(dim_without_term(dim, i), inner->operands[1]);
        return optp_dim_floor_div(optp_dim_add(inner->operands[0], rest),
                                  optp_dim_mul(inner->operands[1], divisor));
    }
    optp_dim quotient = dim_compound(ATOM_QUOTIENT, (optp_dim[]){dim, divisor}, 2);
    interval range = dim_range(quotient);
    return range.low == range.high ? optp_dim_of(range.low) : quotient;
}

// What the divisor divides moves out of the quotient, and the rest is put in lowest terms.
static optp_dim divided_by_positive(optp_dim dim, int64_t divisor)
{
    polynomial whole, rest;
    start(&whole, dim, dim);
    start(&rest, dim, dim);
    for (int i = 0; dim.expr && i < dim.expr->term_count; i++) {
        term part = dim.expr->terms[i];
        bool divides = part.factor % divisor == 0;
        part.factor /= divides ? divisor : 1;
        add_term(divides ? &whole : &rest, part);
    }
    optp_dim quotient = shifted(interned(&whole), floor_divide(dim.offset, divisor));
    if (!rest.count)
        return quotient;
    optp_dim left = interned(&rest);
    int64_t common = common_factor(left.expr, divisor);
    int64_t remainder = dim.offset % divisor + (dim.offset % divisor < 0 ? divisor : 0);
    left = shifted(exact_quotient(left, optp_dim_of(common)), remainder / common);
    return optp_dim_add(quotient, merged_quotient(left, optp_dim_of(divisor / common)));
}

optp_dim optp_dim_floor_div(optp_dim a, optp_dim b)
{
    if (optp_dim_is_unknown(a) || optp_dim_is_unknown(b) || optp_dim_is(b, 0) ||
        b.offset == INT64_MIN)
        return optp_dim_unknown();
    if (!b.expr && b.offset < 0)
        return divided_by_positive(optp_dim_sub(optp_dim_of(0), a), -b.offset);
    if (!b.expr)
        return a.expr ? divided_by_positive(a, b.offset)
                      : optp_dim_of(floor_divide(a.offset, b.offset));
    int64_t common = common_factor(b.expr, b.offset);
    optp_dim quotient = exact_quotient(a, exact_quotient(b, optp_dim_of(common)));
    if (!optp_dim_is_unknown(quotient))
        return divided_by_positive(quotient, common);
    return dim_compound(ATOM_QUOTIENT, (optp_dim[]){a, b}, 2);
}

optp_dim optp_dim_ceil_div(optp_dim a, optp_dim b)
{
    if (!b.expr && b.offset > 0) {
        return shifted(optp_dim_floor_div(shifted(a, -1), b), 1);
    }
    optp_dim zero = optp_dim_of(0);
    return optp_dim_sub(zero, optp_dim_floor_div(optp_dim_sub(zero, a), b));
}
