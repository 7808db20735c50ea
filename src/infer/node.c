// Inferring the results of one node.
#include "infer/sweep.h"

// Each unknown dim gets the symbol of its own axis, so that what follows can relate to it.
static const optp_type *type_for(const place *at, const optp_value *value, optp_type type,
                                 int level)
{
    for (int i = 0; i < type.rank; i++) {
        if (!optp_dim_is_unknown(type.dims[i]))
            continue;
        if (type.kind != OPTP_TYPE_TENSOR) {
            type.rank = OPTP_UNRANKED;
            break;
        }
        type = *type_copy(at->state->passing, &type);
        ((optp_dim *)type.dims)[i] =
            dim_resolved(dim_anonymous(at->state->model, value->id, i, level));
    }
    return type_kept(at->state, &type);
}

void infer_input(const place *at, optp_value *input, const optp_type *type)
{
    input->type = type_for(at, input, *type, at->level == LEVEL_GRAPH ? LEVEL_INPUT : at->level);
}

void infer_from_declared_inputs(const place *at, optp_region *region, bool shapes)
{
    for (int i = 0; i < region->input_count; i++) {
        optp_value *input = region->inputs[i];
        optp_type type = believed_type(at, input->label.declared, shapes);
        for (int axis = 0; at->state->may_resize && !input->label.is_fixed && axis < type.rank;
             axis++)
            ((optp_dim *)type.dims)[axis] = optp_dim_unknown();
        if (type.kind == OPTP_TYPE_UNKNOWN && input->tensor)
            type = (optp_type){OPTP_TYPE_TENSOR, input->tensor->dtype, OPTP_UNRANKED};
        infer_input(at, input, &type);
    }
    EACH_NODE_IN (node, region) {
        node->stale = false;
        infer_results(at, node, false);
    }
}

static bool has_shape_rule(const optp_op *op)
{
    return op->function || (op->behaviour && op->behaviour->infer);
}

bool optp_value_is_taken_as_declared(const optp_value *value)
{
    return value->producer && !has_shape_rule(value->producer->op);
}

// Where nothing can be inferred, the file is believed; elsewhere, only on a dtype that is missing.
static void fill_from_declaration(optp_call *call, int index, bool has_rule)
{
    optp_type *stated = &call->results[index].type;
    if (has_rule && (stated->dtype != OPTP_UNDEFINED || stated->item))
        return;
    const place *at = call->place;
    bool shapes = !has_rule && !at->state->model->inputs_overridden && !at->state->may_resize;
    optp_type declared = believed_type(at, declaration_of(call->node->results[index]), shapes);
    *stated = *merged_type(call->arena, stated, &declared);
}

static void apply_rule(optp_call *call)
{
    const optp_op *op = call->node->op;
    if (op->function) {
        infer_function_call(call);
    } else if (op->signature) {
        call_apply_signature(call, false);
        if (op->behaviour && op->behaviour->infer)
            op->behaviour->infer(call);
    }
}

static void state_results(optp_call *call, bool bound)
{
    const optp_node *node = call->node;
    for (int i = 0; i < node->operand_count; i++)
        if (node->operands[i].value)
            call->inputs[i] = optp_value_type(node->operands[i].value);
    // A runtime is free to skip a node that nothing reads.
    call->learns = call->place->always_runs && optp_node_is_read(node);

    bool has_rule = has_shape_rule(node->op);
    bool finished = bound && call_attempt(call, apply_rule);
    inference *state = call->place->state;
    if (call->rejected && call->learns && !state->rejected) {
        state->rejected = true;
        state->first_failure = node;
        state->failure_reason = optp_format(state->types, "%s", call->failure);
    }
    if (call->rejected)
        state->last_rejected = node;
    if (node->attribute_count)
        infer_remaining_regions(call, finished, has_rule);
    if (finished && !node->op->function)
        infer_contents(call);
    for (int i = 0; i < node->result_count; i++)
        if (node->results[i])
            fill_from_declaration(call, i, has_rule);
}

bool infer_results(const place *at, optp_node *node, bool refine)
{
    if (node->result_count == 1 && node->results[0] && node->results[0]->tensor)
        return false;
    optp_arena *arena = at->state->passing;
    arena_mark before = arena_here(arena);
    const optp_node *bound = node_bound_to(arena, node, at->caller);
    optp_budget budget = {.steps = 1e7, .bytes = 64e6};
    optp_call call;
    call_begin(&call, bound ? bound : node, arena, &budget);
    call.place = at;
    state_results(&call, bound);

    bool changed = false;
    for (int i = 0; i < node->result_count; i++) {
        optp_value *result = node->results[i];
        if (!result)
            continue;
        const optp_type *type = type_for(at, result, call.results[i].type, at->level);
        if (refine)
            type = merged_type(at->state->types, result->type, type);
        changed |= type != result->type;
        result->type = type;
    }
    call_end(&call);
    arena_rewind(arena, before);
    return changed;
}
