// Shape rules for the attention and quantized ops of ONNX Runtime that have no standard twin.
#include "ops/numbers.h"
#include "ops/ranked.h"

// The weights hold the projections of the query, the key and the value side by side.
static void set_fused_attention_shapes(optp_call *call, int past_index)
{
    const optp_dim *x = expected_dims(call, 0, 3);
    optp_dim width = optp_dim_floor_div(expected_dims(call, 1, 2)[1], optp_dim_of(3));
    optp_ints widths = optp_arg_ints(call, "qkv_hidden_sizes");
    if (widths.count == 3)
        width = optp_dim_of(widths.at[2]);
    optp_set_shape(call, 0, DIMS(x[0], x[1], width));

    optp_dim heads = optp_dim_of(positive_arg(call, "num_heads")), time = x[1];
    if (optp_has_input(call, past_index)) {
        optp_dim past = expected_dims(call, past_index, 5)[3];
        time = optp_arg_int(call, "past_present_share_buffer", 0) ? past : optp_dim_add(past, time);
    }
    optp_set_shape(call, 1,
                   DIMS(optp_dim_of(2), x[0], heads, time, optp_dim_floor_div(width, heads)));
}

static void infer_fused_attention(optp_call *call)
{
    set_fused_attention_shapes(call, 4);
}

static void infer_quantized_attention(optp_call *call)
{
    set_fused_attention_shapes(call, 8);
}

// Results 1 and 2 are the caches at `past_index` and after it, grown to `time`.
static void set_cache_shapes(optp_call *call, int past_index, optp_dim time)
{
    for (int i = 0; i < 2; i++) {
        const optp_dim *past = expected_dims(call, past_index + i, 4);
        optp_set_shape(call, 1 + i, DIMS(past[0], past[1], time, past[3]));
    }
}

static void infer_multi_head_attention(optp_call *call)
{
    const optp_type *query = optp_input_shape(call, 0);
    expect(call, query->rank == 3 || query->rank == 5, "the query has the wrong rank");
    const optp_dim *q = query->dims;
    optp_dim width = query->rank == 5 ? optp_dim_mul(q[2], q[4]) : optp_dim_unknown();
    if (input_rank(call, 2) == 3)
        width = expected_dims(call, 2, 3)[2];
    else if (input_rank(call, 2) == 4)
        width = optp_dim_mul(expected_dims(call, 2, 4)[1], expected_dims(call, 2, 4)[3]);
    else if (input_rank(call, 1) == 5)
        width = q[2];
    optp_set_shape(call, 0, DIMS(q[0], q[1], width));

    // With operand 8, the caches are buffers of a fixed length.
    optp_dim time = optp_dim_unknown();
    if (input_rank(call, 1) == 3 && !optp_has_input(call, 8))
        time = optp_dim_add(expected_dims(call, 6, 4)[2], expected_dims(call, 1, 3)[1]);
    if (optp_has_input(call, 6))
        set_cache_shapes(call, 6, time);
}

static void infer_group_query_attention(optp_call *call)
{
    const optp_dim *q = expected_dims(call, 0, 3);
    optp_dim width = q[2];
    if (!optp_has_input(call, 1)) { // the keys and values follow the queries
        int64_t heads = positive_arg(call, "num_heads");
        optp_dim all_heads = optp_dim_of(heads + 2 * positive_arg(call, "kv_num_heads"));
        width = optp_dim_mul(optp_dim_floor_div(width, all_heads), optp_dim_of(heads));
    }
    optp_set_shape(call, 0, DIMS(q[0], q[1], width));
    set_cache_shapes(call, 3, optp_dim_unknown());
}

static void infer_packed_matmul(optp_call *call)
{
    dim_list shape = dims_of_input(call, 0);
    expect(call, shape.rank > 0 && optp_arg_int(call, "transB", 1), "the layout is not known");
    shape.dims[shape.rank - 1] = optp_dim_of(positive_arg(call, "N"));
    set_dims(call, 0, &shape);
}

static void infer_block_gather(optp_call *call)
{
    const optp_type *data = optp_input_shape(call, 0), *indices = optp_input_shape(call, 1);
    int axis = optp_axis(call, optp_arg_int(call, "gather_axis", 0), data->rank);
    expect(call, axis < data->rank - 1 && data->dtype != OPTP_UNDEFINED, "the layout is not known");
    dim_list shape = {0};
    append_dims(call, &shape, data->dims, axis);
    append_dims(call, &shape, indices->dims, indices->rank);
    append_dims(call, &shape, data->dims + axis + 1, data->rank - axis - 1);
    optp_dim *last = &shape.dims[shape.rank - 1];
    if (data->dtype == OPTP_UINT8)
        *last = optp_dim_mul(*last, optp_dim_of(8 / positive_arg(call, "bits")));
    set_dims(call, 0, &shape);
}

// The operands that are no scale or zero point, ending in -1.
static const int binary_operands[] = {0, 3, -1}, where_operands[] = {0, 1, 4, -1};

static void infer_quantized_broadcast(optp_call *call)
{
    optp_dim dims[OPTP_MAX_RANK];
    int rank = 0;
    for (const int *index = optp_call_data(call); *index >= 0; index++) {
        const optp_type *x = optp_input_shape(call, *index);
        optp_broadcast(call, &rank, dims, x->rank, x->dims);
    }
    optp_set_shape(call, 0, rank, dims);
}

static void infer_quantized_concat(optp_call *call)
{
    dim_list shape = dims_of_input(call, 2);
    int axis = axis_of(call, 0, shape.rank);
    for (int i = 5; i < optp_input_count(call); i += 3) {
        const optp_dim *next = expected_dims(call, i, shape.rank);
        shape.dims[axis] = optp_dim_add(shape.dims[axis], next[axis]);
        for (int j = 0; j < shape.rank; j++) // an empty operand may differ on any axis
            if (j != axis && optp_dim_differ(shape.dims[j], next[j]))
                shape.dims[j] = optp_dim_unknown();
    }
    set_dims(call, 0, &shape);
}

OP_FAMILY(
    vendor_shapes, {"com.microsoft.Attention", 0, infer_fused_attention},
    {"com.microsoft.MultiHeadAttention", 0, infer_multi_head_attention},
    {"com.microsoft.GroupQueryAttention", 0, infer_group_query_attention},
    {"com.microsoft.MoE", 0, infer_like_input},
    {"com.microsoft.QMoE", OPTP_QUANTIZES, infer_like_input},
    {"com.microsoft.QAttention", OPTP_QUANTIZES, infer_quantized_attention},
    {"com.microsoft.MatMulNBits", OPTP_QUANTIZES, infer_packed_matmul},
    {"com.microsoft.MatMulBnb4", OPTP_QUANTIZES, infer_packed_matmul},
    {"com.microsoft.GatherBlockQuantized", OPTP_QUANTIZES, infer_block_gather},
    {"com.microsoft.QLinearAdd", OPTP_QUANTIZES, infer_quantized_broadcast, NULL, binary_operands},
    {"com.microsoft.QLinearMul", OPTP_QUANTIZES, infer_quantized_broadcast, NULL, binary_operands},
    {"com.microsoft.QLinearWhere", OPTP_QUANTIZES, infer_quantized_broadcast, NULL, where_operands},
    {"com.microsoft.QLinearConcat", OPTP_QUANTIZES, infer_quantized_concat},
    {"com.microsoft.QLinearLeakyRelu", OPTP_QUANTIZES, infer_like_input},
    {"com.microsoft.QLinearSigmoid", OPTP_QUANTIZES, infer_like_input},
    {"com.microsoft.QLinearSoftmax", OPTP_QUANTIZES, infer_like_input});
