// Working out the elements of small results by running the op's own kernel: on numbers if the
// operands are constant, and on symbolic dims if the op only moves elements about.
#include "infer/sweep.h"

static bool is_small(const optp_type *type)
{
    if (type->kind != OPTP_TYPE_TENSOR || !optp_type_is_static(type))
        return false;
    optp_dim count = optp_type_count(type);
    return !count.expr && count.offset <= OPTP_MAX_CONTENTS;
}

static bool is_small_constant(const optp_type *type)
{
    return type->contents && type->contents->count <= OPTP_MAX_CONTENTS && optp_type_constant(type);
}

static bool all_operands_are_small_constants(const optp_call *call)
{
    for (int i = 0; i < call->node->operand_count; i++)
        if (call->inputs[i] && !is_small_constant(call->inputs[i]))
            return false;
    return true;
}

static void compute_constants(optp_call *call)
{
    for (int i = 0; i < call->node->result_count; i++) {
        const optp_type *type = &call->results[i].type;
        if (type->kind != OPTP_TYPE_TENSOR || (optp_type_is_static(type) && !is_small(type)))
            return;
    }
    call_compute(call);
    bool rounded = call_may_round(call);
    for (int i = 0; i < call->node->result_count; i++) {
        const optp_tensor *tensor = call->results[i].tensor;
        if (!tensor || tensor->rank > OPTP_MAX_RANK)
            continue;
        optp_dim dims[OPTP_MAX_RANK];
        for (int axis = 0; axis < tensor->rank; axis++)
            dims[axis] = optp_dim_of(tensor->dims[axis]);
        optp_set_dtype(call, i, tensor->dtype);
        optp_set_shape(call, i, tensor->rank, dims);
        call->results[i].type.contents = tensor->count <= OPTP_MAX_CONTENTS ? tensor : NULL;
        call->results[i].type.rounded = rounded;
    }
}

static bool can_move_symbols(const optp_call *call)
{
    optp_dtype dtype = call->results[0].type.dtype;
    if (!only_moves_data(call->node->op) || !(optp_dtype_is_integer(dtype) || dtype == OPTP_BOOL))
        return false;
    bool has_contents = false;
    for (int i = 0; i < call->node->operand_count; i++) {
        const optp_type *type = call->inputs[i];
        bool is_data = call_shares_dtype(call, i, 0);
        if (type && !(is_data ? is_small(type) : is_small_constant(type)))
            return false;
        has_contents |= is_data && type->contents;
    }
    for (int i = 0; i < call->node->result_count; i++)
        if (call->results[i].type.dtype != dtype || !is_small(&call->results[i].type))
            return false;
    return has_contents;
}

static const optp_type *as_symbolic(optp_call *call, const optp_type *type)
{
    optp_type *symbolic = OPTP_TEMPORARY(call, optp_type, 1);
    *symbolic = *type;
    symbolic->dtype = OPTP_SYMBOLIC;
    if (type->contents && type->contents->dtype == OPTP_SYMBOLIC)
        return symbolic;
    int64_t dims[OPTP_MAX_RANK];
    for (int i = 0; i < type->rank; i++)
        dims[i] = type->dims[i].offset;
    optp_tensor *contents = optp_tensor_create(call->arena, OPTP_SYMBOLIC, type->rank, dims);
    optp_dim *elements = optp_tensor_data(contents);
    for (int i = 0; i < contents->count; i++)
        elements[i] = optp_type_element(type, i);
    symbolic->contents = contents;
    return symbolic;
}

static void compute_on_symbols(optp_call *call)
{
    for (int i = 0; i < call->node->operand_count; i++)
        if (call_shares_dtype(call, i, 0))
            call->inputs[i] = as_symbolic(call, call->inputs[i]);
    call_compute(call);
}

static void move_symbols(optp_call *call)
{
    int count = call->node->result_count;
    optp_dtype dtype = call->results[0].type.dtype;
    for (int i = 0; i < count; i++)
        call->results[i].type.dtype = OPTP_SYMBOLIC;
    bool moved = call_attempt(call, compute_on_symbols);
    for (int i = 0; i < count; i++) {
        call_result *result = &call->results[i];
        result->type.dtype = dtype;
        if (moved && result->tensor && result->tensor->dtype == OPTP_SYMBOLIC &&
            optp_dim_is(optp_type_count(&result->type), result->tensor->count))
            optp_set_elements(call, i, optp_tensor_bytes(result->tensor));
    }
}

void infer_contents(optp_call *call)
{
    const optp_node *node = call->node;
    bool has_contents = !node->operand_count, rounded = false;
    for (int i = 0; i < node->operand_count; i++)
        if (call->inputs[i] && call->inputs[i]->contents) {
            has_contents |= call->inputs[i]->contents->count <= OPTP_MAX_CONTENTS;
            rounded |= call->inputs[i]->rounded;
        }
    if (!has_contents || !node->result_count || !has_kernel(node->op))
        return;

    *call->budget = (optp_budget){.steps = 1e5, .bytes = 1e5};
    if (!call->results[0].type.contents && !optp_node_region_count(node)) {
        if (all_operands_are_small_constants(call) && optp_node_is_pure(node))
            call_attempt(call, compute_constants);
        else if (can_move_symbols(call))
            move_symbols(call);
    }
    for (int i = 0; i < node->result_count; i++)
        call->results[i].type.rounded |= rounded && call->results[i].type.contents;
}
