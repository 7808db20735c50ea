// Tensors widened to doubles, over which the numerical kernels are written once for all dtypes.
//
// A kernel runs only after its shape rule has returned, so it may index by whatever the rule
// requires or states. It checks the rest itself.
#ifndef OPS_NUMBERS_H
#define OPS_NUMBERS_H

#include "ops/ops.h"
#include "ops/strided.h"

// Lasts until the call ends. No product of its dims overflows, even if one of them is zero.
typedef struct {
    int rank;
    const int64_t *dims;
    int64_t count;
    double *at;
} numbers;

// Integers below this are exact as doubles.
#define EXACT_INTEGER_LIMIT 0x1p53

// A rank and its dims, as two arguments.
#define SIZES(...) OPTP_COUNT(((int64_t[]){__VA_ARGS__})), ((const int64_t[]){__VA_ARGS__})

static inline void expect(optp_call *call, bool condition, const char *reason)
{
    if (!condition)
        optp_give_up(call, reason);
}

numbers zero_numbers(optp_call *call, int rank, const int64_t *dims);

// Copies, which the kernel may change.
numbers widened_numbers(optp_call *call, const optp_tensor *tensor);
numbers input_numbers(optp_call *call, int index);

// An operand that must have this shape, or `fill` throughout if it is absent.
numbers shaped_input(optp_call *call, int index, double fill, int rank, const int64_t *dims);

// An operand that must have one element.
double scalar_input(optp_call *call, int index);

// A widened index, which must be from 0 up to `end`.
int64_t index_below(optp_call *call, double index, int64_t end);

// Zeros in the shape of a result that the node has.
numbers result_numbers(optp_call *call, int index);

// Narrows into a result, if the node has it.
void store_numbers(optp_call *call, int index, numbers values);

// The product of the dims from `first` up to `end`.
int64_t axis_span(numbers x, int first, int end);

double largest_magnitude(numbers x);
void expect_no_nan(optp_call *call, numbers x);

// The elements that `layout` picks from `x` for a shape.
numbers gather_numbers(optp_call *call, numbers x, const strided_layout *layout, int rank,
                       const int64_t *dims);

// `x` as broadcast to a shape; perhaps not a copy.
numbers broadcast_numbers(optp_call *call, numbers x, int rank, const int64_t *dims);

// `x`, taken as having the shape `dims`, with its axes in the order `perm`.
numbers transposed_numbers(optp_call *call, numbers x, int rank, const int64_t *dims,
                           const int64_t *perm);

// Adds `factor` times an operand that broadcasts to `y`, if the node has it.
void add_input(optp_call *call, numbers y, int index, double factor);

// Adds an operand that holds a number for each index of axis 1, if the node has it.
void add_channel_input(optp_call *call, numbers y, int index);

// Replaces `length` numbers, `step` apart, with their softmax or its logarithm.
void softmax_in_place(double *x, int64_t length, int64_t step, bool logarithm);

#endif
