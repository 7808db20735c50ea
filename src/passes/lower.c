// Rewrites the composite ops that the target lacks as the formulas that define them. No fusion can
// undo this, since a rule emits only what the target has. The rules are in lower/, by family.
#include "lower/attention.h"
#include "lower/elementwise.h"
#include "lower/normalization.h"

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
          .rules = OPTP_RULES(ELEMENTWISE_RULES, NORMALIZATION_RULES, ATTENTION_RULES),
          .excluded_targets = OPTP_DEFAULT_TARGET, .flags = OPTP_IS_NEEDED);
