// The faults that would stop a runtime, beyond those that the verifier finds.
#include "base/text.h"
#include "infer/infer.h"
#include "optpipe/inspect.h"

// Exporters wrote these before the standard had them, or in its trials, and runtimes load them.
static bool is_early_op(const char *type)
{
    static const char *const early[] = {"Affine",
                                        "Crop",
                                        "DynamicSlice",
                                        "ImageScaler",
                                        "LayerNormalization",
                                        "MeanVarianceNormalization",
                                        "ParametricSoftplus",
                                        "Scale",
                                        "ScaledTanh",
                                        "ThresholdedRelu"};
    return names_contain(&(optp_list){(void **)early, OPTP_COUNT(early)}, type);
}

static void require_known_op(optp_model *model, const optp_node *node)
{
    const optp_op *op = node->op;
    bool is_standard = !*op->domain || same(op->domain, "ai.onnx");
    // Where the opset is newer than the registry, no op is known, and nothing can be said.
    if (is_standard && !op->signature && !op->function && !is_early_op(op->type) &&
        model_op_named(model, "Identity")->signature)
        fail(model->context, OPTP_BAD_MODEL, "%s is no op of opset %d",
             node_describe(scratch(model->context), node), optp_model_opset(model, ""));
}

static void require_dtypes(optp_context *context, const optp_node *node)
{
    const optp_value *first_typed = NULL;
    const char *variable = NULL;
    for (int i = 0; node->op->signature && i < node->operand_count; i++) {
        const optp_value *value = node->operands[i].value;
        const optp_type *type = optp_value_type(value);
        const op_port *port = signature_input(node->op->signature, i);
        if (!port || type->kind != OPTP_TYPE_TENSOR || !optp_dtype_name(type->dtype) ||
            !type->dtype)
            continue;
        if (!(port->types & DTYPE_BIT(type->dtype)))
            fail(context, OPTP_BAD_MODEL, "%s does not take %s for '%s'",
                 node_describe(scratch(context), node), optp_dtype_name(type->dtype), port->name);
        if (!first_typed) {
            first_typed = value;
            variable = port->variable;
        } else if (variable && port->variable == variable && !node->first_region &&
                   type->dtype != first_typed->type->dtype) {
            fail(context, OPTP_BAD_MODEL, "%s mixes %s with %s",
                 node_describe(scratch(context), node), optp_dtype_name(first_typed->type->dtype),
                 optp_dtype_name(type->dtype));
        }
    }
}

static OPTP_NORETURN void fail_on_shapes(optp_context *context, const optp_node *node,
                                         const char *reason)
{
    enum { MOST_SHOWN = 8 };
    string_builder types = {.arena = scratch(context)};
    for (int i = 0; i < node->operand_count && i < MOST_SHOWN; i++)
        if (node->operands[i].value)
            string_printf(&types, "%s%s", types.size ? ", " : " on ",
                          optp_type_text(types.arena, optp_value_type(node->operands[i].value)));
    fail(context, OPTP_BAD_MODEL, "%s cannot run%s: %s", node_describe(types.arena, node),
         string_text(&types), reason);
}

bool optp_model_validate(optp_model *model)
{
    ENTER_API(optp_model_context(model), false);
    optp_model_verify(model);
    infer_model(model, true);
    if (!optp_model_is_tflite(model)) {
        OPTP_EACH_NODE (node, model) {
            require_known_op(model, node);
            require_dtypes(model->context, node);
        }
    }
    const char *reason;
    const optp_node *failing = infer_first_failure(model, &reason);
    if (failing)
        fail_on_shapes(model->context, failing, reason);
    return true;
}
