// Inferring through regions and function bodies. A symbol made inside one stands for a length in
// one iteration or one call, so none is let out.
#include "infer/sweep.h"

static const optp_type nothing_known = {.rank = OPTP_UNRANKED};

static void forget_types(const optp_region *region)
{
    for (int i = 0; i < region->input_count; i++)
        region->inputs[i]->type = NULL;
    EACH_NODE_IN (node, region) {
        for (int i = 0; i < node->result_count; i++)
            if (node->results[i] && !node->results[i]->tensor)
                node->results[i]->type = NULL;
        for (int i = 0; i < node->attribute_count; i++)
            for (int j = 0; j < node->attributes[i].region_count; j++)
                forget_types(node->attributes[i].regions[j]);
    }
}

// Loops within loops, and functions that call others twice, would take exponential time.
static bool can_afford(const place *at, const optp_region *region)
{
    int64_t *work = &at->state->nested_work;
    if (*work < 0 || at->level >= MAX_NESTING)
        return false;
    *work -= 1 + region->input_count + region->sink.operand_count;
    EACH_NODE_IN (node, region)
        *work -= 1 + (node->operand_count + node->result_count) / 4;
    return true;
}

static place place_within(const place *outer)
{
    return (place){outer->state, outer->caller, outer->level + 1};
}

static const optp_type *const *infer_outputs(optp_call *call, const place *inner,
                                             optp_region *region, const optp_type *const *inputs,
                                             int input_count)
{
    if (!can_afford(call->place, region))
        optp_give_up(call, "regions and calls expand too far");
    for (int i = 0; i < region->input_count; i++)
        infer_input(inner, region->inputs[i],
                    i < input_count && inputs[i] ? inputs[i] : &nothing_known);
    EACH_NODE_IN (node, region)
        infer_results(inner, node, false);

    const optp_type **outputs =
        OPTP_NEW(call->arena, const optp_type *, region->sink.operand_count);
    for (int i = 0; i < region->sink.operand_count; i++) {
        const optp_value *output = optp_region_output(region, i);
        outputs[i] = output ? type_below_level(call->arena, optp_value_type(output), inner->level)
                            : &nothing_known;
    }
    return outputs;
}

const optp_type *const *optp_infer_region(optp_call *call, optp_region *region,
                                          const optp_type *const *inputs)
{
    if (!call->place || !region)
        optp_give_up(call, "a region cannot be inferred");
    if (call->inferred_regions[0] != region) {
        call->inferred_regions[1] = call->inferred_regions[0];
        call->inferred_regions[0] = region;
    }
    place inner = place_within(call->place);
    return infer_outputs(call, &inner, region, inputs, region->input_count);
}

void infer_function_call(optp_call *call)
{
    const optp_node *node = call->node;
    optp_region *body = node->op->function->body;
    place inner = {call->place->state, node, call->place->level + 1, call->learns};
    const optp_type *const *outputs =
        infer_outputs(call, &inner, body, call->inputs, node->operand_count);
    for (int i = 0; i < node->result_count && i < body->sink.operand_count; i++) {
        optp_type *type = &call->results[i].type;
        *type = *outputs[i];
        type->notes = NULL;
        if (type->contents && type->contents->count > OPTP_MAX_CONTENTS)
            type->contents = NULL;
    }
    forget_types(body);
}

void infer_remaining_regions(optp_call *call, bool rule_finished, bool has_rule)
{
    const optp_node *node = call->node;
    for (int i = 0; i < node->attribute_count; i++)
        for (int j = 0; j < node->attributes[i].region_count; j++) {
            optp_region *region = node->attributes[i].regions[j];
            if (rule_finished &&
                (region == call->inferred_regions[0] || region == call->inferred_regions[1]))
                continue;
            place inner = place_within(call->place);
            bool shapes = !has_rule && !inner.state->model->inputs_overridden;
            if (can_afford(call->place, region))
                infer_from_declared_inputs(&inner, region, shapes);
            else
                forget_types(region);
        }
}
