// A new interface for the main graph, and the removal of all that lies outside it.
#include "graph/cut.h"

#include "base/text.h"

optp_dim optp_declarable_dim(optp_model *model, optp_dim dim)
{
    enum { LONGEST_NAME = 64 };
    if (!dim.expr || optp_dim_name(dim))
        return dim;
    optp_arena *arena = optp_arena_create(model->arena);
    const char *text = optp_dim_text(arena, dim);
    bool fits = !strchr(text, '?') && strlen(text) <= LONGEST_NAME;
    optp_dim declarable = fits ? optp_model_dim(model, text) : optp_dim_unknown();
    optp_arena_free(arena);
    return declarable;
}

static const optp_type *declarable(optp_model *model, const optp_type *type)
{
    optp_type *declared =
        optp_type_create(model->arena, type->dtype,
                         type->kind == OPTP_TYPE_TENSOR ? type->rank : OPTP_UNRANKED, type->dims);
    declared->kind = type->kind;
    declared->item = type->item ? declarable(model, type->item) : NULL;
    for (int i = 0; i < declared->rank; i++)
        ((optp_dim *)declared->dims)[i] = optp_declarable_dim(model, declared->dims[i]);
    return declared;
}

value_label label_at_cut(optp_model *model, const optp_value *value)
{
    value_label label = value->label;
    const optp_type *type = optp_value_type(value);
    if (!type->kind || (type->kind == OPTP_TYPE_TENSOR && !type->dtype))
        fail(model->context, OPTP_BAD_MODEL, "cannot cut at '%s', whose type is not known",
             label.name);
    if (!value->is_input) {
        optp_type *declared = (optp_type *)declarable(model, type);
        declared->notes = label.declared ? label.declared->notes : NULL;
        label.declared = declared;
    }
    if (!*label.name)
        label.name = optp_format(model->arena, "cut_%d", value->id);
    return label;
}

// An output that there was already stays as it was declared.
static value_label output_label(optp_model *model, const optp_value *value)
{
    const optp_region *graph = optp_model_graph(model);
    for (const optp_use *use = value->first_use; use; use = use->next)
        if (use->node == &graph->sink)
            return graph->output_labels[optp_use_index(use)];
    return label_at_cut(model, value);
}

static void replace_outputs(optp_model *model, const optp_list *outputs)
{
    optp_region *graph = optp_model_graph(model);
    value_label *labels = OPTP_NEW(scratch(model->context), value_label, outputs->count);
    for (int i = 0; i < outputs->count; i++)
        labels[i] = output_label(model, outputs->items[i]);
    for (; graph->sink.operand_count; graph->sink.operand_count--)
        node_set_operand(&graph->sink, graph->sink.operand_count - 1, NULL);
    for (int i = 0; i < outputs->count; i++)
        region_add_output(graph, labels[i], outputs->items[i]);
}

static void add_input(optp_model *model, optp_value *value)
{
    optp_region *graph = optp_model_graph(model);
    if (value->is_input) {
        value->index = graph->input_count;
        *APPEND(model->arena, graph->inputs, graph->input_count) = value;
        return;
    }
    value_label label = label_at_cut(model, value);
    optp_value *input = region_add_input(graph, label.name);
    input->label = label;
    // A node with several results may stay, and must not take the name back.
    value->label.name = "";
    value_replace_uses(value, input);
}

static void erase_unread(optp_model *model)
{
    for (optp_node *node = optp_model_graph(model)->sink.previous; node; node = node->previous) {
        int uses = 0;
        for (int i = 0; i < node->result_count; i++)
            uses += optp_value_use_count(node->results[i]);
        if (!uses)
            node_erase(node);
    }
}

static bool is_input_now(const optp_region *graph, const optp_value *value)
{
    return value->index < graph->input_count && graph->inputs[value->index] == value;
}

void model_cut(optp_model *model, const optp_list *inputs, const optp_list *outputs)
{
    optp_region *graph = optp_model_graph(model);
    optp_value **old_inputs = graph->inputs;
    int old_count = graph->input_count;
    model->touched = model->is_cut = true;
    if (outputs->count)
        replace_outputs(model, outputs);
    graph->inputs = NULL;
    graph->input_count = 0;
    for (int i = 0; i < inputs->count; i++)
        add_input(model, inputs->items[i]);
    erase_unread(model);

    for (int i = 0; i < old_count; i++) {
        optp_value *input = old_inputs[i];
        if (is_input_now(graph, input))
            continue;
        if (input->use_count && inputs->count && !input->tensor)
            fail(model->context, OPTP_BAD_CONFIG,
                 "the cut is incomplete: the outputs also need '%s'", input->label.name);
        if (input->use_count)
            add_input(model, input);
        else
            input->is_input = false;
    }
    OPTP_EACH_WEIGHT (weight, model)
        if (!weight->use_count && !weight->is_input)
            weight_unlink(weight);
}
