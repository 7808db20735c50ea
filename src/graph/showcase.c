// Takes nodes and weights out of a model and puts them back. Writers size their tables by ids, so
// what is present is numbered anew from 1, and all that is absent shares the id 0.
#include "graph/showcase.h"

static void hide_value(optp_value *value)
{
    if (value) {
        value->id = 0;
        value->erased = true;
    }
}

static void hide_inputs(const optp_region *region)
{
    for (int i = 0; i < region->input_count; i++)
        hide_value(region->inputs[i]);
}

static void hide_values_of(const optp_node *node)
{
    for (int i = 0; i < node->result_count; i++)
        hide_value(node->results[i]);
    EACH_REGION_OF (region, node) {
        hide_inputs(region);
        for (const optp_node *inner = region->first; inner; inner = inner->next)
            hide_values_of(inner);
    }
}

static void drop_weights_after(optp_model *model, const optp_value *kept)
{
    while (model->last_weight != kept) {
        hide_value(model->last_weight);
        weight_unlink(model->last_weight);
    }
}

static void empty_graph(optp_region *graph)
{
    for (; graph->sink.operand_count; graph->sink.operand_count--)
        node_set_operand(&graph->sink, graph->sink.operand_count - 1, NULL);
    for (optp_node *node; (node = graph->sink.previous); node_erase(node))
        hide_values_of(node);
    hide_inputs(graph);
    graph->inputs = NULL;
    graph->input_count = 0;
}

static void number_value(optp_value *value)
{
    value->id = value->region->model->value_id_limit++;
}

void showcase_number_if_absent(optp_value *value)
{
    if (value && value->erased)
        number_value(value);
}

static void show_value(optp_value *value)
{
    number_value(value);
    value->erased = false;
    if (value->tensor && !value->producer)
        weight_link(value);
}

static void show_input(optp_region *graph, optp_value *value)
{
    show_value(value);
    value->index = graph->input_count;
    *APPEND(graph->model->arena, graph->inputs, graph->input_count) = value;
}

static void show_node(optp_node *node);
static void show_region(optp_region *region);

static void append_node(optp_node *node)
{
    show_node(node);
    node_link(node, &node->region->sink);
}

static void show_if_absent_constant(optp_value *value)
{
    if (!value || !value->erased)
        return;
    if (value->producer)
        append_node(value->producer);
    else if (value->is_input)
        show_input(value->region, value);
    else
        show_value(value);
}

static void show_node(optp_node *node)
{
    node->id = node->region->model->node_id_limit++;
    node->erased = false;
    for (int i = 0; i < node->operand_count; i++)
        show_if_absent_constant(node->operands[i].value);
    for (int i = 0; i < node->result_count; i++)
        if (node->results[i])
            show_value(node->results[i]);
    EACH_REGION_OF (region, node)
        show_region(region);
}

static void show_region(optp_region *region)
{
    for (int i = 0; i < region->input_count; i++)
        show_value(region->inputs[i]);
    for (optp_node *node = region->first; node; node = node->next)
        show_node(node);
}

showcase showcase_create(optp_model *model)
{
    model->touched = model->is_cut = true;
    empty_graph(optp_model_graph(model));
    drop_weights_after(model, NULL);
    model->node_id_limit = model->value_id_limit = 1;
    for (int i = 0; i < model->graphs.count; i++)
        show_region(model->graphs.items[i]);
    for (int i = 0; i < model->functions.count; i++)
        show_region(((function *)model->functions.items[i])->body);
    return (showcase){model, model->node_id_limit, model->value_id_limit, model->last_weight};
}

void showcase_show(const showcase *self, const optp_list *nodes, const optp_list *inputs,
                   const optp_list *outputs)
{
    optp_model *model = self->model;
    optp_region *graph = optp_model_graph(model);
    empty_graph(graph);
    drop_weights_after(model, self->last_weight);
    model->node_id_limit = self->node_id_limit;
    model->value_id_limit = self->value_id_limit;

    for (int i = 0; i < inputs->count; i++) {
        const showcase_port *input = inputs->items[i];
        input->value->label = input->label;
        input->value->producer = NULL;
        input->value->is_input = true;
        show_input(graph, input->value);
    }
    for (int i = 0; i < nodes->count; i++)
        append_node(nodes->items[i]);
    for (int i = 0; i < outputs->count; i++) {
        const showcase_port *output = outputs->items[i];
        show_if_absent_constant(output->value);
        region_add_output(graph, output->label, output->value);
    }
}
