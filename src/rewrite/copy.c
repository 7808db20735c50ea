// Staging copies of nodes and regions, for inlining and for narrowing a region's interface.
#include "base/file.h"
#include "base/text.h"
#include "infer/infer.h"
#include "rewrite/rewriter.h"

typedef struct {
    optp_rewriter *rw;
    optp_map *copies;      // of values
    const optp_node *call; // whose attributes references stand for; NULL outside a function
} copier;

// Stands for an argument that a call leaves out.
static const char left_out;

static void map_value(copier *c, const optp_value *original, const optp_value *copy)
{
    *optp_map_slot(c->copies, &original, sizeof(void *)) = copy ? (void *)copy : (void *)&left_out;
}

static optp_value *mapped(const copier *c, optp_value *original)
{
    void *copy = optp_map_get(c->copies, &original, sizeof(void *));
    return copy == &left_out ? NULL : copy ? copy : original;
}

// A function has imports of its own, under which an op must mean what it does in the model.
static const optp_op *op_in_model(copier *c, const optp_op *op)
{
    optp_model *model = c->rw->model;
    if (!c->call)
        return op;
    int own = imports_version(&c->call->op->function->imports, op->domain);
    if (own > 0 && !optp_model_opset(model, op->domain))
        optp_model_import(model, op->domain, own);
    const optp_op *there = model_op(model, &model->imports, op->domain, op->type, op->overload);
    bool is_known = op->family || op->function;
    if (there->version != op->version || (!is_known && own != optp_model_opset(model, op->domain)))
        optp_decline(c->rw, optp_format(c->rw->scratch,
                                        "the function uses another version of %s than the model",
                                        op->name));
    return there;
}

// What a reference stands for: the call's attribute, the function's default, or nothing.
static const optp_attribute *referred(const copier *c, const char *name)
{
    const optp_attribute *given = optp_node_attribute(c->call, name);
    const function *callee = c->call->op->function;
    for (int i = 0; !given && i < callee->parameter_count; i++)
        if (callee->parameters[i].kind && same(callee->parameters[i].name, name))
            given = &callee->parameters[i];
    return given;
}

static optp_node *copy_node(copier *c, const optp_node *node, optp_region *into);

static void copy_region(copier *c, const optp_region *region, optp_region *copy,
                        const optp_region_trim *trim)
{
    copy->name = region->name;
    copy->extras = region->extras;
    copy->sink.linked = false;
    for (int i = 0; i < region->input_count; i++) {
        const optp_value *input = region->inputs[i];
        if (trim && trim->drop_input && trim->drop_input[i]) {
            map_value(c, input,
                      trim->input_values
                          ? settle(c->rw, trim->input_values[i], optp_value_type(input)->dtype)
                          : NULL);
            continue;
        }
        if (input->tensor)
            optp_decline(c->rw, "an input of a subgraph has a default");
        optp_value *kept = region_add_input(copy, "");
        kept->label = input->label;
        map_value(c, input, kept);
    }
    EACH_NODE_IN (node, region) {
        if (c->rw->edits.declined)
            return;
        node_insert(copy_node(c, node, copy), &copy->sink);
    }
    for (int i = 0; i < region->sink.operand_count; i++)
        if (!(trim && trim->drop_output && trim->drop_output[i]))
            region_add_output(copy, region->output_labels[i],
                              mapped(c, optp_region_output(region, i)));
}

static void copy_attribute_with(copier *c, optp_node *to, const optp_attribute *attribute,
                                const optp_region_trim *trim)
{
    const optp_attribute *source =
        attribute->reference && c->call ? referred(c, attribute->reference) : attribute;
    if (!source)
        return;
    optp_attribute *copy = node_add_attribute(to, attribute->name, source->kind);
    *copy = *source;
    copy->name = attribute->name;
    copy->regions = NULL;
    copy->region_count = 0;
    if (source->region_count && to->region->depth == MAX_REGION_DEPTH) {
        optp_decline(c->rw, "subgraphs would nest too deeply");
        return;
    }
    for (int i = 0; i < source->region_count; i++)
        copy_region(c, source->regions[i], attribute_add_region(to, copy), trim);
}

void copy_attribute(optp_rewriter *rw, optp_node *to, const optp_attribute *attribute)
{
    copier c = {rw, attribute->region_count ? optp_map_create(rw->scratch) : NULL};
    if (signature_attribute(to->op->signature, attribute->name))
        copy_attribute_with(&c, to, attribute, NULL);
    else
        optp_decline(rw, optp_format(rw->scratch, "%s has no attribute '%s'", to->op->name,
                                     attribute->name));
}

static void copy_details(copier *c, optp_node *copy, const optp_node *node,
                         const optp_region_trim *trim)
{
    copy->name = node->name;
    copy->is_copy = true;
    copy->extras = node->extras;
    for (int i = 0; i < node->attribute_count; i++)
        copy_attribute_with(c, copy, &node->attributes[i], trim);
    node_expose_constant(copy);
}

static double bytes_of_copy(const optp_node *node)
{
    enum { NODE = 64 };
    double bytes = NODE + (double)(strlen(node->op->name) + node->extras.size);
    for (int i = 0; i < node->operand_count; i++)
        bytes += node->operands[i].value ? (double)strlen(node->operands[i].value->label.name) : 0;
    // Copies of a Constant are merged again.
    for (int i = 0; i < node->attribute_count && !optp_node_is(node, "Constant"); i++)
        bytes += (double)(strlen(node->attributes[i].name) + node->attributes[i].extras.size) +
                 optp_tensor_footprint(node->attributes[i].tensor);
    return bytes;
}

// A body may repeat what its caller passes, so no estimate from the bodies alone bounds the copies.
static void charge(const copier *c, double bytes)
{
    enum { FREE_BYTES = 16 << 20, TIMES_THE_FILE = 16 };
    const file_view *file = c->rw->model->source;
    double *copied = optp_run_counter(c->rw, "bytes copied from functions");
    *copied += bytes;
    if (file && *copied > FREE_BYTES + TIMES_THE_FILE * (double)file->size)
        optp_decline(c->rw, "calls have expanded to far more than the file holds");
}

static optp_node *copy_node(copier *c, const optp_node *node, optp_region *into)
{
    int operand_count = node->operand_count;
    while (c->call && operand_count && !mapped(c, node->operands[operand_count - 1].value))
        operand_count--;
    optp_node *copy =
        node_create(into, op_in_model(c, node->op), operand_count, node->result_count);
    for (int i = 0; i < operand_count; i++)
        node_set_operand(copy, i, mapped(c, node->operands[i].value));
    for (int i = 0; i < node->result_count; i++) {
        const optp_value *result = node->results[i];
        if (!result)
            continue;
        optp_value *copied = node_add_result(copy, i, result->label.name);
        // What a function declares need not hold for this call.
        if (!c->call)
            copied->label = result->label;
        map_value(c, result, copied);
    }
    copy_details(c, copy, node, NULL);
    if (!c->call)
        return copy;
    charge(c, bytes_of_copy(copy));
    const char *detail, *fault = node_signature_fault(copy, &detail);
    if (fault && !node_signature_fault(node, &(const char *){NULL}))
        optp_decline(c->rw, optp_format(c->rw->scratch, "in this call, %s %s %s", copy->op->name,
                                        fault, detail));
    return copy;
}

void optp_inline(optp_rewriter *rw, optp_region *region, optp_value *const *inputs,
                 optp_value **outputs)
{
    const optp_node *root = rw->edits.root;
    copier c = {rw, optp_map_create(rw->scratch),
                root && optp_node_callee(root) == region ? root : NULL};
    if (c.call)
        charge(&c, 0);
    for (int i = 0; i < region->input_count; i++)
        map_value(&c, region->inputs[i],
                  settle(rw, inputs[i], optp_value_type(region->inputs[i])->dtype));
    EACH_NODE_IN (node, region)
        if (!rw->edits.declined)
            stage_node(rw, copy_node(&c, node, staging_region(rw)));
    for (int i = 0; i < region->sink.operand_count; i++)
        outputs[i] = rw->edits.declined ? NULL : mapped(&c, optp_region_output(region, i));
}

optp_node *optp_copy_node(optp_rewriter *rw, const optp_node *node, int operand_count,
                          optp_value *const *operands, int result_count,
                          const optp_region_trim *trim)
{
    copier c = {rw, optp_map_create(rw->scratch)};
    optp_node *copy = node_create(staging_region(rw), node->op, operand_count, result_count);
    for (int i = 0; i < operand_count; i++)
        node_set_operand(copy, i, settle(rw, operands[i], OPTP_UNDEFINED));
    for (int i = 0; i < result_count; i++)
        if (result_count != node->result_count || node->results[i])
            node_add_result(copy, i, "");
    copy_details(&c, copy, node, trim);
    if (rw->edits.declined)
        return NULL;
    stage_node(rw, copy);
    return copy;
}

optp_node *optp_clone_node(optp_rewriter *rw, const optp_node *node)
{
    optp_value **operands = OPTP_NEW(rw->scratch, optp_value *, node->operand_count);
    for (int i = 0; i < node->operand_count; i++)
        operands[i] = node->operands[i].value;
    return optp_copy_node(rw, node, node->operand_count, operands, node->result_count, NULL);
}

void optp_set_staged_attribute(optp_rewriter *rw, optp_node *node, const char *name,
                               const optp_tensor *tensor)
{
    if (rw->edits.declined)
        return;
    if (node->linked || !node_set_attribute(node, name, tensor))
        fail(rw->context, OPTP_BAD_CONFIG, "the rule '%s' cannot set '%s' of %s", rw->rule->name,
             name, node->op->name);
    // What was inferred without the attribute need not be true.
    for (int i = 0; i < node->result_count; i++)
        if (node->results[i] && !node->results[i]->tensor)
            node->results[i]->type = NULL;
    if (rw->types_are_kept)
        infer_node(node);
}
