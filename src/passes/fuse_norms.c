// Fuses spelled-out LayerNormalization, RMSNormalization and InstanceNormalization. The rule starts
// at the square root, reads the variance behind it and the result ahead of it as formulas, and so
// holds for every order and grouping of the arithmetic.
#include <math.h>

#include "optpipe/formula.h"
#include "optpipe/pass.h"

// The variables of the formulas. SQUARES is the mean of the squares.
enum { X = 0, SQUARES = 0, MEAN = 1, SPREAD = 2 };

typedef struct {
    optp_rewriter *rw;
    optp_value *x;       // before any widening
    optp_value *squares; // the reduction of the squares
    optp_value *spread;  // the square root
    int spread_power;    // -1 if that is its reciprocal
    unsigned axes;
    bool is_centered;
    double variance_factor, epsilon; // spread^2 = variance_factor * (variance + epsilon)
} norm;

// The statistics

static bool is_sum_or_mean(const optp_node *node)
{
    return optp_node_is_any(node, "ReduceMean|ReduceSum|GlobalAveragePool");
}

// What the mean must be multiplied by to give the reduction; 0 if that is not known.
static double times_the_mean(const optp_node *reduction)
{
    if (optp_node_is_any(reduction, "ReduceMean|GlobalAveragePool"))
        return 1;
    double count = 1;
    unsigned axes = optp_reduced_axes(reduction);
    for (int i = 0; axes >> i; i++) {
        optp_dim length = optp_length(optp_node_operand(reduction, 0), i);
        if (axes >> i & 1)
            count *= optp_dim_is_constant(length) ? (double)length.offset : 0;
    }
    return count;
}

static bool recognize_statistic(const void *context, optp_value *value, optp_term *term)
{
    const norm *n = context;
    const optp_node *node = optp_value_producer(value);
    if (value == n->spread)
        *term = (optp_term){1, NULL, {[SPREAD] = n->spread_power}};
    else if (value == n->squares)
        *term = (optp_term){times_the_mean(node), NULL, {[SQUARES] = 1}};
    else if (is_sum_or_mean(node) && optp_before_widening(optp_node_operand(node, 0)) == n->x &&
             optp_reduced_axes(node) == n->axes)
        *term = (optp_term){times_the_mean(node), NULL, {[MEAN] = 1}};
    else
        return false;
    return true;
}

// Statistics have one element for each group, in one order, however they are reshaped.
static optp_formula read_statistic(const norm *n, optp_value *value)
{
    optp_variables statistics = {{0}, recognize_statistic, n, .through_reshapes = true};
    return optp_read_formula(n->rw, value, &statistics);
}

// The input, or a statistic that is shaped to broadcast against it.
static bool recognize_operand(const void *context, optp_value *value, optp_term *term)
{
    const norm *n = context;
    if (optp_before_widening(value) == n->x) {
        *term = (optp_term){1, NULL, {[X] = 1}};
        return true;
    }
    if (!optp_lines_up(value, n->x, n->axes))
        return false;
    optp_formula statistic = read_statistic(n, value);
    *term = statistic.terms[0];
    return statistic.count == 1 && !term->factor && !term->powers[SQUARES];
}

static optp_formula read_elementwise(const norm *n, optp_value *value)
{
    return optp_read_formula(n->rw, value, &(optp_variables){{0}, recognize_operand, n});
}

// What a reduction sums the squares of, or NULL.
static optp_value *squared_by(const optp_node *reduction)
{
    if (optp_node_is(reduction, "ReduceSumSquare"))
        return optp_node_operand(reduction, 0);
    if (!is_sum_or_mean(reduction))
        return NULL;
    const optp_node *square =
        optp_value_producer(optp_before_widening(optp_node_operand(reduction, 0)));
    bool is_product = optp_node_is(square, "Mul");
    if (!is_product && !optp_node_is(square, "Pow"))
        return NULL;
    optp_value *base = optp_node_operand(square, 0), *other = optp_node_operand(square, 1);
    bool is_two = optp_is_all(other, 2) && optp_value_constant(other)->count == 1 &&
                  optp_rank(other) <= optp_rank(base);
    return (is_product ? base == other : is_two) ? base : NULL;
}

// The operand of a Max with 0, which some exporters put on a variance; otherwise NULL.
static optp_value *floored_by(const optp_node *node)
{
    if (optp_node_is(node, "Relu"))
        return optp_node_operand(node, 0);
    for (int i = 0; optp_node_is(node, "Max") && optp_node_operand_count(node) == 2 && i < 2; i++)
        if (optp_is_all(optp_node_operand(node, i), 0) &&
            optp_value_constant(optp_node_operand(node, i))->count == 1)
            return optp_node_operand(node, !i);
    return NULL;
}

// Whether `deviation` is the difference, either way round, between some x and its mean.
static bool read_deviation(norm *n, optp_value *deviation)
{
    const optp_node *difference = optp_value_producer(deviation);
    for (int i = 0; optp_node_is(difference, "Sub") && i < 2; i++) {
        n->x = optp_before_widening(optp_node_operand(difference, i));
        optp_formula f = read_elementwise(n, deviation);
        double sign = optp_coefficient(&f, 1, 0, 0);
        if (f.count == 2 && sign != 0 && optp_is_near(optp_coefficient(&f, 0, 1, 0), -sign, n->x))
            return true;
    }
    return false;
}

// Reads `value` as factor * variance + epsilon.
static bool read_variance(norm *n, optp_value *value)
{
    optp_value *floored = NULL, *at = value;
    for (int depth = 0; at && !squared_by(optp_value_producer(at)); depth++) {
        if (depth == OPTP_MAX_FORMULA_DEPTH)
            return false;
        optp_value *inner = floored ? NULL : floored_by(optp_value_producer(at));
        floored = inner ? at : floored;
        at = inner ? inner : optp_formula_operand(at);
    }
    n->squares = at;
    n->axes = at ? optp_reduced_axes(optp_value_producer(at)) : 0;
    if (!n->axes)
        return false;
    optp_value *base = optp_before_widening(squared_by(optp_value_producer(at)));
    n->is_centered = read_deviation(n, base);
    if (!n->is_centered)
        n->x = base;

    // A variance is never negative, so a floor of 0 on it changes only the rounding.
    optp_value *variance = floored ? floored_by(optp_value_producer(floored)) : value;
    optp_formula f = read_statistic(n, variance);
    double factor = optp_coefficient(&f, 1, 0, 0), shift = optp_coefficient(&f, 0, 0, 0);
    bool subtracts_mean =
        !n->is_centered && optp_is_near(optp_coefficient(&f, 0, 2, 0), -factor, n->x);
    if (!(factor > 0) || f.count != 1 + subtracts_mean + (shift != 0 && !floored))
        return false;
    n->is_centered |= subtracts_mean;
    if (floored) {
        f = optp_read_formula(n->rw, value, &(optp_variables){{floored}, .through_reshapes = true});
        shift = optp_coefficient(&f, 0, 0, 0);
        if (optp_coefficient(&f, 1, 0, 0) != 1 || f.count != 1 + (shift != 0))
            return false;
    }
    n->variance_factor = optp_is_near(factor, 1, n->x) ? 1 : factor;
    n->epsilon = shift / n->variance_factor;
    return n->epsilon >= 0;
}

// The op

// A way to run the norm: on x with its normalized axes last.
typedef struct {
    const char *op;
    bool is_instance, is_skip;
    int rank, kept; // axes in all, and those not normalized
    int64_t perm[OPTP_MAX_RANK];
    unsigned weight_axes; // those of x that the scale and the bias run along
    optp_value *result;
    optp_term scale, bias; // a coefficient of 0 stands for no bias
} fusion;

static bool weight_fits(const norm *n, const fusion *f, const optp_term *weight)
{
    const optp_value *w = weight->factor;
    if (!w)
        return true;
    bool is_usable = optp_value_constant(w) || (weight->coefficient == 1 && !f->is_instance &&
                                                optp_rank(w) == f->rank - f->kept);
    return is_usable && optp_value_type(w)->dtype == optp_value_type(f->result)->dtype &&
           optp_lines_up(w, n->x, ~f->weight_axes);
}

// Whether `f->result` is scale * (x - mean) / spread + bias.
static bool read_result(const norm *n, fusion *f)
{
    optp_formula y = read_elementwise(n, f->result);
    const optp_term *scaled = optp_find_term(&y, 1, 0, -1), *mean = optp_find_term(&y, 0, 1, -1);
    const optp_term *bias = n->is_centered ? optp_find_term(&y, 0, 0, 0) : NULL;
    if (!scaled || y.count != 1 + n->is_centered + (bias != NULL))
        return false;
    if (n->is_centered && !(mean && mean->factor == scaled->factor &&
                            optp_is_near(mean->coefficient, -scaled->coefficient, n->x)))
        return false;
    f->scale = *scaled;
    f->scale.coefficient /= sqrt(n->variance_factor);
    f->bias = bias ? *bias : (optp_term){0};
    return weight_fits(n, f, &f->scale) && weight_fits(n, f, &f->bias);
}

// Finds the furthest result that the op can give, and returns how far it is; 0 if there is none.
static int find_result(const norm *n, fusion *f)
{
    int found = 0;
    fusion trial = *f;
    trial.result = optp_formula_user(n->spread);
    for (int depth = 1; trial.result && depth <= OPTP_MAX_FORMULA_DEPTH; depth++) {
        if (read_result(n, &trial)) {
            found = depth;
            *f = trial;
        }
        if (found && optp_value_use_count(trial.result) != 1)
            break;
        trial.result = optp_formula_user(trial.result);
    }
    return found;
}

static fusion layer_fusion(const norm *n)
{
    fusion f = {.rank = optp_rank(n->x), .weight_axes = n->axes};
    for (int i = 0; i < f.rank; i++)
        if (!(n->axes >> i & 1))
            f.perm[f.kept++] = i;
    for (int i = 0, next = f.kept; i < f.rank; i++)
        if (n->axes >> i & 1)
            f.perm[next++] = i;

    // Two Transposes cost more time than RMSNormalization saves.
    bool is_in_order = optp_is_identity_perm(f.rank, f.perm);
    f.op = n->is_centered ? "LayerNormalization" : is_in_order ? "RMSNormalization" : NULL;
    // In an opset without the op, ONNX Runtime has one for the norm of a residual sum.
    f.is_skip = is_in_order && f.kept == 2 && !optp_can_emit(n->rw, f.op, OPTP_UNDEFINED) &&
                optp_is_residual_sum(n->x);
    if (f.is_skip)
        f.op = n->is_centered ? "com.microsoft.SkipLayerNormalization"
                              : "com.microsoft.SkipSimplifiedLayerNormalization";
    return f;
}

static bool can_run(const norm *n, const fusion *f)
{
    for (int i = 0; i < f->rank; i++) {
        optp_dim length = optp_length(n->x, i);
        if (f->weight_axes >> i & 1 && !(optp_dim_is_constant(length) && length.offset > 0))
            return false;
        // ONNX Runtime crashes on the mean of an empty image.
        if (f->is_instance && n->axes >> i & 1 && !optp_dim_is_positive(length))
            return false;
    }
    return f->op && optp_can_emit(n->rw, f->op, OPTP_UNDEFINED);
}

// The op that takes in the most nodes. Its result is NULL if there is none.
static fusion choose_fusion(const norm *n)
{
    fusion layer = layer_fusion(n), instance = layer;
    int reach = can_run(n, &layer) ? find_result(n, &layer) : 0;
    if (!n->is_centered || layer.kept != 2 || layer.rank < 3)
        return layer;
    instance.op = "InstanceNormalization";
    instance.is_instance = true;
    instance.is_skip = false;
    instance.weight_axes = 1U << instance.perm[1];
    // Without weights by channel, a norm over one axis is a layer's, which runtimes fuse
    // themselves.
    return can_run(n, &instance) && find_result(n, &instance) > reach &&
                   (instance.rank > 3 || instance.scale.factor)
               ? instance
               : layer;
}

static optp_value *build_weight(const norm *n, const fusion *f, const optp_term *weight)
{
    optp_rewriter *rw = n->rw;
    int64_t dims[OPTP_MAX_RANK];
    int rank = 0;
    for (int i = 0; i < f->rank; i++)
        if (f->weight_axes >> i & 1)
            dims[rank++] = optp_length(n->x, i).offset;
    optp_let_ints(rw, "dims", rank, dims);
    optp_let_float(rw, "k", weight->coefficient);
    optp_let(rw, "w", weight->factor);
    if (!weight->factor)
        return weight->coefficient != 0 ? optp_build(rw, "Expand(k, dims)") : NULL;
    if (weight->coefficient != 1)
        return optp_build(rw, "Reshape(Mul(w, k), dims)");
    return optp_rank(weight->factor) == rank ? weight->factor : optp_build(rw, "Reshape(w, dims)");
}

// The op needs a scale even where the model has none. Equal ones are merged later, so only the
// first of each size counts as growth.
static void allow_unit_scale(optp_rewriter *rw, const optp_value *scale)
{
    enum { MAX_BYTES = 128 << 10 };
    if (!optp_is_all(scale, 1))
        return;
    size_t size = (size_t)optp_value_constant(scale)->count * sizeof(float);
    double *total = optp_run_counter(rw, "unit scales");
    double *uses = optp_run_counter(rw, optp_format(optp_scratch(rw), "unit scales of %zu", size));
    if (*uses == 0 && *total + (double)size > MAX_BYTES)
        return;
    if ((*uses)++ == 0)
        *total += (double)size;
    optp_allow_growth(rw);
}

// Stages the op on x, with the axes moved there and back.
static optp_value *build_norm(const norm *n, const fusion *f)
{
    optp_rewriter *rw = n->rw;
    int64_t back[OPTP_MAX_RANK];
    for (int i = 0; i < f->rank; i++)
        back[f->perm[i]] = i;
    optp_let_ints(rw, "perm", f->rank, f->perm);
    optp_let_ints(rw, "back", f->rank, back);
    optp_let_int(rw, "axis", f->kept - f->rank);
    bool is_in_order = optp_is_identity_perm(f->rank, f->perm);
    optp_let(rw, "x", optp_build(rw, is_in_order ? "x" : "Transpose(x, perm=perm)"));
    optp_let(rw, "y",
             optp_build(rw, optp_format(optp_scratch(rw), "%s(x, scale, bias, epsilon=epsilon%s)",
                                        f->op, f->is_instance ? "" : ", axis=axis")));
    return optp_build(rw, is_in_order ? "y" : "Transpose(y, perm=back)");
}

static bool emit_fusion(const norm *n, const fusion *f)
{
    optp_rewriter *rw = n->rw;
    optp_dtype dtype = optp_value_type(f->result)->dtype, own = optp_value_type(n->x)->dtype;
    if (dtype == OPTP_DOUBLE || !optp_is_float(n->x) || !optp_dtype_holds(dtype, own))
        return optp_decline(rw, "the op would compute with less precision");
    optp_insert_before(rw, optp_value_producer(f->result));
    optp_value *scale = build_weight(n, f, &f->scale);
    if (!f->scale.factor && f->bias.coefficient == 0)
        allow_unit_scale(rw, scale);
    optp_let(rw, "scale", scale);
    optp_let(rw, "bias", build_weight(n, f, &f->bias));
    if (f->is_instance && f->bias.coefficient == 0)
        optp_let(rw, "bias", optp_build(rw, "Expand(0.0, dims)"));
    optp_let_float(rw, "epsilon", n->epsilon);
    if (f->is_skip)
        return optp_emit_skip_norm(rw, n->x, f->result, n->is_centered);

    optp_let(rw, "x", n->x);
    optp_let_int(rw, "dtype", dtype);
    optp_let(rw, "x", optp_build(rw, dtype == own ? "x" : "Cast(x, to=dtype)"));
    optp_let(rw, "y", build_norm(n, f));
    return optp_emit_for(rw, f->result, "y");
}

OPTP_RULE(fuse_norm, "Sqrt(variance) | Pow(variance, 0.5) | inverse:Pow(variance, -0.5)", variance,
          inverse, root)
{
    norm n = {.rw = rw, .spread = m.root, .spread_power = m.inverse ? -1 : 1};
    if (!read_variance(&n, m.variance))
        return optp_decline(rw, "it is not the root of a variance");
    if (n.is_centered && optp_feeds_unstable_variance(n.x))
        return optp_decline(rw, "the variance may cancel, and the op would round it otherwise");
    fusion f = choose_fusion(&n);
    if (!f.result)
        return optp_decline(rw, "no norm of the opset and the target gives what is made of it");
    return emit_fusion(&n, &f);
}

OPTP_PASS(fuse_norms, .name = "fuse-norms", .version = 1,
          .description = "Fuses LayerNormalization, RMSNormalization and InstanceNormalization.",
          .ops = OPTP_FORMULA_OPS ", Sqrt 6-13, ReduceMean 1-18, ReduceSum 1-13, Max 6-13,"
                                  "ReduceSumSquare 1-18, GlobalAveragePool 1-22, Relu 6-14",
          .rules = OPTP_RULES(&fuse_norm));
