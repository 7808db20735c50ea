// Broadcasting ops on two or more numbers: arithmetic, logic and comparisons.
#include <math.h>

#include "ops/symbolic.h"
#include "ops/texts.h"
#include "ops/wide.h"

typedef optp_dim dim_fn(optp_dim a, optp_dim b);

typedef struct {
    const operation *numbers;
    dim_fn *symbols; // NULL if the result has no symbolic contents
    bool is_test;    // the result is boolean, whatever the operands are
} binary_op;

// On numbers

#define INTEGER_FUNCTION(name, expression)                                                         \
    static int64_t name(const number_kind *kind, int64_t a, int64_t b)                             \
    {                                                                                              \
        (void)kind;                                                                                \
        return expression;                                                                         \
    }

#define COMPARISON(name, symbol, on_integers)                                                      \
    static double name##_reals(double a, double b)                                                 \
    {                                                                                              \
        return a symbol b;                                                                         \
    }                                                                                              \
    INTEGER_FUNCTION(name##_integers, on_integers)                                                 \
    static const operation name = {name##_reals, name##_integers}

COMPARISON(equal, ==, a == b);
COMPARISON(less, <, integer_is_less(kind, a, b));
COMPARISON(greater, >, integer_is_less(kind, b, a));
COMPARISON(at_most, <=, !integer_is_less(kind, b, a));
COMPARISON(at_least, >=, !integer_is_less(kind, a, b));

INTEGER_FUNCTION(and_bits, a &b)
INTEGER_FUNCTION(or_bits, a | b)
INTEGER_FUNCTION(xor_bits, a ^ b)

static bool shifts_all_out(const number_kind *kind, int64_t distance)
{
    bool all_out = distance < 0 || distance >= optp_dtype_bits(kind->dtype);
    if (all_out && optp_call_version(kind->call) < 28)
        optp_give_up(kind->call, "a shift by the whole width is not defined");
    return all_out;
}

static int64_t shift_left(const number_kind *kind, int64_t a, int64_t b)
{
    return shifts_all_out(kind, b) ? 0 : (int64_t)((uint64_t)a << b);
}

static int64_t shift_right(const number_kind *kind, int64_t a, int64_t b)
{
    int64_t sign = integer_is_less(kind, a, 0) ? -1 : 0;
    return shifts_all_out(kind, b) ? sign : (int64_t)((uint64_t)(a ^ sign) >> b) ^ sign;
}

static int64_t remainder_of(const number_kind *kind, int64_t a, int64_t b)
{
    check_divisor(kind, b);
    if (kind->dtype == OPTP_UINT64)
        return (int64_t)((uint64_t)a % (uint64_t)b);
    return b == -1 ? 0 : a % b;
}

static int64_t truncated_remainder(const number_kind *kind, int64_t a, int64_t b)
{
    int64_t rest = remainder_of(kind, a, b);
    bool is_unsigned = kind->dtype == OPTP_UINT64;
    double as_reals =
        is_unsigned ? fmod((double)(uint64_t)a, (double)(uint64_t)b) : fmod((double)a, (double)b);
    if (fabs(as_reals) >= 0x1p53 || (int64_t)as_reals != rest)
        optp_give_up(kind->call, "some runtimes take this remainder in doubles");
    return rest;
}

static int64_t floored_remainder(const number_kind *kind, int64_t a, int64_t b)
{
    int64_t rest = remainder_of(kind, a, b);
    bool signs_differ = integer_is_less(kind, rest, 0) != integer_is_less(kind, b, 0);
    return rest != 0 && signs_differ ? rest + b : rest;
}

static double floored_real_remainder(double a, double b)
{
    double rest = fmod(a, b);
    if (rest == 0)
        return copysign(0, b);
    return (rest < 0) != (b < 0) ? rest + b : rest;
}

static double leak_real(double x, double slope)
{
    return x < 0 ? x * slope : x;
}

INTEGER_FUNCTION(leak_integer, integer_is_less(kind, a, 0) ? multiplication.integer(kind, a, b) : a)

static const operation conjunction = {NULL, and_bits}, disjunction = {NULL, or_bits},
                       exclusion = {NULL, xor_bits}, leak = {leak_real, leak_integer};

// On symbols

static optp_dim negated(optp_dim dim)
{
    return optp_dim_sub(optp_dim_of(0), dim);
}

// 1 or -1 if the dim times that is never negative, or else 0.
static int proved_sign(optp_dim dim)
{
    return is_never_negative(dim) ? 1 : is_never_negative(negated(dim)) ? -1 : 0;
}

// A factor this large is no shape arithmetic, and the product may well wrap around.
static bool is_huge(optp_dim dim)
{
    return dim.offset > 1 << 24 || dim.offset < -(1 << 24);
}

static optp_dim symbolic_product(optp_dim a, optp_dim b)
{
    bool plain = optp_dim_is_constant(a) && optp_dim_is_constant(b);
    return !plain && (is_huge(a) || is_huge(b)) ? optp_dim_unknown() : optp_dim_mul(a, b);
}

static optp_dim symbolic_quotient(optp_dim a, optp_dim b)
{
    optp_dim a_sign = optp_dim_of(proved_sign(a)), b_sign = optp_dim_of(proved_sign(b));
    if (a_sign.offset != 0 && b_sign.offset != 0) {
        optp_dim size = optp_dim_floor_div(optp_dim_mul(a, a_sign), optp_dim_mul(b, b_sign));
        return optp_dim_mul(size, optp_dim_mul(a_sign, b_sign));
    }
    optp_dim floor = optp_dim_floor_div(a, b);
    return optp_dim_equal(optp_dim_mul(floor, b), a) ? floor : optp_dim_unknown();
}

static optp_dim symbolic_truncated_remainder(optp_dim a, optp_dim b)
{
    return optp_dim_sub(a, optp_dim_mul(symbolic_quotient(a, b), b));
}

static optp_dim symbolic_floored_remainder(optp_dim a, optp_dim b)
{
    return optp_dim_sub(a, optp_dim_mul(optp_dim_floor_div(a, b), b));
}

static optp_dim symbolic_equal(optp_dim a, optp_dim b)
{
    return truth_of(optp_dim_equal(a, b), optp_dim_differ(a, b));
}

static optp_dim symbolic_at_most(optp_dim a, optp_dim b)
{
    return truth_of(optp_dim_at_most(a, b), optp_dim_is_positive(optp_dim_sub(a, b)));
}

static optp_dim symbolic_at_least(optp_dim a, optp_dim b)
{
    return symbolic_at_most(b, a);
}

static optp_dim symbolic_greater(optp_dim a, optp_dim b)
{
    return optp_dim_sub(optp_dim_of(1), symbolic_at_most(a, b));
}

static optp_dim symbolic_less(optp_dim a, optp_dim b)
{
    return symbolic_greater(b, a);
}

static optp_dim symbolic_and(optp_dim a, optp_dim b)
{
    return truth_of(optp_dim_is(a, 1) && optp_dim_is(b, 1), optp_dim_is(a, 0) || optp_dim_is(b, 0));
}

static optp_dim symbolic_or(optp_dim a, optp_dim b)
{
    return truth_of(optp_dim_is(a, 1) || optp_dim_is(b, 1), optp_dim_is(a, 0) && optp_dim_is(b, 0));
}

static optp_dim symbolic_xor(optp_dim a, optp_dim b)
{
    return truth_of(optp_dim_differ(a, b), optp_dim_equal(a, b));
}

// Shape rules and kernels

// Before opset 7, the second operand could be aligned with any axis of the first.
static bool aligns_by_axis(optp_call *call)
{
    const optp_node *node = optp_call_node(call);
    return optp_call_version(call) < 7 &&
           (optp_node_attribute(node, "axis") || optp_node_is(node, "PRelu"));
}

static void infer_with(optp_call *call, dim_fn *symbols, bool is_test)
{
    if (aligns_by_axis(call)) {
        infer_like_input(call);
        return;
    }
    dim_list shape = broadcast_inputs(call);
    set_dims(call, 0, &shape);
    int64_t count;
    optp_dim *elements = symbols ? start_contents(call, &shape, &count) : NULL;
    if (!elements)
        return;
    for (int64_t i = 0; i < count; i++) {
        elements[i] = broadcast_element(call, 0, &shape, i);
        for (int k = 1; k < optp_input_count(call); k++)
            elements[i] = symbols(elements[i], broadcast_element(call, k, &shape, i));
    }
    finish_contents(call, is_test ? OPTP_BOOL : optp_input_type(call, 0)->dtype, elements, count);
}

static void infer_binary(optp_call *call)
{
    const binary_op *op = optp_call_data(call);
    infer_with(call, op->symbols, op->is_test);
}

static number_kind operand_kind(optp_call *call)
{
    if (aligns_by_axis(call))
        optp_give_up(call, "the operands are aligned by an axis");
    return kind_of_dtype(call, optp_input(call, 0)->dtype);
}

static void compute_with(optp_call *call, const operation *op)
{
    number_kind kind = operand_kind(call);
    combine_inputs(&kind, op, 1);
}

static void compute_binary(optp_call *call)
{
    compute_with(call, ((const binary_op *)optp_call_data(call))->numbers);
}

static void compute_mean(optp_call *call)
{
    number_kind kind = operand_kind(call);
    kind.is_real = true;
    combine_inputs(&kind, &addition, optp_input_count(call));
}

// Runtimes raise integers to a power as reals.
static void compute_pow(optp_call *call)
{
    number_kind kind = operand_kind(call);
    kind.is_real = true;
    combine_inputs(&kind, &(operation){pow}, 1);
}

static void infer_mod(optp_call *call)
{
    bool truncates = optp_arg_int(call, "fmod", 0);
    infer_with(call, truncates ? symbolic_truncated_remainder : symbolic_floored_remainder, false);
}

static void compute_mod(optp_call *call)
{
    if (optp_arg_int(call, "fmod", 0))
        compute_with(call, &(operation){fmod, truncated_remainder});
    else if (optp_call_version(call) >= 28)
        compute_with(call, &(operation){floored_real_remainder, floored_remainder});
    else
        compute_with(call, &(operation){NULL, floored_remainder});
}

static void compute_bit_shift(optp_call *call)
{
    bool left = optp_arg_is(call, "direction", "LEFT");
    if (!left && !optp_arg_is(call, "direction", "RIGHT"))
        optp_give_up(call, "the direction is unknown");
    compute_with(call, &(operation){NULL, left ? shift_left : shift_right});
}

static void compute_equal(optp_call *call)
{
    if (optp_input(call, 0)->dtype != OPTP_STRING) {
        compute_with(call, &equal);
        return;
    }
    optp_tensor *result = optp_output(call, 0);
    for (int64_t i = 0; i < result->count; i++) {
        optp_text a = broadcast_text(call, 0, result, i), b = broadcast_text(call, 1, result, i);
        optp_write_ints(result, i, 1, &(int64_t){compare_texts(a, b) == 0});
    }
}

#define BINARY(...)                                                                                \
    infer_binary, compute_binary, &(const binary_op)                                               \
    {                                                                                              \
        __VA_ARGS__                                                                                \
    }
#define EXACT (OPTP_ELEMENTWISE | OPTP_EXACT)
#define SYMMETRIC (EXACT | OPTP_COMMUTATIVE)

// clang-format off
OP_FAMILY(arithmetic,
    {"Add", SYMMETRIC, BINARY(&addition, optp_dim_add)},
    {"Sub", EXACT, BINARY(&subtraction, optp_dim_sub)},
    {"Mul", SYMMETRIC, BINARY(&multiplication, symbolic_product)},
    {"Div", EXACT, BINARY(&division, symbolic_quotient)},
    {"Min", SYMMETRIC, BINARY(&minimum, optp_dim_min)},
    {"Max", SYMMETRIC, BINARY(&maximum, optp_dim_max)},
    {"Sum", OPTP_ELEMENTWISE | OPTP_COMMUTATIVE, BINARY(&addition)},
    {"Mean", OPTP_ELEMENTWISE | OPTP_COMMUTATIVE, infer_broadcast, compute_mean},
    {"Pow", OPTP_ELEMENTWISE, infer_binary, compute_pow, &(const binary_op){0}},
    {"Mod", EXACT, infer_mod, compute_mod},
    {"PRelu", EXACT, BINARY(&leak)},
    {"And", SYMMETRIC, BINARY(&conjunction, symbolic_and)},
    {"Or", SYMMETRIC, BINARY(&disjunction, symbolic_or)},
    {"Xor", SYMMETRIC, BINARY(&exclusion, symbolic_xor)},
    {"BitwiseAnd", SYMMETRIC, BINARY(&conjunction)},
    {"BitwiseOr", SYMMETRIC, BINARY(&disjunction)},
    {"BitwiseXor", SYMMETRIC, BINARY(&exclusion)},
    {"BitShift", EXACT, infer_broadcast, compute_bit_shift},
    {"Equal", SYMMETRIC, infer_binary, compute_equal, &(const binary_op){NULL, symbolic_equal, true}},
    {"Less", EXACT, BINARY(&less, symbolic_less, true)},
    {"Greater", EXACT, BINARY(&greater, symbolic_greater, true)},
    {"LessOrEqual", EXACT, BINARY(&at_most, symbolic_at_most, true)},
    {"GreaterOrEqual", EXACT, BINARY(&at_least, symbolic_at_least, true)});
