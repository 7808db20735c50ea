// The activations of recurrent, fused and gated ops.
#include "ops/activation.h"

#include "ops/ranked.h"

#include <math.h>
#include <string.h>

enum {
    RELU,
    TANH,
    SIGMOID,
    SOFTSIGN,
    SOFTPLUS,
    LEAKY_RELU,
    THRESHOLDED_RELU,
    ELU,
    AFFINE,
    SCALED_TANH,
    HARD_SIGMOID,
    CLIP,
};

static const struct {
    const char *name;
    int parameter_count;
} kinds[] = {
    [RELU] = {"Relu", 0},
    [TANH] = {"Tanh", 0},
    [SIGMOID] = {"Sigmoid", 0},
    [SOFTSIGN] = {"Softsign", 0},
    [SOFTPLUS] = {"Softplus", 0},
    [LEAKY_RELU] = {"LeakyRelu", 1},
    [THRESHOLDED_RELU] = {"ThresholdedRelu", 1},
    [ELU] = {"Elu", 1},
    [AFFINE] = {"Affine", 2},
    [SCALED_TANH] = {"ScaledTanh", 2},
    [HARD_SIGMOID] = {"HardSigmoid", 2},
    [CLIP] = {"Clip", 2},
};

static double take_first(optp_call *call, numbers *list)
{
    expect(call, list->count > 0, "an activation lacks a parameter");
    list->count--;
    return *list->at++;
}

activation activation_named(optp_call *call, optp_text name, numbers *alphas, numbers *betas)
{
    for (int i = 0; i < OPTP_COUNT(kinds); i++) {
        if (strlen(kinds[i].name) != name.size || memcmp(kinds[i].name, name.bytes, name.size))
            continue;
        activation f = {i};
        if (kinds[i].parameter_count > 0)
            f.alpha = take_first(call, alphas);
        if (kinds[i].parameter_count > 1)
            f.beta = take_first(call, betas);
        return f;
    }
    optp_give_up(call, "an activation is unknown");
}

static double clipped(double x, double low, double high)
{
    return x < low ? low : x > high ? high : x;
}

double activate(activation f, double x)
{
    switch (f.kind) {
    case RELU:
        return x < 0 ? 0 : x;
    case TANH:
        return tanh(x);
    case SIGMOID:
        return 1 / (1 + exp(-x));
    case SOFTSIGN:
        return x / (1 + fabs(x));
    case SOFTPLUS:
        return fmax(x, 0) + log1p(exp(-fabs(x)));
    case LEAKY_RELU:
        return x < 0 ? f.alpha * x : x;
    case THRESHOLDED_RELU:
        return x > f.alpha ? x : 0;
    case ELU:
        return x < 0 ? f.alpha * expm1(x) : x;
    case AFFINE:
        return f.alpha * x + f.beta;
    case SCALED_TANH:
        return f.alpha * tanh(f.beta * x);
    case HARD_SIGMOID:
        return clipped(f.alpha * x + f.beta, 0, 1);
    default:
        return clipped(x, f.alpha, f.beta);
    }
}

numbers floats_arg(optp_call *call, const char *name)
{
    return optp_has_arg(call, name) ? widened_numbers(call, optp_arg(call, name)) : (numbers){0};
}

void apply_fused_activation(optp_call *call, numbers y, numbers *alphas, numbers *betas)
{
    if (!optp_has_arg(call, "activation"))
        return;
    activation f = activation_named(call, text_arg(call, "activation"), alphas, betas);
    for (int64_t i = 0; i < y.count; i++)
        y.at[i] = activate(f, y.at[i]);
}

double swish_of(double x, double alpha)
{
    return x / (1 + exp(-alpha * x));
}

double gelu_of(double x, bool by_tanh)
{
    double odd = by_tanh ? tanh(sqrt(M_2_PI) * (x + 0.044715 * x * x * x)) : erf(x * M_SQRT1_2);
    return 0.5 * x * (1 + odd);
}
