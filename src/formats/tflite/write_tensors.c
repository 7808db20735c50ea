// Writing a subgraph's tensors. Those that were read keep their order, and new ones follow.
#include <stdlib.h>

#include "base/text.h"
#include "formats/tflite/writer.h"

typedef struct {
    tflite_writer *file;
    int graph_index;
    const optp_region *graph;
    optp_list placed;
} tensor_list;

// The first label of a value counts, so outputs are added first.
static void add_value(tensor_list *list, const optp_value *value, const value_label *label)
{
    tflite_writer *w = list->file;
    if (!value || (w->tensors[value->id] && w->tensors[value->id]->index < 0))
        return;
    flat_table *extras = extras_table(w->arena, label->extras, TABLE_VALUE_EXTRAS);
    placed_tensor *tensor = w->tensors[value->id] = OPTP_NEW(w->arena, placed_tensor, 1);
    bool is_at_home = value->region == list->graph;
    *tensor = (placed_tensor){value, label, inner_table(w->arena, extras, VALUE_EXTRAS_TENSOR),
                              is_at_home ? (int)extras->at[VALUE_EXTRAS_INDEX].number : -1,
                              -1 - list->placed.count};
    optp_list_add(w->arena, &list->placed, tensor);
}

static void add_own(tensor_list *list, const optp_value *value)
{
    add_value(list, value, value ? &value->label : NULL);
}

static void collect(tensor_list *list, const optp_list *weights)
{
    const optp_region *graph = list->graph;
    for (int i = 0; i < graph->input_count; i++)
        add_own(list, graph->inputs[i]);
    for (int i = 0; i < graph->sink.operand_count; i++)
        add_value(list, optp_region_output(graph, i), &graph->output_labels[i]);
    EACH_NODE_IN (node, graph) {
        for (int i = 0; i < node->operand_count; i++)
            add_own(list, node->operands[i].value);
        for (int i = 0; i < node->result_count; i++)
            add_own(list, node->results[i]);
    }
    for (int i = 0; i < weights->count; i++)
        add_own(list, weights->items[i]);
}

// Until it is placed, a tensor's index counts down in the order of collection.
static int compare_tensors(const void *left, const void *right)
{
    const placed_tensor *a = *(placed_tensor *const *)left, *b = *(placed_tensor *const *)right;
    if (a->old_index != b->old_index)
        return (unsigned)a->old_index < (unsigned)b->old_index ? -1 : 1;
    return b->index - a->index;
}

// Shapes

// A dim that varies is -1 in the signature, and keeps its stand-in in the shape.
static void write_shape(const tflite_writer *w, flat_field *tensor, const optp_type *type,
                        bool keeps_numbers)
{
    flat_field old_shape = tensor[TENSOR_SHAPE], old_signature = tensor[TENSOR_SHAPE_SIGNATURE];
    bool had_rank = old_shape.count == (size_t)type->rank, varies = false;
    int32_t *shape = flat_new_ints(w->arena, &tensor[TENSOR_SHAPE], type->rank),
            *signature = flat_new_ints(w->arena, &tensor[TENSOR_SHAPE_SIGNATURE], type->rank);
    for (size_t i = 0; i < (size_t)type->rank; i++) {
        optp_dim dim = type->dims[i];
        if (!dim.expr && dim.offset > INT32_MAX)
            fail(w->model->context, OPTP_BAD_MODEL, "a tensor is too long for TFLite");
        shape[i] = !dim.expr ? (int32_t)dim.offset : had_rank ? flat_int_at(old_shape, i) : 1;
        bool was_number =
            had_rank && (i >= old_signature.count || flat_int_at(old_signature, i) >= 0);
        signature[i] = !dim.expr || (was_number && keeps_numbers) ? shape[i] : -1;
        varies |= signature[i] < 0;
    }
    if (!varies)
        tensor[TENSOR_SHAPE_SIGNATURE] = (flat_field){0};
    if (!had_rank || !old_shape.bytes)
        tensor[TENSOR_HAS_RANK].number = true;
}

// What the file said of a tensor stands, unless an input's shape has been changed.
static void write_type(const tflite_writer *w, const placed_tensor *tensor)
{
    const optp_value *value = tensor->value;
    flat_field *table = tensor->table->at;
    const optp_type *type = value->is_input ? value->label.declared : optp_value_type(value);
    bool is_new = !tensor->label->extras.size;
    int number;
    if (is_new && !(type && tensor_type_of_dtype(type->dtype, &number)))
        fail(w->model->context, OPTP_BAD_MODEL, "the value '%s' has no dtype that TFLite has",
             value->label.name);
    if (is_new)
        table[TENSOR_TYPE].number = number;
    bool may_differ =
        is_new || (!w->keeps_indices && (w->model->inputs_overridden || value->tensor));
    if (may_differ && type && type->rank != OPTP_UNRANKED && !value->label.is_sealed)
        write_shape(w, table, type, !value->is_input);
}

static void fill_tensor(tflite_writer *w, const placed_tensor *tensor)
{
    const value_label *label = tensor->label;
    const optp_tensor *elements = tensor->value->tensor;
    flat_field *table = tensor->table->at;
    write_type(w, tensor);
    if (!table[TENSOR_NAME].bytes && *label->name)
        table[TENSOR_NAME] = flat_bytes((optp_text){label->name, strlen(label->name)});
    if (label->quantization.size)
        table[TENSOR_QUANTIZATION].table =
            extras_table(w->arena, label->quantization, TABLE_QUANTIZATION_PARAMETERS);
    if (elements && elements->dtype == OPTP_STRING)
        fail(w->model->context, OPTP_BAD_MODEL, "the new strings '%s' cannot be written",
             label->name);
    optp_text bytes = {0};
    if (elements)
        bytes = (optp_text){optp_tensor_bytes(elements), optp_tensor_size(elements)};
    table[TENSOR_BUFFER].number = place_buffer(w, bytes, table[TENSOR_BUFFER].number);
}

// Indices

static void **new_index_slot(const tflite_writer *w, int64_t graph_index, int64_t old_index)
{
    int64_t key[] = {graph_index, old_index};
    return optp_map_slot(w->new_indices, key, sizeof key);
}

int64_t new_tensor_index(const tflite_writer *w, int64_t graph_index, int64_t old_index)
{
    intptr_t found = (intptr_t)*new_index_slot(w, graph_index, old_index);
    if (!found)
        fail(w->model->context, OPTP_BAD_MODEL, "the model names a tensor that it no longer has");
    return found - 1;
}

static void renumber_scales(const tensor_list *list, const flat_table *tensor)
{
    flat_table *details = details_with_indices(tensor->at[TENSOR_QUANTIZATION].table);
    for (int i = 0; details && i < DETAILS_INDEX_COUNT; i++)
        if (details->at[i].number >= 0)
            details->at[i].number =
                new_tensor_index(list->file, list->graph_index, details->at[i].number);
}

int32_t index_of_value(const tflite_writer *w, const optp_value *value)
{
    return value ? w->tensors[value->id]->index : -1;
}

flat_field write_tensors(tflite_writer *w, int graph_index, const optp_list *weights)
{
    tensor_list list = {w, graph_index, w->model->graphs.items[graph_index]};
    collect(&list, weights);
    if (list.placed.count)
        qsort(list.placed.items, (size_t)list.placed.count, sizeof(void *), compare_tensors);

    flat_field tensors = {.tables = OPTP_NEW(w->arena, flat_table *, list.placed.count + 1)};
    for (int i = 0; i < list.placed.count; i++) {
        placed_tensor *tensor = list.placed.items[i];
        fill_tensor(w, tensor);
        // A tensor that is written twice is two values.
        void **known = new_index_slot(w, graph_index, tensor->old_index);
        if (!*known || !w->keeps_indices)
            tensors.tables[tensors.count++] = tensor->table;
        if (!*known)
            *known = (void *)tensors.count;
        tensor->index = (int)tensors.count - 1;
    }
    for (size_t i = 0; !w->keeps_indices && i < tensors.count; i++)
        renumber_scales(&list, tensors.tables[i]);
    return tensors;
}
