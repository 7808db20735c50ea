// Reads graphs and function bodies. Nodes need not be in order, so a name that is not yet known,
// and every subgraph, waits until all the values of its region are defined.
#include "base/text.h"
#include "formats/onnx/reader.h"

static const char *brief_string(onnx_reader *reader, optp_text bytes)
{
    arena_reset(reader->brief);
    return wire_to_string(reader->brief, bytes);
}

void postpone(onnx_reader *reader, postponed work)
{
    open_region *self = reader->region;
    *APPEND(self->arena, self->postponed, self->postponed_count) = work;
}

static optp_value *find_value(onnx_reader *reader, optp_text name)
{
    return scope_find(&reader->region->names, brief_string(reader, name));
}

static value_label read_label(onnx_reader *reader, optp_text bytes)
{
    wire_message message;
    wire_parse(&message, &reader->input, bytes);
    value_label label = {wire_string(reader->arena, &message, VALUE_INFO_NAME)};
    if (wire_count(&message, VALUE_INFO_TYPE))
        label.declared = read_type(reader, wire_child(&message, VALUE_INFO_TYPE));
    label.extras =
        read_extras(reader, &message, WIRE_BIT(VALUE_INFO_NAME) | WIRE_BIT(VALUE_INFO_TYPE));
    return label;
}

static void add_input(onnx_reader *reader, optp_region *region, value_label label)
{
    optp_value *value = scope_find_local(&reader->region->names, label.name);
    if (!value || value->is_input) {
        value = region_add_input(region, label.name);
        scope_define(&reader->region->names, value);
    }
    value->label = label;
}

static void add_output(onnx_reader *reader, optp_region *region, value_label label)
{
    optp_value *value = scope_find(&reader->region->names, label.name);
    if (!value)
        fail(reader->context, OPTP_BAD_MODEL, "the output '%s' is not defined", label.name);
    region_add_output(region, label, value);
    reader->unsorted |= !optp_value_reaches(value, &region->sink);
    if (value->producer && value->region == region && !value->label.declared)
        value->label.declared = label.declared;
}

static void add_weight(onnx_reader *reader, optp_region *region, const optp_tensor *tensor)
{
    const char *name = tensor_as_stored(tensor)->name;
    optp_value *value = scope_find_local(&reader->region->names, name);
    if (value && !value->tensor) {
        value_set_tensor(value, tensor);
    } else {
        value = weight_create(region, name, tensor);
        scope_define(&reader->region->names, value);
    }
    weight_link(value);
}

static void read_weights(onnx_reader *reader, optp_region *region, const wire_message *graph)
{
    WIRE_EACH (bytes, graph, GRAPH_INITIALIZER)
        add_weight(reader, region, read_tensor(reader, bytes));
    WIRE_EACH (bytes, graph, GRAPH_SPARSE_INITIALIZER)
        add_weight(reader, region, read_sparse_tensor(reader, bytes));
}

static const optp_op *look_up_op(onnx_reader *reader, const wire_message *node)
{
    const char *type = brief_string(reader, wire_bytes(node, NODE_OP_TYPE));
    if (!*type)
        fail(reader->context, OPTP_BAD_MODEL, "a node has no op type");
    return model_op(reader->model, reader->imports, wire_string(reader->brief, node, NODE_DOMAIN),
                    type, wire_string(reader->brief, node, NODE_OVERLOAD));
}

static const optp_op *read_op(onnx_reader *reader, const wire_message *node)
{
    optp_text type = wire_bytes(node, NODE_OP_TYPE);
    if (wire_bytes(node, NODE_DOMAIN).size || wire_count(node, NODE_OVERLOAD))
        return look_up_op(reader, node);
    recent_op *recent = &reader->recent_ops[optp_hash(type.bytes, type.size, 0) % RECENT_OPS];
    if (recent->imports != reader->imports || !texts_equal(recent->type, type))
        *recent = (recent_op){type, reader->imports, look_up_op(reader, node)};
    return recent->op;
}

// NULL unless the innermost region has defined it by now.
static optp_value *find_operand(onnx_reader *reader, optp_text name)
{
    const open_region *self = reader->region;
    if (texts_equal(name, self->latest_name))
        return self->latest_result;
    return scope_find_local(&self->names, brief_string(reader, name));
}

static void read_operands(onnx_reader *reader, optp_node *node, const wire_message *message)
{
    int index = 0;
    WIRE_EACH (name, message, NODE_INPUT) {
        optp_value *value = name.size ? find_operand(reader, name) : NULL;
        if (value)
            node_set_operand(node, index, value);
        else if (name.size)
            postpone(reader, (postponed){name, .operand = &node->operands[index]});
        index++;
    }
}

static void read_results(onnx_reader *reader, optp_node *node, const wire_message *message)
{
    open_region *self = reader->region;
    int index = 0;
    WIRE_EACH (name, message, NODE_OUTPUT) {
        if (name.size) {
            self->latest_name = name;
            self->latest_result = node_add_result(node, index, wire_to_string(reader->arena, name));
            scope_define(&self->names, self->latest_result);
        }
        index++;
    }
}

static optp_node *read_node(onnx_reader *reader, optp_region *region, optp_text bytes)
{
    wire_message message;
    wire_parse(&message, &reader->input, bytes);
    optp_node *node =
        node_create(region, read_op(reader, &message), wire_count(&message, NODE_INPUT),
                    wire_count(&message, NODE_OUTPUT));
    node->name = wire_string(reader->arena, &message, NODE_NAME);
    node->extras = read_extras(reader, &message,
                               WIRE_BIT(NODE_INPUT) | WIRE_BIT(NODE_OUTPUT) | WIRE_BIT(NODE_NAME) |
                                   WIRE_BIT(NODE_OP_TYPE) | WIRE_BIT(NODE_ATTRIBUTE) |
                                   WIRE_BIT(NODE_DOMAIN) | WIRE_BIT(NODE_OVERLOAD));
    read_operands(reader, node, &message);
    read_results(reader, node, &message);
    node_link(node, &region->sink);
    WIRE_EACH (attribute, &message, NODE_ATTRIBUTE)
        read_attribute(reader, node, node_add_attribute(node, "", OPTP_ATTRIBUTE_UNDEFINED),
                       attribute);
    node_expose_constant(node);
    return node;
}

static void connect_operand(onnx_reader *reader, const optp_use *operand, optp_text name)
{
    optp_value *value = find_value(reader, name);
    if (!value)
        fail(reader->context, OPTP_BAD_MODEL, "%s reads '%s', which is not defined",
             node_describe(reader->brief, operand->node), wire_to_string(reader->brief, name));
    node_set_operand(operand->node, optp_use_index(operand), value);
    reader->unsorted |= !optp_value_reaches(value, operand->node);
}

static void read_nodes(onnx_reader *reader, optp_region *region, const wire_message *owner,
                       int number, optp_list *nodes)
{
    nodes->capacity = wire_count(owner, number);
    nodes->items = OPTP_NEW(reader->arena, void *, nodes->capacity);
    WIRE_EACH (bytes, owner, number)
        nodes->items[nodes->count++] = read_node(reader, region, bytes);

    const open_region *self = reader->region;
    for (int i = 0; i < self->postponed_count; i++) {
        const postponed *next = &self->postponed[i];
        if (next->subgraph)
            read_graph(reader, next->subgraph, next->bytes);
        else
            connect_operand(reader, next->operand, next->bytes);
    }
}

// An entry for a value that the region does not define is stale, and an input's own type wins.
static void read_value_info(onnx_reader *reader, const wire_message *owner, int number)
{
    WIRE_EACH (bytes, owner, number) {
        value_label label = read_label(reader, bytes);
        optp_value *value = scope_find_local(&reader->region->names, label.name);
        if (value && !(value->is_input && value->label.declared))
            value->label = label;
    }
}

static annotation *read_annotation(onnx_reader *reader, optp_text bytes)
{
    wire_message message;
    wire_parse(&message, &reader->input, bytes);
    annotation *self = OPTP_NEW(reader->arena, annotation, 1);
    optp_list_add(reader->arena, &reader->record->annotations, self);
    self->encoded = bytes;
    self->subject = find_value(reader, wire_bytes(&message, ANNOTATION_TENSOR_NAME));
    WIRE_EACH (parameter, &message, ANNOTATION_PARAMETERS) {
        wire_message entry;
        wire_parse(&entry, &reader->input, parameter);
        optp_list_add(reader->arena, &self->parameters,
                      find_value(reader, wire_bytes(&entry, ENTRY_VALUE)));
    }
    return self;
}

static void enter_region(onnx_reader *reader, open_region *self, int value_count)
{
    optp_arena *arena = optp_arena_create(scratch(reader->context));
    open_region *outer = reader->region;
    *self = (open_region){
        outer, arena, {outer ? &outer->names : NULL, map_create_for(arena, (size_t)value_count)}};
    reader->region = self;
}

static void leave_region(onnx_reader *reader, optp_region *region)
{
    if (!region->owner && reader->unsorted)
        region_sort(region);
    optp_arena_free(reader->region->arena);
    reader->region = reader->region->outer;
}

void read_graph(onnx_reader *reader, optp_region *region, optp_text bytes)
{
    const uint32_t declarations =
        WIRE_BIT(GRAPH_INPUT) | WIRE_BIT(GRAPH_OUTPUT) | WIRE_BIT(GRAPH_VALUE_INFO);
    wire_message graph;
    wire_parse(&graph, &reader->input, bytes);
    region_record *record = OPTP_NEW(reader->arena, region_record, 1);
    record->declarations = wire_select(reader->arena, &graph, declarations);
    region->as_read = record;
    region->name = wire_string(reader->arena, &graph, GRAPH_NAME);
    region->extras = read_extras(
        reader, &graph,
        declarations | WIRE_BIT(GRAPH_NODE) | WIRE_BIT(GRAPH_NAME) | WIRE_BIT(GRAPH_INITIALIZER) |
            WIRE_BIT(GRAPH_SPARSE_INITIALIZER) | WIRE_BIT(GRAPH_QUANTIZATION_ANNOTATION));

    open_region self;
    enter_region(reader, &self,
                 wire_count(&graph, GRAPH_NODE) + wire_count(&graph, GRAPH_INITIALIZER));
    // Whichever comes first decides what a name in both lists is: a weight, or an input.
    if (lists_weights_as_inputs(reader->model))
        read_weights(reader, region, &graph);
    WIRE_EACH (input, &graph, GRAPH_INPUT)
        add_input(reader, region, read_label(reader, input));
    if (!lists_weights_as_inputs(reader->model))
        read_weights(reader, region, &graph);

    read_nodes(reader, region, &graph, GRAPH_NODE, &record->nodes);
    read_value_info(reader, &graph, GRAPH_VALUE_INFO);
    WIRE_EACH (output, &graph, GRAPH_OUTPUT)
        add_output(reader, region, read_label(reader, output));
    WIRE_EACH (item, &graph, GRAPH_QUANTIZATION_ANNOTATION)
        optp_list_add(reader->arena, &record->annotations, read_annotation(reader, item));
    leave_region(reader, region);
}

void read_function_body(onnx_reader *reader, optp_region *body, const wire_message *message)
{
    region_record *record = OPTP_NEW(reader->arena, region_record, 1);
    record->declarations = wire_select(reader->arena, message,
                                       WIRE_BIT(FUNCTION_INPUT) | WIRE_BIT(FUNCTION_OUTPUT) |
                                           WIRE_BIT(FUNCTION_VALUE_INFO));
    body->as_read = record;

    open_region self;
    enter_region(reader, &self, wire_count(message, FUNCTION_NODE));
    WIRE_EACH (name, message, FUNCTION_INPUT)
        add_input(reader, body, (value_label){wire_to_string(reader->arena, name)});
    read_nodes(reader, body, message, FUNCTION_NODE, &record->nodes);
    read_value_info(reader, message, FUNCTION_VALUE_INFO);
    WIRE_EACH (name, message, FUNCTION_OUTPUT)
        add_output(reader, body, (value_label){wire_to_string(reader->arena, name)});
    leave_region(reader, body);
}
