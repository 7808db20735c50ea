// Arithmetic written once for each kind of number: a kernel widens a block of elements to doubles
// or 64-bit integers, computes, and narrows.
#ifndef OPS_WIDE_H
#define OPS_WIDE_H

#include "ops/operands.h"
#include "ops/strided.h"

enum { NUMBER_BLOCK = 512 };

typedef union {
    double real;
    int64_t integer; // a uint64 keeps its bits
} wide_number;

// How a kernel computes, and on whose behalf.
typedef struct {
    optp_call *call;
    optp_dtype dtype;
    bool is_real;
} number_kind;

// Gives up unless the dtype is a float, an integer or bool.
number_kind kind_of_dtype(optp_call *call, optp_dtype dtype);

// How many of `total` elements the block that starts at `first` has.
static inline int block_size(int64_t first, int64_t total)
{
    return total - first < NUMBER_BLOCK ? (int)(total - first) : NUMBER_BLOCK;
}

// Both give up where a number would not come through: an integer that a double cannot hold, or a
// real beyond the range of an integer result.
void read_numbers(const number_kind *kind, const optp_tensor *tensor, int64_t first, int64_t count,
                  wide_number *out);
void write_numbers(const number_kind *kind, optp_tensor *tensor, int64_t first, int64_t count,
                   const wide_number *in);

// All the elements, in working memory.
wide_number *all_numbers(const number_kind *kind, const optp_tensor *tensor);

// Gives up on reals so large that, as integers, they may have been rounded.
void check_exact_integers(optp_call *call, const wide_number *numbers, int64_t count);

// Gives up on a real that, truncated, is no number of the integer dtype.
void check_integer_range(optp_call *call, optp_dtype dtype, double real);

// Integers that sort as the elements do, in working memory. Gives up on NaN.
int64_t *ordering_keys(optp_call *call, const optp_tensor *tensor);

// Reads a tensor as if it were broadcast to the shape of another, front to back.
typedef struct {
    const optp_tensor *tensor;
    strided_walk walk;
    int64_t left; // in the current run
} broadcast_reader;

broadcast_reader start_reading(const optp_tensor *tensor, const optp_tensor *result);
void read_broadcast(const number_kind *kind, broadcast_reader *reader, int count, wide_number *out);

// A function of two numbers. It lacks the members for the kinds that it does not take.
typedef struct {
    double (*real)(double a, double b);
    int64_t (*integer)(const number_kind *kind, int64_t a, int64_t b);

    // The same as `real` over a block, in place, for what is applied to large weights.
    void (*reals)(wide_number *restrict a, const wide_number *restrict b, int count);
} operation;

extern const operation addition, subtraction, multiplication, division, minimum, maximum;

wide_number apply_operation(const number_kind *kind, const operation *op, wide_number a,
                            wide_number b);

// Leaves the results in `a`.
void apply_to_block(const number_kind *kind, const operation *op, wide_number *a,
                    const wide_number *b, int count);

// Fills result 0 by applying `op` from left to right over all the operands, broadcast. A real
// result is then divided by `divisor`.
void combine_inputs(const number_kind *kind, const operation *op, int divisor);

bool integer_is_less(const number_kind *kind, int64_t a, int64_t b);

// Gives up where an integer division would trap.
void check_divisor(const number_kind *kind, int64_t divisor);

// The logarithm of the sum of two exponentials.
double log_add_exp(double a, double b);

#endif
