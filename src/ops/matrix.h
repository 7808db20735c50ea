// The matrix product behind MatMul, Gemm, Conv, Einsum, attention and the recurrent ops.
#ifndef OPS_MATRIX_H
#define OPS_MATRIX_H

#include "ops/numbers.h"

typedef struct {
    const double *at;
    int64_t row_step, column_step;
} matrix;

// Row-major numbers in rows of `width`, and their transpose.
static inline matrix matrix_of(const double *at, int64_t width)
{
    return (matrix){at, width, 1};
}

static inline matrix transpose_of(const double *at, int64_t width)
{
    return (matrix){at, 1, width};
}

// Products of an m-by-k and a k-by-n matrix.
typedef struct {
    int64_t m, n, k;
    double *panels;
} multiplier;

// Spends the steps of `repeats` products.
multiplier plan_products(optp_call *call, int64_t m, int64_t n, int64_t k, double repeats);

// Adds a times b to the row-major `c`. The result is the same on every machine.
void multiply_add(const multiplier *plan, double *c, matrix a, matrix b);

// States the shape of result 0 as MatMul does: leading axes broadcast, and a vector loses its axis.
void set_matmul_shape(optp_call *call, const optp_type *a, const optp_type *b);

// The product that goes with that shape.
numbers matmul_numbers(optp_call *call, numbers a, numbers b);

// Gives up if result 0 holds integers, and `bound` on its sums leaves them inexact.
void expect_exact_sums(optp_call *call, double bound);

#endif
