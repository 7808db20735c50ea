// Lowering the norms and softmaxes to reductions.
#include "common.h"

// Names as `axes` those from `first` to the last.
static bool let_axes_from(optp_rewriter *rw, int64_t first, int rank)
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

// The squares of 16-bit floats overflow, so statistics are taken of floats where the target can.
static optp_value *widened(optp_rewriter *rw, optp_value *value)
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

// Names as `unit` the value with a mean square of 1 from an axis on, and with a mean of 0 if asked.
static bool let_unit(optp_rewriter *rw, optp_value *value, int64_t first_axis, bool centres)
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

// Replaces a further result of the root, if it has it.
static void provide(optp_rewriter *rw, int index, const char *term)
{
    optp_value *result = optp_node_result(optp_root(rw), index);
    if (result && optp_value_use_count(result))
        optp_replace(rw, result, cast_to(rw, optp_build(rw, term), dtype_of(result)));
}

OPTP_RULE(lower_layer_norm, "LayerNormalization(x, scale, bias?, epsilon=eps, ...)", x, bias)
{
    if (!target_lacks_root(rw) ||
        !let_unit(rw, m.x, optp_node_int(optp_root(rw), "axis", -1), true))
        return false;
    provide(rw, 1, "mean");
    provide(rw, 2, "Div(1, deviation)");
    return optp_emit(rw, m.bias ? "Add(Mul(unit, scale), bias)" : "Mul(unit, scale)");
}

OPTP_RULE(lower_rms_norm,
          "RMSNormalization|SimplifiedLayerNormalization(x, scale, epsilon=eps, ...)", x)
{
    if (!target_lacks_root(rw) ||
        !let_unit(rw, m.x, optp_node_int(optp_root(rw), "axis", -1), false))
        return false;
    provide(rw, 1, "Div(1, deviation)");
    return optp_emit(rw, "Mul(unit, scale)");
}

OPTP_RULE(
    lower_skip_layer_norm,
    "com.microsoft.SkipLayerNormalization(x, skip, scale, bias?, added?, epsilon=eps, ...) |"
    "com.microsoft.SkipSimplifiedLayerNormalization(x, skip, scale, added?, epsilon=eps, ...)",
    bias, added)
{
    if (!target_lacks_root(rw))
        return false;
    optp_value *sum =
        optp_build(rw, m.added ? "sum = Add(Add(x, added), skip); sum" : "sum = Add(x, skip); sum");
    if (!let_unit(rw, sum, -1, optp_node_is(optp_root(rw), "com.microsoft.SkipLayerNormalization")))
        return false;
    provide(rw, 3, "sum");
    return optp_emit(rw, m.bias ? "Add(Mul(unit, scale), bias)" : "Mul(unit, scale)");
}

// Multiplies `unit` by `scale` and adds `bias`, which both run along its axis 1.
static optp_value *scaled_by_channel(optp_rewriter *rw, int rank)
{
    int64_t column[OPTP_MAX_RANK] = {-1};
    if (rank < 2)
        optp_decline(rw, "the rank is not known");
    for (int i = 1; i < rank - 1; i++)
        column[i] = 1;
    optp_let_ints(rw, "column", rank < 2 ? 1 : rank - 1, column);
    return optp_build(rw, "Add(Mul(unit, Reshape(scale, column)), Reshape(bias, column))");
}

OPTP_RULE(lower_instance_norm, "InstanceNormalization(x, scale, bias, epsilon=eps)", x)
{
    return target_lacks_root(rw) && let_unit(rw, m.x, 2, true) &&
           finish(rw, scaled_by_channel(rw, optp_rank(m.x)));
}

OPTP_RULE(lower_group_norm, "GroupNormalization(x, scale, bias, epsilon=eps, ...)", x)
{
    int rank = optp_rank(m.x);
    int64_t groups = optp_node_int(optp_root(rw), "num_groups", 0);
    if (!target_lacks_root(rw))
        return false;
    if (rank < 2 || groups < 1)
        return optp_decline(rw, "the rank or the number of groups is not known");
    optp_let_ints(rw, "groups", 1, &groups);
    let_length(rw, "batch", m.x, 0);
    let_length(rw, "size", m.x, 1);
    optp_let(rw, "size", optp_build(rw, "Div(size, groups)"));
    for (int axis = 2; axis < rank; axis++) {
        let_length(rw, "length", m.x, axis);
        optp_let(rw, "size", optp_build(rw, "Mul(size, length)"));
    }
    if (!let_unit(rw, reshaped(rw, m.x, "Concat(batch, groups, size, axis=0)"), -1, true))
        return false;
    if (optp_op_version(optp_node_op(optp_root(rw))) < 21)
        return finish(rw, reshaped_like(rw, scaled_by_channel(rw, 3), m.x));
    optp_let(rw, "unit", reshaped_like(rw, optp_build(rw, "unit"), m.x));
    return finish(rw, scaled_by_channel(rw, rank));
}

OPTP_RULE(lower_batch_norm,
          "BatchNormalization(unit, gamma, beta, mean, var, epsilon=eps, momentum=_)", unit)
{
    if (!target_lacks_root(rw))
        return false;
    optp_let(
        rw, "bias",
        optp_build(rw, "scale = Div(gamma, Sqrt(Add(var, eps))); Sub(beta, Mul(mean, scale))"));
    return finish(rw, scaled_by_channel(rw, optp_rank(m.unit)));
}

OPTP_RULE(lower_lp_norm, "LpNormalization(x, axis=axis, p=p)", x, p)
{
    if (!target_lacks_root(rw))
        return false;
    if (!optp_is_all(m.p, 1) && !optp_is_all(m.p, 2))
        return optp_decline(rw, "p is neither 1 nor 2");
    optp_let(rw, "wide", widened(rw, m.x));
    optp_let_ints(rw, "axes", 1, &(int64_t){optp_node_int(optp_root(rw), "axis", -1)});
    optp_let(rw, "norm",
             optp_build(rw, optp_is_all(m.p, 1) ? "ReduceSum(Abs(wide), axes=axes)"
                                                : "Sqrt(ReduceSum(Mul(wide, wide), axes=axes))"));
    return finish(rw, cast_to(rw, optp_build(rw, "Where(Equal(norm, 0), 0, Div(wide, norm))"),
                              dtype_of(m.x)));
}

OPTP_RULE(lower_softmax, "Softmax|LogSoftmax(x, axis=_)", x)
{
    const optp_node *node = optp_root(rw);
    int64_t axis = optp_node_int(node, "axis", -1);
    if (!target_lacks_root(rw))
        return false;
    if (optp_op_version(optp_node_op(node)) >= 13)
        optp_let_ints(rw, "axes", 1, &axis);
    else if (!let_axes_from(rw, axis, optp_rank(m.x)))
        return false;
    if (optp_node_is(node, "Softmax"))
        return finish(rw, spelled_out_softmax(rw, m.x));
    return optp_emit(rw, "shifted = Sub(x, ReduceMax(x, axes=axes));"
                         "Sub(shifted, Log(ReduceSum(Exp(shifted), axes=axes)))");
}

#define NORMALIZATION_RULES                                                                        \
    &lower_layer_norm, &lower_rms_norm, &lower_skip_layer_norm, &lower_instance_norm,              \
        &lower_group_norm, &lower_batch_norm, &lower_lp_norm, &lower_softmax
