// Shape rules of TFLite's ops for quantization, lookups, matrices, segments and searching.
#include "ops/tflite/tflite_ops.h"

// Operand `table` with another length for its first axis.
static void set_rows(optp_call *call, int table, optp_dim rows)
{
    dim_list shape = dims_of_input(call, table);
    shape.dims[optp_axis(call, 0, shape.rank)] = rows;
    set_dims(call, 0, &shape);
}

static void infer_embedding_lookup(optp_call *call)
{
    set_rows(call, 1, expected_dims(call, 0, 1)[0]);
}

static void infer_hashtable_lookup(optp_call *call)
{
    set_rows(call, 2, expected_dims(call, 0, 1)[0]);
    copy_input_shape(call, 1, 0);
}

static void infer_like_keys(optp_call *call)
{
    copy_input_shape(call, 0, 1);
}

static void infer_segment_sum(optp_call *call)
{
    set_rows(call, 0, optp_dim_unknown());
}

static void infer_unsorted_segments(optp_call *call)
{
    const optp_type *x = optp_input_shape(call, 0);
    int merged = optp_input_shape(call, 1)->rank;
    if (merged > x->rank)
        optp_give_up(call, "the segments have too many axes");
    dim_list shape = {1, {arg_scalar(call, "count")}};
    append_dims(call, &shape, x->dims + merged, x->rank - merged);
    set_dims(call, 0, &shape);
}

static void infer_one_hot(optp_call *call)
{
    dim_list shape = dims_of_input(call, 0);
    insert_dim(call, &shape, axis_of(call, 0, shape.rank + 1), arg_scalar(call, "depth"));
    set_dims(call, 0, &shape);
}

static void infer_matrix_diag(optp_call *call)
{
    dim_list shape = dims_of_input(call, 0);
    insert_dim(call, &shape, shape.rank, shape.dims[optp_axis(call, -1, shape.rank)]);
    set_dims(call, 0, &shape);
}

static void infer_bitcast(optp_call *call)
{
    const optp_type *declared = optp_value_declared_type(optp_node_result(optp_call_node(call), 0));
    int from = optp_dtype_bits(optp_input_type(call, 0)->dtype),
        to = declared ? optp_dtype_bits(declared->dtype) : 0;
    dim_list shape = dims_of_input(call, 0);
    if (!from || !to)
        optp_give_up(call, "a width is not known");
    if (from > to)
        insert_dim(call, &shape, shape.rank, optp_dim_of(from / to));
    if (from < to)
        remove_dim(&shape, optp_axis(call, -1, shape.rank));
    set_dims(call, 0, &shape);
}

static void infer_top_k(optp_call *call)
{
    dim_list shape = dims_of_input(call, 0);
    shape.dims[optp_axis(call, -1, shape.rank)] = arg_scalar(call, "k");
    set_dims(call, 0, &shape);
    set_dims(call, 1, &shape);
}

static void infer_unique(optp_call *call)
{
    optp_set_shape(call, 0, DIMS(optp_dim_unknown()));
    copy_input_shape(call, 1, 0);
}

static void infer_where(optp_call *call)
{
    optp_set_shape(call, 0, DIMS(optp_dim_unknown(), optp_dim_of(optp_input_shape(call, 0)->rank)));
}

// All results but the last, which counts the boxes, are padded to the limit.
static void infer_non_max_suppression(optp_call *call)
{
    int last = optp_output_count(call) - 1;
    for (int i = 0; i < last; i++)
        optp_set_shape(call, i, DIMS(scalar_dim(call, 2)));
    optp_set_shape(call, last, 0, NULL);
}

static void infer_rfft2d(optp_call *call)
{
    dim_list shape = dims_of_input(call, 0), lengths = shape_arg(call, "lengths");
    if (shape.rank < 2 || lengths.rank != 2)
        optp_give_up(call, "the transform is not over two axes");
    shape.dims[shape.rank - 2] = lengths.dims[0];
    shape.dims[shape.rank - 1] =
        optp_dim_add(optp_dim_floor_div(lengths.dims[1], optp_dim_of(2)), optp_dim_of(1));
    set_dims(call, 0, &shape);
}

static void infer_multinomial(optp_call *call)
{
    optp_set_shape(call, 0, DIMS(expected_dims(call, 0, 2)[0], arg_scalar(call, "count")));
}

#define SEGMENTS "x:T, segments:any, count:any -> y:T", 0, infer_unsorted_segments
#define SUPPRESSION "inputs*:any -> outputs*:any", 0, infer_non_max_suppression

// The first four have no kernels, so that weights stay as small as they are.
// clang-format off
const tflite_op tflite_other_ops[] = {
    {"DEQUANTIZE", "x:any, scales?*:any -> y:any", OPTP_QUANTIZES, infer_like_input},
    {"QUANTIZE", "x:any -> y:any", OPTP_QUANTIZES, infer_like_input},
    {"FAKE_QUANT", "x:T -> y:T", OPTP_QUANTIZES, infer_like_input},
    {"DENSIFY", "x:T -> y:T", 0, infer_like_input},
    {"EMBEDDING_LOOKUP", "ids:any, table:any, scales?*:any -> y:any", 0, infer_embedding_lookup},
    {"HASHTABLE_LOOKUP", "ids:any, keys:any, table:T -> y:T, hits:any", 0, infer_hashtable_lookup},
    {"HASHTABLE_FIND", "table:any, keys:any, fill:T -> y:T", OPTP_STATEFUL, infer_like_keys},
    {"SEGMENT_SUM", "x:T, segments:any -> y:T", 0, infer_segment_sum},
    {"UNSORTED_SEGMENT_SUM", SEGMENTS},
    {"UNSORTED_SEGMENT_PROD", SEGMENTS},
    {"UNSORTED_SEGMENT_MAX", SEGMENTS},
    {"UNSORTED_SEGMENT_MIN", SEGMENTS},
    {"ONE_HOT", "indices:any, depth:any, on:T, off:T -> y:T", 0, infer_one_hot},
    {"MATRIX_DIAG", "x:T -> y:T", 0, infer_matrix_diag},
    {"MATRIX_SET_DIAG", "x:T, diagonal:T -> y:T", 0, infer_like_input},
    {"DYNAMIC_UPDATE_SLICE", "x:T, update:T, starts:any -> y:T", 0, infer_like_input},
    {"REVERSE_SEQUENCE", "x:T, lengths:any -> y:T", 0, infer_like_input},
    {"BITCAST", "x:any -> y:any", 0, infer_bitcast},
    {"TOPK_V2", "x:T, k:any -> values:T, indices:any", 0, infer_top_k},
    {"UNIQUE", "x:T -> values:T, indices:any", 0, infer_unique},
    {"WHERE", "condition:any -> y:int64", 0, infer_where},
    {"NON_MAX_SUPPRESSION_V4", SUPPRESSION},
    {"NON_MAX_SUPPRESSION_V5", SUPPRESSION},
    {"RFFT2D", "x:any, lengths:any -> y:any", 0, infer_rfft2d},
    {"MULTINOMIAL", "logits:any, count:any -> y:any", OPTP_RANDOM, infer_multinomial},
    {NULL}};
// clang-format on
