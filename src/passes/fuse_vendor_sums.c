// Moves residual sums and biases into the ONNX Runtime ops that add them on the way in. Other
// passes do not look into those ops, so this one runs after them.
#include "optpipe/formula.h"
#include "optpipe/pass.h"

// Whether it is a vector as long as the fixed last axis of x.
static bool is_row_of(const optp_value *vector, const optp_value *x)
{
    return optp_rank(vector) == 1 && optp_dim_is_constant(optp_length(x, -1)) &&
           optp_dim_equal(optp_length(vector, 0), optp_length(x, -1));
}

OPTP_RULE(fuse_skip_norm,
          "centered:LayerNormalization(sum, scale, bias?, axis=axis, epsilon=epsilon)"
          "| RMSNormalization|SimplifiedLayerNormalization(sum, scale, axis=axis, epsilon=epsilon)",
          sum, scale, bias, axis, centered, root)
{
    int64_t axis = optp_int_at(optp_value_constant(m.axis), 0);
    if (!optp_is_residual_sum(m.sum) || (axis != -1 && axis != 2))
        return optp_decline(rw, "it is not a norm of the rows of a residual sum");
    if (!is_row_of(m.scale, m.sum) || (m.bias && !is_row_of(m.bias, m.sum)))
        return optp_decline(rw, "a weight is not one row");
    return optp_emit_skip_norm(rw, m.sum, m.root, m.centered);
}

#define SKIP_NORM                                                                                  \
    "com.microsoft.SkipLayerNormalization|com.microsoft.SkipSimplifiedLayerNormalization"

OPTP_RULE(fuse_skip_bias,
          "biased = Add(x, bias);" SKIP_NORM "(biased, skip, bias=none, ...)"
          "|" SKIP_NORM "(skip, biased, bias=none, ...)",
          x, bias, skip)
{
    if (!is_row_of(m.bias, m.x) ||
        !optp_type_same_shape(optp_value_type(m.x), optp_value_type(m.skip)))
        return optp_decline(rw, "the bias is not one row, or the two summands differ in shape");
    return optp_emit(rw, "root(x, skip, bias=bias, ...root)");
}

OPTP_RULE(fuse_bias_gelu,
          "sum = Add(x, bias);"
          "Gelu|com.microsoft.Gelu(sum)"
          "| fast:(Gelu(sum, approximate='tanh') | com.microsoft.FastGelu(sum))",
          x, bias, fast)
{
    if (!is_row_of(m.bias, m.x))
        return optp_decline(rw, "the bias is not one row");
    return optp_emit(rw, m.fast ? "com.microsoft.FastGelu(x, bias)"
                                : "com.microsoft.BiasGelu(x, bias)");
}

OPTP_PASS(fuse_vendor_sums, .name = "fuse-vendor-sums", .version = 1,
          .description = "Fuses ONNX Runtime's SkipLayerNormalization, BiasGelu and their kin.",
          .ops = "Add 7-14, LayerNormalization 17, RMSNormalization 23, Gelu 20, "
                 "SimplifiedLayerNormalization 1, com.microsoft.Gelu 1, "
                 "com.microsoft.FastGelu 1, com.microsoft.SkipLayerNormalization 1, "
                 "com.microsoft.SkipSimplifiedLayerNormalization 1",
          .rules = OPTP_RULES(&fuse_skip_norm, &fuse_skip_bias, &fuse_bias_gelu),
          .targets = "onnxruntime");
