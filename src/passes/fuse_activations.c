// Fuses spelled-out activations. Each is a formula in its input and in one gate, such as Erf, whose
// own argument is a formula in the input; so a rule starts at the gate, and holds for every order
// and grouping of the factors. A factor that is left over stays as a Mul.
#include <math.h>

#include "optpipe/affine.h"
#include "optpipe/formula.h"
#include "optpipe/pass.h"

typedef struct {
    optp_value *x, *gate;
    optp_formula argument; // of the gate, in x
    optp_formula result;   // in x and the gate
} gated;

// Gives the factor by which the result exceeds the activation, or 0 if it is something else.
typedef double activation_test(const gated *g);

// The furthest value after the gate that passes the test, or NULL.
static optp_value *find_result(optp_rewriter *rw, gated *g, activation_test *test)
{
    optp_value *found = NULL, *value = g->gate;
    gated trial = *g;
    for (int depth = 0; value && depth < OPTP_MAX_FORMULA_DEPTH; depth++) {
        trial.result = optp_read_formula(rw, value, &(optp_variables){{g->x, g->gate}});
        if (optp_value_type(value)->dtype == optp_value_type(g->x)->dtype && test(&trial) != 0) {
            found = value;
            *g = trial;
            if (optp_is_near(test(g), 1, g->x))
                break;
        }
        value = optp_value_use_count(value) == 1 ? optp_formula_user(value) : NULL;
    }
    return found;
}

// Finds the earliest input and its result, and names them `x` and `factor` for `emit`.
static optp_value *find_activation(optp_rewriter *rw, gated *g, activation_test *test)
{
    optp_value *argument = optp_node_operand(optp_root(rw), 0), *found = NULL;
    gated trial = {argument, optp_node_result(optp_root(rw), 0)};
    for (int depth = 0; trial.x && optp_is_float(trial.x) && depth < OPTP_MAX_FORMULA_DEPTH;
         depth++) {
        trial.argument = optp_read_formula(rw, argument, &(optp_variables){{trial.x}});
        optp_value *result = find_result(rw, &trial, test);
        if (result) {
            found = result;
            *g = trial;
            if (optp_value_use_count(trial.x) > 1)
                break;
        }
        trial.x = optp_formula_operand(trial.x);
    }
    if (!found) {
        optp_decline(rw, "the arithmetic around it is not that of the activation");
        return NULL;
    }
    optp_insert_before(rw, optp_value_producer(found));
    optp_let(rw, "x", g->x);
    return found;
}

static bool emit(optp_rewriter *rw, optp_value *result, double factor, const char *activation)
{
    if (optp_is_rounded_later(result) || optp_feeds_unstable_variance(result))
        return optp_decline(rw, "what follows would magnify the change in rounding");
    optp_let(rw, "y", optp_build(rw, activation));
    optp_let_float(rw, "factor", factor);
    return optp_emit_for(rw, result, optp_is_near(factor, 1, result) ? "y" : "Mul(y, factor)");
}

// Whether the argument's term in x^power has this irrational coefficient, as exporters round it.
static bool argument_has(const gated *g, int power, double wanted)
{
    double number = optp_coefficient(&g->argument, power, 0, 0);
    return fabs(number - wanted) <= 5e-5 * wanted || optp_is_near(number, wanted, g->x);
}

// The k in k * x * gate.
static double gated_factor(const gated *g)
{
    return g->result.count == 1 ? optp_coefficient(&g->result, 1, 1, 0) : 0;
}

// Gelu

// The k in k * x * (1 + gate) / 2.
static double gelu_factor(const gated *g)
{
    double half = optp_coefficient(&g->result, 1, 1, 0);
    return g->result.count == 2 && optp_coefficient(&g->result, 1, 0, 0) == half ? 2 * half : 0;
}

static double is_erf_gelu(const gated *g)
{
    return g->argument.count == 1 && argument_has(g, 1, sqrt(0.5)) ? gelu_factor(g) : 0;
}

static double is_tanh_gelu(const gated *g)
{
    const double root_of_2_over_pi = 0.7978845608028654;
    return g->argument.count == 2 && argument_has(g, 1, root_of_2_over_pi) &&
                   argument_has(g, 3, 0.044715 * root_of_2_over_pi)
               ? gelu_factor(g)
               : 0;
}

static bool fuse_gelu_as(optp_rewriter *rw, activation_test *test, const char *standard,
                         const char *vendor_op)
{
    bool is_standard = optp_can_emit(rw, "Gelu", OPTP_UNDEFINED);
    if (!is_standard && !optp_can_emit(rw, vendor_op, OPTP_UNDEFINED))
        return optp_decline(rw, "the opset or the target has no Gelu");
    gated g;
    optp_value *result = find_activation(rw, &g, test);
    if (result && !is_standard && optp_rank(g.x) < 1)
        return optp_decline(rw, "the vendor's op may refuse a scalar");
    return result &&
           emit(rw, result, test(&g),
                is_standard ? standard : optp_format(optp_scratch(rw), "%s(x)", vendor_op));
}

OPTP_RULE(fuse_gelu, "Erf(_)", root)
{
    return fuse_gelu_as(rw, is_erf_gelu, "Gelu(x)", "com.microsoft.Gelu");
}

OPTP_RULE(fuse_tanh_gelu, "Tanh(Add|Mul|Div|Cast(_, ...))", root)
{
    return fuse_gelu_as(rw, is_tanh_gelu, "Gelu(x, approximate='tanh')", "com.microsoft.FastGelu");
}

// HardSigmoid and HardSwish

typedef struct {
    double low, range; // of the Clip, which is low + range * HardSigmoid(x)
    double alpha, beta;
} ramp;

static double bound_of(const optp_node *clip, const char *name)
{
    const optp_tensor *bound = optp_node_argument(clip, name);
    return bound && bound->count == 1 ? optp_float_at(bound, 0) : NAN;
}

// Its alpha is 0 unless the gate clips a line to a modest range.
static ramp read_ramp(const gated *g)
{
    const optp_node *clip = optp_value_producer(g->gate);
    double low = bound_of(clip, "min"), range = bound_of(clip, "max") - low;
    double slope = optp_coefficient(&g->argument, 1, 0, 0);
    double shift = optp_coefficient(&g->argument, 0, 0, 0);
    if (!(range > 0x1p-8 && range < 0x1p8) || g->argument.count != 1 + (shift != 0))
        return (ramp){0};
    return (ramp){low, range, slope / range, (shift - low) / range};
}

// The k in k * x^power * HardSigmoid(x).
static double ramp_factor(const gated *g, int power)
{
    ramp r = read_ramp(g);
    double k = optp_coefficient(&g->result, power, 1, 0);
    double shift = optp_coefficient(&g->result, power, 0, 0);
    return r.alpha != 0 && g->result.count == 1 + (shift != 0) &&
                   optp_is_near(shift, -k * r.low, g->x)
               ? k * r.range
               : 0;
}

static double is_hard_swish(const gated *g)
{
    return ramp_factor(g, 1);
}

static double is_hard_sigmoid(const gated *g)
{
    // With nothing to absorb, a Clip is as good; and a factor left over would save no node.
    const optp_node *clip = optp_value_producer(g->gate);
    bool is_bare = g->x == optp_node_operand(clip, 0) && optp_coefficient(&g->result, 0, 1, 0) == 1;
    return !is_bare && optp_is_near(ramp_factor(g, 0), 1, g->x);
}

static void let_ramp(optp_rewriter *rw, const gated *g)
{
    optp_let_float(rw, "alpha", read_ramp(g).alpha);
    optp_let_float(rw, "beta", read_ramp(g).beta);
}

OPTP_RULE(fuse_gated_hard_sigmoid, "Clip(Add|Sub|Mul|Div(_, _), ...)", root)
{
    gated g;
    optp_value *result = find_activation(rw, &g, is_hard_swish);
    if (!result)
        return false;
    let_ramp(rw, &g);
    return emit(rw, result, is_hard_swish(&g), "Mul(x, HardSigmoid(x, alpha=alpha, beta=beta))");
}

OPTP_RULE(fuse_hard_sigmoid, "Clip(_, ...)", root)
{
    gated g;
    optp_value *result = find_activation(rw, &g, is_hard_sigmoid);
    if (!result)
        return false;
    let_ramp(rw, &g);
    return emit(rw, result, 1, "HardSigmoid(x, alpha=alpha, beta=beta)");
}

OPTP_RULE(fuse_hard_swish, "Mul(x, HardSigmoid(x, alpha=alpha, beta=0.5))", x, alpha)
{
    if (!optp_is_near(optp_float_at(optp_value_constant(m.alpha), 0), 1.0 / 6, m.x))
        return optp_decline(rw, "the slope is not a sixth");
    return optp_emit(rw, "HardSwish(x)");
}

// Swish and Mish

static double is_swish(const gated *g)
{
    return g->argument.count == 1 && optp_coefficient(&g->argument, 1, 0, 0) != 0 &&
           optp_is_near(gated_factor(g), 1, g->x);
}

OPTP_RULE(fuse_swish, "Sigmoid(_)", root)
{
    // ONNX Runtime expands Swish into nodes that it no longer fuses, but has the same as QuickGelu.
    bool is_vendor = optp_can_emit(rw, "com.microsoft.QuickGelu", OPTP_UNDEFINED);
    if (!is_vendor && !optp_option(rw, "slow_ops"))
        return optp_decline(rw, "Swish is slower on ONNX Runtime");
    gated g;
    optp_value *result = find_activation(rw, &g, is_swish);
    if (!result)
        return false;
    optp_let_float(rw, "alpha", optp_coefficient(&g.argument, 1, 0, 0));
    return emit(rw, result, 1,
                is_vendor ? "com.microsoft.QuickGelu(x, alpha=alpha)" : "Swish(x, alpha=alpha)");
}

OPTP_REWRITE(fuse_mish, "Mul(x, Tanh(Softplus(x)))", "Mish(x)");

// LeakyRelu and PRelu

// `slope` multiplies the negative elements of x.
static bool emit_leaky(optp_rewriter *rw, optp_value *x, optp_value *slope, bool is_negated,
                       bool may_be_prelu)
{
    const optp_tensor *constant = optp_value_constant(slope);
    if (!optp_is_float(x) ||
        !(optp_rank(slope) == 0 ||
          optp_type_broadcasts_into(optp_value_type(slope), optp_value_type(x))))
        return optp_decline(rw, "the slope may widen the result, or is not a float");
    if (!constant || !optp_tensor_is_finite(constant))
        return optp_decline(rw, "the slope may not be finite");
    optp_let(rw, "slope", is_negated ? optp_build(rw, "Neg(slope)") : slope);
    if (constant->count == 1)
        return optp_emit(rw, "LeakyRelu(x, alpha=Squeeze(slope))");
    if (!may_be_prelu)
        return optp_decline(rw, "PRelu is slower on ONNX Runtime");
    return optp_emit(rw, "PRelu(x, slope)");
}

OPTP_RULE(fuse_selected_slope,
          "Where(Greater|GreaterOrEqual(x, 0) | Less|LessOrEqual(0, x), x, Mul(x, slope))"
          "| Where(Less|LessOrEqual(x, 0) | Greater|GreaterOrEqual(0, x), Mul(x, slope), x)",
          x, slope)
{
    return emit_leaky(rw, m.x, m.slope, false, true);
}

OPTP_RULE(fuse_summed_slope,
          "positive = Relu(x) | Max(x, 0);"
          "Add(positive, Mul(Min(x, 0) | flipped:Relu(Neg(x)), slope))"
          "| Sub(positive, Mul(Relu(Neg(x)), slope))",
          x, slope, flipped)
{
    return emit_leaky(rw, m.x, m.slope, m.flipped, optp_option(rw, "slow_ops"));
}

OPTP_RULE(fuse_largest_slope, "Max(x, Mul(x, #slope))", x, slope)
{
    double slope;
    if (!optp_tensor_is_uniform(optp_value_constant(m.slope), &slope) || !(slope > 0 && slope < 1))
        return optp_decline(rw, "the slope is not one number between 0 and 1");
    return emit_leaky(rw, m.x, m.slope, false, false);
}

OPTP_PASS(
    fuse_activations, .name = "fuse-activations", .version = 1,
    .description = "Fuses Gelu, HardSigmoid, HardSwish, Swish, Mish, LeakyRelu and PRelu.",
    .ops = OPTP_FORMULA_OPS ", Erf 9-13, Tanh 6-13, Sigmoid 6-13, Softplus 1-22, Clip 6-13,"
                            "HardSigmoid 6-22, Relu 6-14, Min 6-13, Max 6-13, Where 9-16,"
                            "Greater 7-13, Less 7-13, GreaterOrEqual 12-16, LessOrEqual 12-16",
    .options = OPTP_OPTIONS({"slow_ops", OPTP_OPTION_BOOL, false,
                             "Also make Swish and PRelu where ONNX Runtime runs them slower."}),
    .rules = OPTP_RULES(&fuse_gelu, &fuse_tanh_gelu, &fuse_gated_hard_sigmoid, &fuse_hard_sigmoid,
                        &fuse_hard_swish, &fuse_swish, &fuse_mish, &fuse_selected_slope,
                        &fuse_summed_slope, &fuse_largest_slope));
