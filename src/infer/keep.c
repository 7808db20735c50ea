// Giving an inferred type a lasting record, which equal types share.
#include <string.h>

#include "infer/sweep.h"

static bool is_hashed(const optp_tensor *contents)
{
    return contents && contents->count <= OPTP_MAX_CONTENTS && contents->dtype != OPTP_NESTED;
}

static size_t hash_of(const optp_type *type)
{
    uint64_t hash = (uint64_t)type->dtype;
    for (int i = 0; i < type->rank; i++)
        hash = (hash * 31 + (uint64_t)type->dims[i].offset) * 31 + (uintptr_t)type->dims[i].expr;
    hash ^= is_hashed(type->contents) ? optp_tensor_hash(type->contents, SIZE_MAX) : 0;
    return (size_t)(hash * 0x9e3779b97f4a7c15 >> 40) % RECENT_TYPES;
}

static bool says_the_same(const optp_type *a, const optp_type *b)
{
    return a && a->kind == b->kind && a->dtype == b->dtype && a->rank == b->rank &&
           a->rounded == b->rounded && a->item == b->item && a->notes == b->notes &&
           (a->rank <= 0 || !memcmp(a->dims, b->dims, (size_t)a->rank * sizeof *a->dims)) &&
           (a->contents == b->contents ||
            (is_hashed(b->contents) && optp_tensor_equal(a->contents, b->contents)));
}

const optp_type *type_kept(inference *state, const optp_type *type)
{
    optp_type wanted = *type;
    if (type->item)
        wanted.item = type_kept(state, type->item);
    const optp_type **recent = &state->recent_types[hash_of(&wanted)];
    if (!says_the_same(*recent, &wanted)) {
        if (type->contents && !tensor_outlasts(type->contents, state->types))
            wanted.contents = tensor_copy(state->types, type->contents);
        *recent = type_copy(state->types, &wanted);
    }
    return *recent;
}
