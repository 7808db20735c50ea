// A convolution between SPACE_TO_BATCH_ND and BATCH_TO_SPACE_ND sees every n-th pixel, which is
// what dilation does. One over a single axis has a reshape on either side, for an axis of length 1.
#include "optpipe/movement.h"
#include "optpipe/pass.h"

#define BATCHED "batched:tfl.SPACE_TO_BATCH_ND(x, #block, #paddings)"
#define CONV(input)                                                                                \
    "conv:tfl.CONV_2D|tfl.DEPTHWISE_CONV_2D(" input ", padding='VALID', stride_h=1, stride_w=1,"   \
    " dilation_h_factor=1, dilation_w_factor=1, ...)"

static bool read_numbers(const optp_value *constant, int count, int64_t *numbers)
{
    const optp_tensor *tensor = optp_value_constant(constant);
    if (tensor->dtype != OPTP_INT32 || tensor->count != count)
        return false;
    optp_read_ints(tensor, 0, count, numbers);
    return true;
}

// Stages the dilated convolution of the image `x` as `y`. The blocks are along `count` of its axes,
// from `first` on. What is padded only to be cropped again is left out.
static void let_dilated(optp_rewriter *rw, int first, int count, const optp_value *block,
                        const optp_value *paddings, const optp_value *crops)
{
    int64_t dilations[4] = {1, 1, 1, 1}, margins[8] = {0}, cropped[8] = {0}, padded = 0;
    if (!read_numbers(block, count, dilations + first) ||
        !read_numbers(paddings, 2 * count, margins + 2 * first) ||
        !read_numbers(crops, 2 * count, cropped + 2 * first) || dilations[1] < 1 ||
        dilations[2] < 1)
        optp_decline(rw, "the blocks do not fit the image");
    for (int i = 0; i < 8; i++) {
        if (cropped[i] < 0 || margins[i] < cropped[i])
            optp_decline(rw, "more is cropped than was padded");
        padded |= margins[i] -= cropped[i];
    }
    optp_tensor *pairs = optp_tensor_create(optp_scratch(rw), OPTP_INT32, 2, (int64_t[]){4, 2});
    optp_write_ints(pairs, 0, 8, margins);
    optp_let_tensor(rw, "pairs", pairs);
    optp_let_int(rw, "down", dilations[1]);
    optp_let_int(rw, "across", dilations[2]);
    if (padded)
        optp_let(rw, "x", optp_build(rw, "tfl.PAD(x, pairs)"));
    optp_let(rw, "y",
             optp_build(rw, "conv(x, dilation_h_factor=down, dilation_w_factor=across, ...conv)"));
}

OPTP_RULE(dilate_convolution, "tfl.BATCH_TO_SPACE_ND(" CONV(BATCHED) ", block, #crops)", block,
          paddings, crops)
{
    let_dilated(rw, 1, 2, m.block, m.paddings, m.crops);
    return optp_emit(rw, "y");
}

static bool has_unit_axis_added(const optp_value *image, const optp_value *line, int axis)
{
    optp_dim dims[] = {optp_length(line, 0), optp_length(line, 1), optp_length(line, 1),
                       optp_length(line, 2)};
    dims[axis] = optp_dim_of(1);
    return optp_rank(line) == 3 && optp_has_shape(image, 4, dims);
}

OPTP_RULE(dilate_convolution_1d,
          "line = reshape(" CONV("image:reshape(" BATCHED
                                 ", ...)") ", ...);"
                                           "tfl.BATCH_TO_SPACE_ND(line, block, #crops)",
          batched, image, conv, line, block, paddings, crops)
{
    for (int unit = 1; unit <= 2; unit++) {
        if (!has_unit_axis_added(m.image, m.batched, unit) ||
            !has_unit_axis_added(m.conv, m.line, unit))
            continue;
        optp_let_tensor(rw, "unit", optp_tensor_of_float(optp_scratch(rw), OPTP_INT32, unit));
        optp_let_ints(rw, "units", 1, &(int64_t){unit});
        optp_let(rw, "x", optp_build(rw, "tfl.EXPAND_DIMS(x, unit)"));
        let_dilated(rw, 3 - unit, 1, m.block, m.paddings, m.crops);
        return optp_emit(rw, "tfl.SQUEEZE(y, squeeze_dims=units)");
    }
    return optp_decline(rw, "the reshapes may do more than add and drop an axis");
}

OPTP_PASS(
    tflite_dilate_convolutions, .name = "tflite-dilate-convolutions", .version = 1,
    .description = "Turns SPACE_TO_BATCH_ND and its inverse around a convolution into dilation.",
    .ops = "tfl.SPACE_TO_BATCH_ND 1-4, tfl.BATCH_TO_SPACE_ND 1-4, tfl.CONV_2D 1-8, "
           "tfl.DEPTHWISE_CONV_2D 1-7",
    .rules = OPTP_RULES(&dilate_convolution, &dilate_convolution_1d));
