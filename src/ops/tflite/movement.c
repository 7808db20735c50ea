// TFLite's ops that report or change a shape, or move elements about.
#include "infer/call.h"
#include "ops/tflite/tflite_ops.h"

// Shapes

// The operand counts only if it is a list of int32, and one option stands for a scalar's shape.
static void map_reshape(optp_call *call, onnx_form *form)
{
    const optp_type *given = optp_has_input(call, 1) ? optp_input_shape(call, 1) : NULL;
    bool has_operand = given && given->rank == 1 && given->dtype == OPTP_INT32;
    optp_dims target = optp_arg_dims(call, has_operand ? "shape" : "new_shape");
    if (!has_operand && target.count == 1 && optp_dim_is(target.at[0], 0))
        target.count = 0;
    form_list(call, form, 1, target);
    form_int(call, form, "allowzero", 1);
}

static void map_squeeze(optp_call *call, onnx_form *form)
{
    optp_dims axes = optp_arg_dims(call, "squeeze_dims");
    if (axes.count)
        form_list(call, form, 1, axes);
}

static void map_second_as_list(optp_call *call, onnx_form *form)
{
    form_list(call, form, 1, optp_arg_dims(call, call->node->op->signature->inputs[1].name));
}

static void map_fill(optp_call *call, onnx_form *form)
{
    form->operands[0] = optp_input_type(call, 1);
    form_list(call, form, 1, optp_arg_dims(call, "shape"));
}

static void infer_listed_shape(optp_call *call)
{
    dim_list shape = shape_arg(call, "shape");
    set_dims(call, 0, &shape);
}

static void infer_rank(optp_call *call)
{
    optp_set_shape(call, 0, 0, NULL);
    optp_set_elements(call, 0, (optp_dim[]){optp_dim_of(optp_input_shape(call, 0)->rank)});
}

static void infer_broadcast_args(optp_call *call)
{
    dim_list shape = shape_arg(call, "a"), other = shape_arg(call, "b");
    optp_broadcast(call, &shape.rank, shape.dims, other.rank, other.dims);
    optp_set_shape(call, 0, DIMS(optp_dim_of(shape.rank)));
    optp_set_elements(call, 0, shape.dims);
}

static void compute_stated(optp_call *call)
{
    optp_set_output(call, 0, call->results[0].type.contents);
}

// Runtimes count the steps of a float range in their own way.
static void map_range(optp_call *call, onnx_form *form)
{
    if (!optp_dtype_is_integer(form->operands[0]->dtype))
        optp_give_up(call, "the range is of floats");
}

// Joining and cutting

static void map_axis(optp_call *call, onnx_form *form)
{
    form_int(call, form, "axis", optp_arg_int(call, "axis", 0));
}

static void map_pack(optp_call *call, onnx_form *form)
{
    for (int i = 0; i < form->operand_count; i++) {
        dim_list shape = dims_of_input(call, i);
        insert_dim(call, &shape, axis_of(call, 0, shape.rank + 1), optp_dim_of(1));
        form->operands[i] = reshaped_type(call, form->operands[i], &shape);
    }
    map_axis(call, form);
}

static void map_equal_split(optp_call *call, onnx_form *form)
{
    form->operands[0] = optp_arg_type(call, "x");
    form->operand_count = 1;
    form_int(call, form, "num_outputs", optp_output_count(call));
    map_axis(call, form);
}

static void infer_split(optp_call *call)
{
    dim_list shape = dims_of_input(call, 1);
    optp_dim *length = &shape.dims[axis_of(call, 0, shape.rank)];
    *length = optp_dim_floor_div(*length, optp_dim_of(optp_output_count(call)));
    for (int i = 0; i < optp_output_count(call); i++)
        set_dims(call, i, &shape);
}

static void infer_unpack(optp_call *call)
{
    dim_list shape = dims_of_input(call, 0);
    remove_dim(&shape, axis_of(call, 0, shape.rank));
    for (int i = 0; i < optp_output_count(call); i++)
        set_dims(call, i, &shape);
}

// One size may be -1, for the rest.
static void map_split_v(optp_call *call, onnx_form *form)
{
    const optp_type *x = optp_input_shape(call, 0);
    optp_ints given = optp_arg_ints(call, "sizes");
    optp_dim *sizes = OPTP_TEMPORARY(call, optp_dim, given.count),
             rest = x->dims[axis_of(call, 0, x->rank)];
    for (int i = 0; i < given.count; i++)
        if (given.at[i] != -1)
            rest = optp_dim_sub(rest, optp_dim_of(given.at[i]));
    for (int i = 0; i < given.count; i++)
        sizes[i] = given.at[i] == -1 ? rest : optp_dim_of(given.at[i]);
    form_list(call, form, 1, (optp_dims){given.count, sizes});
    map_axis(call, form);
}

// Slices

typedef struct {
    int count;
    optp_dim starts[OPTP_MAX_RANK], ends[OPTP_MAX_RANK], axes[OPTP_MAX_RANK], steps[OPTP_MAX_RANK];
} slice_bounds;

static void add_bounds(slice_bounds *b, int axis, optp_dim start, optp_dim end, int64_t step)
{
    b->starts[b->count] = start;
    b->ends[b->count] = end;
    b->axes[b->count] = optp_dim_of(axis);
    b->steps[b->count++] = optp_dim_of(step);
}

static void form_slice(optp_call *call, onnx_form *form, const slice_bounds *b)
{
    form_list(call, form, 1, (optp_dims){b->count, b->starts});
    form_list(call, form, 2, (optp_dims){b->count, b->ends});
    form_list(call, form, 3, (optp_dims){b->count, b->axes});
    form_list(call, form, 4, (optp_dims){b->count, b->steps});
}

static optp_dims one_for_each_axis(optp_call *call, const char *name)
{
    optp_dims list = optp_arg_dims(call, name);
    if (list.count != optp_input_shape(call, 0)->rank)
        optp_give_up(call, "a list does not have a number for each axis");
    return list;
}

static void map_slice(optp_call *call, onnx_form *form)
{
    optp_dims begin = one_for_each_axis(call, "begin"), size = one_for_each_axis(call, "size");
    slice_bounds bounds = {0};
    for (int i = 0; i < begin.count; i++) {
        if (!begin.at[i].expr && begin.at[i].offset < 0)
            optp_give_up(call, "a slice begins before the front");
        optp_dim end = is_never_negative(size.at[i]) ? optp_dim_add(begin.at[i], size.at[i])
                       : optp_dim_is(size.at[i], -1) ? optp_dim_of(INT32_MAX)
                                                     : optp_dim_unknown();
        add_bounds(&bounds, i, begin.at[i], end, 1);
    }
    form_slice(call, form, &bounds);
}

// A slice cannot run past the end, so a size is the length.
static void infer_slice(optp_call *call)
{
    optp_dims size = one_for_each_axis(call, "size");
    dim_list shape = onnx_shape(call);
    for (int i = 0; i < size.count; i++)
        if (is_never_negative(size.at[i]))
            shape.dims[i] = size.at[i];
    set_dims(call, 0, &shape);
}

// A STRIDED_SLICE as a Slice, and then the axes that it drops and adds.
typedef struct {
    slice_bounds bounds;
    int rank, sources[2 * OPTP_MAX_RANK]; // for each axis of the result; -1 if it is new
} strided_slice;

static bool is_masked(optp_call *call, const char *mask, int entry)
{
    return optp_arg_int(call, mask, 0) >> entry & 1;
}

static void add_strided_bounds(optp_call *call, slice_bounds *bounds, int axis, int entry)
{
    optp_dim start = optp_arg_dims(call, "begin").at[entry],
             end = optp_arg_dims(call, "end").at[entry];
    int64_t step = optp_arg_ints(call, "strides").at[entry];
    bool shrinks = is_masked(call, "shrink_axis_mask", entry);
    if (is_masked(call, "begin_mask", entry))
        start = optp_dim_of(step > 0 ? 0 : -1);
    if (is_masked(call, "end_mask", entry))
        end = optp_dim_of(step > 0 ? INT32_MAX : -INT32_MAX);
    if (shrinks)
        end = optp_dim_is(start, -1) ? optp_dim_of(INT32_MAX) : optp_dim_add(start, optp_dim_of(1));
    // Going backward from before the front, Slice takes one element and TFLite none.
    if (step < 0 && (shrinks || !optp_dim_at_most(optp_dim_of(-1), start)))
        optp_give_up(call, "a backward slice has no Slice that is sure to equal it");
    add_bounds(bounds, axis, start, end, step);
}

static strided_slice read_strided_slice(optp_call *call)
{
    int rank = optp_input_shape(call, 0)->rank, count = optp_arg_dims(call, "begin").count;
    if (count > OPTP_MAX_RANK || optp_arg_dims(call, "end").count != count ||
        optp_arg_ints(call, "strides").count != count || optp_arg_int(call, "offset", 0))
        optp_give_up(call, "the lists differ in length, or the ends are offsets");
    unsigned entries = (1U << count) - 1,
             ellipses = (unsigned)optp_arg_int(call, "ellipsis_mask", 0) & entries,
             added = (unsigned)optp_arg_int(call, "new_axis_mask", 0) & entries;
    int spanned = rank - count + __builtin_popcount(added | ellipses), axis = 0;
    if (spanned < 0 || __builtin_popcount(ellipses) > 1 || added & ellipses ||
        (added | ellipses) & (unsigned)optp_arg_int(call, "shrink_axis_mask", 0))
        optp_give_up(call, "the masks do not fit the operand");

    strided_slice slice = {0};
    for (int entry = 0; entry < count; entry++) {
        if (added >> entry & 1) {
            slice.sources[slice.rank++] = -1;
        } else if (ellipses >> entry & 1) {
            for (int i = 0; i < spanned; i++)
                slice.sources[slice.rank++] = axis++;
        } else {
            if (!is_masked(call, "shrink_axis_mask", entry))
                slice.sources[slice.rank++] = axis;
            add_strided_bounds(call, &slice.bounds, axis++, entry);
        }
    }
    while (axis < rank)
        slice.sources[slice.rank++] = axis++;
    return slice;
}

static void map_strided_slice(optp_call *call, onnx_form *form)
{
    strided_slice slice = read_strided_slice(call);
    form_slice(call, form, &slice.bounds);
}

static void infer_strided_slice(optp_call *call)
{
    strided_slice slice = read_strided_slice(call);
    dim_list sliced = onnx_shape(call), shape = unknown_dims(call, slice.rank);
    for (int i = 0; i < slice.rank; i++)
        shape.dims[i] = slice.sources[i] < 0 ? optp_dim_of(1) : sliced.dims[slice.sources[i]];
    set_dims(call, 0, &shape);
}

static void map_reverse(optp_call *call, onnx_form *form)
{
    optp_ints axes = optp_arg_ints(call, "axes");
    slice_bounds bounds = {0};
    int rank = optp_input_shape(call, 0)->rank;
    if (axes.count > rank)
        optp_give_up(call, "there are too many axes");
    for (int i = 0; i < axes.count; i++)
        add_bounds(&bounds, optp_axis(call, axes.at[i], rank), optp_dim_of(-1),
                   optp_dim_of(-INT32_MAX), -1);
    form_slice(call, form, &bounds);
}

// Rearranging

static void map_transpose(optp_call *call, onnx_form *form)
{
    optp_ints given = optp_arg_ints(call, "perm");
    int64_t *perm = OPTP_TEMPORARY(call, int64_t, given.count);
    for (int i = 0; i < given.count; i++)
        perm[i] = optp_axis(call, given.at[i], given.count);
    form->operand_count = 1;
    form_attribute(form, "perm", optp_tensor_of_ints(call_scratch(call), given.count, perm));
}

static void map_gather(optp_call *call, onnx_form *form)
{
    if (optp_arg_int(call, "batch_dims", 0))
        optp_give_up(call, "it has batch axes");
    map_axis(call, form);
}

static void infer_gather(optp_call *call)
{
    const optp_type *x = optp_input_shape(call, 0), *indices = optp_input_shape(call, 1);
    int64_t given = optp_arg_int(call, "batch_dims", 0),
            batch = given < 0 ? given + indices->rank : given;
    int axis = axis_of(call, 0, x->rank);
    if (batch < 0 || batch > indices->rank)
        optp_give_up(call, "the batch axes are out of range");
    dim_list shape = {0};
    append_dims(call, &shape, x->dims, axis);
    append_dims(call, &shape, indices->dims + batch, indices->rank - (int)batch);
    append_dims(call, &shape, x->dims + axis + 1, x->rank - axis - 1);
    set_dims(call, 0, &shape);
}

static void map_gather_nd(optp_call *call, onnx_form *form)
{
    const optp_type *given = optp_input_shape(call, 1);
    optp_type *wide = optp_type_create(call_scratch(call), OPTP_INT64, given->rank, given->dims);
    if (optp_type_constant(given) && optp_dtype_is_integer(given->dtype))
        wide->contents = optp_tensor_converted(call_scratch(call), given->contents, OPTP_INT64);
    form->operands[1] = wide;
}

// TFLite lists a pair for each axis, and ONNX all the fronts first.
static void map_pad(optp_call *call, onnx_form *form)
{
    optp_dims pairs = optp_arg_dims(call, "paddings");
    optp_dim *pads = OPTP_TEMPORARY(call, optp_dim, pairs.count);
    if (pairs.count != 2 * optp_input_shape(call, 0)->rank)
        optp_give_up(call, "the paddings are not a pair for each axis");
    for (int i = 0; i < pairs.count; i++)
        pads[i / 2 + i % 2 * (pairs.count / 2)] = pairs.at[i];
    form_list(call, form, 1, (optp_dims){pairs.count, pads});
    form->operand_count = optp_input_count(call);
}

static void infer_pad(optp_call *call)
{
    optp_dims pairs = optp_arg_dims(call, "paddings");
    dim_list shape = dims_of_input(call, 0);
    for (int i = 0; i < pairs.count && pairs.count == 2 * shape.rank; i++)
        shape.dims[i / 2] = optp_dim_add(shape.dims[i / 2], pairs.at[i]);
    if (pairs.count == 2 * shape.rank)
        set_dims(call, 0, &shape);
}

static void map_mirror_pad(optp_call *call, onnx_form *form)
{
    if (optp_arg_int(call, "mode", 0))
        optp_give_up(call, "ONNX has no symmetric padding");
    map_pad(call, form);
    form_attribute(form, "mode", optp_tensor_of_text(call_scratch(call), "reflect"));
}

#define MOVES OPTP_MOVES_DATA | OPTP_EXACT

// clang-format off
const tflite_op tflite_movement_ops[] = {
    {"RESHAPE", "x:T, shape?:int32 -> y:T", OPTP_RESHAPES, NULL, "Reshape", map_reshape},
    {"SQUEEZE", "x:T -> y:T", OPTP_RESHAPES, NULL, "Squeeze", map_squeeze},
    {"EXPAND_DIMS", "x:T, axis:any -> y:T", OPTP_RESHAPES, NULL, "Unsqueeze", map_second_as_list},
    {"SHAPE", "x:any -> y:any", OPTP_EXACT, NULL, "Shape"},
    {"RANK", "x:any -> y:int32", OPTP_EXACT, infer_rank, .compute = compute_stated},
    {"BROADCAST_ARGS", "a:T, b:T -> y:T", OPTP_EXACT, infer_broadcast_args, .compute = compute_stated},
    {"BROADCAST_TO", "x:T, shape:any -> y:T", MOVES, infer_listed_shape, "Expand", map_second_as_list},
    {"FILL", "shape:any, value:T -> y:T", MOVES, infer_listed_shape, "Expand", map_fill},
    {"RANGE", "start:T, limit:T, delta:T -> y:T", OPTP_EXACT, NULL, "Range", map_range},
    {"CONCATENATION", "parts*:T -> y:T", MOVES, NULL, "Concat", map_axis},
    {"PACK", "parts*:T -> y:T", MOVES, NULL, "Concat", map_pack},
    {"SPLIT", "axis:any, x:T -> parts*:T", MOVES, infer_split, "Split", map_equal_split},
    {"SPLIT_V", "x:T, sizes:any, axis:any -> parts*:T", MOVES, NULL, "Split", map_split_v},
    {"UNPACK", "x:T -> parts*:T", MOVES, infer_unpack, "Split", map_equal_split},
    {"SLICE", "x:T, begin:any, size:any -> y:T", MOVES, infer_slice, "Slice", map_slice},
    {"STRIDED_SLICE", "x:T, begin:any, end:any, strides:any -> y:T", MOVES, infer_strided_slice, "Slice", map_strided_slice},
    {"REVERSE_V2", "x:T, axes:any -> y:T", MOVES, infer_like_input, "Slice", map_reverse},
    {"TRANSPOSE", "x:T, perm:int32 -> y:T", MOVES, NULL, "Transpose", map_transpose},
    {"TILE", "x:T, multiples:any -> y:T", MOVES, NULL, "Tile", map_second_as_list},
    {"GATHER", "x:T, indices:any -> y:T", MOVES, infer_gather, "Gather", map_gather},
    {"GATHER_ND", "x:T, indices:any -> y:T", MOVES, NULL, "GatherND", map_gather_nd},
    {"PAD", "x:T, paddings:any -> y:T", OPTP_EXACT, infer_pad, "Pad", map_pad},
    {"PADV2", "x:T, paddings:any, value?:T -> y:T", OPTP_EXACT, infer_pad, "Pad", map_pad},
    {"MIRROR_PAD", "x:T, paddings:any -> y:T", OPTP_EXACT, infer_pad, "Pad", map_mirror_pad},
    {"SCATTER_ND", "indices:any, updates:T, shape:any -> y:T", 0, infer_listed_shape},
    {"SPARSE_TO_DENSE", "indices:any, shape:any, values:T, fill:T -> y:T", 0, infer_listed_shape},
    {"RANDOM_UNIFORM", "shape:any -> y:any", OPTP_RANDOM, infer_listed_shape},
    {"RANDOM_STANDARD_NORMAL", "shape:any -> y:any", OPTP_RANDOM, infer_listed_shape},
    {NULL}};
// clang-format on
