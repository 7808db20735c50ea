// Writes graphs and function bodies: as they were read, or else as the layout says.
#include "formats/onnx/writer.h"

static const char *name_of(const onnx_writer *writer, const optp_value *value)
{
    return layout_value_name(writer->layout, value);
}

static void write_node(onnx_writer *writer, int number, const optp_node *node)
{
    rope *out = writer->out;
    wire_mark mark = wire_begin(out, number);
    for (int i = 0; i < node->operand_count; i++)
        wire_put_string(out, NODE_INPUT, name_of(writer, node->operands[i].value));
    for (int i = 0; i < node->result_count; i++)
        wire_put_string(out, NODE_OUTPUT, name_of(writer, node->results[i]));
    wire_put_nonempty(out, NODE_NAME, layout_node_name(writer->layout, node));
    wire_put_string(out, NODE_OP_TYPE, node->op->type);
    for (int i = 0; i < node->attribute_count; i++)
        write_attribute(writer, NODE_ATTRIBUTE, &node->attributes[i],
                        optp_node_is(node, "Constant") ? MOVE_ALL : MOVE_NONE);
    wire_put_nonempty(out, NODE_DOMAIN, node->op->domain);
    wire_put_nonempty(out, NODE_OVERLOAD, node->op->overload);
    write_node_extras(writer, node);
    wire_end(out, mark);
}

static void write_output_copies(onnx_writer *writer, int number, const optp_region *region)
{
    for (int i = 0; i < region->sink.operand_count; i++) {
        output_layout output = layout_output(writer->layout, region, i);
        if (!output.copied)
            continue;
        wire_mark mark = wire_begin(writer->out, number);
        wire_put_string(writer->out, NODE_INPUT, name_of(writer, region->sink.operands[i].value));
        wire_put_string(writer->out, NODE_OUTPUT, output.name);
        wire_put_string(writer->out, NODE_OP_TYPE, "Identity");
        wire_end(writer->out, mark);
    }
}

static void write_nodes(onnx_writer *writer, int number, const optp_region *region)
{
    if (writer->as_read) {
        const optp_list *nodes = &((const region_record *)region->as_read)->nodes;
        for (int i = 0; i < nodes->count; i++)
            write_node(writer, number, nodes->items[i]);
        return;
    }
    EACH_NODE_IN (node, region)
        write_node(writer, number, node);
    write_output_copies(writer, number, region);
}

static void write_label(onnx_writer *writer, int number, const char *name, const value_label *label)
{
    wire_mark mark = wire_begin(writer->out, number);
    wire_put_string(writer->out, VALUE_INFO_NAME, name);
    if (label->declared)
        write_type(writer->out, VALUE_INFO_TYPE, label->declared);
    write_extras(writer->out, label->extras);
    wire_end(writer->out, mark);
}

// A graph lists the types of its inputs and outputs elsewhere; a function does not.
static void write_value_info(onnx_writer *writer, int number, const optp_value *value)
{
    if (!value || (!value->label.declared && !value->label.extras.size))
        return;
    if (number == GRAPH_VALUE_INFO &&
        (value->is_input || (layout_is_output(writer->layout, value) && !value->label.extras.size)))
        return;
    write_label(writer, number, name_of(writer, value), &value->label);
}

static void write_result_info(onnx_writer *writer, int number, const optp_region *region)
{
    EACH_NODE_IN (node, region)
        for (int i = 0; i < node->result_count; i++)
            write_value_info(writer, number, node->results[i]);
}

static void write_weight_as_input(onnx_writer *writer, const optp_value *weight)
{
    optp_type *type = optp_type_of_tensor(writer->arena, weight->tensor);
    type->notes = weight->label.declared ? weight->label.declared->notes : NULL;
    write_label(writer, GRAPH_INPUT, name_of(writer, weight),
                &(value_label){.declared = type, .extras = weight->label.extras});
}

static void write_declarations(onnx_writer *writer, const optp_region *region,
                               const optp_list *weights)
{
    bool weights_are_inputs = lists_weights_as_inputs(writer->model);
    for (int i = 0; i < region->input_count; i++)
        write_label(writer, GRAPH_INPUT, name_of(writer, region->inputs[i]),
                    &region->inputs[i]->label);
    for (int i = 0; weights_are_inputs && i < weights->count; i++)
        write_weight_as_input(writer, weights->items[i]);
    for (int i = 0; i < region->sink.operand_count; i++)
        write_label(writer, GRAPH_OUTPUT, layout_output(writer->layout, region, i).name,
                    &region->output_labels[i]);
    for (int i = 0; !weights_are_inputs && i < weights->count; i++)
        write_value_info(writer, GRAPH_VALUE_INFO, weights->items[i]);
    write_result_info(writer, GRAPH_VALUE_INFO, region);
}

// The sparse ones come last, which is the order that they are read back in.
static optp_list weights_in_order(const onnx_writer *writer, const optp_region *region)
{
    const optp_list *weights = layout_weights(writer->layout, region);
    optp_list ordered = {0};
    for (int sparse = 0; sparse <= 1; sparse++)
        for (int i = 0; i < weights->count; i++)
            if (tensor_is_sparse(((const optp_value *)weights->items[i])->tensor) == sparse)
                optp_list_add(writer->arena, &ordered, weights->items[i]);
    return ordered;
}

static void write_weight(onnx_writer *writer, const optp_value *weight)
{
    int number = tensor_is_sparse(weight->tensor) ? GRAPH_SPARSE_INITIALIZER : GRAPH_INITIALIZER;
    write_tensor(writer, number, weight->tensor, name_of(writer, weight), MOVE_WEIGHTS);
}

void write_graph(onnx_writer *writer, const optp_region *region)
{
    const region_record *record = region->as_read;
    write_nodes(writer, GRAPH_NODE, region);
    // ONNX's checker wants a name, but a graph that came without one stays so.
    bool is_named = region->name && *region->name;
    wire_put_nonempty(writer->out, GRAPH_NAME, is_named || record ? region->name : "graph");
    optp_list weights = weights_in_order(writer, region);
    for (int i = 0; i < weights.count; i++)
        write_weight(writer, weights.items[i]);
    if (writer->as_read)
        write_extras(writer->out, record->declarations);
    else
        write_declarations(writer, region, &weights);
    write_annotations(writer, region);
    write_extras(writer->out, region->extras);
}

// A function has no initializers.
static void write_weight_as_node(onnx_writer *writer, const optp_value *weight)
{
    bool sparse = tensor_is_sparse(weight->tensor);
    optp_attribute value = {
        .name = sparse ? "sparse_value" : "value",
        .kind = sparse ? OPTP_ATTRIBUTE_SPARSE_TENSOR : OPTP_ATTRIBUTE_TENSOR,
        .tensor = weight->tensor,
    };
    wire_mark mark = wire_begin(writer->out, FUNCTION_NODE);
    wire_put_string(writer->out, NODE_OUTPUT, name_of(writer, weight));
    wire_put_string(writer->out, NODE_OP_TYPE, "Constant");
    write_attribute(writer, NODE_ATTRIBUTE, &value, MOVE_ALL);
    wire_end(writer->out, mark);
}

static void write_function_declarations(onnx_writer *writer, const optp_region *body)
{
    const optp_list *weights = layout_weights(writer->layout, body);
    for (int i = 0; i < body->input_count; i++)
        wire_put_string(writer->out, FUNCTION_INPUT, name_of(writer, body->inputs[i]));
    for (int i = 0; i < body->sink.operand_count; i++)
        wire_put_string(writer->out, FUNCTION_OUTPUT, layout_output(writer->layout, body, i).name);
    for (int i = 0; i < body->input_count; i++)
        write_value_info(writer, FUNCTION_VALUE_INFO, body->inputs[i]);
    for (int i = 0; i < weights->count; i++)
        write_value_info(writer, FUNCTION_VALUE_INFO, weights->items[i]);
    write_result_info(writer, FUNCTION_VALUE_INFO, body);
}

void write_function_body(onnx_writer *writer, const optp_region *body)
{
    if (writer->as_read)
        write_extras(writer->out, ((const region_record *)body->as_read)->declarations);
    else
        write_function_declarations(writer, body);
    const optp_list *weights = layout_weights(writer->layout, body);
    for (int i = 0; i < weights->count; i++)
        write_weight_as_node(writer, weights->items[i]);
    write_nodes(writer, FUNCTION_NODE, body);
    write_extras(writer->out, body->extras);
}
