// Stores weights and computes in float16, between Casts that keep every interface's types. This
// changes results by more than rounding, so no built-in pipeline has it.
//
// Only products with weights enter float16. The ops that cannot overflow there stay in it, and all
// others return to float: sums, powers, divisions, comparisons, and whatever meets a float value.
#include <math.h>

#include "optpipe/pass.h"

enum { LARGE_WEIGHT = 1024 };

static const char products[] = "Conv|ConvTranspose|MatMul|Gemm|Einsum|LSTM|GRU|RNN|"
                               "com.microsoft.FusedConv|com.microsoft.FusedGemm|"
                               "com.microsoft.FusedMatMul|com.microsoft.Attention";

// Beside those that only move data. The norms take their statistics in float.
static const char followers[] =
    "Add|Sub|Mul|Neg|Abs|Min|Max|Clip|Where|Shape|Size|Relu|LeakyRelu|"
    "PRelu|Elu|Sigmoid|Tanh|Erf|Gelu|HardSigmoid|HardSwish|Swish|Softmax|"
    "MaxPool|AveragePool|GlobalMaxPool|GlobalAveragePool|Resize|"
    "LayerNormalization|RMSNormalization|GroupNormalization|Attention|"
    "RotaryEmbedding|com.microsoft.Gelu|com.microsoft.BiasGelu|"
    "com.microsoft.FastGelu|com.microsoft.QuickGelu|"
    "com.microsoft.SkipLayerNormalization|"
    "com.microsoft.MultiHeadAttention";

typedef struct {
    optp_value *half; // its float16 form, once one has been made
    bool counts;      // it is computed from lengths or positions, which float16 cannot hold
} value_note;

typedef struct {
    optp_rewriter *rw;
    value_note *notes; // by id, for the values that were there at the start
    int note_count;
    value_note spare;
} conversion;

static value_note *note_on(conversion *c, const optp_value *value)
{
    c->spare = (value_note){0};
    return optp_value_id(value) < c->note_count ? &c->notes[optp_value_id(value)] : &c->spare;
}

static bool has_dtype(const optp_value *value, optp_dtype dtype)
{
    const optp_type *type = optp_value_type(value);
    return type->kind == OPTP_TYPE_TENSOR && type->dtype == dtype;
}

// The scales of a Resize are floats whatever its data is.
static optp_value *float_operand(const optp_node *node, int index)
{
    optp_value *operand = optp_node_operand(node, index);
    return has_dtype(operand, OPTP_FLOAT) && !(index && optp_node_is(node, "Resize")) ? operand
                                                                                      : NULL;
}

// The float16 value that this one is a Cast of, or NULL.
static optp_value *half_behind(const optp_value *value)
{
    const optp_node *cast = optp_value_producer(value);
    optp_value *source = optp_node_is(cast, "Cast") ? optp_node_operand(cast, 0) : NULL;
    return has_dtype(source, OPTP_FLOAT16) ? source : NULL;
}

// Whether its largest finite number is 0, or a normal float16.
static bool fits(const optp_tensor *tensor)
{
    double block[512], largest = 0;
    for (int64_t first = 0; first < tensor->count; first += OPTP_COUNT(block)) {
        int64_t count =
            tensor->count - first < OPTP_COUNT(block) ? tensor->count - first : OPTP_COUNT(block);
        optp_read_floats(tensor, first, count, block);
        for (int64_t i = 0; i < count; i++)
            if (fabs(block[i]) > largest && isfinite(block[i]))
                largest = fabs(block[i]);
    }
    return largest == 0 || (largest >= 0x1p-14 && largest <= optp_dtype_highest(OPTP_FLOAT16));
}

// A node's float operands, by kind.
typedef struct {
    int halves, counts, others, weights, large_weights;
    bool is_blocked; // by an operand that is dequantized, or whose dtype is not known
} census;

static census take_census(conversion *c, const optp_node *node)
{
    census found = {0};
    for (int i = 0; i < optp_node_operand_count(node); i++) {
        const optp_value *operand = float_operand(node, i);
        const optp_tensor *constant = optp_value_constant(operand);
        const optp_value *any = optp_node_operand(node, i);
        found.is_blocked |= optp_node_has_trait(optp_value_producer(operand), OPTP_QUANTIZES) ||
                            (any && !optp_value_type(any)->dtype);
        found.weights += constant != NULL;
        if (constant)
            found.large_weights += constant->count >= LARGE_WEIGHT;
        else if (operand && half_behind(operand))
            found.halves++;
        else if (operand)
            ++*(note_on(c, operand)->counts ? &found.counts : &found.others);
    }
    return found;
}

static bool should_convert(const optp_node *node, census found)
{
    if (found.is_blocked)
        return false;
    if (optp_node_is_any(node, products))
        return found.halves || found.large_weights || (found.others && found.weights);
    if (found.counts || found.others)
        return false;
    if (!found.halves)
        return found.large_weights && optp_node_is(node, "Gather");
    if (optp_node_is(node, "Mul") && optp_node_operand(node, 0) == optp_node_operand(node, 1))
        return false;
    return optp_node_is_any(node, followers) ||
           (optp_node_has_trait(node, OPTP_MOVES_DATA | OPTP_RESHAPES) &&
            !optp_node_region_count(node) &&
            optp_value_type(optp_node_result(node, 0))->kind == OPTP_TYPE_TENSOR &&
            !optp_node_has_argument(node, "reduction") && !optp_node_has_argument(node, "value"));
}

static optp_value *half_of(conversion *c, optp_value *value)
{
    optp_rewriter *rw = c->rw;
    optp_value *half = half_behind(value) ? half_behind(value) : note_on(c, value)->half;
    if (half && optp_value_use_count(half) && optp_value_reaches(half, optp_root(rw)))
        return half;
    const optp_tensor *constant = optp_value_constant(value);
    if (constant && !fits(constant)) {
        optp_decline(rw, "a constant does not fit float16");
        return NULL;
    }
    if (constant)
        return optp_constant(rw, optp_tensor_converted(optp_scratch(rw), constant, OPTP_FLOAT16));
    optp_let(rw, "x", value);
    optp_let_int(rw, "half", OPTP_FLOAT16);
    return optp_build(rw, "Cast(x, to=half)");
}

static bool convert(conversion *c, optp_node *node)
{
    optp_rewriter *rw = c->rw;
    optp_begin(rw, node);
    if (!optp_can_emit(rw, optp_op_name(optp_node_op(node)), OPTP_FLOAT16))
        return optp_decline(rw, "the target has no such op for float16");
    int count = optp_node_operand_count(node);
    optp_value **operands = OPTP_NEW(optp_scratch(rw), optp_value *, count);
    for (int i = 0; i < count; i++)
        operands[i] = float_operand(node, i) ? half_of(c, optp_node_operand(node, i))
                                             : optp_node_operand(node, i);
    const optp_node *copy =
        optp_copy_node(rw, node, count, operands, optp_node_result_count(node), NULL);
    optp_let_int(rw, "float", OPTP_FLOAT);
    for (int i = 0; copy && i < optp_node_result_count(node); i++) {
        optp_value *old = optp_node_result(node, i), *result = optp_node_result(copy, i);
        optp_let(rw, "y", result);
        bool is_narrowed = has_dtype(old, OPTP_FLOAT) && !has_dtype(result, OPTP_FLOAT);
        optp_replace(rw, old, is_narrowed ? optp_build(rw, "Cast(y, to=float)") : result);
    }
    optp_erase(rw, node);
    optp_allow_growth(rw);
    if (!optp_commit(rw))
        return false;
    for (int i = 0; i < count; i++)
        if (float_operand(node, i))
            note_on(c, optp_node_operand(node, i))->half = optp_node_operand(copy, i);
    return true;
}

// Embeddings are no counts, nor are pixels and samples, which come as narrow integers.
static bool makes_counts(const optp_node *node, census found)
{
    optp_dtype source = optp_value_type(optp_node_operand(node, 0))->dtype;
    if (found.weights && optp_node_is(node, "Gather"))
        return false;
    return !found.halves && !found.others && !found.is_blocked && !optp_node_region_count(node) &&
           !(optp_node_is(node, "Cast") && source != OPTP_INT32 && source != OPTP_INT64);
}

static void convert_to_fp16(optp_rewriter *rw)
{
    optp_model *model = optp_rewriter_model(rw);
    if (optp_model_is_tflite(model)) {
        optp_log(optp_model_context(model), OPTP_LOG_NOTICE,
                 "only ONNX models are converted to float16");
        return;
    }
    int limit = optp_model_value_id_limit(model);
    conversion c = {rw, OPTP_NEW(optp_pass_arena(rw), value_note, limit), limit};
    OPTP_EACH_NODE (node, model) {
        census found = take_census(&c, node);
        if (should_convert(node, found) && convert(&c, node))
            continue;
        for (int i = 0; i < optp_node_result_count(node); i++)
            if (optp_node_result(node, i))
                note_on(&c, optp_node_result(node, i))->counts = makes_counts(node, found);
    }
}

OPTP_PASS(convert_to_fp16, .name = "convert-to-fp16", .version = 1,
          .description = "Stores weights and computes in float16, but for what may overflow.",
          .run = convert_to_fp16);
