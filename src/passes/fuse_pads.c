// Moves a Pad into the convolution or pool that reads it, where the op's own padding acts the same.
#include <math.h>

#include "optpipe/pass.h"

#define PADDED "&Pad(x, pads=#pads, constant_value=#fill?0, axes=#axes?)"

// As a window op lists them: all the starts, and then all the ends.
typedef struct {
    int count; // of spatial axes
    int64_t amounts[2 * OPTP_MAX_RANK];
} padding;

// False if the Pad crops, or touches the batch or the channels.
static bool read_padding(const optp_value *pads, const optp_value *axes, int rank, padding *read)
{
    int64_t amounts[2 * OPTP_MAX_RANK], listed[OPTP_MAX_RANK];
    int count = axes ? optp_read_axes(optp_value_constant(axes), rank, listed) : rank;
    if (rank < 3 || rank > OPTP_MAX_RANK || count < 0 ||
        optp_read_list(optp_value_constant(pads), 2 * rank, amounts) != 2 * count)
        return false;
    *read = (padding){.count = rank - 2};
    for (int i = 0; i < 2 * count; i++) {
        int64_t axis = axes ? listed[i % count] : i % count;
        if (amounts[i] < 0 || amounts[i] > INT32_MAX || (amounts[i] && axis < 2))
            return false;
        if (axis >= 2)
            read->amounts[i / count * read->count + axis - 2] = amounts[i];
    }
    return true;
}

static bool add_own_padding(const optp_node *node, padding *total)
{
    const optp_tensor *automatic = optp_node_argument(node, "auto_pad");
    const optp_tensor *own = optp_node_argument(node, "pads");
    if (!optp_tensor_is_text(automatic, "NOTSET"))
        return optp_tensor_is_text(automatic, "VALID") && !own;
    if (own && own->count != 2 * (int64_t)total->count)
        return false;
    for (int i = 0; own && i < own->count; i++) {
        if (optp_int_at(own, i) < 0 || optp_int_at(own, i) > INT32_MAX)
            return false;
        total->amounts[i] += optp_int_at(own, i);
    }
    return true;
}

static int64_t kernel_length(const optp_node *node, int spatial_axis)
{
    const optp_tensor *shape = optp_node_argument(node, "kernel_shape");
    if (shape)
        return spatial_axis < shape->count ? optp_int_at(shape, spatial_axis) : 0;
    optp_dim length = optp_length(optp_node_operand(node, 1), 2 + spatial_axis);
    return optp_dim_is_constant(length) ? length.offset : 0;
}

// Runtimes refuse an empty image, and a pool whose window can lie wholly in its padding.
static bool suits_window(const optp_node *node, const optp_value *x, const padding *total)
{
    for (int i = 0; i < total->count; i++) {
        int64_t start = total->amounts[i], end = total->amounts[total->count + i];
        int64_t kernel = kernel_length(node, i);
        if (start + end >= kernel && !optp_dim_is_positive(optp_length(x, 2 + i)))
            return false;
        if (!optp_node_is(node, "Conv") && (start >= kernel || end >= kernel))
            return false;
    }
    return true;
}

// Names the root's new padding `total`, or declines.
static void let_total(optp_rewriter *rw, const optp_value *x, const optp_value *pads,
                      const optp_value *axes)
{
    const optp_node *node = optp_root(rw);
    int rank = axes ? optp_rank(x) : (int)(optp_value_constant(pads)->count / 2);
    padding total = {0};
    if (!read_padding(pads, axes, rank, &total))
        optp_decline(rw, "the Pad does more than widen the spatial axes");
    else if (!add_own_padding(node, &total))
        optp_decline(rw, "the op works out its own padding");
    else if (!suits_window(node, x, &total))
        optp_decline(rw, "a window could hold nothing but padding");
    optp_let_ints(rw, "total", 2 * total.count, total.amounts);
}

OPTP_RULE(pad_into_conv, "Conv(" PADDED ", ...)", x, pads, fill, axes)
{
    if (!optp_is_all(m.fill, 0))
        return optp_decline(rw, "the padding is not zeros");
    let_total(rw, m.x, m.pads, m.axes);
    return optp_emit(rw, "Conv(x, pads=total, auto_pad='NOTSET', ...root)");
}

// TensorFlow pads a signal, and then gives it a height of 1 for a convolution over images.
OPTP_RULE(pad_into_lifted_conv, "Conv(lifted:Unsqueeze(" PADDED ", axes=[2]), ...)", x, pads, fill,
          axes)
{
    padding read;
    if (!optp_is_all(m.fill, 0) || optp_rank(m.x) != 3 || !read_padding(m.pads, m.axes, 3, &read))
        return optp_decline(rw, "the padding is not zeros at the ends of a signal");
    optp_let_ints(rw, "lifted_pads", 8,
                  (int64_t[]){0, 0, 0, read.amounts[0], 0, 0, 0, read.amounts[1]});
    optp_value *lifted = optp_build(rw, "Unsqueeze(x, ...lifted)");
    if (!lifted)
        return false;
    let_total(rw, lifted, optp_build(rw, "lifted_pads"), NULL);
    optp_let(rw, "x", lifted);
    return optp_emit(rw, "Conv(x, pads=total, auto_pad='NOTSET', ...root)");
}

#define PLAIN_WINDOW "kernel_shape=_, strides=_, auto_pad=_, dilations=1?, pads=own?0"

OPTP_RULE(pad_into_average_pool,
          "AveragePool(" PADDED ", count_include_pad=counts," PLAIN_WINDOW ")", x, pads, fill, axes,
          own, counts)
{
    if (!optp_is_all(m.fill, 0) || (optp_is_all(m.counts, 0) && !optp_is_all(m.own, 0)))
        return optp_decline(rw, "the padding is not all zeros that count");
    let_total(rw, m.x, m.pads, m.axes);
    return optp_emit(rw,
                     "AveragePool(x, pads=total, auto_pad='NOTSET', count_include_pad=1, ...root)");
}

static double lower_bound(const optp_value *value)
{
    const optp_node *node = optp_value_producer(value);
    bool is_rectified = optp_node_is(node, "Relu") ||
                        (optp_node_is(node, "Clip") && optp_is_all(optp_node_operand(node, 1), 0) &&
                         optp_is_all(optp_node_operand(node, 2), 6));
    return is_rectified ? 0 : -INFINITY;
}

OPTP_RULE(pad_into_max_pool, "MaxPool(" PADDED "," PLAIN_WINDOW ")", x, pads, fill, axes)
{
    double fill;
    if (!optp_tensor_is_uniform(optp_value_constant(m.fill), &fill) || !(fill <= lower_bound(m.x)))
        return optp_decline(rw, "the padding could be a window's maximum");
    let_total(rw, m.x, m.pads, m.axes);
    return optp_emit(rw, "MaxPool(x, pads=total, auto_pad='NOTSET', ...root)");
}

OPTP_PASS(fuse_pads, .name = "fuse-pads", .version = 1,
          .description = "Moves a Pad into the Conv, AveragePool or MaxPool after it.",
          .ops = "Unsqueeze 1-25, Pad 2-25, Conv 1-22, AveragePool 7-22, MaxPool 1-22",
          .rules = OPTP_RULES(&pad_into_conv, &pad_into_lifted_conv, &pad_into_average_pool,
                              &pad_into_max_pool));
