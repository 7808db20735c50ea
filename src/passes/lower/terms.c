// The casts, lengths and reshapes that many lowerings need.
#include "lower.h"

optp_dtype dtype_of(const optp_value *value)
{
    return optp_value_type(value)->dtype;
}

optp_value *cast_to(optp_rewriter *rw, optp_value *value, optp_dtype dtype)
{
    if (!value || !dtype || dtype_of(value) == dtype)
        return value;
    optp_let(rw, "uncast", value);
    optp_let_int(rw, "dtype", dtype);
    return optp_build(rw, "Cast(uncast, to=dtype)");
}

void let_length(optp_rewriter *rw, const char *name, optp_value *value, int64_t axis)
{
    optp_dim length = optp_length(value, axis);
    if (optp_dim_is_constant(length)) {
        optp_let_ints(rw, name, 1, &length.offset);
        return;
    }
    optp_let(rw, "measured", value);
    optp_let_ints(rw, "measured_axis", 1, &axis);
    optp_let(rw, name, optp_build(rw, "Gather(Shape(measured), measured_axis)"));
}

optp_value *reshaped(optp_rewriter *rw, optp_value *value, const char *shape)
{
    optp_value *lengths = optp_build(rw, shape);
    const optp_tensor *known = optp_value_constant(lengths);
    bool may_be_empty = !known;
    for (int64_t i = 0; known && i < known->count; i++)
        may_be_empty |= optp_int_at(known, i) == 0;
    optp_let(rw, "unshaped", value);
    optp_let(rw, "lengths", lengths);
    optp_let_int(rw, "allowzero",
                 may_be_empty && optp_model_opset(optp_rewriter_model(rw), "") >= 14);
    return optp_build(rw, "Reshape(unshaped, lengths, allowzero=allowzero)");
}

optp_value *reshaped_like(optp_rewriter *rw, optp_value *value, optp_value *like)
{
    int rank = optp_rank(like);
    optp_let(rw, "like", like);
    if (rank < 0 || !optp_type_is_static(optp_value_type(like)))
        return reshaped(rw, value, "Shape(like)");
    int64_t lengths[OPTP_MAX_RANK];
    for (int i = 0; i < rank; i++)
        lengths[i] = optp_length(like, i).offset;
    optp_let_ints(rw, "lengths", rank, lengths);
    return reshaped(rw, value, "lengths");
}

bool emit_result(optp_rewriter *rw, optp_value *result)
{
    optp_let(rw, "result", result);
    return optp_emit(rw, "result");
}

optp_value *spelled_out_softmax(optp_rewriter *rw, optp_value *logits)
{
    optp_let(rw, "logits", logits);
    return optp_build(rw, "powers = Exp(Sub(logits, ReduceMax(logits, axes=axes)));"
                          "Div(powers, ReduceSum(powers, axes=axes))");
}
