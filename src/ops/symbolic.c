// Reading and stating symbolic contents in shape rules.
#include "ops/symbolic.h"

static bool inputs_may_be_symbolic(optp_call *call)
{
    bool has_contents = false;
    for (int i = 0; i < optp_input_count(call); i++) {
        if (!optp_has_input(call, i))
            continue;
        const optp_type *type = optp_input_type(call, i);
        if (!optp_dtype_is_integer(type->dtype) && type->dtype != OPTP_BOOL)
            return false;
        has_contents |= type->contents != NULL;
    }
    return has_contents;
}

optp_dim *start_contents(optp_call *call, const dim_list *shape, int64_t *count)
{
    *count = 1;
    for (int axis = 0; axis < shape->rank; axis++) {
        optp_dim dim = shape->dims[axis];
        if (!optp_dim_is_constant(dim) || dim.offset < 1 || dim.offset > OPTP_MAX_CONTENTS / *count)
            return NULL;
        *count *= dim.offset;
    }
    return inputs_may_be_symbolic(call) ? OPTP_TEMPORARY(call, optp_dim, *count) : NULL;
}

optp_dim broadcast_element(optp_call *call, int operand, const dim_list *shape, int64_t index)
{
    const optp_type *type = optp_input_type(call, operand);
    const optp_tensor *contents = type->contents;
    if (!contents || contents->count == 0)
        return optp_dim_unknown();
    int64_t place = 0, stride = 1;
    for (int back = 1; back <= contents->rank && back <= shape->rank; back++) {
        int64_t length = contents->dims[contents->rank - back];
        int64_t result_length = shape->dims[shape->rank - back].offset;
        place += index % result_length % length * stride;
        index /= result_length;
        stride *= length;
    }
    optp_dim element = optp_type_element(type, place);
    bool beyond_int64 = type->dtype == OPTP_UINT64 && !is_never_negative(element);
    return beyond_int64 ? optp_dim_unknown() : element;
}

// Lengths, and what shape arithmetic makes of them, are taken to fit 32 bits.
static bool fits_dtype(optp_dim dim, optp_dtype dtype)
{
    if (dtype == OPTP_BOOL)
        return true;
    int bits = optp_dtype_bits(dtype) - optp_dtype_is_signed(dtype);
    int64_t highest = bits >= 63 ? INT64_MAX : ((int64_t)1 << bits) - 1;
    int64_t lowest = optp_dtype_is_signed(dtype) ? -highest - 1 : 0;
    if (optp_dim_is_constant(dim) || bits < 31)
        return optp_dim_at_most(optp_dim_of(lowest), dim) &&
               optp_dim_at_most(dim, optp_dim_of(highest));
    bool has_headroom = dim.offset <= highest / 2 && dim.offset >= -highest / 2;
    return has_headroom && (lowest < 0 || is_never_negative(dim));
}

void finish_contents(optp_call *call, optp_dtype dtype, optp_dim *elements, int64_t count)
{
    if (!optp_dtype_is_integer(dtype) && dtype != OPTP_BOOL)
        return;
    bool any_known = false;
    for (int64_t i = 0; i < count; i++) {
        if (!fits_dtype(elements[i], dtype))
            elements[i] = optp_dim_unknown();
        any_known |= !optp_dim_is_unknown(elements[i]);
    }
    if (any_known)
        optp_set_elements(call, 0, elements);
}

void set_each_element(optp_call *call, dim_list shape, optp_dtype dtype, element_rule *rule)
{
    set_dims(call, 0, &shape);
    int64_t count;
    optp_dim *elements = start_contents(call, &shape, &count);
    if (!elements)
        return;
    for (int64_t i = 0; i < count; i++)
        elements[i] = rule(call, &shape, i);
    finish_contents(call, dtype, elements, count);
}

optp_dim truth_of(bool proved_true, bool proved_false)
{
    return proved_true || proved_false ? optp_dim_of(proved_true) : optp_dim_unknown();
}
