// Rewrites the composite ops that the target lacks as the formulas that define them. No fusion can
// undo this, since a rule emits only what the target has. Where an op has several rules, the first
// whose ops the target has is taken. Min and Max broadcast only from version 8 on.
#include "lower/lower.h"

// Every rule starts with this. A lowering has to be made, whatever it adds to the file.
static bool target_lacks_root(optp_rewriter *rw)
{
    optp_allow_growth(rw);
    if (optp_model_opset(optp_rewriter_model(rw), "") < 7)
        return optp_decline(rw, "before opset 7, ops do not broadcast as the formulas need");
    return !optp_target_runs(rw, optp_root(rw)) || optp_decline(rw, "the target has the op");
}

#define LOWERING(name, pattern, replacement)                                                       \
    OPTP_RULE(name, pattern, root)                                                                 \
    {                                                                                              \
        return target_lacks_root(rw) && optp_emit(rw, replacement);                                \
    }

// Activations

#define GELU(x) "Mul(Mul(" x ", Add(Erf(Div(" x ", 1.4142135623730951)), 1)), 0.5)"
#define TANH_GELU(x)                                                                               \
    "cube = Mul(" x ", Mul(" x ", " x "));"                                                        \
    "inner = Mul(Add(" x ", Mul(cube, 0.044715)), 0.7978845608028654);"                            \
    "Mul(Mul(" x ", 0.5), Add(Tanh(inner), 1))"

// Exp never sees a positive number, so it cannot overflow.
#define SOFTPLUS "Add(Max@8(x, 0), Log(Add(Exp(Neg(Abs(x))), 1)))"

LOWERING(lower_gelu, "Gelu|com.microsoft.Gelu(x)", GELU("x"))
LOWERING(lower_tanh_gelu, "Gelu(x, approximate='tanh') | com.microsoft.FastGelu(x)", TANH_GELU("x"))
LOWERING(lower_bias_gelu, "com.microsoft.BiasGelu(x, b)", "sum = Add(x, b);" GELU("sum"))
LOWERING(lower_bias_tanh_gelu, "com.microsoft.FastGelu(x, b)", "sum = Add(x, b);" TANH_GELU("sum"))
LOWERING(lower_swish, "Swish|com.microsoft.QuickGelu(x, alpha=a)", "Mul(x, Sigmoid(Mul(x, a)))")
LOWERING(lower_swiglu, "SwiGLU(x, gate, alpha=a)", "Mul(Mul(x, Sigmoid(Mul(x, a))), gate)")
LOWERING(lower_mish, "Mish(x)", "Mul(x, Tanh(Softplus(x)))")
LOWERING(lower_mish_fully, "Mish(x)", "Mul(x, Tanh(" SOFTPLUS "))")
LOWERING(lower_softplus, "Softplus(x)", SOFTPLUS)
LOWERING(lower_softsign, "Softsign(x)", "Div(x, Add(Abs(x), 1))")
LOWERING(lower_sigmoid, "Sigmoid(x)", "Div(1, Add(Exp(Neg(x)), 1))")

LOWERING(lower_hard_swish, "HardSwish(x)", "Mul(x, HardSigmoid(x, alpha=0.16666666666666666))")
LOWERING(lower_hard_swish_to_clip, "HardSwish(x)", "Div(Mul(x, Clip(Add(x, 3), min=0, max=6)), 6)")
LOWERING(lower_hard_swish_fully, "HardSwish(x)", "Div(Mul(x, Min@8(Max@8(Add(x, 3), 0), 6)), 6)")
LOWERING(lower_hard_sigmoid, "HardSigmoid(x, alpha=a, beta=b)",
         "Clip(Add(Mul(x, a), b), min=0, max=1)")
LOWERING(lower_hard_sigmoid_fully, "HardSigmoid(x, alpha=a, beta=b)",
         "Min@8(Max@8(Add(Mul(x, a), b), 0), 1)")

LOWERING(lower_prelu, "PRelu(x, a) | LeakyRelu(x, alpha=a)", "Where(Less(x, 0), Mul(x, a), x)")
LOWERING(lower_prelu_to_relu, "PRelu(x, a) | LeakyRelu(x, alpha=a)",
         "Sub(Relu(x), Mul(Relu(Neg(x)), a))")
LOWERING(lower_elu, "Elu(x, alpha=a)", "Where(Less(x, 0), Mul(Sub(Exp(x), 1), a), x)")
LOWERING(lower_celu, "Celu(x, alpha=a)", "Where(Less(x, 0), Mul(Sub(Exp(Div(x, a)), 1), a), x)")
LOWERING(lower_selu, "Selu(x, alpha=a, gamma=g)",
         "Mul(Where(Less(x, 0), Mul(Sub(Exp(x), 1), a), x), g)")
LOWERING(lower_thresholded_relu, "ThresholdedRelu(x, alpha=a)", "Where(Greater(x, a), x, 0)")
LOWERING(lower_relu, "Relu(x)", "Max@8(x, 0)")

// Arithmetic and logic

LOWERING(lower_reciprocal, "Reciprocal(x)", "Div(1, x)")
LOWERING(lower_square, "Pow(x, 2)", "Mul(x, x)")
LOWERING(lower_cube, "Pow(x, 3)", "Mul(Mul(x, x), x)")
LOWERING(lower_sum, "Sum(a, b)", "Add(a, b)")
LOWERING(lower_is_nan, "IsNaN(x)", "Not(Equal(x, x))")
LOWERING(lower_at_most, "LessOrEqual(a, b) | GreaterOrEqual(b, a)", "Or(Less(a, b), Equal(a, b))")

OPTP_RULE(lower_clip, "Clip(x, min=low?, max=high?)", low, high)
{
    if (!target_lacks_root(rw))
        return false;
    if (m.low)
        optp_let(rw, "x", optp_build(rw, "Max@8(x, low)"));
    return optp_emit(rw, m.high ? "Min@8(x, high)" : "x");
}

OPTP_RULE(lower_gemm, "Gemm(a, b, c?, alpha=alpha, beta=beta, transA=_, transB=_)", a, c, alpha,
          beta)
{
    if (!target_lacks_root(rw))
        return false;
    if (optp_node_int(optp_root(rw), "transA", 0))
        optp_let(rw, "a", optp_build(rw, "Transpose(a, perm=[1,0])"));
    if (optp_node_int(optp_root(rw), "transB", 0))
        optp_let(rw, "b", optp_build(rw, "Transpose(b, perm=[1,0])"));
    optp_let(rw, "y",
             optp_build(rw, optp_is_all(m.alpha, 1) ? "MatMul(a, b)" : "Mul(MatMul(a, b), alpha)"));
    return optp_emit(rw, !m.c || optp_is_all(m.beta, 0) ? "y"
                         : optp_is_all(m.beta, 1)       ? "Add(y, c)"
                                                        : "Add(y, Mul(c, beta))");
}

// Moving blocks between the channels and the image

static bool let_image_lengths(optp_rewriter *rw, optp_value *image)
{
    if (!target_lacks_root(rw))
        return false;
    int64_t block = optp_node_int(optp_root(rw), "blocksize", 0);
    if (block < 1 || block > INT16_MAX)
        return optp_decline(rw, "the block size is out of range");
    optp_let_ints(rw, "b", 1, &block);
    static const char *const names[] = {"n", "c", "h", "w"};
    for (int axis = 0; axis < OPTP_COUNT(names); axis++)
        let_length(rw, names[axis], image, axis);
    return true;
}

static bool has_channels_first(const optp_rewriter *rw)
{
    return optp_tensor_is_text(optp_node_argument(optp_root(rw), "mode"), "CRD");
}

OPTP_RULE(lower_depth_to_space, "DepthToSpace(x, ...)", x)
{
    if (!let_image_lengths(rw, m.x))
        return false;
    bool crd = has_channels_first(rw);
    optp_let(rw, "c", optp_build(rw, "Div(c, Mul(b, b))"));
    optp_let(
        rw, "blocks",
        reshaped(rw, m.x,
                 crd ? "Concat(n, c, b, b, h, w, axis=0)" : "Concat(n, b, b, c, h, w, axis=0)"));
    optp_value *moved = optp_build(rw, crd ? "Transpose(blocks, perm=[0,1,4,2,5,3])"
                                           : "Transpose(blocks, perm=[0,3,4,1,5,2])");
    return emit_result(rw, reshaped(rw, moved, "Concat(n, c, Mul(h, b), Mul(w, b), axis=0)"));
}

OPTP_RULE(lower_space_to_depth, "SpaceToDepth(x, ...)", x)
{
    if (!let_image_lengths(rw, m.x))
        return false;
    optp_let(rw, "blocks",
             reshaped(rw, m.x, "h = Div(h, b); w = Div(w, b); Concat(n, c, h, b, w, b, axis=0)"));
    optp_value *moved =
        optp_build(rw, has_channels_first(rw) ? "Transpose(blocks, perm=[0,1,3,5,2,4])"
                                              : "Transpose(blocks, perm=[0,3,5,1,2,4])");
    return emit_result(rw, reshaped(rw, moved, "Concat(n, Mul(c, Mul(b, b)), h, w, axis=0)"));
}

// Norms and softmaxes

OPTP_RULE(lower_layer_norm, "LayerNormalization(x, scale, bias?, epsilon=eps, ...)", x, bias)
{
    if (!target_lacks_root(rw) ||
        !let_unit(rw, m.x, optp_node_int(optp_root(rw), "axis", -1), true))
        return false;
    provide_result(rw, 1, "mean");
    provide_result(rw, 2, "Div(1, deviation)");
    return optp_emit(rw, m.bias ? "Add(Mul(unit, scale), bias)" : "Mul(unit, scale)");
}

OPTP_RULE(lower_rms_norm,
          "RMSNormalization|SimplifiedLayerNormalization(x, scale, epsilon=eps, ...)", x)
{
    if (!target_lacks_root(rw) ||
        !let_unit(rw, m.x, optp_node_int(optp_root(rw), "axis", -1), false))
        return false;
    provide_result(rw, 1, "Div(1, deviation)");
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
    provide_result(rw, 3, "sum");
    return optp_emit(rw, m.bias ? "Add(Mul(unit, scale), bias)" : "Mul(unit, scale)");
}

OPTP_RULE(lower_instance_norm, "InstanceNormalization(x, scale, bias, epsilon=eps)", x)
{
    return target_lacks_root(rw) && let_unit(rw, m.x, 2, true) &&
           emit_result(rw, scaled_by_channel(rw, optp_rank(m.x)));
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
        return emit_result(rw, reshaped_like(rw, scaled_by_channel(rw, 3), m.x));
    optp_let(rw, "unit", reshaped_like(rw, optp_build(rw, "unit"), m.x));
    return emit_result(rw, scaled_by_channel(rw, rank));
}

OPTP_RULE(lower_batch_norm,
          "BatchNormalization(unit, gamma, beta, mean, var, epsilon=eps, momentum=_)", unit)
{
    if (!target_lacks_root(rw))
        return false;
    optp_let(
        rw, "bias",
        optp_build(rw, "scale = Div(gamma, Sqrt(Add(var, eps))); Sub(beta, Mul(mean, scale))"));
    return emit_result(rw, scaled_by_channel(rw, optp_rank(m.unit)));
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
    return emit_result(rw, cast_to(rw, optp_build(rw, "Where(Equal(norm, 0), 0, Div(wide, norm))"),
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
        return emit_result(rw, spelled_out_softmax(rw, m.x));
    return optp_emit(rw, "shifted = Sub(x, ReduceMax(x, axes=axes));"
                         "Sub(shifted, Log(ReduceSum(Exp(shifted), axes=axes)))");
}

// Attention

OPTP_RULE(lower_attention,
          "Attention(q, k, v, mask?, past_k?, past_v?, valid?, scale=scale?, softcap=cap, ...)", q,
          k, v, mask, past_k, past_v, valid, scale, cap)
{
    attention_operands operands = {m.q,      m.k,     m.v,     m.mask, m.past_k,
                                   m.past_v, m.valid, m.scale, m.cap};
    return target_lacks_root(rw) && emit_attention(rw, operands);
}

OPTP_RULE(lower_rotary_embedding, "RotaryEmbedding(x, cos, sin, positions?, ...)", x, positions)
{
    return target_lacks_root(rw) && emit_rotary_embedding(rw, m.x, m.positions != NULL);
}

OPTP_PASS(lower, .name = "lower", .version = 1,
          .description = "Rewrites ops that the target lacks into ones that it has.",
          .ops = "Gelu 20, Swish 24, SwiGLU 28, Mish 18-22, Softplus 1-22, Softsign 1-22, "
                 "Sigmoid 6-13, HardSwish 14-22, HardSigmoid 6-22, PRelu 7-16, LeakyRelu 6-16, "
                 "Elu 6-22, Celu 12-28, Selu 6-22, ThresholdedRelu 10-22, Relu 6-14, "
                 "Reciprocal 6-13, Pow 7-15, Sum 6-13, IsNaN 9-20, LessOrEqual 12-16, "
                 "GreaterOrEqual 12-16, Clip 6-13, Gemm 7-29, DepthToSpace 1-28, "
                 "SpaceToDepth 1-28, LayerNormalization 17, RMSNormalization 23, "
                 "InstanceNormalization 6-22, GroupNormalization 18-21, BatchNormalization 7-15, "
                 "LpNormalization 1-22, Softmax 1-13, LogSoftmax 1-13, Attention 23-25, "
                 "RotaryEmbedding 23, SimplifiedLayerNormalization 1, com.microsoft.Gelu 1, "
                 "com.microsoft.FastGelu 1, com.microsoft.BiasGelu 1, com.microsoft.QuickGelu 1, "
                 "com.microsoft.SkipLayerNormalization 1, "
                 "com.microsoft.SkipSimplifiedLayerNormalization 1",
          .rules = OPTP_RULES(
              &lower_gelu, &lower_tanh_gelu, &lower_bias_gelu, &lower_bias_tanh_gelu, &lower_swish,
              &lower_swiglu, &lower_mish, &lower_mish_fully, &lower_softplus, &lower_softsign,
              &lower_sigmoid, &lower_hard_swish, &lower_hard_swish_to_clip, &lower_hard_swish_fully,
              &lower_hard_sigmoid, &lower_hard_sigmoid_fully, &lower_prelu, &lower_prelu_to_relu,
              &lower_elu, &lower_celu, &lower_selu, &lower_thresholded_relu, &lower_relu,
              &lower_reciprocal, &lower_square, &lower_cube, &lower_sum, &lower_is_nan,
              &lower_at_most, &lower_clip, &lower_gemm, &lower_depth_to_space,
              &lower_space_to_depth, &lower_layer_norm, &lower_rms_norm, &lower_skip_layer_norm,
              &lower_instance_norm, &lower_group_norm, &lower_batch_norm, &lower_lp_norm,
              &lower_softmax, &lower_attention, &lower_rotary_embedding),
          .excluded_targets = OPTP_DEFAULT_TARGET, .flags = OPTP_IS_NEEDED);
