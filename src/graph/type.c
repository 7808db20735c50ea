// Making types, and what can be proved by comparing them.
#include "optpipe/type.h"

#include "base/error.h"
#include "base/text.h"
#include "graph/tensor.h"

// Room for the dims is made, but they are left to the caller.
static optp_type *tensor_type(optp_arena *arena, optp_dtype dtype, int rank)
{
    size_t dims_size = rank > 0 ? (size_t)rank * sizeof(optp_dim) : 0;
    optp_type *type = optp_allocate(arena, 1, sizeof *type + dims_size);
    if (type)
        *type = (optp_type){OPTP_TYPE_TENSOR, dtype, rank, .dims = (optp_dim *)(type + 1)};
    return type;
}

optp_type *optp_type_create(optp_arena *arena, optp_dtype dtype, int rank, const optp_dim *dims)
{
    optp_type *type = arena ? tensor_type(arena, dtype, rank) : NULL;
    if (type && rank > 0)
        memcpy((optp_dim *)type->dims, dims, (size_t)rank * sizeof *dims);
    return type;
}

optp_type *optp_type_of_tensor(optp_arena *arena, const optp_tensor *tensor)
{
    bool ranked = tensor->rank <= OPTP_MAX_RANK;
    optp_type *type = tensor_type(arena, tensor->dtype, ranked ? tensor->rank : OPTP_UNRANKED);
    if (!type)
        return NULL;
    for (int i = 0; i < type->rank; i++)
        ((optp_dim *)type->dims)[i] = optp_dim_of(tensor->dims[i]);
    if (ranked && !record_of(tensor)->opaque)
        type->contents = tensor;
    if (tensor->dtype == OPTP_NESTED) {
        type->kind = OPTP_TYPE_SEQUENCE;
        type->dtype = OPTP_UNDEFINED;
    }
    return type;
}

const optp_tensor *optp_type_constant(const optp_type *type)
{
    return type->contents && type->contents->dtype > OPTP_UNDEFINED ? type->contents : NULL;
}

optp_dim optp_type_element(const optp_type *type, int64_t index)
{
    const optp_tensor *contents = type->contents;
    if (!contents || index < 0 || index >= contents->count)
        return optp_dim_unknown();
    if (contents->dtype == OPTP_SYMBOLIC)
        return ((const optp_dim *)optp_tensor_bytes(contents))[index];
    if (!optp_dtype_is_integer(contents->dtype) && contents->dtype != OPTP_BOOL)
        return optp_dim_unknown();
    int64_t number = optp_int_at(contents, index);
    return number < 0 && contents->dtype == OPTP_UINT64 ? optp_dim_unknown() : optp_dim_of(number);
}

optp_dim optp_type_count(const optp_type *type)
{
    return type->rank < 0 ? optp_dim_unknown() : optp_dim_product(type->dims, type->rank);
}

bool optp_type_is_static(const optp_type *type)
{
    for (int i = 0; i < type->rank; i++)
        if (!optp_dim_is_constant(type->dims[i]) || type->dims[i].offset < 0)
            return false;
    return type->rank >= 0;
}

bool optp_type_same_shape(const optp_type *a, const optp_type *b)
{
    if (a->rank < 0 || a->rank != b->rank)
        return false;
    for (int i = 0; i < a->rank; i++)
        if (!optp_dim_equal(a->dims[i], b->dims[i]))
            return false;
    return true;
}

bool optp_type_broadcasts_into(const optp_type *operand, const optp_type *target)
{
    if (operand->rank == 0)
        return true;
    if (operand->rank < 0 || operand->rank > target->rank)
        return false;
    const optp_dim *aligned = target->dims + target->rank - operand->rank;
    for (int i = 0; i < operand->rank; i++)
        if (!optp_dim_is(operand->dims[i], 1) &&
            !optp_dim_equal(optp_dim_broadcast(operand->dims[i], aligned[i]), aligned[i]))
            return false;
    return true;
}

bool optp_type_contradicts(const optp_type *a, const optp_type *b)
{
    if (!a->kind || !b->kind)
        return false;
    if (a->kind != b->kind || (a->dtype && b->dtype && a->dtype != b->dtype))
        return true;
    if (a->item && b->item && optp_type_contradicts(a->item, b->item))
        return true;
    if (a->rank < 0 || b->rank < 0)
        return false;
    if (a->rank != b->rank)
        return true;
    for (int i = 0; i < a->rank; i++)
        if (optp_dim_differ(a->dims[i], b->dims[i]))
            return true;
    return false;
}

const char *optp_type_text(optp_arena *arena, const optp_type *type)
{
    ENTER_API(arena->context, NULL);
    if (!type || !type->kind)
        return "?";
    const char *dtype =
        type->dtype && optp_dtype_name(type->dtype) ? optp_dtype_name(type->dtype) : "?";
    if (type->kind == OPTP_TYPE_MAP)
        return optp_format(arena, "map(%s,%s)", dtype, optp_type_text(arena, type->item));
    if (type->kind == OPTP_TYPE_SEQUENCE || type->kind == OPTP_TYPE_OPTIONAL)
        return optp_format(arena, "%s(%s)", type->kind == OPTP_TYPE_SEQUENCE ? "seq" : "optional",
                           optp_type_text(arena, type->item));
    string_builder text = {.arena = arena};
    string_printf(&text, "%s%s%s", type->kind == OPTP_TYPE_SPARSE ? "sparse " : "", dtype,
                  type->rank < 0 ? "[..." : "[");
    for (int i = 0; i < type->rank; i++)
        string_printf(&text, "%s%s", i ? "," : "", optp_dim_text(arena, type->dims[i]));
    string_printf(&text, "]");
    return text.bytes;
}
