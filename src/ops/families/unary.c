// Functions of one number, activations among them.
#include <math.h>

#include "ops/symbolic.h"
#include "ops/wide.h"

typedef struct {
    // On reals: one of these two. `tuned` is also given the arguments that `parameters` names.
    double (*plain)(double x);
    double (*tuned)(double x, const double *parameters);
    const char *parameters[2];

    int64_t (*integer)(const number_kind *kind, int64_t x);
    optp_dim (*symbol)(optp_dim x);
    double steps; // for each element, beyond the one that every op costs
} unary_op;

static double negate(double x)
{
    return -x;
}

static double reciprocal(double x)
{
    return 1 / x;
}

static double sign(double x)
{
    return (x > 0) - (x < 0);
}

static double is_nan(double x)
{
    return isnan(x) != 0;
}

static double is_inf(double x, const double *detect)
{
    return isinf(x) && detect[x > 0] != 0;
}

static double relu(double x)
{
    return x < 0 ? 0 : x;
}

static double sigmoid(double x)
{
    return 1 / (1 + exp(-x));
}

static double softplus(double x)
{
    return log_add_exp(x, 0);
}

static double softsign(double x)
{
    return x / (1 + fabs(x));
}

static double mish(double x)
{
    return x * tanh(softplus(x));
}

static double exact_gelu(double x)
{
    return 0.5 * x * erfc(-x * M_SQRT1_2);
}

static double tanh_gelu(double x)
{
    return 0.5 * x * (1 + tanh(sqrt(2 / M_PI) * (x + 0.044715 * x * x * x)));
}

static double hard_sigmoid(double x, const double *line)
{
    double y = line[0] * x + line[1];
    return y > 1 ? 1 : relu(y);
}

static double hard_swish(double x)
{
    return x * hard_sigmoid(x, (double[]){1.0 / 6, 0.5});
}

static double swish(double x, const double *alpha)
{
    return x * sigmoid(*alpha * x);
}

static double leaky_relu(double x, const double *alpha)
{
    return x < 0 ? *alpha * x : x;
}

static double thresholded_relu(double x, const double *alpha)
{
    return x > *alpha ? x : 0;
}

static double elu(double x, const double *alpha)
{
    return x < 0 ? *alpha * expm1(x) : x;
}

static double selu(double x, const double *alpha_and_gamma)
{
    return alpha_and_gamma[1] * elu(x, alpha_and_gamma);
}

static double celu(double x, const double *alpha)
{
    return x < 0 ? *alpha * expm1(x / *alpha) : x;
}

static double shrink(double x, const double *lambda_and_bias)
{
    double lambda = lambda_and_bias[0], bias = lambda_and_bias[1];
    return x < -lambda ? x + bias : x > lambda ? x - bias : 0;
}

static int64_t negate_integer(const number_kind *kind, int64_t x)
{
    return subtraction.integer(kind, 0, x);
}

static int64_t integer_magnitude(const number_kind *kind, int64_t x)
{
    return integer_is_less(kind, x, 0) ? negate_integer(kind, x) : x;
}

static int64_t integer_sign(const number_kind *kind, int64_t x)
{
    return integer_is_less(kind, x, 0) ? -1 : x != 0;
}

static int64_t integer_relu(const number_kind *kind, int64_t x)
{
    return maximum.integer(kind, x, 0);
}

static int64_t complement(const number_kind *kind, int64_t x)
{
    return kind->dtype == OPTP_BOOL ? !x : ~x;
}

static optp_dim negate_symbol(optp_dim x)
{
    return optp_dim_sub(optp_dim_of(0), x);
}

static optp_dim symbol_magnitude(optp_dim x)
{
    return optp_dim_max(x, negate_symbol(x));
}

static optp_dim symbol_sign(optp_dim x)
{
    return optp_dim_max(optp_dim_min(x, optp_dim_of(1)), optp_dim_of(-1));
}

static optp_dim symbol_relu(optp_dim x)
{
    return optp_dim_max(x, optp_dim_of(0));
}

static optp_dim symbol_not(optp_dim x)
{
    return truth_of(optp_dim_is(x, 0), optp_dim_is(x, 1));
}

static optp_dim unary_element(optp_call *call, const dim_list *shape, int64_t index)
{
    const unary_op *op = optp_call_data(call);
    return op->symbol ? op->symbol(broadcast_element(call, 0, shape, index)) : optp_dim_unknown();
}

static void infer_unary(optp_call *call)
{
    set_each_element(call, dims_of_input(call, 0), optp_input_type(call, 0)->dtype, unary_element);
}

static void compute_with(optp_call *call, const unary_op *op)
{
    const optp_tensor *input = optp_input(call, 0);
    optp_tensor *result = optp_output(call, 0);
    number_kind kind = kind_of_dtype(call, input->dtype);
    if (!op->integer)
        kind.is_real = true;
    if (kind.is_real && !op->plain && !op->tuned)
        optp_give_up(call, "the op takes no floats");
    optp_spend(call, op->steps * (double)result->count);
    double parameters[2] = {0};
    for (int k = 0; k < 2 && op->parameters[k]; k++)
        parameters[k] = optp_arg_float(call, op->parameters[k], 1);

    wide_number block[NUMBER_BLOCK];
    for (int64_t first = 0; first < result->count; first += NUMBER_BLOCK) {
        int count = block_size(first, result->count);
        read_numbers(&kind, input, first, count, block);
        for (wide_number *x = block; x < block + count; x++) {
            if (!kind.is_real)
                x->integer = op->integer(&kind, x->integer);
            else
                x->real = op->plain ? op->plain(x->real) : op->tuned(x->real, parameters);
        }
        write_numbers(&kind, result, first, count, block);
    }
}

static void compute_unary(optp_call *call)
{
    compute_with(call, optp_call_data(call));
}

static void compute_sign(optp_call *call)
{
    const optp_tensor *input = optp_input(call, 0);
    for (int64_t i = 0; i < input->count; i++)
        if (isnan(optp_float_at(input, i)))
            optp_give_up(call, "runtimes differ on the sign of NaN");
    compute_unary(call);
}

enum { LIBM_STEPS = 10 };

static void compute_gelu(optp_call *call)
{
    bool approximate = optp_arg_is(call, "approximate", "tanh");
    if (!approximate && !optp_arg_is(call, "approximate", "none"))
        optp_give_up(call, "the approximation is unknown");
    compute_with(call, &(unary_op){approximate ? tanh_gelu : exact_gelu, .steps = LIBM_STEPS});
}

#define UNARY(...)                                                                                 \
    infer_unary, compute_unary, &(const unary_op)                                                  \
    {                                                                                              \
        __VA_ARGS__                                                                                \
    }
#define EXACT(...) OPTP_ELEMENTWISE | OPTP_EXACT, UNARY(__VA_ARGS__)
#define ROUNDED(...) OPTP_ELEMENTWISE, UNARY(__VA_ARGS__, .steps = LIBM_STEPS)
#define TUNED(function, ...) .tuned = function, .parameters = {__VA_ARGS__}

// clang-format off
OP_FAMILY(unary,
    {"Abs", EXACT(fabs, .integer = integer_magnitude, .symbol = symbol_magnitude)},
    {"Neg", EXACT(negate, .integer = negate_integer, .symbol = negate_symbol)},
    {"Sign", OPTP_ELEMENTWISE | OPTP_EXACT, infer_unary, compute_sign,
     &(const unary_op){sign, .integer = integer_sign, .symbol = symbol_sign}},
    {"Relu", EXACT(relu, .integer = integer_relu, .symbol = symbol_relu)},
    {"Not", EXACT(.integer = complement, .symbol = symbol_not)},
    {"BitwiseNot", EXACT(.integer = complement)},
    {"Ceil", EXACT(ceil)},
    {"Floor", EXACT(floor)},
    {"Round", EXACT(nearbyint)},
    {"Sqrt", EXACT(sqrt)},
    {"Reciprocal", EXACT(reciprocal)},
    {"IsNaN", EXACT(is_nan)},
    {"IsInf", EXACT(TUNED(is_inf, "detect_negative", "detect_positive"))},
    {"ThresholdedRelu", EXACT(TUNED(thresholded_relu, "alpha"))},
    {"Exp", ROUNDED(exp)},
    {"Expm1", ROUNDED(expm1)},
    {"Log", ROUNDED(log)},
    {"Log1p", ROUNDED(log1p)},
    {"Erf", ROUNDED(erf)},
    {"Sin", ROUNDED(sin)},
    {"Cos", ROUNDED(cos)},
    {"Tan", ROUNDED(tan)},
    {"Asin", ROUNDED(asin)},
    {"Acos", ROUNDED(acos)},
    {"Atan", ROUNDED(atan)},
    {"Sinh", ROUNDED(sinh)},
    {"Cosh", ROUNDED(cosh)},
    {"Tanh", ROUNDED(tanh)},
    {"Asinh", ROUNDED(asinh)},
    {"Acosh", ROUNDED(acosh)},
    {"Atanh", ROUNDED(atanh)},
    {"Sigmoid", ROUNDED(sigmoid)},
    {"Softplus", ROUNDED(softplus)},
    {"Softsign", ROUNDED(softsign)},
    {"Mish", ROUNDED(mish)},
    {"HardSwish", ROUNDED(hard_swish)},
    {"HardSigmoid", ROUNDED(TUNED(hard_sigmoid, "alpha", "beta"))},
    {"Swish", ROUNDED(TUNED(swish, "alpha"))},
    {"LeakyRelu", ROUNDED(TUNED(leaky_relu, "alpha"))},
    {"Elu", ROUNDED(TUNED(elu, "alpha"))},
    {"Selu", ROUNDED(TUNED(selu, "alpha", "gamma"))},
    {"Celu", ROUNDED(TUNED(celu, "alpha"))},
    {"Shrink", ROUNDED(TUNED(shrink, "lambd", "bias"))},
    {"Gelu", OPTP_ELEMENTWISE, infer_like_input, compute_gelu});
