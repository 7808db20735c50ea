// Reading ranks, dims and counts for shape rules.
#include "ops/ranked.h"

#include "ops/numbers.h"

int input_rank(optp_call *call, int index)
{
    if (!optp_has_input(call, index))
        return OPTP_UNRANKED;
    const optp_type *type = optp_input_type(call, index);
    return type->kind == OPTP_TYPE_TENSOR ? type->rank : OPTP_UNRANKED;
}

const optp_dim *required_dims(optp_call *call, int index, int rank)
{
    int actual = input_rank(call, index);
    if (actual != OPTP_UNRANKED && actual != rank)
        optp_reject(call, "an operand has the wrong rank");
    return expected_dims(call, index, rank);
}

const optp_dim *expected_dims(optp_call *call, int index, int rank)
{
    expect(call, rank <= OPTP_MAX_RANK, "the rank is too high");
    if (input_rank(call, index) != OPTP_UNRANKED) {
        const optp_type *type = optp_input_shape(call, index);
        expect(call, type->rank == rank, "an operand has the wrong rank");
        return type->dims;
    }
    optp_dim *dims = OPTP_TEMPORARY(call, optp_dim, rank);
    for (int i = 0; i < rank; i++)
        dims[i] = optp_dim_unknown();
    return dims;
}

optp_dim scalar_dim(optp_call *call, int index)
{
    return sole_element(optp_input_type(call, index));
}

int64_t positive_arg(optp_call *call, const char *name)
{
    int64_t number = optp_arg_int(call, name, 0);
    expect(call, number > 0 && number <= INT32_MAX, "an attribute is out of range");
    return number;
}

optp_dtype dtype_arg(optp_call *call, const char *name, optp_dtype fallback)
{
    optp_dtype dtype = dtype_of_arg(call, name, OPTP_UNDEFINED);
    return dtype == OPTP_UNDEFINED ? fallback : dtype;
}

void copy_input_shape(optp_call *call, int result, int operand)
{
    if (input_rank(call, operand) == OPTP_UNRANKED)
        return;
    const optp_type *type = optp_input_shape(call, operand);
    optp_set_shape(call, result, type->rank, type->dims);
}

optp_text text_arg(optp_call *call, const char *name)
{
    const optp_tensor *text = optp_arg(call, name);
    expect(call, text->dtype == OPTP_STRING && text->count == 1, "an attribute is not a string");
    return optp_text_at(text, 0);
}

int choice_arg(optp_call *call, const char *name, const char *const *choices)
{
    if (!optp_has_arg(call, name))
        return 0;
    for (int i = 0; choices[i]; i++)
        if (optp_arg_is(call, name, choices[i]))
            return i;
    optp_give_up(call, "an attribute has an unknown value");
}
