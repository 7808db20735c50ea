// Products of matrices, and the determinant.
#include <math.h>
#include <string.h>

#include "ops/activation.h"
#include "ops/matrix.h"
#include "ops/ranked.h"

static void infer_matmul(optp_call *call)
{
    set_matmul_shape(call, optp_input_shape(call, 0), optp_input_shape(call, 1));
}

static void compute_matmul(optp_call *call)
{
    numbers a = input_numbers(call, 0), b = input_numbers(call, 1);
    numbers y = matmul_numbers(call, a, b);
    if (!optp_dtype_is_float(optp_output(call, 0)->dtype))
        expect_exact_sums(call,
                          largest_magnitude(a) * largest_magnitude(b) * (double)a.dims[a.rank - 1]);
    store_numbers(call, 0, y);
}

static void scale_by_alpha(optp_call *call, numbers y)
{
    double alpha = optp_arg_float(call, "alpha", 1);
    for (int64_t i = 0; i < y.count; i++)
        y.at[i] *= alpha;
}

// The order in which a transposing product reads the axes of operand 0 or 1.
static void operand_order(optp_call *call, int index, int rank, int64_t *perm)
{
    for (int i = 0; i < rank; i++)
        perm[i] = i;
    if (optp_arg_int(call, index ? "transBatchB" : "transBatchA", 0)) {
        expect(call, rank >= 3, "an operand has no batch axis");
        for (int i = 0; i < rank - 1; i++)
            perm[i] = (i + 1) % (rank - 1);
    }
    if (rank >= 2 && optp_arg_int(call, index ? "transB" : "transA", 0)) {
        perm[rank - 1] = perm[rank - 2];
        perm[rank - 2] = rank - 1;
    }
}

static optp_type ordered_type(optp_call *call, int index, int rank, const optp_dim *dims)
{
    int64_t perm[OPTP_MAX_RANK];
    operand_order(call, index, rank, perm);
    optp_dim *ordered = OPTP_TEMPORARY(call, optp_dim, rank);
    for (int i = 0; i < rank; i++)
        ordered[i] = dims[perm[i]];
    return (optp_type){.kind = OPTP_TYPE_TENSOR, .rank = rank, .dims = ordered};
}

static numbers ordered_input(optp_call *call, int index)
{
    numbers x = input_numbers(call, index);
    int64_t perm[OPTP_MAX_RANK];
    operand_order(call, index, x.rank, perm);
    for (int i = 0; i < x.rank; i++)
        if (perm[i] != i)
            return transposed_numbers(call, x, x.rank, x.dims, perm);
    return x;
}

static void infer_fused_matmul(optp_call *call)
{
    const optp_type *a = optp_input_shape(call, 0), *b = optp_input_shape(call, 1);
    optp_type left = ordered_type(call, 0, a->rank, a->dims);
    optp_type right = ordered_type(call, 1, b->rank, b->dims);
    set_matmul_shape(call, &left, &right);
}

static void compute_fused_matmul(optp_call *call)
{
    numbers y = matmul_numbers(call, ordered_input(call, 0), ordered_input(call, 1));
    scale_by_alpha(call, y);
    store_numbers(call, 0, y);
}

static void set_gemm_shape(optp_call *call, int b_index)
{
    int rank = optp_call_version(call) >= 29 ? optp_input_shape(call, 0)->rank : 2;
    optp_type a = ordered_type(call, 0, rank, expected_dims(call, 0, rank));
    optp_type b = ordered_type(call, 1, 2, expected_dims(call, b_index, 2));
    set_matmul_shape(call, &a, &b);
}

static void infer_gemm(optp_call *call)
{
    set_gemm_shape(call, 1);
}

static void infer_quantized_gemm(optp_call *call)
{
    optp_set_dtype(call, 0, optp_has_input(call, 8) ? optp_input_type(call, 8)->dtype : OPTP_FLOAT);
    set_gemm_shape(call, 3);
}

static void compute_gemm(optp_call *call)
{
    numbers a = ordered_input(call, 0), b = ordered_input(call, 1);
    numbers y = matmul_numbers(call, a, b);
    double beta = optp_has_input(call, 2) ? optp_arg_float(call, "beta", 1) : 0;
    if (!optp_dtype_is_float(optp_output(call, 0)->dtype)) {
        double alpha = optp_arg_float(call, "alpha", 1);
        expect(call, alpha == trunc(alpha) && beta == trunc(beta), "a factor is no integer");
        double bound = largest_magnitude(a) * largest_magnitude(b) * (double)b.dims[0];
        double addend = beta ? largest_magnitude(input_numbers(call, 2)) : 0;
        expect_exact_sums(call, fabs(alpha) * bound + fabs(beta) * addend);
    }
    scale_by_alpha(call, y);
    if (beta != 0)
        add_input(call, y, 2, beta);
    numbers alphas = floats_arg(call, "activation_alpha");
    numbers betas = floats_arg(call, "activation_beta");
    apply_fused_activation(call, y, &alphas, &betas);
    store_numbers(call, 0, y);
}

static void infer_grouped_matmul(optp_call *call)
{
    const optp_dim *x = required_dims(call, 0, 2), *weights = required_dims(call, 1, 3);
    const optp_dim *groups = required_dims(call, 2, 2);
    bool transposed = optp_arg_int(call, "transB", 0);
    optp_require_equal(call, x[1], weights[1 + transposed]);
    optp_dim rows = optp_require_equal(call, x[0], groups[0]);
    optp_set_shape(call, 0, DIMS(rows, groups[1], weights[2 - transposed]));
}

static void compute_grouped_matmul(optp_call *call)
{
    numbers x = input_numbers(call, 0), weights = input_numbers(call, 1);
    numbers groups = input_numbers(call, 2), y = result_numbers(call, 0);
    int64_t k = x.dims[1], n = y.dims[2];
    numbers bias = shaped_input(call, 3, 0, SIZES(weights.dims[0], n));
    bool transposed = optp_arg_int(call, "transB", 0);
    multiplier plan = plan_products(call, 1, n, k, (double)groups.count);
    for (int64_t i = 0; i < groups.count; i++) {
        int64_t group = index_below(call, groups.at[i], weights.dims[0]);
        const double *b = weights.at + group * k * n;
        memcpy(y.at + i * n, bias.at + group * n, (size_t)n * sizeof(double));
        multiply_add(&plan, y.at + i * n, matrix_of(x.at + i / groups.dims[1] * k, k),
                     transposed ? transpose_of(b, k) : matrix_of(b, n));
    }
    store_numbers(call, 0, y);
}

static void infer_determinant(optp_call *call)
{
    const optp_type *x = optp_input_shape(call, 0);
    if (x->rank < 2)
        optp_reject(call, "the operand is no matrix");
    optp_require_equal(call, x->dims[x->rank - 2], x->dims[x->rank - 1]);
    optp_set_shape(call, 0, x->rank - 2, x->dims);
}

// Gaussian elimination with partial pivoting, in place.
static double determinant(double *a, int64_t n)
{
    double product = 1;
    for (int64_t k = 0; k < n; k++) {
        int64_t pivot = k;
        for (int64_t i = k + 1; i < n; i++)
            pivot = fabs(a[i * n + k]) > fabs(a[pivot * n + k]) ? i : pivot;
        if (a[pivot * n + k] == 0)
            return 0;
        for (int64_t j = k; j < n; j++) {
            double swapped = a[k * n + j];
            a[k * n + j] = a[pivot * n + j];
            a[pivot * n + j] = swapped;
        }
        product *= pivot == k ? a[k * n + k] : -a[k * n + k];
        for (int64_t i = k + 1; i < n; i++) {
            double factor = a[i * n + k] / a[k * n + k];
            for (int64_t j = k + 1; j < n; j++)
                a[i * n + j] -= factor * a[k * n + j];
        }
    }
    return product;
}

static void compute_determinant(optp_call *call)
{
    numbers x = input_numbers(call, 0), y = result_numbers(call, 0);
    expect(call, optp_tensor_is_finite(optp_input(call, 0)), "the matrix is not finite");
    int64_t n = x.dims[x.rank - 1];
    optp_spend(call, (double)x.count * (double)n);
    for (int64_t i = 0; i < y.count; i++)
        y.at[i] = determinant(x.at + i * n * n, n);
    store_numbers(call, 0, y);
}

OP_FAMILY(matmul, {"MatMul", 0, infer_matmul, compute_matmul},
          {"Gemm", 0, infer_gemm, compute_gemm},
          {"GroupedMatMul", 0, infer_grouped_matmul, compute_grouped_matmul},
          {"Det", 0, infer_determinant, compute_determinant},
          {"com.microsoft.FusedMatMul", 0, infer_fused_matmul, compute_fused_matmul},
          {"com.microsoft.FusedGemm", 0, infer_gemm, compute_gemm},
          {"com.microsoft.QGemm", OPTP_QUANTIZES, infer_quantized_gemm});
