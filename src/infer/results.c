// What a call states: a shape rule's types and facts, and a kernel's tensors.
#include <math.h>
#include <string.h>

#include "graph/dim.h"
#include "infer/call.h"

int optp_output_count(const optp_call *call)
{
    return call->node->result_count;
}

bool optp_has_output(const optp_call *call, int index)
{
    return index >= 0 && index < call->node->result_count && call->node->results[index];
}

// Types

void optp_set_dtype(optp_call *call, int index, optp_dtype dtype)
{
    if (dtype < OPTP_UNDEFINED)
        optp_give_up(call, "a dtype is negative");
    if (!optp_has_output(call, index))
        return;
    call->results[index].type.kind = OPTP_TYPE_TENSOR;
    call->results[index].type.dtype = dtype;
}

static void state_dims(optp_call *call, optp_type *type, int rank, const optp_dim *dims)
{
    type->rank = OPTP_UNRANKED;
    if (rank < 0 || rank > OPTP_MAX_RANK)
        return;
    optp_dim *copy = OPTP_TEMPORARY(call, optp_dim, rank);
    for (int i = 0; i < rank; i++) {
        if (!dims[i].expr && dims[i].offset < 0)
            optp_give_up(call, "a result would have a negative length");
        if (dims[i].expr && dims[i].offset < 0)
            optp_require_at_most(call, optp_dim_of(0), dims[i]);
        copy[i] = dims[i];
    }
    type->rank = rank;
    type->dims = copy;
}

void optp_set_shape(optp_call *call, int index, int rank, const optp_dim *dims)
{
    if (!optp_has_output(call, index))
        return;
    optp_type *type = &call->results[index].type;
    *type = (optp_type){OPTP_TYPE_TENSOR, type->dtype};
    state_dims(call, type, rank, dims);
}

void optp_set_type(optp_call *call, int index, const optp_type *type)
{
    if (!optp_has_output(call, index))
        return;
    optp_type stated = {type->kind, type->dtype, .item = type->item};
    state_dims(call, &stated, type->rank, type->dims);
    if (stated.kind == OPTP_TYPE_UNKNOWN)
        return;
    // A region hands its outputs on as they are; an operand only lends its type.
    if (optp_node_region_count(call->node) && stated.rank != OPTP_UNRANKED) {
        stated.contents = type->contents;
        stated.rounded = type->rounded;
    }
    call->results[index].type = stated;
}

// False unless every dim is a constant.
static bool read_static_dims(const optp_type *type, int64_t *dims)
{
    for (int i = 0; i < type->rank; i++)
        dims[i] = type->dims[i].offset;
    return type->kind == OPTP_TYPE_TENSOR && optp_type_is_static(type);
}

void optp_set_elements(optp_call *call, int index, const optp_dim *elements)
{
    if (!optp_has_output(call, index))
        return;
    optp_type *type = &call->results[index].type;
    int64_t dims[OPTP_MAX_RANK], numbers[OPTP_MAX_CONTENTS];
    optp_dim count = optp_type_count(type);
    if (!read_static_dims(type, dims) || count.expr || count.offset > OPTP_MAX_CONTENTS ||
        !(optp_dtype_is_integer(type->dtype) || type->dtype == OPTP_BOOL))
        return;
    int constants = 0, unknowns = 0;
    for (int i = 0; i < count.offset; i++) {
        numbers[i] = elements[i].offset;
        constants += !elements[i].expr;
        unknowns += optp_dim_is_unknown(elements[i]);
    }
    if (unknowns && unknowns == count.offset)
        return;
    optp_dtype dtype = constants == count.offset ? type->dtype : OPTP_SYMBOLIC;
    optp_tensor *contents = optp_tensor_create(call->arena, dtype, type->rank, dims);
    if (dtype == OPTP_SYMBOLIC)
        memcpy(optp_tensor_data(contents), elements, optp_tensor_size(contents));
    else if (constants)
        optp_write_ints(contents, 0, constants, numbers);
    type->contents = contents;
}

// Facts

static void learn(optp_call *call, bool (*learn_relation)(optp_dim, optp_dim), optp_dim a,
                  optp_dim b)
{
    if (!call->learns || dim_level(a) > LEVEL_GRAPH || dim_level(b) > LEVEL_GRAPH)
        return;
    optp_model *model = call->node->region->model;
    int fact_count = dim_fact_count(model);
    if (!learn_relation(a, b)) {
        dim_keep_first_facts(model, fact_count);
        optp_reject(call, "its operands' shapes contradict what other nodes need");
    }
}

optp_dim optp_require_equal(optp_call *call, optp_dim a, optp_dim b)
{
    if (optp_dim_equal(a, b))
        return a;
    if (!optp_dim_is_unknown(a) && !optp_dim_is_unknown(b)) {
        if (optp_dim_differ(a, b))
            optp_reject(call, "two lengths that must be equal differ");
        learn(call, dim_learn_equal, a, b);
    }
    return dim_is_simpler(b, a) ? b : a;
}

void optp_require_at_most(optp_call *call, optp_dim a, optp_dim b)
{
    if (optp_dim_at_most(a, b))
        return;
    if (optp_dim_at_most(optp_dim_add(b, optp_dim_of(1)), a))
        optp_reject(call, "a length or an index is out of range");
    learn(call, dim_learn_at_most, a, b);
}

// What broadcasts against a length above 1 is 1, or that length.
static void require_within(optp_call *call, optp_dim dim, optp_dim longer)
{
    if (optp_dim_at_most(optp_dim_of(2), longer)) {
        optp_require_at_most(call, optp_dim_of(1), dim);
        optp_require_at_most(call, dim, longer);
    }
}

static optp_dim broadcast_axis(optp_call *call, optp_dim a, optp_dim b)
{
    if (optp_dim_is(b, 1) || optp_dim_equal(a, b))
        return a;
    if (optp_dim_is(a, 1))
        return b;
    if (dim_broadcast_needs_equal(a, b))
        return optp_require_equal(call, a, b);
    require_within(call, a, b);
    require_within(call, b, a);
    return optp_dim_broadcast(a, b);
}

void optp_broadcast(optp_call *call, int *rank, optp_dim *dims, int other_rank,
                    const optp_dim *other_dims)
{
    if (other_rank < 0 || other_rank > OPTP_MAX_RANK)
        optp_give_up(call, "a rank is unknown or too high");
    int added = other_rank - *rank;
    if (added > 0) {
        memmove(dims + added, dims, (size_t)*rank * sizeof *dims);
        for (int i = 0; i < added; i++)
            dims[i] = optp_dim_of(1);
        *rank = other_rank;
    }
    optp_dim *aligned = dims + (*rank - other_rank);
    for (int i = 0; i < other_rank; i++)
        aligned[i] = broadcast_axis(call, aligned[i], other_dims[i]);
}

// Tensors

// A kernel may loop over the other axes of an empty tensor, so those are paid for too.
static double extent_of(int rank, const int64_t *dims)
{
    double extent = 1;
    for (int i = 0; i < rank; i++)
        extent *= fmax((double)dims[i], 1);
    return extent;
}

static void spend_on_extent(optp_call *call, int rank, const int64_t *dims)
{
    double extent = extent_of(rank, dims);
    if (extent > 0x1p54)
        optp_give_up(call, "a tensor is too large");
    optp_spend(call, extent);
}

optp_tensor *optp_output_shaped(optp_call *call, int index, int rank, const int64_t *dims)
{
    if (!optp_has_output(call, index))
        return NULL;
    call_result *result = &call->results[index];
    bool is_nested = result->type.kind > OPTP_TYPE_TENSOR;
    optp_dtype dtype = is_nested ? OPTP_NESTED : result->type.dtype;
    double bits = optp_dtype_bits(dtype);
    if (!bits || rank < 0 || rank > OPTP_MAX_RANK)
        optp_give_up(call, "a result's dtype or rank is not supported");
    for (int i = 0; i < rank; i++) {
        if (dims[i] < 0)
            optp_give_up(call, "a result would have a negative length");
        bits *= (double)dims[i];
    }
    spend_on_extent(call, rank, dims);
    call_spend_bytes(call, bits / 8);
    result->tensor = result->writable = optp_tensor_create(call->arena, dtype, rank, dims);
    return result->writable;
}

static int stated_shape(optp_call *call, int index, int64_t *dims)
{
    if (!read_static_dims(&call->results[index].type, dims))
        optp_give_up(call, "a result's shape is not known");
    return call->results[index].type.rank;
}

optp_tensor *optp_output(optp_call *call, int index)
{
    if (!optp_has_output(call, index))
        return NULL;
    if (call->results[index].writable)
        return call->results[index].writable;
    int64_t dims[OPTP_MAX_RANK];
    int rank = stated_shape(call, index, dims);
    return optp_output_shaped(call, index, rank, dims);
}

void optp_set_output(optp_call *call, int index, const optp_tensor *tensor)
{
    if (optp_has_output(call, index))
        call->results[index].tensor = tensor;
}

static void compute_reshaped(optp_call *call)
{
    const optp_tensor *data = optp_input(call, 0);
    int64_t dims[OPTP_MAX_RANK];
    int rank = stated_shape(call, 0, dims);
    if (extent_of(rank, dims) > 0x1p54 ||
        !optp_dim_is(optp_type_count(&call->results[0].type), data->count))
        optp_give_up(call, "the number of elements would change");
    optp_set_output(call, 0, optp_tensor_reshaped(call->arena, data, rank, dims));
}

void call_compute(optp_call *call)
{
    const optp_node *node = call->node;
    const op_port *first = signature_output(node->op->signature, 0);
    if (first && !first->optional && !first->repeats && !optp_has_output(call, 0))
        optp_give_up(call, "the first result is missing");
    for (int i = 0; i < node->operand_count; i++) {
        const optp_tensor *operand = call->inputs[i] ? optp_input(call, i) : NULL;
        if (operand && !operand->count)
            spend_on_extent(call, operand->rank, operand->dims);
    }
    if (node->op->behaviour->compute)
        node->op->behaviour->compute(call);
    else if (optp_has_output(call, 0))
        compute_reshaped(call);
    for (int i = 0; i < node->result_count; i++) {
        if (!node->results[i] || call->results[i].tensor)
            continue;
        if (optp_output(call, i)->count)
            optp_give_up(call, "the kernel does not compute one of the results");
    }
}

bool call_may_round(const optp_call *call)
{
    const optp_node *node = call->node;
    if (node->op->traits & OPTP_EXACT || only_moves_data(node->op) ||
        (optp_node_region_count(node) && !*node->op->domain))
        return false;
    for (int i = 0; i < node->operand_count; i++)
        if (call->inputs[i] && optp_dtype_is_float(call->inputs[i]->dtype))
            return true;
    for (int i = 0; i < node->result_count; i++)
        if (call->results[i].tensor && optp_dtype_is_float(call->results[i].tensor->dtype))
            return true;
    return false;
}
