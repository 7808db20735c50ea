// Lowering activations, and other ops that one formula replaces. Where an op has several rules, the
// first whose ops the target has is taken. Min and Max broadcast only from version 8 on.
#include "common.h"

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
    return finish(rw, reshaped(rw, moved, "Concat(n, c, Mul(h, b), Mul(w, b), axis=0)"));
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
    return finish(rw, reshaped(rw, moved, "Concat(n, Mul(c, Mul(b, b)), h, w, axis=0)"));
}

#define ELEMENTWISE_RULES                                                                          \
    &lower_gelu, &lower_tanh_gelu, &lower_bias_gelu, &lower_bias_tanh_gelu, &lower_swish,          \
        &lower_swiglu, &lower_mish, &lower_mish_fully, &lower_softplus, &lower_softsign,           \
        &lower_sigmoid, &lower_hard_swish, &lower_hard_swish_to_clip, &lower_hard_swish_fully,     \
        &lower_hard_sigmoid, &lower_hard_sigmoid_fully, &lower_prelu, &lower_prelu_to_relu,        \
        &lower_elu, &lower_celu, &lower_selu, &lower_thresholded_relu, &lower_relu,                \
        &lower_reciprocal, &lower_square, &lower_cube, &lower_sum, &lower_is_nan, &lower_at_most,  \
        &lower_clip, &lower_gemm, &lower_depth_to_space, &lower_space_to_depth
