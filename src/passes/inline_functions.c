// Replaces each call of a model's own function with a copy of its body, which is what a runtime
// does too. A call stays if its body means another version of some op than the model does.
#include <string.h>

#include "optpipe/pass.h"

// Estimates, in bytes, what inlining would add to the file. Weights and Constant nodes count once
// however often they are copied, since the copies are merged again.
typedef struct {
    optp_arena *arena;
    optp_map *body_sizes;
    double definitions;
} estimate;

static double region_size(estimate *e, const optp_region *region, bool expand);

static double body_size(estimate *e, const optp_region *body)
{
    double **size = (double **)optp_map_slot(e->body_sizes, &body, sizeof(void *));
    if (!*size) {
        *size = OPTP_NEW(e->arena, double, 1);
        **size = region_size(e, body, true);
        e->definitions += region_size(e, body, false);
    }
    return **size;
}

static double name_size(const optp_value *value)
{
    enum { FRAME_AND_SUFFIX = 6 };
    return value ? (double)strlen(optp_value_name(value)) + FRAME_AND_SUFFIX : 0;
}

static double node_size(estimate *e, const optp_node *node, bool expand)
{
    enum { FRAME = 24, ATTRIBUTE = 24, CALL = 4 };
    // A call counts too, since it takes time to inline even if it leaves nothing.
    if (expand && optp_node_callee(node))
        return CALL + body_size(e, optp_node_callee(node));
    double size = FRAME + (double)strlen(optp_node_name(node));
    for (int i = 0; i < optp_node_attribute_count(node); i++) {
        const optp_tensor *tensor = optp_attribute_tensor(optp_node_attribute_at(node, i));
        bool is_copied = tensor && !optp_node_is(node, "Constant");
        size += is_copied && tensor->count > 16 ? (double)optp_tensor_size(tensor) : ATTRIBUTE;
    }
    for (int i = 0; i < optp_node_operand_count(node); i++)
        size += name_size(optp_node_operand(node, i));
    for (int i = 0; i < optp_node_result_count(node); i++)
        size += name_size(optp_node_result(node, i));
    for (int i = 0; i < optp_node_region_count(node); i++)
        size += region_size(e, optp_node_region_at(node, i), expand);
    return size;
}

static double region_size(estimate *e, const optp_region *region, bool expand)
{
    double size = 0;
    for (const optp_node *node = optp_region_first_node(region); node; node = optp_node_next(node))
        size += node_size(e, node, expand);
    return size;
}

// Decided for all calls at once, so that a second run decides alike.
static bool fits(optp_rewriter *rw)
{
    optp_model *model = optp_rewriter_model(rw);
    estimate e = {optp_pass_arena(rw), optp_map_create(optp_pass_arena(rw))};
    double growth = 0;
    OPTP_EACH_NODE (node, model)
        if (optp_node_callee(node))
            growth += node_size(&e, node, true) - node_size(&e, node, false);
    return growth - e.definitions <=
           optp_option(rw, "max_growth_bytes") + optp_weight_bytes(model) / 100;
}

static bool inline_call(optp_rewriter *rw, optp_node *call, optp_region *body)
{
    optp_begin(rw, call);
    int input_count = optp_region_input_count(body), output_count = optp_region_output_count(body);
    optp_value **inputs = OPTP_NEW(optp_scratch(rw), optp_value *, input_count);
    optp_value **outputs = OPTP_NEW(optp_scratch(rw), optp_value *, output_count);
    for (int i = 0; i < input_count; i++)
        inputs[i] = optp_node_operand(call, i);
    optp_inline(rw, body, inputs, outputs);
    for (int i = 0; i < output_count; i++)
        optp_replace(rw, optp_node_result(call, i), outputs[i]);
    optp_erase(rw, call);
    optp_allow_growth(rw);
    return optp_commit(rw);
}

static void inline_functions(optp_rewriter *rw)
{
    optp_model *model = optp_rewriter_model(rw);
    if (!fits(rw)) {
        optp_log(optp_model_context(model), OPTP_LOG_NOTICE,
                 "functions are kept, since inlining them would make the file grow; see "
                 "max_growth_bytes of inline-functions");
        return;
    }
    // Each sweep inlines one level of calls.
    for (bool changed = true; changed;) {
        changed = false;
        OPTP_EACH_NODE (node, model)
            if (optp_node_callee(node))
                changed |= inline_call(rw, node, optp_node_callee(node));
    }
    optp_drop_unused_definitions(rw);
}

OPTP_PASS(inline_functions, .name = "inline-functions", .version = 1,
          .description = "Replaces calls of the model's own functions with their bodies.",
          .run = inline_functions,
          .options = OPTP_OPTIONS({"max_growth_bytes", OPTP_OPTION_INT, 900000,
                                   "what inlining may add to the file, beyond 1% of its weights"}),
          .flags = OPTP_KEEPS_BITS | OPTP_IGNORES_TYPES | OPTP_REWRITES_QUANTIZED);
