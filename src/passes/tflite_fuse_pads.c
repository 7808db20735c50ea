// Drops a PAD that adds just what SAME padding would add for the convolution after it. Both pad
// with the number that stands for zero.
#include "optpipe/pass.h"

// With a stride, SAME pads by how the length divides, so that must be fixed.
static bool pads_as_same(const int64_t pair[2], optp_dim length, optp_dim size, int64_t stride,
                         int64_t dilation)
{
    if (size.expr || size.offset < 1 || stride < 1 || dilation < 1 || pair[0] < 0 || pair[1] < 0 ||
        pair[0] > INT32_MAX || pair[1] > INT32_MAX || (stride > 1 && length.expr))
        return false;
    int64_t extent = (size.offset - 1) * dilation + 1, pixels = stride > 1 ? length.offset : 1;
    int64_t places = (pixels + stride - 1) / stride,
            needed = (places - 1) * stride + extent - pixels;
    int64_t travel = pixels + pair[0] + pair[1] - extent;
    return pair[0] == (needed > 0 ? needed / 2 : 0) && travel >= 0 && travel / stride + 1 == places;
}

OPTP_RULE(pad_to_same_padding,
          "padded = tfl.PAD(x, #paddings);"
          "tfl.CONV_2D|tfl.DEPTHWISE_CONV_2D(padded, w, padding='VALID', ...)",
          x, padded, paddings, w)
{
    const optp_node *conv = optp_root(rw);
    const optp_tensor *given = optp_value_constant(m.paddings);
    int64_t pairs[8];
    if (given->count != 8 || !optp_dtype_is_integer(given->dtype))
        return optp_decline(rw, "the paddings are not those of an image");
    optp_read_ints(given, 0, 8, pairs);
    if (pairs[0] || pairs[1] || pairs[6] || pairs[7] ||
        !pads_as_same(pairs + 2, optp_length(m.x, 1), optp_length(m.w, 1),
                      optp_node_int(conv, "stride_h", 0),
                      optp_node_int(conv, "dilation_h_factor", 1)) ||
        !pads_as_same(pairs + 4, optp_length(m.x, 2), optp_length(m.w, 2),
                      optp_node_int(conv, "stride_w", 0),
                      optp_node_int(conv, "dilation_w_factor", 1)))
        return optp_decline(rw, "SAME may pad otherwise");
    if (!optp_same_quantization(m.x, m.padded) || optp_is_quantized(m.x) != optp_is_quantized(m.w))
        return optp_decline(rw, "the padded image is quantized anew");
    return optp_emit(rw, "root(x, padding='SAME', ...root)");
}

OPTP_PASS(tflite_fuse_pads, .name = "tflite-fuse-pads", .version = 1,
          .description = "Turns a PAD before a convolution into SAME padding.",
          .ops = "tfl.PAD 1-6, tfl.CONV_2D 1-8, tfl.DEPTHWISE_CONV_2D 1-7",
          .rules = OPTP_RULES(&pad_to_same_padding),
          .flags = OPTP_KEEPS_BITS | OPTP_MATCHES_QUANTIZED);
