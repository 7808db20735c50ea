// What a model is made of: its interface, opsets, ops and parameters.
#include "optpipe/inspect.h"
#include "pipeline/pipeline.h"

static void add_port(optp_arena *arena, optp_list *ports, const value_label *label)
{
    optp_port port = {label->name, label->declared ? optp_type_text(arena, label->declared) : "?"};
    optp_list_add(arena, ports, arena_copy(arena, &port, sizeof port));
}

static void add_parameters(optp_summary *summary, const optp_value *value)
{
    if (!value || !value->tensor)
        return;
    summary->parameters += (double)value->tensor->count;
    summary->parameter_bytes += (double)optp_tensor_size(value->tensor);
}

const optp_summary *optp_model_summarize(optp_model *model)
{
    ENTER_API(optp_model_context(model), NULL);
    optp_arena *arena = model->arena;
    optp_summary *summary = OPTP_NEW(arena, optp_summary, 1);
    summary->ir_version = optp_model_is_tflite(model) ? 0 : model->ir_version;
    for (int i = 0; summary->ir_version && i < model->imports.count; i++) {
        optp_import import = {model->imports.items[i].domain, model->imports.items[i].version};
        optp_list_add(arena, &summary->imports, arena_copy(arena, &import, sizeof import));
    }

    const optp_region *graph = optp_model_graph(model);
    for (int i = 0; i < graph->input_count; i++)
        if (!graph->inputs[i]->tensor)
            add_port(arena, &summary->inputs, &graph->inputs[i]->label);
    for (int i = 0; i < graph->sink.operand_count; i++)
        add_port(arena, &summary->outputs, &graph->output_labels[i]);

    count_ops(arena, &summary->ops, model, false);
    for (int i = 0; i < summary->ops.count; i++)
        summary->nodes += ((const optp_op_count *)summary->ops.items[i])->before;
    OPTP_EACH_WEIGHT (weight, model)
        add_parameters(summary, weight);
    OPTP_EACH_NODE (node, model)
        add_parameters(summary, optp_node_result(node, 0));
    return summary;
}

const char *optp_node_text(optp_arena *arena, const optp_node *node)
{
    return node_describe(arena, node);
}
