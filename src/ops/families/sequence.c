// Sequences and optionals. A type says what holds for every item, and perhaps how many there are.
#include "ops/either.h"
#include "ops/pieces.h"

static void set_sequence(optp_call *call, const optp_type *item, optp_dim count)
{
    optp_set_type(call, 0, container_type(call, OPTP_TYPE_SEQUENCE, item, count));
}

static const optp_type *any_tensor_of(optp_call *call, optp_dtype dtype)
{
    return optp_type_create(optp_call_arena(call), dtype, OPTP_UNRANKED, NULL);
}

static void infer_empty(optp_call *call)
{
    set_sequence(call, any_tensor_of(call, dtype_of_arg(call, "dtype", OPTP_FLOAT)),
                 optp_dim_of(0));
}

static void infer_construct(optp_call *call)
{
    const optp_type *item = optp_input_type(call, 0);
    for (int i = 1; i < optp_input_count(call); i++)
        item = either_type(call, item, optp_input_type(call, i));
    set_sequence(call, item, optp_dim_of(optp_input_count(call)));
}

// Makes a sequence, or an optional, of all the operands.
static void compute_construct(optp_call *call)
{
    int count = optp_has_input(call, 0) ? optp_input_count(call) : 0;
    const optp_tensor **items = set_nested_output(call, 0, count);
    for (int i = 0; i < count; i++)
        items[i] = optp_input(call, i);
}

static void infer_insert(optp_call *call)
{
    const optp_type *sequence = optp_input_type(call, 0), *item = optp_input_type(call, 1);
    if (!optp_dim_is(item_count(sequence), 0))
        item = sequence->item ? either_type(call, sequence->item, item)
                              : any_tensor_of(call, item->dtype);
    set_sequence(call, item, optp_dim_add(item_count(sequence), optp_dim_of(1)));
}

static void compute_insert(optp_call *call)
{
    const optp_tensor *const *old = nested_items(call, optp_input(call, 0));
    int64_t count = optp_input(call, 0)->count, at = optp_arg_int(call, "position", count);
    at = at == count ? at : wrapped_index(call, at, count);
    const optp_tensor **items = set_nested_output(call, 0, count + 1);
    for (int64_t i = 0; i < count; i++)
        items[i + (i >= at)] = old[i];
    items[at] = optp_input(call, 1);
}

static void infer_erase(optp_call *call)
{
    const optp_type *sequence = optp_input_type(call, 0);
    set_sequence(call, sequence->item, optp_dim_sub(item_count(sequence), optp_dim_of(1)));
}

static int64_t item_position(optp_call *call)
{
    return wrapped_index(call, optp_arg_int(call, "position", -1), optp_input(call, 0)->count);
}

static void compute_erase(optp_call *call)
{
    const optp_tensor *const *old = nested_items(call, optp_input(call, 0));
    int64_t at = item_position(call), count = optp_input(call, 0)->count - 1;
    const optp_tensor **items = set_nested_output(call, 0, count);
    for (int64_t i = 0; i < count; i++)
        items[i] = old[i + (i >= at)];
}

static void infer_at(optp_call *call)
{
    optp_set_type(call, 0, item_type(optp_input_type(call, 0)));
}

static void compute_at(optp_call *call)
{
    optp_set_output(call, 0, nested_items(call, optp_input(call, 0))[item_position(call)]);
}

static void set_scalar(optp_call *call, optp_dim element)
{
    optp_set_shape(call, 0, 0, NULL);
    optp_set_elements(call, 0, &element);
}

static void infer_length(optp_call *call)
{
    set_scalar(call, item_count(optp_input_type(call, 0)));
}

static void compute_length(optp_call *call)
{
    nested_items(call, optp_input(call, 0));
    optp_write_ints(optp_output(call, 0), 0, 1, &optp_input(call, 0)->count);
}

static void infer_concat_from_sequence(optp_call *call)
{
    const optp_type *sequence = optp_input_type(call, 0), *item = item_type(sequence);
    optp_set_dtype(call, 0, item->dtype);
    if (!is_ranked_tensor(item))
        return;
    dim_list shape = dims_of_type(call, item);
    if (optp_arg_int(call, "new_axis", 0)) {
        insert_dim(call, &shape, axis_of(call, 0, shape.rank + 1), item_count(sequence));
    } else {
        optp_dim *length = &shape.dims[axis_of(call, 0, shape.rank)];
        *length = optp_dim_mul(*length, item_count(sequence));
    }
    set_dims(call, 0, &shape);
}

static void compute_concat_from_sequence(optp_call *call)
{
    const optp_tensor *sequence = optp_input(call, 0);
    optp_set_output(call, 0,
                    join_pieces(call, nested_items(call, sequence), sequence->count,
                                optp_arg_int(call, "axis", 0), optp_arg_int(call, "new_axis", 0)));
}

// Turns the length of the whole into what all pieces have, and returns how many there are.
static optp_dim split_into_items(optp_call *call, optp_dim *length)
{
    const optp_type *split = optp_input_type(call, 1);
    optp_dim whole = *length;
    *length = optp_dim_unknown();
    if (split->rank == 0) {
        optp_dim each = arg_scalar(call, "split");
        if (!optp_dim_is_positive(each))
            return optp_dim_unknown();
        optp_dim count = optp_dim_ceil_div(whole, each);
        if (optp_dim_equal(optp_dim_mul(count, each), whole))
            *length = each;
        return count;
    }
    if (split->rank != 1)
        return optp_dim_unknown();
    for (int64_t i = 0; split->contents && i < split->contents->count; i++) {
        optp_dim each = optp_type_element(split, i);
        *length = i == 0 || optp_dim_equal(*length, each) ? each : optp_dim_unknown();
    }
    return split->dims[0];
}

static void infer_split_to_sequence(optp_call *call)
{
    optp_dtype dtype = optp_input_type(call, 0)->dtype;
    set_sequence(call, any_tensor_of(call, dtype), optp_dim_unknown());
    dim_list shape = dims_of_input(call, 0);
    int axis = axis_of(call, 0, shape.rank);
    optp_dim count = shape.dims[axis];
    bool keeps_axis = optp_arg_int(call, "keepdims", 1);
    if (optp_has_input(call, 1) && !keeps_axis && optp_input_type(call, 1)->rank != 1)
        optp_give_up(call, "runtimes differ on keepdims beside a chunk length");
    if (optp_has_input(call, 1))
        count = split_into_items(call, &shape.dims[axis]);
    else if (keeps_axis)
        shape.dims[axis] = optp_dim_of(1);
    else
        remove_dim(&shape, axis);
    set_sequence(call, optp_type_create(optp_call_arena(call), dtype, shape.rank, shape.dims),
                 count);
}

static void compute_split_to_sequence(optp_call *call)
{
    const optp_tensor *whole = optp_input(call, 0);
    int axis = axis_of(call, 0, whole->rank);
    optp_ints lengths = optp_arg_ints(call, "split");
    bool has_split = optp_has_input(call, 1), is_list = has_split && optp_input(call, 1)->rank > 0;
    bool drops_axis = !has_split && !optp_arg_int(call, "keepdims", 1);
    int64_t left = whole->dims[axis], chunk = has_split && !is_list ? lengths.at[0] : 1;
    if (chunk < 1)
        optp_give_up(call, "the chunk length is not positive");
    int64_t count = is_list ? lengths.count : left / chunk + (left % chunk != 0);
    const optp_tensor **items = set_nested_output(call, 0, count);
    for (int64_t i = 0; i < count; i++) {
        int64_t first = whole->dims[axis] - left;
        int64_t length = is_list ? lengths.at[i] : chunk < left ? chunk : left;
        if (length < 0 || length > left)
            optp_give_up(call, "the lengths do not add up");
        items[i] = drops_axis ? cut_layer(call, whole, axis, first)
                              : cut_piece(call, whole, axis, first, length);
        left -= length;
    }
    if (left != 0)
        optp_give_up(call, "the lengths do not add up");
}

// Optionals

static void infer_optional(optp_call *call)
{
    const optp_attribute *attribute = optp_node_attribute(optp_call_node(call), "type");
    const optp_type *declared = attribute ? optp_attribute_type(attribute) : NULL, *item = NULL;
    if (optp_has_input(call, 0))
        item = optp_input_type(call, 0);
    else if (declared && declared->kind == OPTP_TYPE_TENSOR)
        item = any_tensor_of(call, declared->dtype);
    else if (declared && declared->kind == OPTP_TYPE_SEQUENCE)
        item = container_type(call, OPTP_TYPE_SEQUENCE,
                              any_tensor_of(call, item_type(declared)->dtype), optp_dim_unknown());
    optp_dim count = optp_dim_of(optp_has_input(call, 0));
    optp_set_type(call, 0, container_type(call, OPTP_TYPE_OPTIONAL, item, count));
}

// The elements of an optional look like those of a sequence, so the graph has to tell.
static bool operand_is_optional(optp_call *call)
{
    const optp_type *type = optp_input_type(call, 0);
    if (type->contents && type->contents->dtype == OPTP_NESTED)
        type = optp_value_type(optp_node_operand(optp_call_node(call), 0));
    if (type->kind == OPTP_TYPE_UNKNOWN)
        optp_give_up(call, "the operand's type is not known");
    return type->kind == OPTP_TYPE_OPTIONAL;
}

static optp_dim has_element(optp_call *call)
{
    if (!optp_has_input(call, 0))
        return optp_dim_of(0);
    return operand_is_optional(call) ? item_count(optp_input_type(call, 0)) : optp_dim_of(1);
}

static void infer_has_element(optp_call *call)
{
    optp_set_shape(call, 0, 0, NULL); // in case the rest gives up
    set_scalar(call, has_element(call));
}

static void compute_has_element(optp_call *call)
{
    bool has =
        optp_has_input(call, 0) && (!operand_is_optional(call) || optp_input(call, 0)->count);
    optp_write_ints(optp_output(call, 0), 0, 1, &(int64_t){has});
}

static void infer_get_element(optp_call *call)
{
    const optp_type *type = optp_input_type(call, 0);
    optp_set_type(call, 0, operand_is_optional(call) ? item_type(type) : type);
}

static void compute_get_element(optp_call *call)
{
    const optp_tensor *given = optp_input(call, 0);
    if (operand_is_optional(call))
        given = nested_items(call, given)[wrapped_index(call, 0, given->count)];
    optp_set_output(call, 0, given);
}

// clang-format off
OP_FAMILY(sequence,
    {"SequenceEmpty", OPTP_EXACT, infer_empty, compute_construct},
    {"SequenceConstruct", OPTP_EXACT, infer_construct, compute_construct},
    {"SequenceInsert", OPTP_EXACT, infer_insert, compute_insert},
    {"SequenceErase", OPTP_EXACT, infer_erase, compute_erase},
    {"SequenceAt", OPTP_EXACT, infer_at, compute_at},
    {"SequenceLength", OPTP_EXACT, infer_length, compute_length},
    {"ConcatFromSequence", OPTP_EXACT, infer_concat_from_sequence, compute_concat_from_sequence},
    {"SplitToSequence", OPTP_EXACT, infer_split_to_sequence, compute_split_to_sequence},
    {"Optional", OPTP_EXACT, infer_optional, compute_construct},
    {"OptionalHasElement", OPTP_EXACT, infer_has_element, compute_has_element},
    {"OptionalGetElement", OPTP_EXACT, infer_get_element, compute_get_element});
