// Runs a TFLite op on the shape rule and the kernel of the ONNX op that it means.
#include "infer/call.h"
#include "ops/tflite/tflite_ops.h"

void form_attribute(onnx_form *form, const char *name, const optp_tensor *tensor)
{
    form->attributes[form->attribute_count].name = name;
    form->attributes[form->attribute_count++].tensor = tensor;
}

void form_int(optp_call *call, onnx_form *form, const char *name, int64_t number)
{
    form_attribute(form, name, optp_tensor_of_int(call_scratch(call), number));
}

void form_list(optp_call *call, onnx_form *form, int index, optp_dims items)
{
    optp_arena *arena = call_scratch(call);
    bool is_constant = true;
    int64_t *numbers = OPTP_TEMPORARY(call, int64_t, items.count);
    for (int i = 0; i < items.count; i++) {
        is_constant &= !items.at[i].expr;
        numbers[i] = items.at[i].offset;
    }
    optp_type *type = optp_type_create(arena, OPTP_INT64, DIMS(optp_dim_of(items.count)));
    size_t size = (size_t)items.count * sizeof *items.at;
    type->contents = is_constant
                         ? optp_tensor_of_ints(arena, items.count, numbers)
                         : optp_tensor_borrow(arena, OPTP_SYMBOLIC, 1, &(int64_t){items.count},
                                              arena_copy(arena, items.at, size));
    form->operands[index] = type;
    form->operand_count = index + 1;
}

static const optp_tensor *reshaped(optp_call *call, const optp_tensor *tensor, int rank,
                                   const optp_dim *dims)
{
    int64_t lengths[OPTP_MAX_RANK];
    for (int i = 0; i < rank; i++) {
        if (dims[i].expr)
            optp_give_up(call, "a shape is not known");
        lengths[i] = dims[i].offset;
    }
    if (rank < 0 || !optp_dim_is(optp_dim_product(dims, rank), tensor->count))
        optp_give_up(call, "the number of elements would change");
    return optp_tensor_reshaped(call->arena, tensor, rank, lengths);
}

const optp_type *reshaped_type(optp_call *call, const optp_type *type, const dim_list *shape)
{
    optp_type *view = optp_type_create(call_scratch(call), type->dtype, shape->rank, shape->dims);
    if (type->contents)
        view->contents = reshaped(call, type->contents, shape->rank, shape->dims);
    return view;
}

dim_list shape_arg(optp_call *call, const char *name)
{
    optp_dims listed = optp_arg_dims(call, name);
    dim_list shape = {0};
    append_dims(call, &shape, listed.at, listed.count);
    return shape;
}

// A node that is in no graph, with the ONNX op and the form's attributes.
static const optp_node *stand_in(optp_call *call, const onnx_form *form)
{
    optp_model *model = call->node->region->model;
    opset_import newest = {"", domain_newest_version(model->context, "")};
    optp_node *node = OPTP_TEMPORARY(call, optp_node, 1);
    *node = *call->node;
    node->op = model_op(model, &(opset_imports){&newest, 1}, "", form->name, "");
    node->operand_count = form->operand_count;
    node->operands = OPTP_TEMPORARY(call, optp_use, form->operand_count);
    node->attribute_count = form->attribute_count;
    node->attributes = OPTP_TEMPORARY(call, optp_attribute, form->attribute_count);
    for (int i = 0; i < form->attribute_count; i++) {
        const char *name = form->attributes[i].name;
        node->attributes[i] =
            (optp_attribute){name, signature_attribute(node->op->signature, name)->kind,
                             .tensor = form->attributes[i].tensor};
    }
    return node;
}

// Whatever ONNX rejects, TFLite may still run, so every failure only gives up.
static const call_result *run_as_onnx(optp_call *call, optp_call_fn *step)
{
    const tflite_op *op = optp_call_data(call);
    int count = optp_input_count(call);
    onnx_form form = {op->means, OPTP_TEMPORARY(call, const optp_type *, count + 4), count};
    for (int i = 0; i < count; i++)
        form.operands[i] = call->inputs[i];
    if (op->map)
        op->map(call, &form);

    optp_call *inner = OPTP_NEW(call_scratch(call), optp_call, 1);
    call_begin(inner, stand_in(call, &form), call_scratch(call), call->budget);
    call_scratch(inner); // so that it is freed with the outer call
    inner->arena = call->arena;
    inner->place = call->place;
    inner->frame = call->frame;
    inner->learns = call->learns;
    inner->inputs = form.operands;
    for (int i = 0; i < optp_output_count(call); i++)
        inner->results[i].type =
            (optp_type){OPTP_TYPE_TENSOR, call->results[i].type.dtype, OPTP_UNRANKED};
    if (!call_attempt(inner, step))
        optp_give_up(call, inner->failure);
    return inner->results;
}

static void infer_inner(optp_call *inner)
{
    call_apply_signature(inner, false);
    inner->node->op->behaviour->infer(inner);
}

// The operands may be symbolic by now, which no signature allows for.
static void compute_inner(optp_call *inner)
{
    if (!has_kernel(inner->node->op))
        optp_give_up(inner, "the op has no kernel");
    if (inner->results[0].type.dtype != OPTP_SYMBOLIC)
        call_apply_signature(inner, false);
    inner->node->op->behaviour->infer(inner);
    call_compute(inner);
}

dim_list onnx_shape(optp_call *call)
{
    return dims_of_type(call, &run_as_onnx(call, infer_inner)->type);
}

// No ONNX op has a fused activation or quantized results, so only its shapes hold for such a node.
static bool has_plain_results(optp_call *call)
{
    for (int i = 0; i < optp_output_count(call); i++)
        if (optp_is_quantized(call->node->results[i]))
            return false;
    return !optp_has_arg(call, "fused_activation_function") ||
           optp_arg_is(call, "fused_activation_function", "NONE");
}

static void adopt_type(optp_call *call, int index, const optp_type *type)
{
    if (call->results[index].type.dtype == OPTP_UNDEFINED)
        optp_set_dtype(call, index, type->dtype);
    optp_set_shape(call, index, type->rank, type->dims);
    if (!type->contents || type->contents->count > OPTP_MAX_CONTENTS)
        return;
    optp_dim elements[OPTP_MAX_CONTENTS];
    for (int i = 0; i < type->contents->count; i++)
        elements[i] = optp_type_element(type, i);
    optp_set_elements(call, index, elements);
}

// That of the first operand under the result's type variable.
static optp_dtype own_dtype(const optp_call *call, int index)
{
    for (int i = 0; i < optp_input_count(call); i++)
        if (call_shares_dtype(call, i, index))
            return call->inputs[i]->dtype;
    return OPTP_UNDEFINED;
}

// It is a result's tensor that gives its dtype, and not the options.
void infer_tflite_op(optp_call *call)
{
    const tflite_op *op = optp_call_data(call);
    if (!optp_has_output(call, 0))
        optp_give_up(call, "the first result is missing");
    for (int i = 0; i < optp_output_count(call); i++) {
        const optp_value *result = call->node->results[i];
        const optp_type *declared = result ? result->label.declared : NULL;
        if (declared)
            optp_set_dtype(call, i, declared->dtype);
        else if (call->results[i].type.dtype == OPTP_UNDEFINED)
            optp_set_dtype(call, i, own_dtype(call, i));
    }
    if (op->infer) {
        op->infer(call);
    } else {
        const call_result *results = run_as_onnx(call, infer_inner);
        for (int i = 0; i < optp_output_count(call); i++)
            adopt_type(call, i, &results[i].type);
    }
    for (int i = 0; !has_plain_results(call) && i < optp_output_count(call); i++)
        call->results[i].type.contents = NULL;
}

static void adopt_tensor(optp_call *call, int index, const optp_tensor *tensor)
{
    const optp_type *stated = &call->results[index].type;
    if (tensor->dtype != stated->dtype) {
        if (tensor->dtype != OPTP_INT64 || stated->dtype != OPTP_INT32)
            optp_give_up(call, "the result has another dtype");
        tensor = optp_tensor_converted(call->arena, tensor, stated->dtype);
    }
    // An op that can clamp does so to the largest finite numbers, in some runtimes.
    if (optp_has_arg(call, "fused_activation_function") && optp_dtype_is_float(tensor->dtype) &&
        !optp_tensor_is_finite(tensor))
        optp_give_up(call, "the result is not finite");
    optp_set_output(call, index, reshaped(call, tensor, stated->rank, stated->dims));
}

void compute_tflite_op(optp_call *call)
{
    const tflite_op *op = optp_call_data(call);
    if (!has_plain_results(call))
        optp_give_up(call, "it is quantized, or has a fused activation");
    if (op->compute) {
        op->compute(call);
        return;
    }
    const call_result *results = run_as_onnx(call, compute_inner);
    for (int i = 0; i < optp_output_count(call); i++)
        if (optp_has_output(call, i))
            adopt_tensor(call, i, results[i].tensor);
}
