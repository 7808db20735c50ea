// Joining types where control flow meets, or where a sequence gains an item.
#include "ops/either.h"

static const optp_type unknown_type = {.rank = OPTP_UNRANKED};

static optp_type *copy_of_type(optp_call *call, const optp_type *type)
{
    optp_type *copy = optp_type_create(optp_call_arena(call), type->dtype, type->rank, type->dims);
    copy->kind = type->kind;
    copy->item = type->item;
    return copy;
}

const optp_type *without_contents(optp_call *call, const optp_type *type)
{
    return type->contents ? copy_of_type(call, type) : type;
}

const optp_type *container_type(optp_call *call, optp_type_kind kind, const optp_type *item,
                                optp_dim count)
{
    // No op makes more than an optional sequence of maps.
    if (item && item->item && item->item->item && item->item->item->item)
        optp_give_up(call, "a type nests too deeply");
    int rank = optp_dim_is_unknown(count) ? OPTP_UNRANKED : 1;
    optp_type *type = optp_type_create(optp_call_arena(call), OPTP_UNDEFINED, rank, &count);
    type->kind = kind;
    type->item = item && item->kind != OPTP_TYPE_UNKNOWN ? without_contents(call, item) : NULL;
    return type;
}

const optp_type *item_type(const optp_type *container)
{
    return container->item ? container->item : &unknown_type;
}

optp_dim item_count(const optp_type *container)
{
    return container->kind != OPTP_TYPE_TENSOR && container->rank == 1 ? container->dims[0]
                                                                       : optp_dim_unknown();
}

static bool shares_contents(const optp_type *a, const optp_type *b)
{
    return a->contents && b->contents && a->rounded == b->rounded &&
           a->contents->count <= OPTP_MAX_CONTENTS && optp_tensor_equal(a->contents, b->contents);
}

// Anything holds for every item of an empty container.
static const optp_type *either_item(optp_call *call, const optp_type *a, const optp_type *b)
{
    if (optp_dim_is(item_count(b), 0))
        return a->item;
    if (optp_dim_is(item_count(a), 0))
        return b->item;
    return a->item && b->item ? either_type(call, a->item, b->item) : NULL;
}

const optp_type *either_type(optp_call *call, const optp_type *a, const optp_type *b)
{
    if (a && a->kind == OPTP_TYPE_UNKNOWN)
        return a;
    if (!a || !b || a->kind != b->kind)
        return &unknown_type;
    optp_type joined = {a->kind, a->dtype == b->dtype ? a->dtype : OPTP_UNDEFINED,
                        a->rank == b->rank ? a->rank : OPTP_UNRANKED,
                        .item = either_item(call, a, b)};
    bool same = joined.dtype == a->dtype && joined.rank == a->rank && joined.item == a->item &&
                (!a->contents || shares_contents(a, b));
    optp_dim *dims = OPTP_TEMPORARY(call, optp_dim, joined.rank > 0 ? joined.rank : 0);
    for (int i = 0; i < joined.rank; i++) {
        bool kept = optp_dim_is_unknown(a->dims[i]) || optp_dim_equal(a->dims[i], b->dims[i]);
        dims[i] = kept ? a->dims[i] : optp_dim_unknown();
        same &= kept;
    }
    joined.dims = dims;
    return same ? a : copy_of_type(call, &joined);
}
