// Writes external data. Two renames are not atomic, and any data file may be shared, so a new one
// always gets a name that is free.
#include <inttypes.h>
#include <unistd.h>

#include "base/text.h"
#include "formats/onnx/writer.h"

// Runtimes map large tensors straight from the file. The padding stays under 1%.
enum {
    LARGE_TENSOR = 1 << 20,
    LARGE_ALIGNMENT = 4096,
    SMALL_ALIGNMENT = 8,
    MAX_NESTING = 4 * MAX_REGION_DEPTH,
};

typedef enum {
    IN_NOTHING,
    IN_MODEL,
    IN_FUNCTION,
    IN_GRAPH,
    IN_NODE,
    IN_ATTRIBUTE,
    IN_SPARSE,
    IN_TENSOR,
    IN_ENTRY,
} message_kind;

// The ways from a model down to the entries that describe external data.
static const uint8_t children[IN_ENTRY][WIRE_SLOTS] = {
    [IN_MODEL] = {[MODEL_GRAPH] = IN_GRAPH, [MODEL_FUNCTIONS] = IN_FUNCTION},
    [IN_FUNCTION] = {[FUNCTION_NODE] = IN_NODE, [FUNCTION_ATTRIBUTE_PROTO] = IN_ATTRIBUTE},
    [IN_GRAPH] = {[GRAPH_NODE] = IN_NODE,
                  [GRAPH_INITIALIZER] = IN_TENSOR,
                  [GRAPH_SPARSE_INITIALIZER] = IN_SPARSE},
    [IN_NODE] = {[NODE_ATTRIBUTE] = IN_ATTRIBUTE},
    [IN_ATTRIBUTE] = {[ATTRIBUTE_T] = IN_TENSOR,
                      [ATTRIBUTE_TENSORS] = IN_TENSOR,
                      [ATTRIBUTE_G] = IN_GRAPH,
                      [ATTRIBUTE_GRAPHS] = IN_GRAPH,
                      [ATTRIBUTE_SPARSE_TENSOR] = IN_SPARSE,
                      [ATTRIBUTE_SPARSE_TENSORS] = IN_SPARSE},
    [IN_SPARSE] = {[SPARSE_VALUES] = IN_TENSOR, [SPARSE_INDICES] = IN_TENSOR},
    [IN_TENSOR] = {[TENSOR_EXTERNAL_DATA] = IN_ENTRY},
};

static void note_location(onnx_writer *writer, wire_input *input, optp_text entry)
{
    const char *key = "", *value = "";
    for (wire_field field; wire_try_next(input, &entry, &field);)
        if (field.number == ENTRY_KEY || field.number == ENTRY_VALUE)
            *(field.number == ENTRY_KEY ? &key : &value) =
                wire_to_string(writer->arena, field.payload);
    optp_list *locations = &writer->old_locations;
    if (same(key, "location") &&
        (locations->count == 0 || !same(locations->items[locations->count - 1], value)))
        optp_list_add(writer->arena, locations, value);
}

// The file may be anything, so damage only ends the search.
static void find_locations(onnx_writer *writer, wire_input *input, optp_text bytes,
                           message_kind kind, int depth)
{
    for (wire_field field; depth < MAX_NESTING && wire_try_next(input, &bytes, &field);) {
        message_kind child = field.number < WIRE_SLOTS ? children[kind][field.number] : IN_NOTHING;
        if (child == IN_ENTRY)
            note_location(writer, input, field.payload);
        else if (child != IN_NOTHING)
            find_locations(writer, input, field.payload, child, depth + 1);
    }
}

void survey_destination(onnx_writer *writer)
{
    const char *path = writer->to->path;
    const model_record *record = writer->model->format_data;
    for (int i = 0; record && i < record->data_files.count; i++)
        if (file_is_at(record->data_files.items[i], path))
            fail(writer->context, OPTP_BAD_CONFIG,
                 "cannot be replaced: it is the input's data file");

    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || access(path, R_OK) != 0)
        return;
    optp_arena *arena = optp_arena_create(writer->arena);
    const file_view *old = file_open(arena, path, false);
    wire_input input = {writer->context, old};
    find_locations(writer, &input, (optp_text){old->bytes, old->size}, IN_MODEL, 0);
    optp_arena_free(arena);
}

static bool old_model_names(const onnx_writer *writer, const char *location)
{
    for (int i = 0; i < writer->old_locations.count; i++)
        if (same(writer->old_locations.items[i], location))
            return true;
    return false;
}

// OUT.data, or else OUT.1.data, and so on.
static const char *free_data_path(const onnx_writer *writer)
{
    const char *path = optp_format(writer->arena, "%s.data", writer->to->path);
    struct stat status;
    for (int number = 1; lstat(path, &status) == 0 || old_model_names(writer, path_name(path));
         number++)
        path = optp_format(writer->arena, "%s.%d.data", writer->to->path, number);
    return path;
}

static bool is_named_after(const char *location, const char *model_name)
{
    size_t size = strlen(model_name);
    if (strncmp(location, model_name, size) != 0 || location[size] != '.')
        return false;
    const char *suffix = location + size;
    size_t digits = strspn(suffix + 1, "0123456789");
    return same(digits ? suffix + 1 + digits : suffix, ".data");
}

static void write_entry(rope *out, const char *key, const char *value)
{
    wire_mark mark = wire_begin(out, TENSOR_EXTERNAL_DATA);
    wire_put_string(out, ENTRY_KEY, key);
    wire_put_string(out, ENTRY_VALUE, value);
    wire_end(out, mark);
}

static uint64_t append_data(rope *data, const optp_tensor *tensor)
{
    static const char zeros[LARGE_ALIGNMENT];
    uint64_t alignment =
        elements_key(tensor).size >= LARGE_TENSOR ? LARGE_ALIGNMENT : SMALL_ALIGNMENT;
    rope_add(data, zeros, (alignment - rope_size(data) % alignment) % alignment);
    uint64_t offset = rope_size(data);
    append_elements(data, tensor);
    return offset;
}

void write_into_data_file(onnx_writer *writer, const optp_tensor *tensor)
{
    optp_text bytes = elements_key(tensor);
    destination *to = writer->to;
    if (!to->data_path)
        to->data_path = free_data_path(writer);
    // Tensors that share their bytes, as tied weights do, go on sharing them.
    void **offset = optp_map_slot(writer->data_offsets, &bytes, sizeof bytes);
    if (!*offset)
        *offset = optp_format(writer->arena, "%" PRIu64, append_data(&to->data, tensor));
    write_entry(writer->out, "location", path_name(to->data_path));
    write_entry(writer->out, "offset", *offset);
    write_entry(writer->out, "length", optp_format(writer->arena, "%zu", bytes.size));
    wire_put_int(writer->out, TENSOR_DATA_LOCATION, LOCATION_EXTERNAL);
}

void write_as_reused(onnx_writer *writer, const stored_tensor *stored)
{
    const char *path = path_beside(writer->arena, writer->to->path, stored->location);
    if (!file_is_at(stored->data_file, path))
        fail(writer->context, OPTP_BAD_CONFIG,
             "cannot reuse the data file '%s', which is not in the output's folder",
             stored->location);
    *optp_map_slot(writer->reused, (const void *)&stored->data_file, sizeof(void *)) = writer;
    write_extras(writer->out, stored->external_data);
    wire_put_int(writer->out, TENSOR_DATA_LOCATION, LOCATION_EXTERNAL);
}

// Whether the input, if it stays, or the new model has its data there.
static bool is_needed(const onnx_writer *writer, const char *path)
{
    const model_record *record = writer->model->format_data;
    bool input_stays = !file_is_at(writer->model->source, writer->to->path);
    for (int i = 0; record && i < record->data_files.count; i++) {
        const file_view *file = record->data_files.items[i];
        bool kept =
            input_stays || optp_map_get(writer->reused, (const void *)&file, sizeof(void *));
        if (kept && file_is_at(file, path))
            return true;
    }
    return false;
}

void list_obsolete_data(onnx_writer *writer)
{
    // Under another name, the old model lives on.
    destination *to = writer->to;
    struct stat status;
    if (!to->path || lstat(to->path, &status) != 0 || !S_ISREG(status.st_mode) ||
        status.st_nlink > 1)
        return;
    for (int i = 0; i < writer->old_locations.count; i++) {
        const char *location = writer->old_locations.items[i];
        const char *path = path_beside(writer->arena, to->path, location);
        if (is_named_after(location, path_name(to->path)) && !is_needed(writer, path))
            optp_list_add(writer->arena, &to->obsolete, path);
    }
}
