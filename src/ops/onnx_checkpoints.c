// The version history of ONNX's operators: generated signatures, and written changes of meaning.
#include "ops/ops.h"

#include "optpipe/op.h"

static const optp_checkpoint checkpoints[] = {
#include "ops/generated/onnx_checkpoints.inc"
};

static const struct {
    const char *name;
    int newest_version;
} domains[] = {
#include "ops/generated/onnx_domains.inc"
};

static const char broadcasts_both_ways[] =
    "both operands broadcast as in NumPy; before, only the second did, and only on request";
static const char broadcasts_all[] = "the operands broadcast; before, their shapes had to be equal";
static const char negative_axis[] = "a negative axis counts from the last dim";
static const char one_axis[] =
    "works along the one axis; before, along all dims from the axis on, taken together";
static const char empty_axes[] =
    "empty axes reduce every dim, or none if noop_with_empty_axes is set";
static const char more_reductions[] = "the reduction may also be max or min";
static const char transposed_recurrence[] = "the recurrence weights R are applied transposed";
static const char finer_scales[] = "the scale and zero point may vary along one axis";
static const char block_scales[] = "the scale and zero point may vary by blocks along one axis";
static const char saturated_infinity[] =
    "with saturate, an infinity becomes the largest float8 FNUZ number; before, NaN";
static const char no_window_in_padding[] =
    "with ceil_mode, a last window that starts in the padding is dropped";

static const optp_behaviour_change changes[] = {
    {"Add", 7, broadcasts_both_ways},
    {"And", 7, broadcasts_both_ways},
    {"ArgMax", 11, negative_axis},
    {"ArgMin", 11, negative_axis},
    {"Attention", 24, "with nonpad_kv_seqlen, the causal mask ends at the last key that is real"},
    {"AveragePool", 11, "SAME padding is computed from the strides, to give ceil(size / stride)"},
    {"AveragePool", 22, no_window_in_padding},
    {"BatchNormalization", 7, "the number of outputs selects training; before, is_test did"},
    {"BatchNormalization", 9, "statistics are always per channel"},
    {"BatchNormalization", 14, "training_mode selects training; before, the number of outputs did"},
    {"BatchNormalization", 15, "in training, float16 statistics are computed as floats"},
    {"BitShift", 28, "signed numbers keep their sign going right, and any shift count is defined"},
    {"Cast", 9, "strings are parsed as numbers, and numbers printed as strings"},
    {"Cast", 13, "out of range, floats become infinite and integers wrap around"},
    {"Cast", 24, saturated_infinity},
    {"CastLike", 24, saturated_infinity},
    {"Clip", 11, "a missing bound is the dtype's extreme; before, it was float's"},
    {"Clip", 13, "where min exceeds max, every result is max"},
    {"Compress", 11, negative_axis},
    {"Concat", 4, "the axis must be given; before, it was 1 if left out"},
    {"Concat", 11, negative_axis},
    {"Conv", 11, "SAME padding is computed from the strides, to give ceil(size / stride)"},
    {"ConvTranspose", 11,
     "SAME padding gives size * stride, and SAME_UPPER puts an odd pad at the end"},
    {"DFT", 20, "the axis is the last signal dim if left out; before, it was dim 1"},
    {"DequantizeLinear", 13, finer_scales},
    {"DequantizeLinear", 19, "the result has the scale's dtype; before, it was float"},
    {"DequantizeLinear", 21, block_scales},
    {"Div", 7, broadcasts_both_ways},
    {"Dropout", 7, "the runtime decides whether to train; before, is_test did"},
    {"Dropout", 10, "the mask is boolean"},
    {"Dropout", 12, "drops elements only if training_mode is true"},
    {"Equal", 7, broadcasts_both_ways},
    {"Flatten", 11, negative_axis},
    {"GRU", 7, transposed_recurrence},
    {"Gather", 11, "a negative index counts from the end"},
    {"Gemm", 7, "C always broadcasts to the result's shape; before, only on request"},
    {"Gemm", 29, "A may have any rank from 1 up; before, it was a matrix"},
    {"Greater", 7, broadcasts_both_ways},
    {"GridSample", 20,
     "takes any number of spatial dims; bilinear and bicubic are now called linear and cubic"},
    {"GroupNormalization", 21, "scale and bias have an element per channel; before, per group"},
    {"HammingWindow", 29,
     "the coefficients are 0.54 and 0.46 unless given; before, 25/46 and 21/46"},
    {"Hardmax", 11, negative_axis},
    {"Hardmax", 13, one_axis},
    {"If", 11, "the branches may give results of different shapes"},
    {"LSTM", 7, transposed_recurrence},
    {"Less", 7, broadcasts_both_ways},
    {"LogSoftmax", 11, negative_axis},
    {"LogSoftmax", 13, one_axis},
    {"Max", 8, broadcasts_all},
    {"MaxPool", 22, no_window_in_padding},
    {"Mean", 8, broadcasts_all},
    {"MeanVarianceNormalization", 29,
     "the variance is taken of the centred values, and 16-bit floats are computed as floats"},
    {"Min", 8, broadcasts_all},
    {"Mod", 28, "floats may use fmod=0, which gives the divisor's sign"},
    {"Mul", 7, broadcasts_both_ways},
    {"OneHot", 11, "a negative index counts from the depth; before, it set nothing"},
    {"OptionalGetElement", 18, "a plain tensor or sequence passes through"},
    {"OptionalHasElement", 18, "true for a plain tensor or sequence, and false with no input"},
    {"Or", 7, broadcasts_both_ways},
    {"PRelu", 7, "the slope broadcasts from the last dim, as in NumPy"},
    {"Pad", 2, "a negative pad removes elements"},
    {"Pad", 19, "the mode may also be wrap"},
    {"Pow", 7, broadcasts_both_ways},
    {"QuantizeLinear", 13, finer_scales},
    {"QuantizeLinear", 21, block_scales},
    {"QuantizeLinear", 23, "divides in the scale's dtype, unless precision names another"},
    {"RNN", 7, transposed_recurrence},
    {"ReduceL1", 11, negative_axis},
    {"ReduceL1", 18, empty_axes},
    {"ReduceL2", 11, negative_axis},
    {"ReduceL2", 18, empty_axes},
    {"ReduceLogSum", 11, negative_axis},
    {"ReduceLogSum", 18, empty_axes},
    {"ReduceLogSumExp", 11, negative_axis},
    {"ReduceLogSumExp", 18, empty_axes},
    {"ReduceMax", 11, negative_axis},
    {"ReduceMax", 18, empty_axes},
    {"ReduceMean", 11, negative_axis},
    {"ReduceMean", 18, empty_axes},
    {"ReduceMin", 11, negative_axis},
    {"ReduceMin", 18, empty_axes},
    {"ReduceProd", 11, negative_axis},
    {"ReduceProd", 18, empty_axes},
    {"ReduceSum", 11, negative_axis},
    {"ReduceSum", 13, empty_axes},
    {"ReduceSumSquare", 11, negative_axis},
    {"ReduceSumSquare", 18, empty_axes},
    {"Reshape", 14, "with allowzero, a 0 in the shape is a size; otherwise it copies a dim"},
    {"Resize", 11,
     "samples at pixel centres and rounds to the nearest; before, at corners, rounding down"},
    {"Resize", 19, "the coordinate transformation may also be half_pixel_symmetric"},
    {"Scan", 9, "there is no batch dim; before, dim 0 was the batch and dim 1 the sequence"},
    {"Scan", 11, negative_axis},
    {"ScatterElements", 18, more_reductions},
    {"ScatterND", 18, more_reductions},
    {"Slice", 11, negative_axis},
    {"Softmax", 11, negative_axis},
    {"Softmax", 13, one_axis},
    {"Split", 11, negative_axis},
    {"Split", 18, "needs split or num_outputs; with num_outputs, the last part may be smaller"},
    {"Squeeze", 11, negative_axis},
    {"Sub", 7, broadcasts_both_ways},
    {"Sum", 8, broadcasts_all},
    {"Tile", 6, "repeats along every dim; before, along one axis"},
    {"TopK", 11, negative_axis},
    {"Unsqueeze", 11, negative_axis},
    {"Upsample", 7, "scales any number of dims; the mode bilinear is now called linear"},
    {"Xor", 7, broadcasts_both_ways},
    {"ai.onnx.ml.LabelEncoder", 2, "maps listed keys to listed values; before, labels to indices"},
    {"ai.onnx.ml.LabelEncoder", 4, "a NaN key matches every NaN; before, only the same bits"},
};

void register_onnx_checkpoints(optp_context *context)
{
    for (int i = 0; i < OPTP_COUNT(domains); i++)
        optp_register_domain(context, domains[i].name, domains[i].newest_version);
    optp_register_checkpoints(context, checkpoints, OPTP_COUNT(checkpoints));
    optp_register_behaviour_changes(context, changes, OPTP_COUNT(changes));
}
