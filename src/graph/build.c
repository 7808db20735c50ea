// The public calls that build a model from nothing.
#include "base/text.h"
#include "graph/dim.h"
#include "graph/graph.h"

static const char *kept_name(optp_model *model, const char *name)
{
    return name ? arena_string(model->arena, name, strlen(name)) : "";
}

static optp_context *context_of(const optp_region *region)
{
    return region ? region->model->context : NULL;
}

int64_t ir_version_for_opset(int opset)
{
    // The first opset of IR version 5, 6 and so on. Version 4 is the first with plain weights.
    static const int first_opsets[] = {10, 11, 12, 15, 19, 21, 23, 24, 25, 28};
    int64_t version = 4;
    for (int i = 0; i < OPTP_COUNT(first_opsets); i++)
        version += opset >= first_opsets[i];
    return version;
}

optp_model *optp_model_create(optp_context *context, int opset)
{
    ENTER_API(context, NULL);
    optp_model *model = model_create(context);
    model->ir_version = ir_version_for_opset(opset);
    model_touch(model);
    optp_model_graph(model)->name = "main";
    optp_model_import(model, "", opset);
    return model_publish(model);
}

bool optp_model_import(optp_model *model, const char *domain, int version)
{
    ENTER_API(optp_model_context(model), false);
    int imported = optp_model_opset(model, domain);
    if (version < 1 || (imported && imported != version))
        fail(model->context, OPTP_BAD_CONFIG, "cannot import version %d of the domain '%s'",
             version, domain);
    if (!imported) {
        opset_import added = {.domain = kept_name(model, domain), .version = version};
        opset_import *items = OPTP_NEW(model->arena, opset_import, model->imports.count + 1);
        for (int i = 0; i < model->imports.count; i++)
            items[i] = model->imports.items[i];
        items[model->imports.count++] = added;
        model->imports.items = items;
    }
    return true;
}

optp_dim optp_model_dim(optp_model *model, const char *name)
{
    ENTER_API(optp_model_context(model), optp_dim_unknown());
    return dim_named(model, name);
}

optp_value *optp_add_weight(optp_model *model, const char *name, const optp_tensor *tensor)
{
    ENTER_API(optp_model_context(model), NULL);
    optp_value *weight = weight_create(optp_model_graph(model), kept_name(model, name),
                                       tensor_keep(model->arena, tensor));
    weight_link(weight);
    model_touch(model);
    return weight;
}

optp_value *optp_add_input(optp_region *region, const char *name, const optp_type *type)
{
    ENTER_API(context_of(region), NULL);
    optp_value *input = region_add_input(region, kept_name(region->model, name));
    input->label.declared = type;
    model_touch(region->model);
    return input;
}

bool optp_add_output(optp_region *region, const char *name, optp_value *value,
                     const optp_type *type)
{
    ENTER_API(context_of(region), false);
    if (!value)
        fail(context_of(region), OPTP_BAD_CONFIG, "the output '%s' needs a value",
             name ? name : "");
    region_add_output(region, (value_label){kept_name(region->model, name), type}, value);
    model_touch(region->model);
    return true;
}

optp_node *optp_add_node(optp_region *region, const char *op_name, int operand_count,
                         optp_value *const *operands, int result_count)
{
    ENTER_API(context_of(region), NULL);
    optp_node *node =
        node_create(region, model_op_named(region->model, op_name), operand_count, result_count);
    for (int i = 0; i < operand_count; i++)
        node_set_operand(node, i, operands[i]);
    for (int i = 0; i < result_count; i++)
        node_add_result(node, i, "");
    node_link(node, &region->sink);
    model_touch(region->model);
    return node;
}

static optp_attribute_kind kind_for(const optp_tensor *tensor)
{
    optp_attribute_kind scalar = tensor->dtype == OPTP_FLOAT    ? OPTP_ATTRIBUTE_FLOAT
                                 : tensor->dtype == OPTP_INT64  ? OPTP_ATTRIBUTE_INT
                                 : tensor->dtype == OPTP_STRING ? OPTP_ATTRIBUTE_STRING
                                                                : OPTP_ATTRIBUTE_TENSOR;
    if (scalar == OPTP_ATTRIBUTE_TENSOR || tensor->rank > 1)
        return OPTP_ATTRIBUTE_TENSOR;
    return tensor->rank ? scalar + (OPTP_ATTRIBUTE_FLOATS - OPTP_ATTRIBUTE_FLOAT) : scalar;
}

// The tensor in the dtype and rank that the kind calls for, or NULL if it does not fit.
static const optp_tensor *as_kind(optp_arena *arena, const optp_tensor *tensor,
                                  optp_attribute_kind kind)
{
    static const optp_dtype dtypes[] = {OPTP_FLOAT, OPTP_INT64, OPTP_STRING};
    if (kind == OPTP_ATTRIBUTE_TENSOR)
        return tensor;
    bool is_list = kind >= OPTP_ATTRIBUTE_FLOATS;
    unsigned place = kind - (is_list ? OPTP_ATTRIBUTE_FLOATS : OPTP_ATTRIBUTE_FLOAT);
    if (place >= OPTP_COUNT(dtypes) || (!is_list && tensor->count != 1) ||
        (dtypes[place] == OPTP_STRING) != (tensor->dtype == OPTP_STRING))
        return NULL;
    tensor = optp_tensor_converted(arena, tensor, dtypes[place]);
    return tensor->rank == is_list ? tensor
                                   : optp_tensor_reshaped(arena, tensor, is_list, &tensor->count);
}

bool node_set_attribute(optp_node *node, const char *name, const optp_tensor *tensor)
{
    optp_model *model = node->region->model;
    const op_attribute *declared = signature_attribute(node->op->signature, name);
    optp_attribute_kind kind = declared ? declared->kind : kind_for(tensor);
    tensor = as_kind(model->part_arena, tensor_keep(model->part_arena, tensor), kind);
    if (!tensor)
        return false;
    name = declared ? declared->name : kept_name(model, name);
    optp_attribute *attribute = (optp_attribute *)optp_node_attribute(node, name);
    if (!attribute)
        attribute = node_add_attribute(node, name, kind);
    *attribute = (optp_attribute){.name = name, .kind = kind, .tensor = tensor};
    node_expose_constant(node);
    return true;
}

bool optp_set_attribute(optp_node *node, const char *name, const optp_tensor *tensor)
{
    ENTER_API(node ? context_of(node->region) : NULL, false);
    if (!node_set_attribute(node, name, tensor))
        fail(context_of(node->region), OPTP_BAD_CONFIG,
             "this tensor does not fit the attribute '%s' of %s", name, node->op->name);
    model_touch(node->region->model);
    return true;
}

optp_region *optp_add_region(optp_node *node, const char *name)
{
    ENTER_API(node ? context_of(node->region) : NULL, NULL);
    name = kept_name(node->region->model, name);
    optp_region *region =
        attribute_add_region(node, node_add_attribute(node, name, OPTP_ATTRIBUTE_GRAPH));
    region->name = name;
    model_touch(region->model);
    return region;
}
