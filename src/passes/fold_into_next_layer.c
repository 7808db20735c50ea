// Folds a constant scale and shift for each channel into the layer that reads it, also across
// reshapes and transposes. A shift passes through attention's weighted mean too, which takes the
// value bias to the output projection.
#include "optpipe/affine.h"
#include "optpipe/pass.h"

enum { MAX_MOVES = 8 };

// Each of these stages the layer anew, reading `input` with the step in it, or returns NULL.
typedef optp_value *layer_folder(optp_rewriter *rw, const optp_node *layer,
                                 const optp_affine *step);

static bool has_padding(const optp_node *conv)
{
    const optp_tensor *automatic = optp_node_argument(conv, "auto_pad");
    const optp_tensor *pads = optp_node_argument(conv, "pads");
    double amount;
    return !(optp_tensor_is_text(automatic, "NOTSET") || optp_tensor_is_text(automatic, "VALID")) ||
           (pads && !(optp_tensor_is_uniform(pads, &amount) && amount == 0));
}

// The weights are [groups * outputs, inputs, ...]. A shift would not reach the padding.
static optp_value *fold_conv(optp_rewriter *rw, const optp_node *layer, const optp_affine *step)
{
    const optp_tensor *w = optp_value_constant(optp_node_operand(layer, 1));
    int64_t groups = optp_node_int(layer, "group", 1);
    if (w->rank < 3 || !w->count || groups < 1 || w->dims[0] % groups ||
        (step->shift && has_padding(layer)) || !optp_let_channels(rw, step, 1, groups * w->dims[1]))
        return NULL;
    optp_let_ints(rw, "by_group", 4, (int64_t[]){groups, w->dims[0] / groups, w->dims[1], -1});
    optp_let_ints(rw, "per_group", 4, (int64_t[]){groups, 1, w->dims[1], 1});
    if (step->shift)
        optp_let(rw, "b",
                 optp_build(rw, "shifts = Mul(Reshape(w, by_group), Reshape(shift, per_group));"
                                "Add(b, Reshape(ReduceSum(shifts, axes=[2,3]), [-1]))"));
    else
        optp_let(rw, "b", optp_node_operand(layer, 2));
    if (step->scale)
        optp_let(rw, "w",
                 optp_build(rw, "scaled = Mul(Reshape(w, by_group), Reshape(scale, per_group));"
                                "Reshape(scaled, Shape(w))"));
    return optp_build(rw, "Conv(input, w, b, ...layer)");
}

// Scales `w` along the axis that the product sums over, and names the shift's product `moved`.
static bool fold_matrix(optp_rewriter *rw, const optp_node *layer, const optp_affine *step,
                        int axis)
{
    const optp_tensor *w = optp_value_constant(optp_node_operand(layer, 1));
    if (w->rank != 2 || !optp_let_channels(rw, step, -1, w->dims[axis]))
        return false;
    optp_let_int(rw, "axis", axis);
    if (step->shift)
        optp_let(rw, "moved", optp_build(rw, axis ? "MatMul(w, shift)" : "MatMul(shift, w)"));
    if (step->scale)
        optp_let(rw, "w", optp_build(rw, "Mul(w, Along(scale, w, axis))"));
    return true;
}

static optp_value *fold_gemm(optp_rewriter *rw, const optp_node *layer, const optp_affine *step)
{
    if (optp_node_int(layer, "transA", 0) ||
        !fold_matrix(rw, layer, step, optp_node_int(layer, "transB", 0) != 0))
        return NULL;
    if (!step->shift)
        return optp_build(rw, "Gemm(input, w, ...layer)");
    optp_let_float(rw, "alpha", optp_float_at(optp_node_argument(layer, "alpha"), 0));
    optp_let_float(rw, "beta", optp_float_at(optp_node_argument(layer, "beta"), 0));
    return optp_build(rw,
                      "Gemm(input, w, Add(Mul(b, beta), Mul(moved, alpha)), beta=1.0, ...layer)");
}

static optp_value *fold_matmul(optp_rewriter *rw, const optp_node *layer, const optp_affine *step)
{
    // A shift comes out as an Add, which pays if it can merge with the layer's own.
    const optp_node *add = optp_value_sole_user(optp_node_result(layer, 0));
    bool has_bias = optp_node_is(add, "Add") && (optp_value_constant(optp_node_operand(add, 0)) ||
                                                 optp_value_constant(optp_node_operand(add, 1)));
    if ((step->shift && !has_bias) || !fold_matrix(rw, layer, step, 0))
        return NULL;
    return optp_build(rw, step->shift ? "Add(MatMul(input, w, ...layer), moved)"
                                      : "MatMul(input, w, ...layer)");
}

static optp_value *fold_batch_norm(optp_rewriter *rw, const optp_node *layer,
                                   const optp_affine *step)
{
    optp_value *mean = optp_node_operand(layer, 3);
    if (optp_node_int(layer, "training_mode", 0) || !optp_value_constant(mean) ||
        optp_rank(mean) != 1 || !optp_let_channels(rw, step, 1, optp_length(mean, 0).offset))
        return NULL;
    optp_let(rw, "mean", mean);
    return optp_build(
        rw, "BatchNormalization(input, Mul(w, scale), b, Div(Sub(mean, shift), scale), ...layer)");
}

static layer_folder *folder_for(const optp_node *layer)
{
    return optp_node_is(layer, "Conv")                 ? fold_conv
           : optp_node_is(layer, "Gemm")               ? fold_gemm
           : optp_node_is(layer, "MatMul")             ? fold_matmul
           : optp_node_is(layer, "BatchNormalization") ? fold_batch_norm
                                                       : NULL;
}

static const optp_node *source(const optp_node *node, int index)
{
    return optp_value_producer(optp_node_operand(node, index));
}

// Spelled-out norms and activations end in a quotient, a product or a clamp, and then their
// constants. A runtime would no longer know them without those.
static bool may_end_composite(const optp_value *value)
{
    const optp_node *node = optp_value_producer(value);
    for (int i = 0; i < 2 && optp_node_is(node, "Mul"); i++) {
        if (optp_value_constant(optp_node_operand(node, i))) {
            node = source(node, 1 - i);
            break;
        }
    }
    if (optp_node_is(node, "Cast"))
        node = source(node, 0);
    if (optp_node_is(node, "Div"))
        return !optp_value_constant(optp_node_operand(node, 1));
    for (int i = 0; i < 2 && optp_node_is(node, "Mul"); i++)
        if (optp_node_is(source(node, i), "Sigmoid") ||
            optp_node_is(source(node, i), "HardSigmoid"))
            return false;
    return optp_node_is(node, "Mul");
}

// Whether each row of the product is a mean of the rows of `values`. A mean of no rows is not.
static bool averages(const optp_node *node, const optp_value *values)
{
    if (!optp_node_is(node, "MatMul") || optp_node_operand(node, 1) != values ||
        optp_rank(values) < 2)
        return false;
    const optp_value *weights = optp_node_operand(node, 0);
    optp_dim keys = optp_length(weights, -1);
    return optp_is_softmax_of_rows(optp_value_producer(weights)) && optp_rank(weights) >= 2 &&
           (optp_dim_is_positive(keys) || optp_dim_equal(keys, optp_length(weights, -2)));
}

// The node that alone reads a value, in its own region, or NULL.
static optp_node *private_user(const optp_value *value)
{
    optp_node *user = optp_value_sole_user(value);
    return user && optp_node_region(user) == optp_value_region(value) ? user : NULL;
}

static bool passes_through(const optp_node *node, const optp_value *value)
{
    return averages(node, value) ||
           (optp_only_rearranges(node) && optp_node_operand(node, 0) == value);
}

static bool carry_through(optp_rewriter *rw, const optp_node *node, optp_affine *step)
{
    if (optp_only_rearranges(node))
        return optp_carry_affine(rw, node, optp_node_result(node, 0), step);
    step->x = optp_node_result(node, 0);
    if (step->scale ||
        (optp_rank(step->shift) >= 2 && !optp_dim_is(optp_length(step->shift, -2), 1)))
        return optp_decline(rw, "the step does not pass through a mean of rows");
    return true;
}

// Names the layer and its operands. False unless its weights and its bias are constants.
static bool let_layer(optp_rewriter *rw, const optp_node *layer, optp_value *input)
{
    optp_value *bias = optp_node_operand(layer, 2);
    optp_let(rw, "layer", optp_node_result(layer, 0));
    optp_let(rw, "input", input);
    optp_let(rw, "w", optp_node_operand(layer, 1));
    optp_let(rw, "b", bias ? bias : optp_build(rw, "0.0"));
    return optp_node_result_count(layer) == 1 && optp_value_constant(optp_node_operand(layer, 1)) &&
           (!bias || optp_value_constant(bias));
}

OPTP_RULE(fold_into_next, OPTP_AFFINE_STEP, root, x, k)
{
    optp_value *end = m.root;
    for (int moves = 0; moves < MAX_MOVES && passes_through(private_user(end), end); moves++)
        end = optp_node_result(private_user(end), 0);
    optp_node *layer = private_user(end);
    layer_folder *fold = folder_for(layer);
    if (!fold || optp_node_operand(layer, 0) != end)
        return optp_decline(rw, "this step does not feed one layer alone");
    if (m.k && may_end_composite(m.x))
        return optp_decline(rw, "the constant may belong to a norm or an activation");

    optp_affine step;
    if (!optp_read_affine(rw, m.x, &step))
        return false;
    if (!optp_is_wide_float(m.x) || (step.shift && !optp_is_mild_addend(step.shift)))
        return optp_decline(rw, "the layer would lose digits without the step");
    for (step.x = m.root; step.x != end;)
        if (!carry_through(rw, private_user(step.x), &step))
            return false;
    optp_insert_before(rw, layer);
    optp_value *folded =
        let_layer(rw, layer, end == m.root ? m.x : end) ? fold(rw, layer, &step) : NULL;
    if (!folded)
        return optp_decline(rw, "the layer has no constants that can take the step");
    if (end != m.root)
        optp_replace(rw, m.root, m.x);
    optp_replace(rw, optp_node_result(layer, 0), folded);
    return optp_commit(rw);
}

OPTP_PASS(fold_into_next_layer, .name = "fold-into-next-layer", .version = 1,
          .description =
              "Folds a constant scale or shift, such as a value bias, into the layer after it.",
          .ops = "Neg 6-13, Add 7-14, Sub 7-14, Mul 7-14, Div 7-14, Conv 1-22, Gemm 7-29, "
                 "MatMul 1-13, BatchNormalization 7-15, Transpose 1-25, Softmax 1-13",
          .rules = OPTP_RULES(&fold_into_next));
