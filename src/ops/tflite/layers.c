// Shape rules of TFLite's layers. Images have their channels last.
#include "ops/tflite/tflite_ops.h"

static optp_dim positive_dim(optp_call *call, const char *name)
{
    return optp_dim_of(optp_has_arg(call, name) ? positive_arg(call, name) : 1);
}

// The number of places that a window has along an axis.
static optp_dim places(optp_call *call, optp_dim length, optp_dim size, const char *stride_name,
                       const char *dilation_name)
{
    optp_dim stride = positive_dim(call, stride_name);
    if (optp_arg_is(call, "padding", "SAME"))
        return optp_dim_ceil_div(length, stride);
    optp_dim reach =
        optp_dim_mul(optp_dim_sub(size, optp_dim_of(1)), positive_dim(call, dilation_name));
    optp_dim count = optp_dim_ceil_div(optp_dim_sub(length, reach), stride);
    return count.expr || count.offset > 0 ? count : optp_dim_unknown();
}

static void set_image_shape(optp_call *call, optp_dim height, optp_dim width, optp_dim channels)
{
    const optp_dim *x = expected_dims(call, 0, 4);
    optp_set_shape(call, 0,
                   DIMS(x[0], places(call, x[1], height, "stride_h", "dilation_h_factor"),
                        places(call, x[2], width, "stride_w", "dilation_w_factor"), channels));
}

static void infer_conv(optp_call *call)
{
    const optp_dim *w = expected_dims(call, 1, 4);
    set_image_shape(call, w[1], w[2], w[0]);
}

static void infer_depthwise_conv(optp_call *call)
{
    const optp_dim *w = expected_dims(call, 1, 4);
    set_image_shape(call, w[1], w[2], w[3]);
}

static void infer_pool(optp_call *call)
{
    set_image_shape(call, positive_dim(call, "filter_height"), positive_dim(call, "filter_width"),
                    expected_dims(call, 0, 4)[3]);
}

static void infer_conv_3d(optp_call *call)
{
    const optp_dim *x = expected_dims(call, 0, 5), *w = expected_dims(call, 1, 5);
    optp_set_shape(call, 0,
                   DIMS(x[0], places(call, x[1], w[0], "stride_d", "dilation_d_factor"),
                        places(call, x[2], w[1], "stride_h", "dilation_h_factor"),
                        places(call, x[3], w[2], "stride_w", "dilation_w_factor"), w[4]));
}

static void infer_transpose_conv(optp_call *call)
{
    dim_list shape = shape_arg(call, "shape");
    set_dims(call, 0, &shape);
}

static void infer_fully_connected(optp_call *call)
{
    const optp_dim *w = expected_dims(call, 1, 2);
    if (optp_arg_int(call, "keep_num_dims", 0)) {
        dim_list shape = dims_of_input(call, 0);
        optp_dim *last = &shape.dims[optp_axis(call, -1, shape.rank)];
        optp_require_equal(call, *last, w[1]);
        *last = w[0];
        set_dims(call, 0, &shape);
    } else {
        optp_dim count = optp_type_count(optp_input_type(call, 0));
        optp_set_shape(call, 0, DIMS(optp_dim_floor_div(count, w[1]), w[0]));
    }
}

static void infer_batch_matmul(optp_call *call)
{
    dim_list shape = dims_of_input(call, 0), b = dims_of_input(call, 1);
    if (shape.rank < 2 || b.rank < 2)
        optp_give_up(call, "an operand is no matrix");
    optp_dim product[] = {shape.dims[shape.rank - (optp_arg_int(call, "adj_x", 0) ? 1 : 2)],
                          b.dims[b.rank - (optp_arg_int(call, "adj_y", 0) ? 2 : 1)]};
    shape.rank -= 2;
    optp_broadcast(call, &shape.rank, shape.dims, b.rank - 2, b.dims);
    append_dims(call, &shape, product, 2);
    set_dims(call, 0, &shape);
}

static optp_dims list_of(optp_call *call, const char *name, int count)
{
    optp_dims list = optp_arg_dims(call, name);
    if (list.count != count)
        optp_give_up(call, "a list has the wrong length");
    return list;
}

static void infer_resize(optp_call *call)
{
    const optp_dim *x = expected_dims(call, 0, 4), *size = list_of(call, "size", 2).at;
    optp_set_shape(call, 0, DIMS(x[0], size[0], size[1], x[3]));
}

static void infer_depth_to_space(optp_call *call)
{
    const optp_dim *x = expected_dims(call, 0, 4), block = positive_dim(call, "block_size");
    optp_set_shape(call, 0,
                   DIMS(x[0], optp_dim_mul(x[1], block), optp_dim_mul(x[2], block),
                        optp_dim_floor_div(x[3], optp_dim_mul(block, block))));
}

static void infer_space_to_depth(optp_call *call)
{
    const optp_dim *x = expected_dims(call, 0, 4), block = positive_dim(call, "block_size");
    optp_set_shape(call, 0,
                   DIMS(x[0], optp_dim_floor_div(x[1], block), optp_dim_floor_div(x[2], block),
                        optp_dim_mul(x[3], optp_dim_mul(block, block))));
}

static void set_batched_shape(optp_call *call, bool to_batch)
{
    dim_list shape = dims_of_input(call, 0);
    optp_dims block = list_of(call, "block", shape.rank - 2),
              margins = list_of(call, to_batch ? "paddings" : "crops", 2 * block.count);
    for (int i = 0; i < block.count; i++) {
        optp_dim margin = optp_dim_add(margins.at[2 * i], margins.at[2 * i + 1]),
                 *length = &shape.dims[1 + i];
        *length = to_batch ? optp_dim_floor_div(optp_dim_add(*length, margin), block.at[i])
                           : optp_dim_sub(optp_dim_mul(*length, block.at[i]), margin);
        shape.dims[0] = (to_batch ? optp_dim_mul : optp_dim_floor_div)(shape.dims[0], block.at[i]);
    }
    set_dims(call, 0, &shape);
}

static void infer_space_to_batch(optp_call *call)
{
    set_batched_shape(call, true);
}

static void infer_batch_to_space(optp_call *call)
{
    set_batched_shape(call, false);
}

// Recurrent layers

static void set_last_dim(optp_call *call, optp_dim length)
{
    dim_list shape = dims_of_input(call, 0);
    shape.dims[optp_axis(call, -1, shape.rank)] = length;
    set_dims(call, 0, &shape);
}

static void infer_rnn(optp_call *call)
{
    set_last_dim(call, expected_dims(call, 1, 2)[0]);
}

// The basic kernel has other operands.
static void infer_lstm(optp_call *call)
{
    enum { RECURRENT_TO_OUTPUT = 8 };
    if (optp_arg_int(call, "kernel_type", 0))
        optp_give_up(call, "it is a basic LSTM");
    set_last_dim(call, expected_dims(call, RECURRENT_TO_OUTPUT, 2)[1]);
}

static void set_both_directions(optp_call *call, optp_dim forward, optp_dim backward)
{
    bool merges = optp_arg_int(call, "merge_outputs", 0);
    set_last_dim(call, merges ? optp_dim_add(forward, backward) : forward);
    dim_list shape = dims_of_input(call, 0);
    shape.dims[shape.rank - 1] = backward;
    if (!merges)
        set_dims(call, 1, &shape);
}

static void infer_bidirectional_rnn(optp_call *call)
{
    enum { FORWARD_WEIGHTS = 1, BACKWARD_WEIGHTS = 5 };
    set_both_directions(call, expected_dims(call, FORWARD_WEIGHTS, 2)[0],
                        expected_dims(call, BACKWARD_WEIGHTS, 2)[0]);
}

static void infer_bidirectional_lstm(optp_call *call)
{
    enum { FORWARD_RECURRENT_TO_OUTPUT = 8, BACKWARD_RECURRENT_TO_OUTPUT = 25 };
    set_both_directions(call, expected_dims(call, FORWARD_RECURRENT_TO_OUTPUT, 2)[1],
                        expected_dims(call, BACKWARD_RECURRENT_TO_OUTPUT, 2)[1]);
}

static void infer_svdf(optp_call *call)
{
    set_last_dim(call,
                 optp_dim_floor_div(expected_dims(call, 1, 2)[0], positive_dim(call, "rank")));
}

// `scales` are the tensors that a blockwise quantization names.
#define WEIGHTED "x:T, weights:any, bias?:any, scales?*:any -> y:any", 0
#define TRANSPOSED "shape:any, weights:any, x:T, bias?:any -> y:T", 0
#define RECURRENT "x:any, parameters?*:any -> y*:any", OPTP_STATEFUL
#define UNARY "x:T -> y:T", 0

// clang-format off
const tflite_op tflite_layer_ops[] = {
    {"CONV_2D", WEIGHTED, infer_conv},
    {"DEPTHWISE_CONV_2D", WEIGHTED, infer_depthwise_conv},
    {"CONV_3D", WEIGHTED, infer_conv_3d},
    {"FULLY_CONNECTED", WEIGHTED, infer_fully_connected},
    {"TRANSPOSE_CONV", TRANSPOSED, infer_transpose_conv},
    {"CONV_3D_TRANSPOSE", TRANSPOSED, infer_transpose_conv},
    {"BATCH_MATMUL", "a:any, b:any, scales?*:any -> y:any", 0, infer_batch_matmul},
    {"AVERAGE_POOL_2D", UNARY, infer_pool},
    {"MAX_POOL_2D", UNARY, infer_pool},
    {"L2_POOL_2D", UNARY, infer_pool},
    {"L2_NORMALIZATION", UNARY, infer_like_input},
    {"LOCAL_RESPONSE_NORMALIZATION", UNARY, infer_like_input},
    {"SOFTMAX", "x:any -> y:any", 0, infer_like_input},
    {"LOG_SOFTMAX", UNARY, infer_like_input},
    {"RESIZE_BILINEAR", "x:T, size:any -> y:T", 0, infer_resize},
    {"RESIZE_NEAREST_NEIGHBOR", "x:T, size:any -> y:T", 0, infer_resize},
    {"DEPTH_TO_SPACE", UNARY, infer_depth_to_space},
    {"SPACE_TO_DEPTH", UNARY, infer_space_to_depth},
    {"SPACE_TO_BATCH_ND", "x:T, block:any, paddings:any -> y:T", 0, infer_space_to_batch},
    {"BATCH_TO_SPACE_ND", "x:T, block:any, crops:any -> y:T", 0, infer_batch_to_space},
    {"RNN", RECURRENT, infer_rnn},
    {"UNIDIRECTIONAL_SEQUENCE_RNN", RECURRENT, infer_rnn},
    {"BIDIRECTIONAL_SEQUENCE_RNN", RECURRENT, infer_bidirectional_rnn},
    {"LSTM", RECURRENT, infer_lstm},
    {"UNIDIRECTIONAL_SEQUENCE_LSTM", RECURRENT, infer_lstm},
    {"BIDIRECTIONAL_SEQUENCE_LSTM", RECURRENT, infer_bidirectional_lstm},
    {"SVDF", RECURRENT, infer_svdf},
    {NULL}};
// clang-format on
