// Reading a subgraph: its tensors become values, and its operators nodes.
#include "base/text.h"
#include "formats/tflite/reader.h"

typedef struct {
    tflite_reader *file;
    optp_region *graph;
    flat_field tensors;
    optp_value **values; // by tensor index; NULL until it is defined or read
    bool *is_named;      // by another tensor's quantization, or as an intermediate
} graph_reader;

// Tensors

static size_t tensor_index(const graph_reader *g, int64_t index)
{
    return checked_index(g->file, index, g->tensors.count, "tensor");
}

static const char *name_in(optp_arena *arena, flat_field name)
{
    return name.count ? arena_string(arena, name.bytes, name.count) : "";
}

// Older files do not tell a scalar from a tensor of unknown rank.
static const optp_type *declared_type(optp_arena *arena, const flat_field *tensor)
{
    flat_field shape = tensor[TENSOR_SHAPE], signature = tensor[TENSOR_SHAPE_SIGNATURE];
    bool is_ranked =
        shape.count <= OPTP_MAX_RANK && (shape.count || tensor[TENSOR_HAS_RANK].number);
    optp_dim dims[OPTP_MAX_RANK];
    for (size_t i = 0; is_ranked && i < shape.count; i++) {
        int32_t length = flat_int_at(shape, i);
        bool varies = length < 0 || (i < signature.count && flat_int_at(signature, i) < 0);
        dims[i] = varies ? optp_dim_unknown() : optp_dim_of(length);
    }
    return optp_type_create(arena, dtype_of_tensor_type((int)tensor[TENSOR_TYPE].number),
                            is_ranked ? (int)shape.count : OPTP_UNRANKED, dims);
}

// A range alone, as calibration leaves it, changes nothing.
static bool quantizes(const flat_table *quantization)
{
    return quantization && (quantization->at[QUANTIZATION_PARAMETERS_SCALE].count ||
                            quantization->at[QUANTIZATION_PARAMETERS_DETAILS].table);
}

static value_label label_of(const graph_reader *g, size_t index)
{
    tflite_reader *r = g->file;
    optp_arena *arena = r->model->arena;
    flat_table *rest = flat_copy(r->arena, g->tensors.tables[index]);
    flat_field *name = &rest->at[TENSOR_NAME], *quantization = &rest->at[TENSOR_QUANTIZATION];
    value_label label = {name_in(arena, *name), declared_type(arena, rest->at),
                         .is_variable = rest->at[TENSOR_IS_VARIABLE].number};
    if (*label.name && strlen(label.name) == name->count)
        *name = (flat_field){0};
    if (quantizes(quantization->table)) {
        label.quantization = flat_pack(arena, &r->work, quantization->table);
        quantization->table = NULL;
    }
    flat_table *extras = flat_create(r->arena, TABLE_VALUE_EXTRAS);
    extras->at[VALUE_EXTRAS_INDEX].number = (int64_t)index;
    extras->at[VALUE_EXTRAS_TENSOR].table = rest;
    label.extras = flat_pack(arena, &r->work, extras);
    return label;
}

static size_t buffer_of(const graph_reader *g, size_t index)
{
    int64_t buffer = g->tensors.tables[index]->at[TENSOR_BUFFER].number;
    size_t count = g->file->root->at[MODEL_BUFFERS].count;
    return buffer ? checked_index(g->file, buffer, count, "buffer") : 0;
}

// Buffer 0 means that there is none.
static optp_text bytes_of(const graph_reader *g, size_t index)
{
    size_t buffer = buffer_of(g, index);
    flat_table **buffers = g->file->root->at[MODEL_BUFFERS].tables;
    return buffer ? flat_text(buffers[buffer]->at[BUFFER_DATA]) : (optp_text){0};
}

// NULL unless the bytes are just the elements of the tensor's shape.
static const optp_tensor *plain_elements(const graph_reader *g, size_t index, optp_dtype dtype)
{
    const flat_field *tensor = g->tensors.tables[index]->at;
    flat_field shape = tensor[TENSOR_SHAPE];
    optp_text bytes = bytes_of(g, index);
    if (!bytes.size || shape.count > OPTP_MAX_RANK || dtype == OPTP_STRING ||
        tensor[TENSOR_SPARSITY].table || optp_dtype_bits(dtype) < 8)
        return NULL;
    int64_t dims[OPTP_MAX_RANK];
    double size = optp_dtype_bits(dtype) / 8.0;
    for (size_t i = 0; i < shape.count; i++) {
        dims[i] = flat_int_at(shape, i);
        size *= dims[i] > 0 ? (double)dims[i] : 0;
    }
    if (size != (double)bytes.size)
        return NULL;
    return optp_tensor_borrow(g->file->model->arena, dtype, (int)shape.count, dims, bytes.bytes);
}

// A tensor that nothing makes is a weight, with or without bytes.
static optp_value *read_weight(const graph_reader *g, size_t index)
{
    optp_value *weight = value_create(g->graph, NULL);
    value_label *label = &weight->label;
    *label = label_of(g, index);
    optp_text bytes = bytes_of(g, index);
    const optp_tensor *elements = plain_elements(g, index, label->declared->dtype);
    label->is_sealed =
        !elements || label->is_variable || label->quantization.size || g->is_named[index];
    value_set_tensor(weight, elements ? elements
                                      : optp_tensor_borrow(g->file->model->arena, OPTP_UINT8, 1,
                                                           &(int64_t){(int64_t)bytes.size},
                                                           bytes.size ? bytes.bytes : ""));
    weight_link(weight);
    g->file->holds_weight[buffer_of(g, index)] = bytes.size;
    return weight;
}

static optp_value *value_at(const graph_reader *g, int64_t number)
{
    size_t index = tensor_index(g, number);
    if (!g->values[index])
        g->values[index] = read_weight(g, index);
    return g->values[index];
}

static const flat_table *details_of(const graph_reader *g, size_t index)
{
    return details_with_indices(g->tensors.tables[index]->at[TENSOR_QUANTIZATION].table);
}

// Makes an input or a result stand for a tensor from here on.
static void define(const graph_reader *g, int64_t number, optp_value *value)
{
    size_t index = tensor_index(g, number);
    if (g->values[index] || bytes_of(g, index).size)
        leave_as_it_is(g->file, "a tensor is written after it has been read or written");
    if (g->is_named[index] || details_of(g, index))
        leave_as_it_is(g->file, "a tensor that is no weight takes part in blockwise quantization");
    value->label = g->values[index] ? g->values[index]->label : label_of(g, index);
    if (!g->values[index] && bytes_of(g, index).size)
        value_at(g, number);
    g->values[index] = value;
}

static void mark_named_tensors(const graph_reader *g)
{
    for (size_t i = 0; i < g->tensors.count; i++) {
        const flat_table *details = details_of(g, i);
        for (int j = 0; details && j < DETAILS_INDEX_COUNT; j++) {
            if (details->at[j].number < 0)
                continue;
            size_t named = tensor_index(g, details->at[j].number);
            g->is_named[named] = true;
            if (named != i && details_of(g, named))
                leave_as_it_is(g->file, "its blockwise scales are quantized in blocks themselves");
        }
    }
}

// Operators

// What an op needs beside its inputs: its intermediates, and its inputs' scales and zero points.
static optp_list hidden_operands(const graph_reader *g, const flat_field *op)
{
    optp_list hidden = {0};
    for (size_t i = 0; i < op[OPERATOR_INTERMEDIATES].count; i++)
        optp_list_add(g->file->arena, &hidden,
                      value_at(g, flat_int_at(op[OPERATOR_INTERMEDIATES], i)));
    for (size_t i = 0; i < op[OPERATOR_INPUTS].count; i++) {
        int32_t input = flat_int_at(op[OPERATOR_INPUTS], i);
        const flat_table *details = input == -1 ? NULL : details_of(g, tensor_index(g, input));
        for (int j = 0; details && j < DETAILS_INDEX_COUNT; j++)
            if (details->at[j].number >= 0)
                optp_list_add(g->file->arena, &hidden, value_at(g, details->at[j].number));
    }
    return hidden;
}

// An empty slot comes first, so that no op can take a hidden operand for an input.
static int first_hidden_slot(const optp_op *op, int input_count)
{
    int ports = op->signature ? op->signature->input_count : 0;
    return (input_count > ports ? input_count : ports) + 1;
}

static void read_custom_parts(tflite_reader *r, optp_node *node, flat_field *op, flat_field name)
{
    flat_field options = op[OPERATOR_CUSTOM_OPTIONS];
    if ((uint64_t)op[OPERATOR_LARGE_CUSTOM_OPTIONS_OFFSET].number > 1)
        options = bytes_outside(r, op[OPERATOR_LARGE_CUSTOM_OPTIONS_OFFSET].number,
                                op[OPERATOR_LARGE_CUSTOM_OPTIONS_SIZE].number);
    if (name.count)
        add_text_attribute(node, "custom_code", flat_text(name));
    if (options.count)
        add_text_attribute(node, "custom_options", flat_text(options));
    op[OPERATOR_CUSTOM_OPTIONS] = (flat_field){0};
}

static optp_node *connect(const graph_reader *g, const optp_op *kind, const flat_field *op,
                          flat_field *extras)
{
    flat_field inputs = op[OPERATOR_INPUTS], outputs = op[OPERATOR_OUTPUTS];
    optp_list hidden = hidden_operands(g, op);
    int count = (int)inputs.count, first_hidden = hidden.count ? first_hidden_slot(kind, count) : 0;
    extras[NODE_EXTRAS_INPUT_COUNT].number = count;
    extras[NODE_EXTRAS_FIRST_HIDDEN].number = first_hidden;
    extras[NODE_EXTRAS_INTERMEDIATE_COUNT].number = (int64_t)op[OPERATOR_INTERMEDIATES].count;

    optp_node *node = node_create(
        g->graph, kind, hidden.count ? first_hidden + hidden.count : count, (int)outputs.count);
    for (size_t i = 0; i < inputs.count; i++)
        if (flat_int_at(inputs, i) != -1)
            node_set_operand(node, (int)i, value_at(g, flat_int_at(inputs, i)));
    for (int i = 0; i < hidden.count; i++)
        node_set_operand(node, first_hidden + i, hidden.items[i]);
    for (size_t i = 0; i < outputs.count; i++)
        if (flat_int_at(outputs, i) != -1)
            define(g, flat_int_at(outputs, i), node_add_result(node, (int)i, NULL));
    node_link(node, &g->graph->sink);
    return node;
}

static void read_operator(const graph_reader *g, flat_table *op)
{
    tflite_reader *r = g->file;
    flat_field codes = r->root->at[MODEL_OPERATOR_CODES];
    size_t index =
        checked_index(r, op->at[OPERATOR_OPCODE_INDEX].number, codes.count, "operator code");
    int code = builtin_code_of(codes.tables[index]);
    flat_table *extras = flat_create(r->arena, TABLE_NODE_EXTRAS);
    optp_node *node = connect(g, r->ops[index], op->at, extras->at);
    options_to_attributes(node, op, code);
    read_custom_parts(r, node, op->at, codes.tables[index]->at[OPERATOR_CODE_CUSTOM_CODE]);

    op->at[OPERATOR_INPUTS] = op->at[OPERATOR_OUTPUTS] = op->at[OPERATOR_INTERMEDIATES] =
        (flat_field){0};
    extras->at[NODE_EXTRAS_CODE].number = code;
    extras->at[NODE_EXTRAS_OPERATOR].table = op;
    node->extras = flat_pack(r->model->arena, &r->work, extras);
}

void read_subgraph(tflite_reader *r, optp_region *graph, const flat_table *subgraph)
{
    const flat_field *parts = subgraph->at;
    flat_field tensors = parts[SUB_GRAPH_TENSORS];
    graph_reader g = {r, graph, tensors, OPTP_NEW(r->arena, optp_value *, tensors.count + 1),
                      OPTP_NEW(r->arena, bool, tensors.count + 1)};
    mark_named_tensors(&g);
    for (size_t i = 0; i < parts[SUB_GRAPH_INPUTS].count; i++)
        define(&g, flat_int_at(parts[SUB_GRAPH_INPUTS], i), region_add_input(graph, NULL));
    for (size_t i = 0; i < parts[SUB_GRAPH_OPERATORS].count; i++)
        read_operator(&g, parts[SUB_GRAPH_OPERATORS].tables[i]);
    for (size_t i = 0; i < parts[SUB_GRAPH_OUTPUTS].count; i++) {
        int32_t index = flat_int_at(parts[SUB_GRAPH_OUTPUTS], i);
        optp_value *output = value_at(&g, index);
        if (details_of(&g, (size_t)index))
            leave_as_it_is(r, "an output is quantized in blocks");
        region_add_output(graph, output->label, output);
    }
    for (size_t i = 0; i < tensors.count; i++)
        value_at(&g, (int64_t)i);

    flat_table *rest = flat_copy(r->arena, subgraph);
    for (int slot = SUB_GRAPH_TENSORS; slot <= SUB_GRAPH_OPERATORS; slot++)
        rest->at[slot] = (flat_field){0};
    graph->name = name_in(r->model->arena, parts[SUB_GRAPH_NAME]);
    graph->extras = flat_pack(r->model->arena, &r->work, rest);
}
