// A blocked matrix product, and MatMul's broadcasting around it.
#include "ops/matrix.h"

#include <string.h>

// A tile of the result stays in registers, and a block of `b` in the second-level cache.
enum {
    TILE_ROWS = 4,
    TILE_COLUMNS = 6,
    TILE_PAIRS = TILE_COLUMNS / 2,
    BLOCK_DEPTH = 128,
    BLOCK_COLUMNS = 40 * TILE_COLUMNS,
};

typedef double pair __attribute__((vector_size(16), aligned(8), may_alias));

static int64_t fewer(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

multiplier plan_products(optp_call *call, int64_t m, int64_t n, int64_t k, double repeats)
{
    optp_spend(call, repeats * (double)m * (double)n * (double)k);
    int64_t room = fewer(k, BLOCK_DEPTH) * (fewer(n, BLOCK_COLUMNS) + TILE_COLUMNS);
    return (multiplier){m, n, k, OPTP_TEMPORARY(call, double, room)};
}

static matrix corner(matrix x, int64_t row, int64_t column)
{
    x.at += row * x.row_step + column * x.column_step;
    return x;
}

// Lays out `b` as panels that are each one tile wide.
static void pack_columns(double *panels, matrix b, int64_t depth, int64_t width)
{
    for (int64_t first = 0; first < width; first += TILE_COLUMNS)
        for (int64_t p = 0; p < depth; p++)
            for (int64_t j = first; j < first + TILE_COLUMNS; j++)
                *panels++ = j < width ? *corner(b, p, j).at : 0;
}

// Stores each number twice, which spares the inner loop a shuffle.
static void pack_rows(pair *panel, matrix a, int64_t height, int64_t depth)
{
    for (int64_t p = 0; p < depth; p++)
        for (int64_t i = 0; i < TILE_ROWS; i++) {
            double number = i < height ? *corner(a, i, p).at : 0;
            *panel++ = (pair){number, number};
        }
}

static void multiply_tile(pair *tile, const pair *a, const pair *b, int64_t depth)
{
    pair sums[TILE_ROWS * TILE_PAIRS] = {0};
    for (int64_t p = 0; p < depth; p++, a += TILE_ROWS, b += TILE_PAIRS) {
#pragma GCC unroll 16
        for (int i = 0; i < TILE_ROWS * TILE_PAIRS; i++)
            sums[i] += a[i / TILE_PAIRS] * b[i % TILE_PAIRS];
    }
#pragma GCC unroll 16
    for (int i = 0; i < TILE_ROWS * TILE_PAIRS; i++)
        tile[i] = sums[i];
}

static void multiply_block(const multiplier *plan, double *c, matrix a, int64_t depth,
                           int64_t width)
{
    pair rows[TILE_ROWS * BLOCK_DEPTH];
    double tile[TILE_ROWS][TILE_COLUMNS];
    for (int64_t row = 0; row < plan->m; row += TILE_ROWS) {
        int64_t height = fewer(TILE_ROWS, plan->m - row);
        pack_rows(rows, corner(a, row, 0), height, depth);
        for (int64_t column = 0; column < width; column += TILE_COLUMNS) {
            multiply_tile((pair *)tile, rows, (const pair *)(plan->panels + column * depth), depth);
            for (int64_t i = 0; i < height; i++)
                for (int64_t j = 0; j < fewer(TILE_COLUMNS, width - column); j++)
                    c[(row + i) * plan->n + column + j] += tile[i][j];
        }
    }
}

// For one row, packing would cost more than the product.
static void multiply_row(const multiplier *plan, double *c, matrix a, matrix b)
{
    for (int64_t first = 0; first < plan->n; first += BLOCK_COLUMNS) {
        int64_t end = fewer(first + BLOCK_COLUMNS, plan->n);
        for (int64_t p = 0; p < plan->k; p++) {
            double factor = *corner(a, 0, p).at;
            for (int64_t j = first; j < end; j++)
                c[j] += factor * *corner(b, p, j).at;
        }
    }
}

void multiply_add(const multiplier *plan, double *c, matrix a, matrix b)
{
    if (plan->m == 1)
        multiply_row(plan, c, a, b);
    if (plan->m <= 1)
        return;
    for (int64_t column = 0; column < plan->n; column += BLOCK_COLUMNS)
        for (int64_t p = 0; p < plan->k; p += BLOCK_DEPTH) {
            int64_t width = fewer(BLOCK_COLUMNS, plan->n - column);
            int64_t depth = fewer(BLOCK_DEPTH, plan->k - p);
            pack_columns(plan->panels, corner(b, p, column), depth, width);
            multiply_block(plan, c + column, corner(a, 0, p), depth, width);
        }
}

static int batch_rank(int rank)
{
    return rank > 2 ? rank - 2 : 0;
}

void set_matmul_shape(optp_call *call, const optp_type *a, const optp_type *b)
{
    if (a->rank == 0 || b->rank == 0)
        optp_reject(call, "a scalar is no matrix");
    optp_require_equal(call, a->dims[a->rank - 1], b->dims[batch_rank(b->rank)]);

    optp_dim dims[OPTP_MAX_RANK];
    int rank = batch_rank(a->rank);
    memcpy(dims, a->dims, (size_t)rank * sizeof *dims);
    optp_broadcast(call, &rank, dims, batch_rank(b->rank), b->dims);
    if (a->rank > 1)
        dims[rank++] = a->dims[a->rank - 2];
    if (b->rank > 1)
        dims[rank++] = b->dims[b->rank - 1];
    optp_set_shape(call, 0, rank, dims);
}

void expect_exact_sums(optp_call *call, double bound)
{
    expect(call, optp_dtype_is_float(optp_output(call, 0)->dtype) || bound < EXACT_INTEGER_LIMIT,
           "the integers are too large to compute with exactly");
}

numbers matmul_numbers(optp_call *call, numbers a, numbers b)
{
    numbers y = result_numbers(call, 0);
    int64_t m = a.rank > 1 ? a.dims[a.rank - 2] : 1, n = b.rank > 1 ? b.dims[b.rank - 1] : 1;
    int64_t k = a.dims[a.rank - 1];
    int rank = y.rank - (a.rank > 1) - (b.rank > 1);
    int64_t batches = axis_span(y, 0, rank);
    if (b.rank <= 2) {
        m *= batches;
        batches = 1;
        rank = a.rank = 0;
    }
    strided_layout a_layout = broadcast_layout(batch_rank(a.rank), a.dims, rank);
    strided_layout b_layout = broadcast_layout(batch_rank(b.rank), b.dims, rank);
    multiplier plan = plan_products(call, m, n, k, (double)batches);
    for (int64_t i = 0; i < batches; i++)
        multiply_add(&plan, y.at + i * m * n,
                     matrix_of(a.at + layout_offset(&a_layout, rank, y.dims, i) * m * k, k),
                     matrix_of(b.at + layout_offset(&b_layout, rank, y.dims, i) * k * n, n));
    return y;
}
