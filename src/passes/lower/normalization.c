// The steps from a norm to reductions.
#include "lower.h"

bool let_axes_from(optp_rewriter *rw, int64_t first, int rank)
{
    int64_t end = first < 0 && rank < 0 ? 0 : rank, axes[OPTP_MAX_RANK];
    if (first < 0 && rank >= 0)
        first += rank;
    if (first >= end || first < end - OPTP_MAX_RANK || (rank >= 0 && first < 0))
        return optp_decline(rw, "the axes to reduce are not known");
    // Counted from the end where the opset allows, as exporters write them.
    int64_t shift = optp_model_opset(optp_rewriter_model(rw), "") >= 11 ? end : 0;
    for (int64_t axis = first; axis < end; axis++)
        axes[axis - first] = axis - shift;
    optp_let_ints(rw, "axes", (int)(end - first), axes);
    return true;
}

optp_value *widened(optp_rewriter *rw, optp_value *value)
{
    bool is_narrow = optp_dtype_bits(dtype_of(value)) == 16;
    return is_narrow && optp_can_emit(rw, "ReduceMean", OPTP_FLOAT) ? cast_to(rw, value, OPTP_FLOAT)
                                                                    : value;
}

// Divides by the root of the mean square over `axes`, plus `eps`; names that root `deviation`.
static optp_value *scaled_to_unit(optp_rewriter *rw, optp_value *value)
{
    optp_let(rw, "centred", value);
    optp_let(rw, "squares",
             optp_build(rw, optp_can_emit(rw, "Pow", dtype_of(value)) ? "Pow(centred, two)"
                                                                      : "Mul(centred, centred)"));
    return optp_build(rw, "deviation = Sqrt(Add(ReduceMean(squares, axes=axes), eps));"
                          "Div(centred, deviation)");
}

bool let_unit(optp_rewriter *rw, optp_value *value, int64_t first_axis, bool centres)
{
    if (!let_axes_from(rw, first_axis, optp_rank(value)))
        return false;
    optp_value *wide = widened(rw, value);
    if (!optp_is_float(wide))
        return optp_decline(rw, "the dtype is not known");
    optp_let(rw, "wide", wide);
    optp_let_tensor(rw, "two", optp_tensor_of_float(optp_scratch(rw), dtype_of(wide), 2));
    if (centres)
        wide = optp_build(rw, "mean = ReduceMean(wide, axes=axes); Sub(wide, mean)");
    optp_value *unit = scaled_to_unit(rw, wide);
    optp_let(rw, "unit", cast_to(rw, unit, dtype_of(optp_node_result(optp_root(rw), 0))));
    return unit;
}

void provide_result(optp_rewriter *rw, int index, const char *term)
{
    optp_value *result = optp_node_result(optp_root(rw), index);
    if (result && optp_value_use_count(result))
        optp_replace(rw, result, cast_to(rw, optp_build(rw, term), dtype_of(result)));
}

optp_value *scaled_by_channel(optp_rewriter *rw, int rank)
{
    int64_t column[OPTP_MAX_RANK] = {-1};
    if (rank < 2)
        optp_decline(rw, "the rank is not known");
    for (int i = 1; i < rank - 1; i++)
        column[i] = 1;
    optp_let_ints(rw, "column", rank < 2 ? 1 : rank - 1, column);
    return optp_build(rw, "Add(Mul(unit, Reshape(scale, column)), Reshape(bias, column))");
}
