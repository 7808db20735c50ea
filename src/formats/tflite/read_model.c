// Reading a TFLite file: its buffers, operator codes and metadata, and what follows the flatbuffer.
#include <inttypes.h>

#include "base/text.h"
#include "formats/tflite/archive.h"
#include "formats/tflite/reader.h"
#include "formats/tflite/tflite.h"

const struct format tflite_format = {"tflite", "tflite", tflite_read, tflite_write, tflite_print};

size_t checked_index(const tflite_reader *r, int64_t index, size_t count, const char *noun)
{
    if (index < 0 || (uint64_t)index >= count)
        fail(r->model->context, OPTP_BAD_MODEL,
             "the file is damaged: it names %s %" PRId64 ", and has %zu", noun, index, count);
    return (size_t)index;
}

flat_field bytes_outside(tflite_reader *r, int64_t offset, int64_t size)
{
    size_t start = (size_t)offset, count = (size_t)size;
    if (start > r->file.size || count > r->file.size - start)
        fail(r->model->context, OPTP_BAD_MODEL,
             "the file is cut off or damaged: a buffer lies past its end");
    if (start + count > r->extent)
        r->extent = start + count;
    return (flat_field){.bytes = r->file.bytes + start, .count = count};
}

void leave_as_it_is(tflite_reader *r, const char *reason)
{
    if (!r->model->frozen_because)
        r->model->frozen_because = reason;
}

// Gives every buffer its bytes as `data`. Returns whether any lay after the flatbuffer.
static bool find_buffers(tflite_reader *r)
{
    flat_field buffers = r->root->at[MODEL_BUFFERS];
    bool any_outside = false;
    r->holds_weight = OPTP_NEW(r->arena, bool, buffers.count + 1);
    for (size_t i = 0; i < buffers.count; i++) {
        flat_field *buffer = buffers.tables[i]->at;
        if ((uint64_t)buffer[BUFFER_OFFSET].number <= 1)
            continue;
        buffer[BUFFER_DATA] =
            bytes_outside(r, buffer[BUFFER_OFFSET].number, buffer[BUFFER_SIZE].number);
        any_outside = true;
    }
    if (buffers.count && buffers.tables[0]->at[BUFFER_DATA].count)
        leave_as_it_is(r, "its buffer 0 is not empty, which runtimes read in different ways");
    return any_outside;
}

// An op at a version that the registry lacks is opaque, as any overload is.
static const optp_op *op_of_code(optp_model *model, const flat_table *operator_code)
{
    int code = builtin_code_of(operator_code);
    opset_import import = {TFLITE_DOMAIN, (int)operator_code->at[OPERATOR_CODE_VERSION].number};
    opset_imports imports = {&import, 1};
    optp_arena *arena = scratch(model->context);
    const char *type = code >= 0 && code < BUILTIN_COUNT ? schema_builtins[code].name
                                                         : optp_format(arena, "BUILTIN_%d", code);
    const optp_op *op = model_op(model, &imports, TFLITE_DOMAIN, type, "");
    return op->family && op->version == import.version
               ? op
               : model_op(model, &imports, TFLITE_DOMAIN, type,
                          optp_format(arena, "%d", import.version));
}

static void find_ops(tflite_reader *r)
{
    optp_model *model = r->model;
    APPEND(model->arena, model->imports.items, model->imports.count)->domain = TFLITE_DOMAIN;
    model->imports.items[0].version = 1;
    flat_field codes = r->root->at[MODEL_OPERATOR_CODES];
    r->ops = OPTP_NEW(r->arena, const optp_op *, codes.count + 1);
    for (size_t i = 0; i < codes.count; i++)
        r->ops[i] = op_of_code(model, codes.tables[i]);
}

// A buffer that metadata names keeps its bytes in the extras, even if a weight shares it.
static void read_metadata(tflite_reader *r)
{
    static const char with_indices[][32] = {"OfflineMemoryAllocation", "model_control_dependencies",
                                            "COMPRESSION_METADATA"};
    flat_field entries = r->root->at[MODEL_METADATA], older = r->root->at[MODEL_METADATA_BUFFER];
    for (size_t i = 0; i < entries.count + older.count; i++) {
        int64_t buffer = i < entries.count ? entries.tables[i]->at[METADATA_BUFFER].number
                                           : flat_int_at(older, i - entries.count);
        r->holds_weight[checked_index(r, buffer, r->root->at[MODEL_BUFFERS].count, "buffer")] =
            false;
    }
    for (size_t i = 0; i < entries.count; i++)
        for (int j = 0; j < OPTP_COUNT(with_indices); j++)
            if (flat_text_is(entries.tables[i]->at[METADATA_NAME], with_indices[j]))
                leave_as_it_is(r, optp_format(r->model->arena, "its metadata '%s' holds indices",
                                              with_indices[j]));
}

// The writer finds a signature's tensors again among the graph's inputs and outputs.
static void check_signatures(tflite_reader *r)
{
    flat_field signatures = r->root->at[MODEL_SIGNATURE_DEFS],
               graphs = r->root->at[MODEL_SUBGRAPHS];
    bool **at_edge = OPTP_NEW(r->arena, bool *, graphs.count);
    for (size_t i = 0; i < signatures.count; i++) {
        const flat_field *signature = signatures.tables[i]->at;
        size_t index = checked_index(r, signature[SIGNATURE_DEF_SUBGRAPH_INDEX].number,
                                     graphs.count, "subgraph");
        const flat_field *graph = graphs.tables[index]->at;
        size_t tensor_count = graph[SUB_GRAPH_TENSORS].count;
        ((optp_region *)r->model->graphs.items[index])->is_entry = true;
        if (!at_edge[index]) {
            at_edge[index] = OPTP_NEW(r->arena, bool, tensor_count + 1);
            for (int side = SUB_GRAPH_INPUTS; side <= SUB_GRAPH_OUTPUTS; side++)
                for (size_t j = 0; j < graph[side].count; j++)
                    at_edge[index][flat_int_at(graph[side], j)] = true;
        }
        for (int side = SIGNATURE_DEF_INPUTS; side <= SIGNATURE_DEF_OUTPUTS; side++)
            for (size_t j = 0; j < signature[side].count; j++) {
                int64_t tensor = signature[side].tables[j]->at[TENSOR_MAP_TENSOR_INDEX].number;
                if (!at_edge[index][checked_index(r, tensor, tensor_count, "tensor")])
                    leave_as_it_is(r, "a signature names an inner tensor");
            }
    }
}

// A graph that an op calls may be given any shapes, even if it has a signature.
static void unmark_called_graphs(const optp_model *model)
{
    OPTP_EACH_NODE (node, model)
        for (int i = 0; i < node->attribute_count; i++) {
            const optp_attribute *option = &node->attributes[i];
            bool calls =
                strstr(option->name, "subgraph") || same(option->name, "called_computations");
            for (int64_t j = 0; calls && j < option->tensor->count; j++) {
                int64_t index = optp_int_at(option->tensor, j);
                if (index >= 0 && index < model->graphs.count)
                    ((optp_region *)model->graphs.items[index])->is_entry = false;
            }
        }
}

// Why the file cannot be laid out anew, or NULL. `end` is where its zip starts, if it has one.
static const char *reason_to_copy(const tflite_reader *r, size_t end)
{
    flat_field codes = r->root->at[MODEL_OPERATOR_CODES];
    for (size_t i = 0; i < codes.count; i++)
        if (flat_text_is(codes.tables[i]->at[OPERATOR_CODE_CUSTOM_CODE], "DISPATCH_OP"))
            return "its DISPATCH_OP holds an offset into the file";
    for (size_t at = r->extent; at < end; at++)
        if (r->file.bytes[at])
            return "the file ends in bytes that are not understood";
    return NULL;
}

// Weights may share bytes, which are then written once. All else is written as often as it is
// named.
static void check_overlaps(const tflite_reader *r)
{
    flat_field buffers = r->root->at[MODEL_BUFFERS];
    optp_map *seen = optp_map_create(r->arena);
    double total = 0;
    for (size_t i = 0; i < buffers.count; i++) {
        optp_text bytes = flat_text(buffers.tables[i]->at[BUFFER_DATA]);
        void **is_seen = optp_map_slot(seen, &bytes, sizeof bytes);
        total += *is_seen && r->holds_weight[i] ? 0 : (double)bytes.size;
        *is_seen = seen;
    }
    if (total > 4.0 * (double)r->file.size)
        fail(r->model->context, OPTP_BAD_MODEL,
             "the file is damaged: its buffers overlap, and stand for far more than it holds");
}

static void keep_the_rest(tflite_reader *r, bool weights_outside)
{
    optp_text tail = {r->file.bytes + r->extent, r->file.size - r->extent};
    optp_text archive = archive_find(tail);
    const char *reason = reason_to_copy(r, r->file.size - archive.size);
    if (reason) {
        leave_as_it_is(r, reason);
        r->model->extras = r->file;
        return;
    }
    flat_field buffers = r->root->at[MODEL_BUFFERS];
    for (size_t i = 0; i < buffers.count; i++)
        if (r->holds_weight[i])
            buffers.tables[i]->at[BUFFER_DATA] = (flat_field){0};
    r->root->at[MODEL_SUBGRAPHS] = (flat_field){0};

    flat_table *extras = flat_create(r->arena, TABLE_MODEL_EXTRAS);
    extras->at[MODEL_EXTRAS_MODEL].table = r->root;
    extras->at[MODEL_EXTRAS_WEIGHTS_OUTSIDE].number = weights_outside;
    extras->at[MODEL_EXTRAS_ARCHIVE] = flat_bytes(archive);
    r->model->extras = flat_pack(r->model->arena, &r->work, extras);
}

static void read_root(tflite_reader *r)
{
    optp_context *context = r->model->context;
    if (!is_tflite_file(r->file))
        fail(context, OPTP_BAD_MODEL, "this is no TFLite model: it lacks the identifier %s",
             TFLITE_IDENTIFIER);
    r->root = flat_decode(r->arena, r->file, TABLE_MODEL, &r->extent);
    if (r->root->at[MODEL_VERSION].number != TFLITE_SCHEMA_VERSION)
        fail(context, OPTP_BAD_MODEL, "the model is of schema version %" PRId64 ", not %d",
             r->root->at[MODEL_VERSION].number, TFLITE_SCHEMA_VERSION);
    if (!r->root->at[MODEL_SUBGRAPHS].count)
        fail(context, OPTP_BAD_MODEL, "the model has no subgraph");
}

void tflite_read(optp_model *model, const file_view *file)
{
    optp_arena *arena = scratch(model->context);
    tflite_reader r = {model, arena, {file->bytes, file->size}, .work.arena = arena};
    read_root(&r);
    bool weights_outside = find_buffers(&r);
    find_ops(&r);
    flat_field subgraphs = r.root->at[MODEL_SUBGRAPHS];
    for (size_t i = 0; i < subgraphs.count; i++) {
        if (i)
            optp_list_add(model->arena, &model->graphs, region_create(model, NULL));
        read_subgraph(&r, model->graphs.items[i], subgraphs.tables[i]);
    }
    read_metadata(&r);
    check_signatures(&r);
    unmark_called_graphs(model);
    check_overlaps(&r);
    keep_the_rest(&r, weights_outside);
}
