// Widening, narrowing and combining blocks of numbers, and the operations that families share.
#include "ops/wide.h"

#include <math.h>
#include <string.h>

// Doubles hold every integer below this.
#define EXACT_INTEGER_LIMIT 0x1p53

number_kind kind_of_dtype(optp_call *call, optp_dtype dtype)
{
    bool is_real = optp_dtype_is_float(dtype);
    if (!is_real && !optp_dtype_is_integer(dtype) && dtype != OPTP_BOOL)
        optp_give_up(call, "the elements are not numbers");
    return (number_kind){call, dtype, is_real};
}

void check_exact_integers(optp_call *call, const wide_number *numbers, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        if (!(fabs(numbers[i].real) < EXACT_INTEGER_LIMIT))
            optp_give_up(call, "an integer is too large to compute on as a real");
}

void read_numbers(const number_kind *kind, const optp_tensor *tensor, int64_t first, int64_t count,
                  wide_number *out)
{
    bool holds_reals = kind_of_dtype(kind->call, tensor->dtype).is_real;
    if (kind->is_real) {
        optp_read_floats(tensor, first, count, (double *)out);
        if (!holds_reals)
            check_exact_integers(kind->call, out, count);
    } else if (holds_reals) {
        optp_give_up(kind->call, "integers are mixed with floats");
    } else {
        optp_read_ints(tensor, first, count, (int64_t *)out);
    }
}

void check_integer_range(optp_call *call, optp_dtype dtype, double real)
{
    double limit = ldexp(1, optp_dtype_bits(dtype) - optp_dtype_is_signed(dtype));
    if (!(trunc(real) >= optp_dtype_lowest(dtype) && real < limit))
        optp_give_up(call, "a number is out of its integer type's range");
}

void write_numbers(const number_kind *kind, optp_tensor *tensor, int64_t first, int64_t count,
                   const wide_number *in)
{
    kind_of_dtype(kind->call, tensor->dtype);
    if (!kind->is_real) {
        optp_write_ints(tensor, first, count, (const int64_t *)in);
        return;
    }
    if (optp_dtype_is_integer(tensor->dtype)) {
        check_exact_integers(kind->call, in, count);
        for (int64_t i = 0; i < count; i++)
            check_integer_range(kind->call, tensor->dtype, in[i].real);
    }
    optp_write_floats(tensor, first, count, (const double *)in);
}

wide_number *all_numbers(const number_kind *kind, const optp_tensor *tensor)
{
    wide_number *numbers = OPTP_TEMPORARY(kind->call, wide_number, tensor->count);
    read_numbers(kind, tensor, 0, tensor->count, numbers);
    return numbers;
}

static int64_t key_of_real(optp_call *call, double real)
{
    if (isnan(real))
        optp_give_up(call, "runtimes order NaN differently");
    double magnitude = fabs(real);
    int64_t bits;
    memcpy(&bits, &magnitude, sizeof bits);
    return real < 0 ? -bits : bits;
}

int64_t *ordering_keys(optp_call *call, const optp_tensor *tensor)
{
    number_kind kind = kind_of_dtype(call, tensor->dtype);
    wide_number *numbers = all_numbers(&kind, tensor);
    for (int64_t i = 0; i < tensor->count; i++) {
        if (kind.is_real)
            numbers[i].integer = key_of_real(call, numbers[i].real);
        else if (kind.dtype == OPTP_UINT64)
            numbers[i].integer ^= INT64_MIN;
    }
    return (int64_t *)numbers;
}

broadcast_reader start_reading(const optp_tensor *tensor, const optp_tensor *result)
{
    strided_layout layout = broadcast_layout(tensor->rank, tensor->dims, result->rank);
    return (broadcast_reader){tensor, walk_start(result->rank, result->dims, 1, &layout), 0};
}

void read_broadcast(const number_kind *kind, broadcast_reader *reader, int count, wide_number *out)
{
    strided_walk *walk = &reader->walk;
    while (count > 0) {
        if (reader->left == 0 && walk_next(walk))
            reader->left = walk->length;
        int piece = reader->left < count ? (int)reader->left : count;
        if (walk->step[0] == 0) {
            read_numbers(kind, reader->tensor, walk->at[0], 1, out);
            int64_t repeated = out->integer;
            for (int i = 1; i < piece; i++)
                out[i].integer = repeated;
        } else {
            int64_t first = walk->at[0] + walk->length - reader->left;
            read_numbers(kind, reader->tensor, first, piece, out);
        }
        reader->left -= piece;
        count -= piece;
        out += piece;
    }
}

wide_number apply_operation(const number_kind *kind, const operation *op, wide_number a,
                            wide_number b)
{
    if (kind->is_real && op->real)
        return (wide_number){.real = op->real(a.real, b.real)};
    if (!kind->is_real && op->integer)
        return (wide_number){.integer = op->integer(kind, a.integer, b.integer)};
    optp_give_up(kind->call, "the op does not take this dtype");
}

void apply_to_block(const number_kind *kind, const operation *op, wide_number *a,
                    const wide_number *b, int count)
{
    if (kind->is_real && op->reals)
        op->reals(a, b, count);
    else
        for (int i = 0; i < count; i++)
            a[i] = apply_operation(kind, op, a[i], b[i]);
}

void combine_inputs(const number_kind *kind, const operation *op, int divisor)
{
    optp_call *call = kind->call;
    optp_tensor *result = optp_output(call, 0);
    int input_count = optp_input_count(call);
    optp_spend(call, (double)result->count * (input_count > 2 ? input_count - 2 : 0));
    broadcast_reader *readers = OPTP_TEMPORARY(call, broadcast_reader, input_count);
    for (int k = 0; k < input_count; k++)
        readers[k] = start_reading(optp_input(call, k), result);

    wide_number total[NUMBER_BLOCK], next[NUMBER_BLOCK];
    for (int64_t first = 0; first < result->count; first += NUMBER_BLOCK) {
        int count = block_size(first, result->count);
        read_broadcast(kind, &readers[0], count, total);
        for (int k = 1; k < input_count; k++) {
            read_broadcast(kind, &readers[k], count, next);
            apply_to_block(kind, op, total, next, count);
        }
        for (int i = 0; divisor != 1 && i < count; i++)
            total[i].real /= divisor;
        write_numbers(kind, result, first, count, total);
    }
}

// Defines `name` on two reals, and `name`_block on blocks of them.
#define REAL_OPERATOR(name, symbol)                                                                \
    static double name(double a, double b)                                                         \
    {                                                                                              \
        return a symbol b;                                                                         \
    }                                                                                              \
    static void name##_block(wide_number *restrict a, const wide_number *restrict b, int count)    \
    {                                                                                              \
        for (int i = 0; i < count; i++)                                                            \
            a[i].real = name(a[i].real, b[i].real);                                                \
    }

REAL_OPERATOR(add_reals, +)
REAL_OPERATOR(subtract_reals, -)
REAL_OPERATOR(multiply_reals, *)
REAL_OPERATOR(divide_reals, /)

static double lesser_real(double a, double b)
{
    return b < a || isnan(b) ? b : a;
}

static double greater_real(double a, double b)
{
    return b > a || isnan(b) ? b : a;
}

double log_add_exp(double a, double b)
{
    double high = greater_real(a, b);
    return isfinite(high) ? high + log1p(exp(-fabs(a - b))) : high;
}

bool integer_is_less(const number_kind *kind, int64_t a, int64_t b)
{
    return kind->dtype == OPTP_UINT64 ? (uint64_t)a < (uint64_t)b : a < b;
}

void check_divisor(const number_kind *kind, int64_t divisor)
{
    if (divisor == 0)
        optp_give_up(kind->call, "division by zero");
}

static int64_t add_integers(const number_kind *kind, int64_t a, int64_t b)
{
    (void)kind;
    return (int64_t)((uint64_t)a + (uint64_t)b);
}

static int64_t subtract_integers(const number_kind *kind, int64_t a, int64_t b)
{
    (void)kind;
    return (int64_t)((uint64_t)a - (uint64_t)b);
}

static int64_t multiply_integers(const number_kind *kind, int64_t a, int64_t b)
{
    (void)kind;
    return (int64_t)((uint64_t)a * (uint64_t)b);
}

static int64_t divide_integers(const number_kind *kind, int64_t a, int64_t b)
{
    check_divisor(kind, b);
    if (kind->dtype == OPTP_UINT64)
        return (int64_t)((uint64_t)a / (uint64_t)b);
    if (b == -1 && a == (int64_t)optp_dtype_lowest(kind->dtype))
        optp_give_up(kind->call, "the quotient overflows");
    return a / b;
}

static int64_t lesser_integer(const number_kind *kind, int64_t a, int64_t b)
{
    return integer_is_less(kind, b, a) ? b : a;
}

static int64_t greater_integer(const number_kind *kind, int64_t a, int64_t b)
{
    return integer_is_less(kind, a, b) ? b : a;
}

const operation addition = {add_reals, add_integers, add_reals_block};
const operation subtraction = {subtract_reals, subtract_integers, subtract_reals_block};
const operation multiplication = {multiply_reals, multiply_integers, multiply_reals_block};
const operation division = {divide_reals, divide_integers, divide_reals_block};
const operation minimum = {lesser_real, lesser_integer};
const operation maximum = {greater_real, greater_integer};
