// Raising a model's opset: every node is checked first, and only then is any moved.
#include <strings.h>

#include "base/text.h"
#include "infer/infer.h"
#include "opset/move.h"
#include "optpipe/opset.h"
#include "pipeline/pipeline.h"
#include "target/target.h"

// Before it, ops broadcast by attributes and had test modes.
enum { OLDEST_OPSET = 7 };

typedef struct {
    optp_model *model;
    const optp_target *target;
    int opset;
} raising;

// The op after its next checkpoint, or NULL if it has none up to the new opset.
static const optp_op *next_op(const raising *r, const optp_op *op, const opset_step **step)
{
    for (int i = 0; i < op->family->version_count; i++) {
        opset_import at = {"", op->family->versions[i].checkpoint->version};
        if (at.version <= op->version || at.version > r->opset)
            continue;
        *step = opset_step_for(op->type, at.version);
        return model_op(r->model, &(opset_imports){&at, 1}, "",
                        (*step)->successor ? (*step)->successor : op->type, "");
    }
    return NULL;
}

// The operand that an attribute becomes at the checkpoint of `next`, or -1.
static int operand_for(const char *attribute, const optp_op *op, const optp_op *next)
{
    if (!signature_attribute(op->signature, attribute) ||
        signature_attribute(next->signature, attribute))
        return -1;
    const char *name = same(attribute, "value") ? "constant_value" : attribute;
    for (int i = 0; i < next->signature->input_count; i++)
        if (strcasecmp(next->signature->inputs[i].name, name) == 0)
            return i;
    return -1;
}

static bool shares_dtype_with_data(const optp_op *op, int operand)
{
    const op_port *ports = op->signature->inputs;
    return ports[operand].variable && ports[operand].variable == ports[0].variable;
}

static optp_dtype data_dtype(const optp_node *node)
{
    const optp_type *type = optp_value_type(optp_node_operand(node, 0));
    return type->kind == OPTP_TYPE_TENSOR && type->dtype < OPTP_DTYPE_COUNT ? type->dtype
                                                                            : OPTP_UNDEFINED;
}

static const char *checkpoint_obstacle(const raising *r, const optp_node *node, const optp_op *op,
                                       const optp_op *next, const opset_step *step)
{
    enum { FIRST_CAST_LIKE = 15 };
    optp_dtype dtype = data_dtype(node);
    if (!next->signature)
        return "the op was removed";
    if (next->version <= OLDEST_OPSET)
        return "ops are moved only from their form in opset 7 on";
    if (dtype &&
        (op->signature->inputs[0].types & ~next->signature->inputs[0].types & DTYPE_BIT(dtype)))
        return optp_format(scratch(r->model->context), "it no longer takes %s",
                           optp_dtype_name(dtype));
    for (int i = 0; i < node->attribute_count; i++) {
        const optp_attribute *attribute = &node->attributes[i];
        int operand = operand_for(attribute->name, op, next);
        if ((operand >= 0 || step->take) && attribute->reference)
            return "it takes an attribute from the caller of its function";
        if (operand >= 0 && !optp_attribute_tensor(attribute))
            return "an attribute has no value";
        if (operand >= 0 && shares_dtype_with_data(next, operand) && !dtype &&
            r->opset < FIRST_CAST_LIKE)
            return "its dtype is not known";
    }
    return step->obstacle ? step->obstacle(node) : NULL;
}

static const optp_op *op_at_new_opset(const raising *r, const optp_op *op)
{
    opset_import import = {"", r->opset};
    return model_op(r->model, &(opset_imports){&import, 1}, "", op->type, op->overload);
}

// ONNX Runtime had it in the standard domain, with the same meaning, before the standard did.
static bool is_early_layer_norm(const optp_op *op)
{
    return !op->family && !op->function && same(op->type, "LayerNormalization");
}

// Why a node of the standard domain cannot be moved, as the end of a sentence; or NULL.
static const char *obstacle_of(const raising *r, const optp_node *node)
{
    optp_context *context = r->model->context;
    optp_arena *arena = scratch(context);
    const optp_op *op = node->op;
    if (op->function)
        return op_at_new_opset(r, op)->function ? NULL : ": an op has the name of its function";
    if (!op->family)
        return is_early_layer_norm(op) ? NULL : ": the model's opset has no such op";
    const char *detail, *fault = node_signature_fault(node, &detail);
    if (fault)
        return optp_format(arena, ": it %s%s%s", fault, *detail ? " " : "", detail);
    const opset_step *step;
    for (const optp_op *next; (next = next_op(r, op, &step)); op = next)
        if ((fault = checkpoint_obstacle(r, node, op, next, step)))
            return optp_format(arena, ", past checkpoint %s %d: %s", op->name, next->version,
                               fault);
    const optp_target *target = target_or_default(context, r->target);
    if (optp_target_has_node(target, node) &&
        !target_has_op_at(target, op, OPTP_UNDEFINED, r->opset))
        return optp_format(arena, ": the target '%s' does not have %s %d there", target->name,
                           op->name, op->version);
    return NULL;
}

// The first node within a root region that cannot be moved, in a sentence; or NULL.
static const char *first_obstacle(const raising *r, const optp_region *region,
                                  const opset_imports *imports)
{
    optp_arena *arena = scratch(r->model->context);
    int opset = imports_version(imports, "");
    if (opset > r->opset)
        return optp_format(arena, "cannot move down from opset %d to %d; opsets are only raised",
                           opset, r->opset);
    for (const optp_node *node = optp_region_first_node(region); node; node = node_walk(node)) {
        const char *obstacle = *canonical_domain(node->op->domain) ? NULL : obstacle_of(r, node);
        if (obstacle)
            return optp_format(arena, "cannot move %s to opset %d%s", node_describe(arena, node),
                               r->opset, obstacle);
    }
    return NULL;
}

static const char *obstacle_in_functions(const raising *r)
{
    const char *obstacle = NULL;
    for (int i = 0; !obstacle && i < r->model->functions.count; i++) {
        const function *defined = r->model->functions.items[i];
        obstacle = first_obstacle(r, defined->body, &defined->imports);
    }
    return obstacle;
}

static void inline_functions(optp_model *model)
{
    optp_pipeline *pipeline = optp_pipeline_create(model->context);
    arena_move(pipeline->arena, scratch(model->context));
    optp_pipeline_add_named(pipeline, "inline-functions");
    optp_pipeline_run(pipeline, model);
}

static void require_no_obstacle(const raising *r)
{
    optp_model *model = r->model;
    if (optp_model_opset(model, "") <= r->opset && obstacle_in_functions(r))
        inline_functions(model);
    infer_model(model, false);
    const char *obstacle = first_obstacle(r, optp_model_graph(model), &model->imports);
    if (obstacle || (obstacle = obstacle_in_functions(r)))
        fail(model->context, OPTP_VERSION_MISMATCH, "%s", obstacle);
}

static optp_value *operand_from(move *m, const optp_tensor *attribute, const optp_op *next,
                                int operand)
{
    optp_dtype dtype = data_dtype(m->node);
    if (same(next->type, "TopK"))
        attribute = optp_tensor_reshaped(m->arena, attribute, 1, &attribute->count);
    if (!shares_dtype_with_data(next, operand))
        return add_constant(m, attribute);
    return dtype ? add_constant(m, optp_tensor_converted(m->arena, attribute, dtype))
                 : add_value(m, "CastLike", add_constant(m, attribute),
                             optp_node_operand(m->node, 0));
}

static void turn_attributes_into_operands(move *m, const optp_op *next)
{
    optp_node *node = m->node;
    for (int i = 0; i < node->attribute_count;) {
        const optp_attribute *attribute = &node->attributes[i];
        int operand = operand_for(attribute->name, node->op, next);
        if (operand < 0) {
            i++;
            continue;
        }
        // An empty list meant the same as none.
        if (attribute->tensor->count || !next->signature->inputs[operand].optional)
            put_operand(node, operand, operand_from(m, attribute->tensor, next, operand));
        drop_attribute(node, attribute->name);
    }
}

static void move_node(const raising *r, move *m)
{
    optp_node *node = m->node;
    const opset_step *step = opset_step_for(node->op->type, EVERY_MOVE);
    if (node->op->family && step->take)
        step->take(m);
    for (const optp_op *next; node->op->family && (next = next_op(r, node->op, &step));
         node->op = next) {
        if (step->take)
            step->take(m);
        turn_attributes_into_operands(m, next);
    }
    // Equal ops are one record, so that passes can compare them by address.
    node->op = model_op(r->model, m->imports, node->op->domain, node->op->type, node->op->overload);
}

static void move_region(const raising *r, optp_region *region, opset_imports *imports)
{
    for (int i = 0; i < imports->count; i++)
        if (!*canonical_domain(imports->items[i].domain))
            imports->items[i].version = r->opset;
    optp_arena *arena = optp_arena_create(scratch(r->model->context));
    for (optp_node *node = optp_region_first_node(region); node; node = node_walk(node)) {
        arena_reset(arena);
        if (!*canonical_domain(node->op->domain))
            move_node(r, &(move){node, arena, imports, r->opset});
    }
}

bool optp_model_raise_opset(optp_model *model, int opset, const optp_target *target)
{
    ENTER_API(optp_model_context(model), false);
    int newest = domain_newest_version(model->context, "");
    if (opset < OLDEST_OPSET || opset > newest)
        fail(model->context, OPTP_BAD_CONFIG, "cannot move to opset %d: choose one from %d to %d",
             opset, OLDEST_OPSET, newest);
    if (opset == optp_model_opset(model, ""))
        return true;
    if (!optp_model_opset(model, "") && !optp_model_opset(model, "ai.onnx.ml"))
        fail(model->context, OPTP_VERSION_MISMATCH,
             "cannot move to opset %d: the model does not use ONNX's standard ops", opset);

    raising r = {model, target, opset};
    require_no_obstacle(&r);
    if (!optp_model_opset(model, ""))
        optp_model_import(model, "", opset);
    model->touched = true;
    move_region(&r, optp_model_graph(model), &model->imports);
    for (int i = 0; i < model->functions.count; i++) {
        function *defined = model->functions.items[i];
        move_region(&r, defined->body, &defined->imports);
    }
    if (model->ir_version < ir_version_for_opset(opset))
        model->ir_version = ir_version_for_opset(opset);
    return true;
}
