// Folds an inference BatchNormalization into the convolution before it. It is a scale and a shift
// for each channel, which the weights and the bias can carry; only the rounding differs.
#include "optpipe/pass.h"

#define NORMALIZED "BatchNormalization(conv, #gamma, #beta, #mean, #var, epsilon=eps, momentum=_)"

#define SCALE_AND_BIAS                                                                             \
    "k = Div(gamma, Sqrt(Add(var, eps)));"                                                         \
    "bias = Add(Mul(Sub(b, mean), k), beta);"

OPTP_REWRITE(fold_batch_norm, "conv = Conv(x, #w, #b?0, ...);" NORMALIZED,
             SCALE_AND_BIAS "Conv(x, Mul(w, Along(k, w, 0)), bias, ...conv)");

// These weights are [groups * inputs, outputs, ...], with each group's outputs on axis 1.
OPTP_RULE(fold_batch_norm_transposed, "conv = ConvTranspose(x, #w, #b?0, group=g, ...);" NORMALIZED,
          w, g)
{
    const optp_tensor *w = optp_value_constant(m.w);
    int64_t groups = optp_int_at(optp_value_constant(m.g), 0);
    if (w->rank < 3 || groups < 1)
        return optp_decline(rw, "the weights are not those of a convolution");
    optp_let_ints(rw, "by_group", 4, (int64_t[]){groups, w->dims[0] / groups, w->dims[1], -1});
    optp_let_ints(rw, "per_group", 4, (int64_t[]){groups, 1, w->dims[1], 1});
    return optp_emit(rw,
                     SCALE_AND_BIAS "scaled = Mul(Reshape(w, by_group), Reshape(k, per_group));"
                                    "ConvTranspose(x, Reshape(scaled, Shape(w)), bias, ...conv)");
}

OPTP_PASS(fuse_conv_bn, .name = "fuse-conv-bn", .version = 1,
          .description = "Folds BatchNormalization into the Conv or ConvTranspose before it.",
          .ops = "Conv 1-22, ConvTranspose 1-22, BatchNormalization 7-15",
          .rules = OPTP_RULES(&fold_batch_norm, &fold_batch_norm_transposed));
