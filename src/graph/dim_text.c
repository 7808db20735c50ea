// Dims as text. Terms and factors are sorted by their spelling, so that the text does not depend on
// the order in which the symbols were made.
#include <inttypes.h>
#include <stdlib.h>

#include "base/text.h"
#include "graph/dim_table.h"

const char *optp_dim_name(optp_dim dim)
{
    const atom *only = dim_atom(dim);
    return only && !dim.offset ? only->name : NULL;
}

// One name in a file can come to stand in the type of every value.
static const char *shortened(optp_arena *arena, const char *name)
{
    enum { LONGEST = 500 };
    return strnlen(name, LONGEST) < LONGEST ? name : optp_format(arena, "%.*s...", LONGEST, name);
}

static int compare_texts(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static const char *joined(optp_arena *arena, const char **parts, int count, const char *separator)
{
    qsort(parts, (size_t)count, sizeof *parts, compare_texts);
    string_builder text = {.arena = arena};
    for (int i = 0; i < count; i++)
        string_printf(&text, "%s%s", i ? separator : "", parts[i]);
    return string_text(&text);
}

static const char *atom_text(optp_arena *arena, const atom *part);

static const char *grouped(optp_arena *arena, optp_dim dim)
{
    if (dim_atom(dim) && !dim.offset)
        return atom_text(arena, dim_atom(dim));
    return optp_format(arena, dim.expr ? "(%s)" : "%s", optp_dim_text(arena, dim));
}

static const char *atom_text(optp_arena *arena, const atom *part)
{
    static const char *const functions[] = {
        [ATOM_MIN] = "min", [ATOM_MAX] = "max", [ATOM_BROADCAST] = "broadcast"};
    if (part->kind == ATOM_SYMBOL && !part->name)
        return "?";
    if (part->kind == ATOM_SYMBOL) {
        const char *name = shortened(arena, part->name);
        return strpbrk(name, " +-*/,()") ? optp_format(arena, "(%s)", name) : name;
    }
    if (part->kind == ATOM_QUOTIENT)
        return optp_format(arena, "floor(%s/%s)", grouped(arena, part->operands[0]),
                           grouped(arena, part->operands[1]));
    const char *operands[MAX_OPERANDS];
    for (int i = 0; i < part->operand_count; i++)
        operands[i] = optp_dim_text(arena, part->operands[i]);
    return optp_format(arena, "%s(%s)", functions[part->kind],
                       joined(arena, operands, part->operand_count, ", "));
}

// With its sign, as in " + 2*seq".
static const char *term_text(optp_arena *arena, const dim_table *table, const term *product)
{
    const char *atoms[MAX_DEGREE];
    for (int i = 0; i < term_degree(product); i++)
        atoms[i] = atom_text(arena, atom_with_id(table, product->atoms[i]));
    int64_t size = llabs(product->factor);
    return optp_format(arena, " %c %s%s", product->factor < 0 ? '-' : '+',
                       size == 1 ? "" : optp_format(arena, "%" PRId64 "*", size),
                       joined(arena, atoms, term_degree(product), "*"));
}

const char *optp_dim_text(optp_arena *arena, optp_dim dim)
{
    if (optp_dim_is_unknown(dim))
        return "?";
    if (optp_dim_name(dim))
        return shortened(arena, optp_dim_name(dim));
    const char *number = optp_format(arena, "%" PRId64, dim.offset);
    if (!dim.expr)
        return number;
    const char *terms[MAX_TERMS];
    for (int i = 0; i < dim.expr->term_count; i++)
        terms[i] = term_text(arena, dim.expr->table, &dim.expr->terms[i]);
    const char *sum = joined(arena, terms, dim.expr->term_count, "");
    sum = optp_format(arena, "%s%s", sum[1] == '-' ? "-" : "", sum + 3);
    if (!dim.offset)
        return sum;
    return optp_format(arena, "%s %c %s", sum, dim.offset < 0 ? '-' : '+',
                       number + (dim.offset < 0));
}
