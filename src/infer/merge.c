// Making one type from others.
#include "infer/sweep.h"

optp_type *type_copy(optp_arena *arena, const optp_type *type)
{
    size_t rank = type->rank > 0 ? (size_t)type->rank : 0;
    optp_type *copy = optp_allocate(arena, 1, sizeof *type + rank * sizeof(optp_dim));
    optp_dim *dims = (optp_dim *)(copy + 1);
    *copy = *type;
    copy->dims = dims;
    for (size_t i = 0; i < rank; i++)
        dims[i] = type->dims[i];
    return copy;
}

static bool has_symbolic_contents(const optp_type *type)
{
    return type->contents && type->contents->dtype == OPTP_SYMBOLIC;
}

static bool has_better_contents(const optp_type *a, const optp_type *b)
{
    if (!a->contents || !b->contents)
        return a->contents;
    if (!has_symbolic_contents(b))
        return !has_symbolic_contents(a) && b->rounded && !a->rounded;
    if (a->contents->count != b->contents->count)
        return false;
    bool better = !has_symbolic_contents(a);
    for (int i = 0; i < a->contents->count; i++) {
        optp_dim ours = optp_type_element(a, i), theirs = optp_type_element(b, i);
        if (dim_is_simpler(theirs, ours))
            return false;
        better |= dim_is_simpler(ours, theirs);
    }
    return better;
}

const optp_type *merged_type(optp_arena *arena, const optp_type *preferred, const optp_type *other)
{
    if (!preferred || preferred->kind == OPTP_TYPE_UNKNOWN)
        return other && other->kind != OPTP_TYPE_UNKNOWN ? other : preferred ? preferred : other;
    if (!other || other == preferred || other->kind != preferred->kind ||
        optp_type_contradicts(preferred, other) || preferred->rank > OPTP_MAX_RANK)
        return preferred;

    optp_type merged = *preferred;
    optp_dim dims[OPTP_MAX_RANK];
    if (merged.dtype == OPTP_UNDEFINED)
        merged.dtype = other->dtype;
    if (merged.rank == OPTP_UNRANKED) {
        merged.rank = other->rank;
        merged.dims = other->dims;
    } else if (merged.rank == other->rank) {
        for (int i = 0; i < merged.rank; i++) {
            bool improves = dim_is_simpler(other->dims[i], preferred->dims[i]);
            dims[i] = improves ? other->dims[i] : preferred->dims[i];
            merged.dims = improves ? dims : merged.dims;
        }
    }
    if (has_better_contents(other, preferred)) {
        merged.contents = other->contents;
        merged.rounded = other->rounded;
    }
    merged.item = merged_type(arena, preferred->item, other->item);
    bool changed = merged.dtype != preferred->dtype || merged.rank != preferred->rank ||
                   merged.dims == dims || merged.contents != preferred->contents ||
                   merged.item != preferred->item;
    return changed ? type_copy(arena, &merged) : preferred;
}

const optp_type *type_below_level(optp_arena *arena, const optp_type *type, int level)
{
    if (!type)
        return NULL;
    optp_type *kept = type_copy(arena, type);
    optp_dim *dims = (optp_dim *)kept->dims;
    for (int i = 0; i < kept->rank; i++)
        if (dim_level(dims[i]) >= level)
            dims[i] = optp_dim_unknown();
    for (int i = 0; has_symbolic_contents(type) && i < type->contents->count; i++)
        if (dim_level(optp_type_element(type, i)) >= level)
            kept->contents = NULL;
    kept->item = type_below_level(arena, type->item, level);
    return kept;
}
