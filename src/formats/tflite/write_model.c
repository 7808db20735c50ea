// Writing a TFLite file: its subgraphs, and then the buffers, metadata and signatures that go with
// them.
#include "formats/tflite/archive.h"
#include "formats/tflite/tflite.h"
#include "formats/tflite/writer.h"
#include "infer/infer.h"

static void fill_buffer(flat_table *buffer, optp_text bytes, bool outside)
{
    buffer->at[BUFFER_DATA] = outside ? (flat_field){0} : flat_bytes(bytes);
    if (outside) {
        buffer->at[BUFFER_OFFSET] = flat_bytes(bytes);
        buffer->at[BUFFER_SIZE].number = (int64_t)bytes.size;
    }
}

static bool was_outside(const flat_table *buffer)
{
    return (uint64_t)buffer->at[BUFFER_OFFSET].number > 1;
}

static flat_table *old_buffer(const tflite_writer *w, int64_t index)
{
    if (index < 0 || (uint64_t)index >= w->old_buffers.count)
        fail(w->model->context, OPTP_BAD_MODEL, "the model names a buffer that it lacks");
    return w->old_buffers.tables[index];
}

static int64_t add_buffer(tflite_writer *w, optp_text bytes, bool outside)
{
    flat_field *buffers = &w->root->at[MODEL_BUFFERS];
    flat_table *buffer = flat_create(w->arena, TABLE_BUFFER);
    fill_buffer(buffer, bytes, outside && bytes.size);
    flat_append(w->arena, buffers, buffer);
    return (int64_t)buffers->count - 1;
}

int64_t place_buffer(tflite_writer *w, optp_text bytes, int64_t old_index)
{
    if (w->keeps_indices && bytes.size)
        old_buffer(w, old_index)->at[BUFFER_DATA] = flat_bytes(bytes);
    if (w->keeps_indices || !bytes.size)
        return w->keeps_indices ? old_index : 0;
    void **slot = optp_map_slot(w->buffer_indices, &bytes, sizeof bytes);
    if (!*slot)
        *slot = (void *)(intptr_t)(1 + add_buffer(w, bytes, w->weights_outside));
    return (intptr_t)*slot - 1;
}

static void move_old_buffers_outside(const tflite_writer *w)
{
    for (size_t i = 0; i < w->old_buffers.count; i++) {
        flat_table *buffer = w->old_buffers.tables[i];
        optp_text bytes = flat_text(buffer->at[BUFFER_DATA]);
        if (was_outside(buffer))
            fill_buffer(buffer, bytes.size ? bytes : (optp_text){""}, true);
    }
}

// The two lists of metadata may name the same buffers.
static int64_t carry_buffer(tflite_writer *w, int64_t *carried, int64_t index, bool is_version)
{
    const flat_table *old = old_buffer(w, index);
    optp_text bytes = flat_text(old->at[BUFFER_DATA]);
    if (!carried[index])
        carried[index] =
            add_buffer(w, is_version ? raised_runtime(w, bytes) : bytes, was_outside(old));
    return carried[index];
}

static void carry_metadata(tflite_writer *w)
{
    int64_t *carried = OPTP_NEW(w->arena, int64_t, w->old_buffers.count + 1);
    flat_field entries = w->root->at[MODEL_METADATA], older = w->root->at[MODEL_METADATA_BUFFER];
    for (size_t i = 0; i < entries.count; i++) {
        flat_field *entry = entries.tables[i]->at;
        entry[METADATA_BUFFER].number =
            carry_buffer(w, carried, entry[METADATA_BUFFER].number,
                         flat_text_is(entry[METADATA_NAME], "min_runtime_version"));
    }
    if (!older.count)
        return;
    int32_t *indices =
        flat_new_ints(w->arena, &w->root->at[MODEL_METADATA_BUFFER], (int)older.count);
    for (size_t i = 0; i < older.count; i++)
        indices[i] = (int32_t)carry_buffer(w, carried, flat_int_at(older, i), false);
}

// They describe the interface that the main graph had before it was cut.
static void drop_main_signatures(flat_field *signatures)
{
    size_t kept = 0;
    for (size_t i = 0; i < signatures->count; i++)
        if (signatures->tables[i]->at[SIGNATURE_DEF_SUBGRAPH_INDEX].number)
            signatures->tables[kept++] = signatures->tables[i];
    signatures->count = kept;
}

static void renumber_signatures(const tflite_writer *w)
{
    if (w->model->is_cut)
        drop_main_signatures(&w->root->at[MODEL_SIGNATURE_DEFS]);
    flat_field signatures = w->root->at[MODEL_SIGNATURE_DEFS];
    for (size_t i = 0; i < signatures.count; i++) {
        const flat_field *signature = signatures.tables[i]->at;
        for (int side = SIGNATURE_DEF_INPUTS; side <= SIGNATURE_DEF_OUTPUTS; side++)
            for (size_t j = 0; j < signature[side].count; j++) {
                int64_t *index = &signature[side].tables[j]->at[TENSOR_MAP_TENSOR_INDEX].number;
                *index =
                    new_tensor_index(w, signature[SIGNATURE_DEF_SUBGRAPH_INDEX].number, *index);
            }
    }
}

static flat_table *write_subgraph(tflite_writer *w, int index, const optp_list *weights)
{
    const optp_region *graph = w->model->graphs.items[index];
    flat_table *subgraph = extras_table(w->arena, graph->extras, TABLE_SUB_GRAPH);
    flat_field *parts = subgraph->at;
    parts[SUB_GRAPH_TENSORS] = write_tensors(w, index, weights);
    int32_t *inputs = flat_new_ints(w->arena, &parts[SUB_GRAPH_INPUTS], graph->input_count),
            *outputs =
                flat_new_ints(w->arena, &parts[SUB_GRAPH_OUTPUTS], graph->sink.operand_count);
    for (int i = 0; i < graph->input_count; i++)
        inputs[i] = index_of_value(w, graph->inputs[i]);
    for (int i = 0; i < graph->sink.operand_count; i++)
        outputs[i] = index_of_value(w, optp_region_output(graph, i));

    // Runtimes want the list even if it is empty.
    size_t count = 0;
    EACH_NODE_IN (node, graph)
        count++;
    flat_field *operators = &parts[SUB_GRAPH_OPERATORS];
    *operators = (flat_field){.tables = OPTP_NEW(w->arena, flat_table *, count + 1)};
    EACH_NODE_IN (node, graph)
        operators->tables[operators->count++] = write_operator(w, node);
    return subgraph;
}

// A weight that is read goes into each subgraph that reads it, and any other where it came from.
static void write_subgraphs(tflite_writer *w)
{
    const optp_list *graphs = &w->model->graphs;
    optp_map *unread = optp_map_create(w->arena);
    OPTP_EACH_WEIGHT (weight, w->model) {
        if (weight->use_count && !w->keeps_indices)
            continue;
        void **list = optp_map_slot(unread, &weight->region, sizeof(void *));
        if (!*list)
            *list = OPTP_NEW(w->arena, optp_list, 1);
        optp_list_add(w->arena, *list, weight);
    }
    w->root->at[MODEL_SUBGRAPHS] = (flat_field){0};
    for (int i = 0; i < graphs->count; i++) {
        const optp_list *weights = optp_map_get(unread, &graphs->items[i], sizeof(void *));
        flat_append(w->arena, &w->root->at[MODEL_SUBGRAPHS],
                    write_subgraph(w, i, weights ? weights : &(optp_list){0}));
    }
}

static bool has_new_shapes(const optp_model *model)
{
    OPTP_EACH_NODE (node, model)
        for (int i = 0; i < node->result_count; i++)
            if (node->results[i] && !node->results[i]->label.extras.size)
                return true;
    return model->inputs_overridden;
}

static void write_anew(tflite_writer *w)
{
    bool infers = has_new_shapes(w->model);
    if (infers)
        infer_at_declared_sizes(w->model);
    w->root->at[MODEL_BUFFERS] = w->root->at[MODEL_OPERATOR_CODES] = (flat_field){0};
    add_buffer(w, (optp_text){0}, false);
    write_subgraphs(w);
    carry_metadata(w);
    renumber_signatures(w);
    if (!w->root->at[MODEL_OPERATOR_CODES].count)
        w->root->at[MODEL_OPERATOR_CODES].tables = OPTP_NEW(w->arena, flat_table *, 1);
    if (infers)
        infer_model(w->model, true);
}

void tflite_write(optp_model *model, destination *to)
{
    if (is_tflite_file(model->extras)) {
        rope_borrow(&to->contents, model->extras.bytes, model->extras.size, model->source);
        return;
    }
    optp_arena *arena = scratch(model->context);
    flat_table *extras = extras_table(arena, model->extras, TABLE_MODEL_EXTRAS);
    flat_table *root = inner_table(arena, extras, MODEL_EXTRAS_MODEL);
    root->at[MODEL_VERSION].number = TFLITE_SCHEMA_VERSION;
    tflite_writer w = {model,
                       arena,
                       root,
                       root->at[MODEL_BUFFERS],
                       root->at[MODEL_OPERATOR_CODES],
                       .keeps_indices = model->extras.size && !model->touched,
                       .weights_outside = extras->at[MODEL_EXTRAS_WEIGHTS_OUTSIDE].number,
                       .buffer_indices = optp_map_create(arena),
                       .code_indices = optp_map_create(arena),
                       .new_indices = optp_map_create(arena),
                       .tensors = OPTP_NEW(arena, placed_tensor *, model->value_id_limit + 1)};
    if (w.keeps_indices) {
        write_subgraphs(&w);
        move_old_buffers_outside(&w);
    } else {
        write_anew(&w);
    }
    flat_encode_file(&to->contents, root, TFLITE_IDENTIFIER, model->source);

    optp_text archive = flat_text(extras->at[MODEL_EXTRAS_ARCHIVE]);
    if (archive.size) {
        archive = archive_moved(arena, archive, rope_size(&to->contents));
        rope_borrow(&to->contents, archive.bytes, archive.size, NULL);
    }
}
