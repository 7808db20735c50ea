// Facts about dims. A range narrows what is known of an expression, and an equality replaces a
// symbol. Each change is logged, so that it can be taken back.
#include "graph/dim_table.h"
#include "graph/graph.h"

static void record(const expression *about, knowledge now)
{
    dim_table *table = about->table;
    if (table->fact_count == table->facts.count)
        optp_list_add(table->arena, &table->facts, OPTP_NEW(table->arena, fact, 1));
    fact *entry = table->facts.items[table->fact_count++];
    *entry = (fact){(expression *)about, about->known};
    entry->about->known = now;
    table->epoch++;
}

int dim_fact_count(const optp_model *model)
{
    return model->dims ? model->dims->fact_count : 0;
}

uint64_t dim_facts_hash(const optp_model *model)
{
    uint64_t hash = 0;
    for (int i = 0; i < dim_fact_count(model); i++) {
        const expression *about = ((const fact *)model->dims->facts.items[i])->about;
        hash += optp_hash(&about->known.range, sizeof(interval), (uint64_t)about->id) ^
                optp_hash(&about->known.replacement, sizeof(optp_dim), (uint64_t)about->id);
    }
    return hash;
}

void dim_keep_first_facts(optp_model *model, int count)
{
    for (dim_table *table = model->dims; dim_fact_count(model) > count; table->epoch++) {
        const fact *entry = table->facts.items[--table->fact_count];
        entry->about->known = entry->before;
    }
}

void dim_keep_input_facts(optp_model *model)
{
    dim_table *table = model->dims;
    if (!table)
        return;
    int kept = 0;
    for (int i = 0; i < table->fact_count; i++) {
        fact *entry = table->facts.items[i];
        if (entry->about->level == LEVEL_INPUT) {
            table->facts.items[i] = table->facts.items[kept];
            table->facts.items[kept++] = entry;
        } else {
            entry->about->known = (knowledge){{INT64_MIN, INT64_MAX}};
        }
    }
    table->fact_count = kept;
    table->epoch++;
}

// Resolving. Replacements may form a long chain; where `fuel` runs out, a symbol stays.

static optp_dim resolve(optp_dim dim, int *fuel);

static optp_dim resolve_atom(const atom *part, int *fuel)
{
    static optp_dim (*const operations[])(optp_dim, optp_dim) = {
        [ATOM_QUOTIENT] = optp_dim_floor_div,
        [ATOM_MIN] = optp_dim_min,
        [ATOM_MAX] = optp_dim_max,
        [ATOM_BROADCAST] = optp_dim_broadcast,
    };
    const knowledge *known = &part->self.expr->known;
    if (part->kind == ATOM_SYMBOL)
        return known->replaced && --*fuel > 0 ? resolve(known->replacement, fuel) : part->self;
    optp_dim result = resolve(part->operands[0], fuel);
    for (int i = 1; i < part->operand_count; i++)
        result = operations[part->kind](result, resolve(part->operands[i], fuel));
    return result;
}

static optp_dim resolve(optp_dim dim, int *fuel)
{
    if (!dim.expr || optp_dim_is_unknown(dim) || !dim.expr->table->fact_count)
        return dim;
    optp_dim sum = optp_dim_of(dim.offset);
    for (int i = 0; i < dim.expr->term_count; i++) {
        const term *part = &dim.expr->terms[i];
        optp_dim product = optp_dim_of(part->factor);
        for (int j = 0; j < term_degree(part); j++)
            product = optp_dim_mul(
                product, resolve_atom(atom_with_id(dim.expr->table, part->atoms[j]), fuel));
        sum = optp_dim_add(sum, product);
    }
    return optp_dim_is_unknown(sum) ? dim : sum;
}

optp_dim dim_resolved(optp_dim dim)
{
    int fuel = 64;
    return resolve(dim, &fuel);
}

int dim_collect_symbols(optp_dim dim, optp_dim *symbols, int count, int room)
{
    for (int i = 0; dim.expr && i < dim.expr->term_count; i++)
        for (int j = 0; j < term_degree(&dim.expr->terms[i]); j++) {
            const atom *part = atom_with_id(dim.expr->table, dim.expr->terms[i].atoms[j]);
            for (int k = 0; k < part->operand_count; k++)
                count = dim_collect_symbols(part->operands[k], symbols, count, room);
            int at = 0;
            while (at < count && symbols[at].expr != part->self.expr)
                at++;
            if (part->kind == ATOM_SYMBOL && at == count && count < room)
                symbols[count++] = part->self;
        }
    return count;
}

// Ranges

static optp_dim negated(optp_dim dim)
{
    return optp_dim_sub(optp_dim_of(0), dim);
}

// Notes that `dim` is at least 0, on its expression and on the opposite one.
static void narrow(optp_dim dim)
{
    optp_dim opposite = negated(dim);
    if (optp_dim_is_unknown(opposite))
        return;
    knowledge known = dim.expr->known;
    known.range.low = opposite.offset;
    record(dim.expr, known);
    known = opposite.expr->known;
    known.range.high = dim.offset;
    record(opposite.expr, known);
}

static bool learn_not_negative(optp_dim dim);

static bool learn_order(optp_dim a, optp_dim b)
{
    return learn_not_negative(optp_dim_sub(b, a));
}

// Passes a lower or an upper bound of an atom on to its operands.
static bool learn_of_operands(const atom *part, bool is_lower, optp_dim bound)
{
    if (part->kind == ATOM_QUOTIENT) {
        optp_dim number = part->operands[0], divisor = part->operands[1];
        optp_dim least = optp_dim_mul(bound, divisor);
        optp_dim most = optp_dim_add(least, optp_dim_sub(divisor, optp_dim_of(1)));
        return divisor.expr || (is_lower ? learn_order(least, number) : learn_order(number, most));
    }
    bool is_broadcast = part->kind == ATOM_BROADCAST && bound.offset >= 1;
    if (!is_broadcast && part->kind != (is_lower ? ATOM_MIN : ATOM_MAX))
        return true;
    for (int i = 0; i < part->operand_count; i++)
        if (!(is_lower ? learn_order(is_broadcast ? optp_dim_of(1) : bound, part->operands[i])
                       : learn_order(part->operands[i], bound)))
            return false;
    return true;
}

// `factor * part + offset` is at least 0.
static bool learn_of_atom(const atom *part, int64_t factor, int64_t offset)
{
    bool is_lower = factor > 0;
    int64_t quotient = floor_divide(offset, is_lower ? factor : -factor);
    optp_dim bound = is_lower ? negated(optp_dim_of(quotient)) : optp_dim_of(quotient);
    if (factor != 1 && factor != -1)
        return is_lower ? learn_order(bound, part->self) : learn_order(part->self, bound);
    interval range = dim_range(part->self);
    knowledge known = part->self.expr->known;
    if (part->kind == ATOM_SYMBOL && range.low == range.high && !known.replaced)
        record(part->self.expr, (knowledge){known.range, true, optp_dim_of(range.low)});
    return learn_of_operands(part, is_lower, bound);
}

// A positive multiple of a length has a positive length in it.
static bool learn_of_factors(optp_dim positive)
{
    const term *first = positive.expr->terms;
    for (int i = 0; first->atoms[1] && i < term_degree(first); i++) {
        optp_dim factor = atom_with_id(positive.expr->table, first->atoms[i])->self;
        if (dim_range(factor).low >= 0 && dim_is_multiple(positive, factor))
            return learn_order(optp_dim_of(1), factor) &&
                   learn_order(optp_dim_of(1), optp_dim_floor_div(positive, factor));
    }
    return true;
}

static bool learn_not_negative(optp_dim dim)
{
    if (optp_dim_is_unknown(dim) || optp_dim_at_most(optp_dim_of(0), dim))
        return true;
    if (optp_dim_at_most(dim, optp_dim_of(-1)))
        return false;
    narrow(dim);
    const atom *only = dim.expr->term_count == 1 ? term_atom(dim.expr, 0) : NULL;
    if (only)
        return learn_of_atom(only, dim.expr->terms[0].factor, dim.offset);
    return dim.offset >= 0 || learn_of_factors((optp_dim){0, dim.expr});
}

bool dim_learn_at_most(optp_dim a, optp_dim b)
{
    return learn_not_negative(dim_resolved(optp_dim_sub(b, a)));
}

// Equalities

static bool mentions(optp_dim dim, optp_dim symbol)
{
    optp_dim symbols[MAX_EXPRESSION_SIZE + 1];
    int room = OPTP_COUNT(symbols);
    int without = dim_collect_symbols(dim, symbols, 0, room);
    return dim_collect_symbols(symbol, symbols, without, room) == without;
}

// What the symbol in term `index` must be for `zero` to be 0, if that is a way to be rid of it.
static optp_dim solved_for(optp_dim zero, int index)
{
    const atom *symbol = term_atom(zero.expr, index);
    if (!symbol || symbol->kind != ATOM_SYMBOL || symbol->self.expr->known.replaced)
        return optp_dim_unknown();
    optp_dim rest = dim_without_term(zero, index);
    optp_dim factor = optp_dim_of(-zero.expr->terms[index].factor);
    if (dim_level(rest) > symbol->level || !dim_is_multiple(rest, factor) ||
        mentions(rest, symbol->self))
        return optp_dim_unknown();
    return optp_dim_floor_div(rest, factor);
}

static bool replace(const expression *symbol, optp_dim replacement)
{
    interval range = dim_range((optp_dim){0, symbol});
    record(symbol, (knowledge){symbol->known.range, true, replacement});
    return learn_order(optp_dim_of(range.low), replacement) &&
           (range.high == MAX_LENGTH || learn_order(replacement, optp_dim_of(range.high)));
}

// Rather `total = past + seq` than `seq = total - past`, and rather a name stays than goes.
static int best_term_to_solve(optp_dim zero)
{
    int best = -1, best_merit = -1;
    for (int i = 0; i < zero.expr->term_count; i++) {
        optp_dim solution = solved_for(zero, i);
        if (optp_dim_is_unknown(solution))
            continue;
        int merit = 2 * optp_dim_at_most(optp_dim_of(0), solution) + !term_atom(zero.expr, i)->name;
        if (merit > best_merit) {
            best = i;
            best_merit = merit;
        }
    }
    return best;
}

// Divides an expression that is 0 by the factors that cannot be.
static optp_dim without_positive_factors(optp_dim zero)
{
    const expression *whole = zero.expr;
    for (int i = 0; whole && whole->term_count && i < term_degree(whole->terms); i++) {
        optp_dim factor = atom_with_id(whole->table, whole->terms->atoms[i])->self;
        if (optp_dim_is_positive(factor) && dim_is_multiple(zero, factor))
            zero = optp_dim_floor_div(zero, factor);
    }
    return zero;
}

// Where x equals min(x, y), x is at most y; and likewise for max.
static bool learn_of_choice(optp_dim choice, optp_dim other)
{
    const atom *part = dim_atom(choice);
    if (!part || (part->kind != ATOM_MIN && part->kind != ATOM_MAX))
        return true;
    other = optp_dim_sub(other, optp_dim_of(choice.offset));
    for (int i = 0; i < 2; i++)
        if (!(part->kind == ATOM_MIN ? learn_order(other, part->operands[i])
                                     : learn_order(part->operands[i], other)))
            return false;
    return true;
}

bool dim_learn_equal(optp_dim a, optp_dim b)
{
    a = dim_resolved(a);
    b = dim_resolved(b);
    optp_dim zero = without_positive_factors(optp_dim_sub(a, b));
    if (!zero.expr || optp_dim_is_unknown(zero))
        return zero.offset == 0;
    int solvable = best_term_to_solve(zero);
    if (solvable >= 0)
        return replace(term_atom(zero.expr, solvable)->self.expr, solved_for(zero, solvable));
    return learn_of_choice(a, b) && learn_of_choice(b, a) && learn_not_negative(zero) &&
           learn_not_negative(negated(zero));
}

bool dim_facts_agree(const optp_model *model)
{
    for (int i = 0; i < dim_fact_count(model); i++) {
        const expression *about = ((const fact *)model->dims->facts.items[i])->about;
        interval now = dim_range(dim_resolved((optp_dim){0, about}));
        if (now.high < about->known.range.low || now.low > about->known.range.high)
            return false;
    }
    return true;
}
