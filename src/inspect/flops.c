// Counting operations. A multiply-add is two, and moving data is none. The cheap steps around a
// product, such as a bias or the softmax in an attention op, are left out.
#include "inspect/flops.h"

#include <limits.h>
#include <math.h>

#include "base/text.h"

static int rank_of(const optp_value *value)
{
    return optp_value_type(value)->rank;
}

// A negative axis counts from the back.
static double length(const optp_value *value, int axis)
{
    const optp_type *type = optp_value_type(value);
    axis += axis < 0 ? type->rank : 0;
    if (axis < 0 || axis >= type->rank)
        return NAN;
    optp_dim dim = type->dims[axis];
    return optp_dim_is_constant(dim) ? (double)dim.offset : NAN;
}

double element_count(const optp_value *value)
{
    double count = rank_of(value) < 0 ? NAN : 1;
    for (int axis = 0; axis < rank_of(value); axis++)
        count *= length(value, axis);
    return count;
}

// The elements for each index along one axis.
static double slice_count(const optp_value *value, int axis)
{
    return length(value, axis) == 0 ? 0 : element_count(value) / length(value, axis);
}

static const optp_value *operand(const optp_node *node, int index)
{
    return optp_node_operand(node, index);
}

static double result_count(const optp_node *node)
{
    return element_count(optp_node_result(node, 0));
}

// The counters give multiply-adds. `at` is the operand that their table names.

static double convolution(const optp_node *node, int at)
{
    return result_count(node) * slice_count(operand(node, at), 0);
}

static double convolution_with_channels_last(const optp_node *node, int at)
{
    return result_count(node) * slice_count(operand(node, at), -1);
}

static double transposed_convolution(const optp_node *node, int at)
{
    return element_count(operand(node, at)) * slice_count(operand(node, 1), 0);
}

static double tflite_transposed_convolution(const optp_node *node, int at)
{
    return element_count(operand(node, at)) * slice_count(operand(node, 1), -1);
}

static double matrix_product(const optp_node *node, int at)
{
    bool is_transposed = optp_node_int(node, "transA", 0) || optp_node_int(node, "adj_x", 0);
    return result_count(node) * length(operand(node, at), is_transposed ? -2 : -1);
}

// Each step of each sequence meets all of both weights.
static double recurrence(const optp_node *node, int at)
{
    return slice_count(operand(node, 0), -1) *
           (element_count(operand(node, at)) + element_count(operand(node, at + 1)));
}

// Each element of the queries, and of the result, meets every key. `at` is the cache of keys.
static double attention(const optp_node *node, int at)
{
    const optp_value *keys = operand(node, 1) ? operand(node, 1) : operand(node, 0);
    double key_count = length(keys, -2) + (operand(node, at) ? length(operand(node, at), -2) : 0);
    return 2 * result_count(node) * key_count;
}

static double projected_attention(const optp_node *node, int at)
{
    const optp_value *x = operand(node, 0);
    return element_count(x) * length(operand(node, at), -1) +
           2 * result_count(node) * length(x, -2);
}

// The result's elements, times the length of each letter that is summed over.
static double einsum(const optp_node *node, int at)
{
    const optp_tensor *argument = optp_node_argument(node, "equation");
    if (!argument || argument->dtype != OPTP_STRING || argument->count != 1)
        return NAN;
    optp_text equation = optp_text_at(argument, 0);
    double lengths[UCHAR_MAX + 1] = {0};
    int mentions[UCHAR_MAX + 1] = {0}, axis = 0;
    bool has_result = false;
    for (size_t i = 0; i < equation.size; i++) {
        unsigned char letter = (unsigned char)equation.bytes[i];
        if (letter == ',') {
            at++, axis = 0;
        } else if (letter == '-') {
            has_result = true;
        } else if (letter == '.') {
            // The letters after an ellipsis count from the back.
            axis = 0;
            for (; i + 1 < equation.size && equation.bytes[i + 1] == '.'; i++)
                continue;
            for (size_t j = i + 1; j < equation.size && !strchr(",-.", equation.bytes[j]); j++)
                axis -= equation.bytes[j] != ' ';
        } else if (letter >= 'A') {
            mentions[letter] = has_result ? 0 : mentions[letter] + 1;
            lengths[letter] = fmax(lengths[letter], length(operand(node, at), axis++));
        }
    }
    double count = result_count(node);
    for (int letter = 0; letter <= UCHAR_MAX; letter++)
        count *= mentions[letter] > !has_result ? lengths[letter] : 1;
    return count;
}

static const struct {
    const char *op;
    double (*count)(const optp_node *node, int at);
    int at;
} products[] = {
    {"Conv", convolution, 1},
    {"ConvInteger", convolution, 1},
    {"DeformConv", convolution, 1},
    {"QLinearConv", convolution, 3},
    {"ConvTranspose", transposed_convolution},
    {"MatMul", matrix_product},
    {"MatMulInteger", matrix_product},
    {"QLinearMatMul", matrix_product},
    {"Gemm", matrix_product},
    {"Einsum", einsum},
    {"RNN", recurrence, 1},
    {"GRU", recurrence, 1},
    {"LSTM", recurrence, 1},
    {"Attention", attention, 4},
    {"com.microsoft.Attention", projected_attention, 1},
    {"com.microsoft.QAttention", projected_attention, 1},
    {"com.microsoft.MultiHeadAttention", attention, 6},
    {"com.microsoft.GroupQueryAttention", attention, 3},
    {"com.microsoft.DynamicQuantizeLSTM", recurrence, 1},
    {"com.microsoft.DynamicQuantizeMatMul", matrix_product},
    {"com.microsoft.FusedConv", convolution, 1},
    {"com.microsoft.FusedGemm", matrix_product},
    {"com.microsoft.FusedMatMul", matrix_product},
    {"com.microsoft.MatMulBnb4", matrix_product},
    {"com.microsoft.MatMulIntegerToFloat", matrix_product},
    {"com.microsoft.MatMulNBits", matrix_product},
    {"com.microsoft.QGemm", matrix_product},
    {"tfl.CONV_2D", convolution, 1},
    {"tfl.FULLY_CONNECTED", convolution, 1},
    {"tfl.DEPTHWISE_CONV_2D", convolution_with_channels_last, 1},
    {"tfl.CONV_3D", convolution_with_channels_last, 1},
    {"tfl.TRANSPOSE_CONV", tflite_transposed_convolution, 2},
    {"tfl.BATCH_MATMUL", matrix_product},
};

static bool only_moves_data(const optp_node *node)
{
    static const char *const ops[] = {"Shape", "Size", "ConstantOfShape", "tfl.SHAPE"};
    for (int i = 0; i < OPTP_COUNT(ops); i++)
        if (same(node->op->name, ops[i]))
            return true;
    return !node->operand_count || optp_node_has_trait(node, OPTP_MOVES_DATA | OPTP_RESHAPES);
}

double node_flops(const optp_node *node)
{
    for (int i = 0; i < OPTP_COUNT(products); i++)
        if (same(node->op->name, products[i].op))
            return 2 * products[i].count(node, products[i].at);
    if (node->first_region || node->op->function || !node->op->signature)
        return NAN;
    if (only_moves_data(node))
        return 0;
    double read = element_count(operand(node, 0)), written = result_count(node);
    return read > written ? read : written;
}
