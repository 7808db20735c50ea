// Folds a constant scale and shift for each channel into the weights and the bias of the layer
// before it, also across reshapes, transposes and splits. Only the rounding differs.
#include "optpipe/affine.h"
#include "optpipe/pass.h"

enum { MAX_MOVES = 8 };

#define NEW_BIAS "Add(Mul(b, scale), shift)"

// Each of these stages the layer anew, with the step in it, or returns NULL.
typedef optp_value *layer_folder(optp_rewriter *rw, const optp_node *layer,
                                 const optp_affine *step);

static int64_t length_of(const optp_value *weights, int axis)
{
    optp_dim length = optp_length(weights, axis);
    return optp_dim_is_constant(length) ? length.offset : 0;
}

// Scales `w` along an axis. Weights that would not change are not copied.
static void scale_weights(optp_rewriter *rw, const optp_affine *step, int axis)
{
    optp_let_int(rw, "axis", axis);
    if (step->scale)
        optp_let(rw, "w", optp_build(rw, "Mul(w, Along(scale, w, axis))"));
}

static optp_value *fold_conv(optp_rewriter *rw, const optp_node *layer, const optp_affine *step)
{
    int axis = optp_node_is(layer, "ConvTranspose");
    int64_t groups = axis ? optp_node_int(layer, "group", 1) : 1;
    if (groups != 1 && (step->scale || groups < 1 || groups > INT32_MAX))
        return NULL;
    int64_t channels = length_of(optp_node_operand(layer, 1), axis);
    if (channels > INT32_MAX || !optp_let_channels(rw, step, 1, groups * channels))
        return NULL;
    scale_weights(rw, step, axis);
    return optp_build(rw, "layer(input, w, " NEW_BIAS ", ...layer)");
}

static optp_value *fold_gemm(optp_rewriter *rw, const optp_node *layer, const optp_affine *step)
{
    int axis = !optp_node_int(layer, "transB", 0);
    const optp_tensor *bias = optp_value_constant(optp_node_operand(layer, 2));
    if ((bias && !optp_tensor_is_finite(bias)) ||
        !optp_let_channels(rw, step, 1, length_of(optp_node_operand(layer, 1), axis)))
        return NULL;
    scale_weights(rw, step, axis);
    optp_let_float(rw, "beta", optp_float_at(optp_node_argument(layer, "beta"), 0));
    return optp_build(rw, "b = Mul(b, beta); Gemm(input, w, " NEW_BIAS ", beta=1.0, ...layer)");
}

static optp_value *fold_matmul(optp_rewriter *rw, const optp_node *layer, const optp_affine *step)
{
    const optp_value *w = optp_node_operand(layer, 1);
    if (optp_rank(w) < 2 || !optp_let_channels(rw, step, -1, length_of(w, -1)))
        return NULL;
    scale_weights(rw, step, -1);
    if (step->shift && optp_rank(step->x) == 2 && optp_rank(w) == 2)
        return optp_build(rw, "Gemm(input, w, shift, ...layer)");
    return optp_build(rw, step->shift ? "Add(MatMul(input, w, ...layer), shift)"
                                      : "MatMul(input, w, ...layer)");
}

static optp_value *fold_norm(optp_rewriter *rw, const optp_node *layer, const optp_affine *step)
{
    const optp_value *w = optp_node_operand(layer, 1);
    bool has_bias = !optp_node_is(layer, "RMSNormalization");
    bool scales_last_axis = !has_bias || optp_node_is(layer, "LayerNormalization");
    // GroupNormalization once had a scale for each group.
    int axis = scales_last_axis ? -1 : 1;
    if (optp_rank(w) != 1 || (step->shift && !has_bias) ||
        optp_node_int(layer, "training_mode", 0) ||
        !optp_dim_equal(optp_length(w, 0), optp_length(step->x, axis)) ||
        !optp_let_channels(rw, step, axis, length_of(w, 0)))
        return NULL;
    scale_weights(rw, step, 0);
    return optp_build(rw, has_bias ? "layer(input, w, " NEW_BIAS ", ...layer)"
                                   : "layer(input, w, ...layer)");
}

static layer_folder *folder_for(const optp_node *layer)
{
    static const struct {
        const char *op;
        layer_folder *fold;
    } folders[] = {
        {"Conv", fold_conv},
        {"ConvTranspose", fold_conv},
        {"Gemm", fold_gemm},
        {"MatMul", fold_matmul},
        {"BatchNormalization", fold_norm},
        {"InstanceNormalization", fold_norm},
        {"GroupNormalization", fold_norm},
        {"LayerNormalization", fold_norm},
        {"RMSNormalization", fold_norm},
    };
    for (size_t i = 0; i < sizeof folders / sizeof *folders; i++)
        if (optp_node_is(layer, folders[i].op))
            return folders[i].fold;
    return NULL;
}

// The node that makes a value for one user in its own region, or NULL.
static optp_node *private_source(const optp_value *value)
{
    optp_node *node = optp_value_producer(value), *user = optp_value_sole_user(value);
    return node && user && optp_node_region(node) == optp_node_region(user) ? node : NULL;
}

// The MatMul to which a node adds a constant, or NULL.
static optp_node *biased_product(const optp_node *node)
{
    for (int i = 0; i < 2 && optp_node_is(node, "Add"); i++) {
        optp_node *product = private_source(optp_node_operand(node, i));
        if (optp_node_is(product, "MatMul") && optp_value_constant(optp_node_operand(node, 1 - i)))
            return product;
    }
    return NULL;
}

// Makes the Add after a MatMul a part of the step.
static void take_in_bias(optp_rewriter *rw, const optp_node *add, optp_affine *step)
{
    step->x = optp_node_result(biased_product(add), 0);
    optp_value *bias = optp_node_operand(add, optp_node_operand(add, 0) == step->x);
    if (!optp_type_broadcasts_into(optp_value_type(bias), optp_value_type(step->x)))
        optp_decline(rw, "the bias may widen the product");
    optp_let(rw, "b", bias);
    optp_let(rw, "scale", step->scale ? step->scale : optp_build(rw, "1.0"));
    optp_let(rw, "shift", step->shift ? step->shift : optp_build(rw, "0.0"));
    step->shift = optp_build(rw, NEW_BIAS);
}

// Names the layer and its operands. False unless its bias is a constant too.
static bool let_layer(optp_rewriter *rw, const optp_node *layer)
{
    optp_value *weights = optp_node_operand(layer, 1), *bias = optp_node_operand(layer, 2);
    optp_let(rw, "layer", optp_node_result(layer, 0));
    optp_let(rw, "input", optp_node_operand(layer, 0));
    optp_let(rw, "w", weights);
    optp_let(rw, "b", bias ? bias : optp_build(rw, "0.0"));
    return !bias || optp_value_constant(bias);
}

// A product of two computed values hands a scalar factor on to its first: attention's queries.
static bool passes_on(const optp_node *node, bool is_scalar_factor)
{
    return optp_only_rearranges(node) || optp_node_is(node, "Split") ||
           (is_scalar_factor && optp_node_is(node, "MatMul") &&
            !optp_value_constant(optp_node_operand(node, 1)));
}

static bool carry_back(optp_rewriter *rw, optp_affine *step)
{
    const optp_node *node = optp_value_producer(step->x);
    optp_value *operand = optp_node_operand(node, 0);
    if (!optp_node_is(node, "MatMul"))
        return optp_carry_affine(rw, node, operand, step);
    step->x = operand;
    return true;
}

// Rewriting weights takes memory, so a factor from further away goes only into small ones.
static bool is_worth_it(optp_rewriter *rw, const optp_node *layer, const optp_value *x)
{
    const optp_tensor *weights = optp_value_constant(optp_node_operand(layer, 1));
    const optp_node *root = optp_root(rw);
    return optp_node_result(layer, 0) == x || !optp_node_is_any(root, "Mul|Div") ||
           (double)optp_tensor_size(weights) <= optp_option(rw, "max_weight_bytes");
}

OPTP_RULE(fold_into_previous, OPTP_AFFINE_STEP, root, x, k, gamma)
{
    const optp_node *root = optp_root(rw);
    bool adds = optp_node_is_any(root, "Add|Sub");
    bool is_scalar_factor =
        !adds && optp_is_wide_float(m.k) && optp_value_constant(m.k)->count == 1;
    optp_node *last = private_source(m.x);
    for (int moves = 0; moves < MAX_MOVES && passes_on(last, is_scalar_factor); moves++)
        last = private_source(optp_node_operand(last, 0));
    optp_node *layer = biased_product(last) ? biased_product(last) : last;
    layer_folder *fold = folder_for(layer);
    if (!fold || optp_node_result_count(layer) != 1)
        return optp_decline(rw, "no layer feeds this step alone");
    optp_value *end = optp_node_result(last, 0);
    if (m.gamma && fold == fold_conv && end == m.x)
        return optp_decline(rw, "that is the work of fuse-conv-bn");
    if (adds && optp_node_is(last, "MatMul") &&
        (optp_rank(end) != 2 || optp_rank(optp_node_operand(last, 1)) != 2))
        return optp_decline(rw, "a MatMul has no bias");
    if (!optp_value_constant(optp_node_operand(layer, 1)))
        return optp_decline(rw, "the layer has no constants that can take the step");
    if (!is_worth_it(rw, layer, m.x))
        return optp_decline(rw, "the weights are too large to rewrite");

    optp_affine step;
    if (!optp_read_affine(rw, m.x, &step))
        return false;
    while (step.x != end)
        if (!carry_back(rw, &step))
            return false;
    if (layer != last)
        take_in_bias(rw, last, &step);
    optp_insert_before(rw, last);
    optp_value *folded = let_layer(rw, layer) ? fold(rw, layer, &step) : NULL;
    if (!folded)
        return optp_decline(rw, "the layer has no constants that can take the step");
    if (end != m.x)
        optp_replace(rw, end, folded);
    optp_replace(rw, m.root, end == m.x ? folded : m.x);
    return optp_commit(rw);
}

OPTP_PASS(fold_into_previous_layer, .name = "fold-into-previous-layer", .version = 1,
          .description = "Folds a constant scale or shift into the layer before it.",
          .ops = "Neg 6-13, Split 2-18, Add 7-14, Sub 7-14, Mul 7-14, Div 7-14, Conv 1-22, "
                 "ConvTranspose 1-22, Gemm 7-29, MatMul 1-13, BatchNormalization 7-15, "
                 "InstanceNormalization 6-22, GroupNormalization 18-21, LayerNormalization 17, "
                 "RMSNormalization 23, Transpose 1-25",
          .rules = OPTP_RULES(&fold_into_previous),
          .options = OPTP_OPTIONS(
              {"max_weight_bytes", OPTP_OPTION_INT, 2500000,
               "The largest weights to rewrite for a factor that is not right after their op."}));
