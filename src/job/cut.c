// Cutting a model at values that are given by name.
#include "graph/cut.h"

#include "base/text.h"
#include "infer/infer.h"
#include "optpipe/inputs.h"

typedef struct {
    optp_map *values;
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
    name_index index = {optp_map_create(arena)};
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
    for (int i = 0; i < graph->sink.operand_count; i++)
        index_value(arena, &index, optp_region_output_name(graph, i), optp_region_output(graph, i));
    return index;
}

static optp_list values_named(optp_arena *arena, const name_index *index, const optp_list *names)
{
    optp_list values = {0};
    for (int i = 0; i < names->count; i++) {
        const char *name = names->items[i];
        const optp_value *value = optp_map_get(index->values, name, strlen(name));
        if (!value)
            fail(arena->context, OPTP_BAD_CONFIG, "the main graph has no value '%s'%s", name,
                 suggest_name(arena, name, &index->names));
        if (!names_contain(&(optp_list){names->items, i, i}, name))
            optp_list_add(arena, &values, value);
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
