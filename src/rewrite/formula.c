// Multiplying float arithmetic out into a sum of terms.
#include "optpipe/formula.h"

#include <math.h>
#include <string.h>

enum { MAX_EXPONENT = 3 };

typedef struct {
    optp_rewriter *rw;
    const optp_variables *variables;
    optp_dtype dtype; // of the whole formula
} reader;

static optp_dtype dtype_of(const optp_value *value)
{
    return optp_value_type(value)->dtype;
}

static optp_formula single(optp_term term)
{
    return (optp_formula){1, {term}};
}

static optp_formula number(double coefficient)
{
    return single((optp_term){.coefficient = coefficient});
}

static bool has_variable(const optp_formula *formula)
{
    for (int i = 0; i < formula->count; i++)
        for (int v = 0; v < OPTP_MAX_VARIABLES; v++)
            if (formula->terms[i].powers[v])
                return true;
    return false;
}

// In these, a formula without terms stands for a failure.

static bool add_term(optp_formula *sum, optp_term term)
{
    for (int i = 0; i < sum->count; i++) {
        optp_term *like = &sum->terms[i];
        if (like->factor == term.factor &&
            memcmp(like->powers, term.powers, sizeof term.powers) == 0) {
            like->coefficient += term.coefficient;
            return isfinite(like->coefficient);
        }
    }
    if (sum->count == OPTP_MAX_TERMS)
        return false;
    sum->terms[sum->count++] = term;
    return isfinite(term.coefficient);
}

static optp_formula sum_of(optp_formula a, optp_formula b)
{
    for (int i = 0; i < b.count; i++)
        if (!add_term(&a, b.terms[i]))
            return (optp_formula){0};
    return b.count ? a : b;
}

static bool multiply_term(optp_term *a, const optp_term *b)
{
    if (a->factor && b->factor)
        return false;
    a->coefficient *= b->coefficient;
    a->factor = a->factor ? a->factor : b->factor;
    for (int v = 0; v < OPTP_MAX_VARIABLES; v++) {
        // x / x is not 1 where x is 0.
        if (a->powers[v] * b->powers[v] < 0)
            return false;
        a->powers[v] += b->powers[v];
        if (a->powers[v] > MAX_EXPONENT || a->powers[v] < -MAX_EXPONENT)
            return false;
    }
    return true;
}

static optp_formula product_of(optp_formula a, optp_formula b)
{
    optp_formula product = {0};
    for (int i = 0; i < a.count; i++) {
        for (int j = 0; j < b.count; j++) {
            optp_term term = a.terms[i];
            if (!multiply_term(&term, &b.terms[j]) || !add_term(&product, term))
                return (optp_formula){0};
        }
    }
    return product;
}

static optp_formula inverse_of(optp_formula a)
{
    optp_term term = a.terms[0];
    if (a.count != 1 || term.factor || term.coefficient == 0)
        return (optp_formula){0};
    term.coefficient = 1 / term.coefficient;
    for (int v = 0; v < OPTP_MAX_VARIABLES; v++)
        term.powers[v] = -term.powers[v];
    return single(term);
}

static optp_formula power_of(optp_formula base, optp_formula exponent)
{
    double wanted = exponent.count == 1 ? optp_coefficient(&exponent, 0, 0, 0) : 0;
    if (wanted < 0)
        base = inverse_of(base);
    optp_formula power = base;
    for (int n = 1; n <= MAX_EXPONENT; n++, power = product_of(power, base))
        if (n == fabs(wanted))
            return power;
    return (optp_formula){0};
}

static bool is_arithmetic(const optp_node *node)
{
    return optp_node_is_any(node, "Mul|Add|Sub|Div|Pow|Neg|Reciprocal|Cast") ||
           optp_node_has_trait(node, OPTP_RESHAPES);
}

static optp_formula read_value(const reader *r, optp_value *value, int depth);

// A constant counts as a number only where it adds no axis to the result.
static optp_formula read_operand(const reader *r, const optp_node *node, int index, int depth)
{
    optp_value *operand = optp_node_operand(node, index);
    const optp_tensor *constant = optp_value_constant(operand);
    if (constant && constant->count == 1 && constant->dtype != OPTP_STRING &&
        optp_tensor_is_finite(constant) &&
        (!constant->rank || constant->rank <= optp_rank(optp_node_operand(node, !index))))
        return number(optp_float_at(constant, 0));
    return read_value(r, operand, depth + 1);
}

static optp_formula read_node(const reader *r, const optp_node *node, int depth)
{
    if (optp_node_has_trait(node, OPTP_RESHAPES) && !r->variables->through_reshapes)
        return (optp_formula){0};
    optp_formula a = read_operand(r, node, 0, depth);
    if (optp_node_has_trait(node, OPTP_RESHAPES) || optp_node_is(node, "Cast"))
        return a;
    if (optp_node_is(node, "Neg"))
        return product_of(a, number(-1));
    if (optp_node_is(node, "Reciprocal"))
        return inverse_of(a);
    optp_formula b = read_operand(r, node, 1, depth);
    if (optp_node_is(node, "Add"))
        return sum_of(a, b);
    if (optp_node_is(node, "Sub"))
        return sum_of(a, product_of(b, number(-1)));
    if (optp_node_is(node, "Pow"))
        return power_of(a, b);
    return product_of(a, optp_node_is(node, "Div") ? inverse_of(b) : b);
}

static optp_formula read_value(const reader *r, optp_value *value, int depth)
{
    const optp_variables *variables = r->variables;
    optp_term term = {.coefficient = 1};
    for (int v = 0; value && v < OPTP_MAX_VARIABLES; v++) {
        if (value == variables->variables[v]) {
            term.powers[v] = 1;
            return single(term);
        }
    }
    if (value && variables->recognize && variables->recognize(variables->context, value, &term))
        return single(term);

    const optp_node *node = optp_value_producer(value);
    if (depth < OPTP_MAX_FORMULA_DEPTH && is_arithmetic(node) && optp_is_float(value) &&
        optp_dtype_holds(dtype_of(value), r->dtype) && optp_understands(r->rw, node) &&
        optp_node_region(node) == optp_node_region(optp_root(r->rw))) {
        optp_formula formula = read_node(r, node, depth);
        if (has_variable(&formula))
            return formula;
    }
    return single((optp_term){.coefficient = 1, .factor = value});
}

optp_formula optp_read_formula(optp_rewriter *rw, optp_value *value,
                               const optp_variables *variables)
{
    return read_value(&(reader){rw, variables, dtype_of(value)}, value, 0);
}

const optp_term *optp_find_term(const optp_formula *formula, int first, int second, int third)
{
    for (int i = 0; i < formula->count; i++) {
        const int *powers = formula->terms[i].powers;
        if (powers[0] == first && powers[1] == second && powers[2] == third)
            return &formula->terms[i];
    }
    return NULL;
}

double optp_coefficient(const optp_formula *formula, int first, int second, int third)
{
    const optp_term *term = optp_find_term(formula, first, second, third);
    return term && !term->factor ? term->coefficient : 0;
}

optp_value *optp_formula_user(const optp_value *value)
{
    const optp_use *use = optp_value_first_use(value);
    const optp_node *user = use ? optp_use_node(use) : NULL;
    return is_arithmetic(user) && optp_node_region(user) == optp_value_region(value)
               ? optp_node_result(user, 0)
               : NULL;
}

optp_value *optp_formula_operand(const optp_value *value)
{
    const optp_node *node = optp_value_producer(value);
    if (!is_arithmetic(node))
        return NULL;
    return optp_node_operand(node, optp_value_constant(optp_node_operand(node, 0)) != NULL);
}

optp_value *optp_before_widening(optp_value *value)
{
    for (int depth = 0; depth < OPTP_MAX_FORMULA_DEPTH; depth++) {
        const optp_node *cast = optp_value_producer(value);
        optp_value *narrow = optp_node_is(cast, "Cast") ? optp_node_operand(cast, 0) : NULL;
        if (!narrow || !optp_is_float(narrow) ||
            !optp_dtype_holds(dtype_of(value), dtype_of(narrow)))
            break;
        value = narrow;
    }
    return value;
}

bool optp_is_near(double number, double wanted, const optp_value *like)
{
    optp_dtype dtype = dtype_of(like);
    double step = dtype == OPTP_BFLOAT16  ? 0x1p-7
                  : dtype == OPTP_FLOAT16 ? 0x1p-10
                  : dtype == OPTP_FLOAT   ? 0x1p-23
                                          : 0x1p-52;
    return fabs(number - wanted) <= step * fabs(wanted);
}

bool optp_lines_up(const optp_value *statistic, const optp_value *x, unsigned axes)
{
    // Broadcasting supplies any leading axes that it lacks.
    int rank = optp_rank(x), missing = rank - optp_rank(statistic);
    if (optp_rank(statistic) < 0 || missing < 0)
        return false;
    for (int i = 0; i < rank; i++)
        if (!optp_dim_equal(i < missing ? optp_dim_of(1) : optp_length(statistic, i - missing),
                            axes >> i & 1 ? optp_dim_of(1) : optp_length(x, i)))
            return false;
    return true;
}

bool optp_feeds_unstable_variance(const optp_value *value)
{
    enum { MAX_USES = 8 };
    const optp_node *reshape = optp_value_sole_user(value);
    if (reshape && optp_node_has_trait(reshape, OPTP_RESHAPES))
        value = optp_node_result(reshape, 0);
    if (optp_rank(value) < 2 || optp_value_use_count(value) > MAX_USES)
        return false;
    bool is_summed = false, is_squared = false;
    OPTP_EACH_USE (use, value) {
        const optp_node *user = optp_use_node(use);
        if (optp_node_is_any(user, "ReduceSum|ReduceMean"))
            is_summed |= optp_reduced_axes(user) != 1U << (optp_rank(value) - 1);
        is_squared |=
            optp_node_is_any(user, "Pow|ReduceSumSquare") ||
            (optp_node_is(user, "Mul") && optp_node_operand(user, 0) == optp_node_operand(user, 1));
    }
    return is_summed && is_squared;
}

bool optp_is_residual_sum(const optp_value *value)
{
    const optp_node *add = optp_value_producer(value);
    return optp_node_is(add, "Add") && optp_rank(value) == 3 &&
           optp_dim_is_constant(optp_length(value, -1)) &&
           optp_type_same_shape(optp_value_type(optp_node_operand(add, 0)),
                                optp_value_type(optp_node_operand(add, 1)));
}

// SkipLayerNormalization takes several times as long as an Add and a norm. ONNX Runtime makes it
// itself unless the sum goes on to the next one; there, the matrix products must hide the cost.
static bool is_too_light_for_skip(const optp_value *sum)
{
    enum { MAX_USES = 8, MIN_WORK = 3000 };
    bool goes_on = false;
    for (const optp_use *use = optp_value_first_use(sum);
         use && optp_value_use_count(sum) <= MAX_USES; use = optp_use_next(use))
        goes_on |= optp_node_is(optp_use_node(use), "Add") ||
                   optp_node_is(optp_use_node(use), "com.microsoft.SkipLayerNormalization");
    // A transformer multiplies this often for each element that it normalizes.
    optp_dim positions = optp_length(sum, 1);
    double work = 6 * (double)optp_length(sum, 2).offset +
                  (optp_dim_is_constant(positions) ? (double)positions.offset : 0);
    return goes_on && work < MIN_WORK;
}

bool optp_emit_skip_norm(optp_rewriter *rw, optp_value *sum, optp_value *result, bool is_centered)
{
    optp_node *add = optp_value_producer(sum);
    if (optp_node_region(add) != optp_value_region(result))
        return optp_decline(rw, "the sum is made outside the norm's region");
    if (is_centered && is_too_light_for_skip(sum))
        return optp_decline(rw, "in so narrow a model, the op would cost time");
    optp_insert_before(rw, add);
    optp_let(rw, "x", optp_node_operand(add, 0));
    optp_let(rw, "skip", optp_node_operand(add, 1));
    const optp_node *fused = optp_build_node(
        rw,
        is_centered
            ? "com.microsoft.SkipLayerNormalization(x, skip, scale, bias, epsilon=epsilon)"
            : "com.microsoft.SkipSimplifiedLayerNormalization(x, skip, scale, epsilon=epsilon)",
        4);
    optp_replace(rw, result, optp_node_result(fused, 0));
    optp_replace(rw, sum, optp_node_result(fused, 3));
    optp_erase(rw, optp_root(rw));
    return optp_commit(rw);
}

bool optp_emit_for(optp_rewriter *rw, optp_value *result, const char *term)
{
    optp_replace(rw, result, optp_build(rw, term));
    optp_erase(rw, optp_root(rw));
    return optp_commit(rw);
}
