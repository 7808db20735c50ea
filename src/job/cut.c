// Cutting a model at values that are given by name.
#include "graph/cut.h"

#include "base/text.h"
#include "formats/onnx/onnx.h"
#include "formats/tflite/trim.h"
#include "graph/showcase.h"
#include "infer/infer.h"
#include "optpipe/inputs.h"
#include "optpipe/io.h"
#include "optpipe/parts.h"

typedef struct {
    optp_map *values, *output_labels;
    optp_list names;
} name_index;

static void index_value(optp_arena *arena, name_index *index, const char *name,
                        const optp_value *value)
{
    *optp_map_slot(index->values, name, strlen(name)) = (void *)value;
    optp_list_add(arena, &index->names, name);
}

static name_index index_names(optp_arena *arena, optp_model *model)
{
    name_index index = {optp_map_create(arena), optp_map_create(arena)};
    const optp_region *graph = optp_model_graph(model);
    OPTP_EACH_WEIGHT (weight, model)
        if (weight->region == graph)
            index_value(arena, &index, weight->label.name, weight);
    for (int i = 0; i < graph->input_count; i++)
        index_value(arena, &index, graph->inputs[i]->label.name, graph->inputs[i]);
    EACH_NODE_IN (node, graph)
        for (int i = 0; i < node->result_count; i++)
            if (node->results[i])
                index_value(arena, &index, node->results[i]->label.name, node->results[i]);
    for (int i = 0; i < graph->sink.operand_count; i++) {
        const char *name = optp_region_output_name(graph, i);
        index_value(arena, &index, name, optp_region_output(graph, i));
        *optp_map_slot(index.output_labels, name, strlen(name)) = &graph->output_labels[i];
    }
    return index;
}

static optp_value *value_named(optp_arena *arena, const name_index *index, const char *name)
{
    optp_value *value = optp_map_get(index->values, name, strlen(name));
    if (!value)
        fail(arena->context, OPTP_BAD_CONFIG, "the main graph has no value '%s'%s", name,
             suggest_name(arena, name, &index->names));
    return value;
}

// A name that is given twice counts once.
static optp_list values_named(optp_arena *arena, const name_index *index, const optp_list *names)
{
    optp_list values = {0};
    optp_map *listed = optp_map_create(arena);
    for (int i = 0; i < names->count; i++) {
        void **slot = optp_map_slot(listed, names->items[i], strlen(names->items[i]));
        if (!*slot)
            optp_list_add(arena, &values, *slot = value_named(arena, index, names->items[i]));
    }
    return values;
}

bool optp_model_cut(optp_model *model, const optp_list *input_names, const optp_list *output_names)
{
    ENTER_API(optp_model_context(model), false);
    optp_arena *arena = scratch(model->context);
    name_index index = index_names(arena, model);
    optp_list inputs = values_named(arena, &index, input_names),
              outputs = values_named(arena, &index, output_names);
    infer_model(model, true);
    model_cut(model, &inputs, &outputs);
    infer_model(model, true);
    return true;
}

// An output of the model stays as it was declared.
static optp_list ports_named(optp_model *model, const name_index *index, const optp_list *names,
                             bool are_outputs)
{
    optp_arena *arena = scratch(model->context);
    optp_list ports = {0};
    for (int i = 0; i < names->count; i++) {
        const char *name = names->items[i];
        const value_label *declared =
            are_outputs ? optp_map_get(index->output_labels, name, strlen(name)) : NULL;
        showcase_port *port = OPTP_NEW(arena, showcase_port, 1);
        port->value = value_named(arena, index, name);
        port->label = declared ? *declared : label_at_cut(model, port->value);
        optp_list_add(arena, &ports, port);
    }
    return ports;
}

bool optp_model_save_parts(optp_model *model, const optp_list *parts, const optp_list *paths)
{
    ENTER_API(optp_model_context(model), false);
    optp_arena *arena = scratch(model->context);
    name_index index = index_names(arena, model);
    infer_model(model, true);
    optp_list *inputs = OPTP_NEW(arena, optp_list, parts->count),
              *outputs = OPTP_NEW(arena, optp_list, parts->count);
    for (int i = 0; i < parts->count; i++) {
        const optp_part *part = parts->items[i];
        inputs[i] = ports_named(model, &index, &part->inputs, false);
        outputs[i] = ports_named(model, &index, &part->outputs, true);
    }
    showcase shown = showcase_create(model);
    if (optp_model_is_tflite(model))
        tflite_trim_extras(model);
    for (int i = 0; i < parts->count; i++) {
        showcase_show(&shown, &((const optp_part *)parts->items[i])->nodes, &inputs[i],
                      &outputs[i]);
        if (!optp_model_is_tflite(model))
            onnx_each_annotated_value(model, showcase_number_if_absent);
        optp_model_save(model, paths->items[i], NULL);
    }
    return true;
}
