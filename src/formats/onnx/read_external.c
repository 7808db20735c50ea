// Finds a tensor's external data. A model is not trusted to name files outside its own folder.
#include <errno.h>

#include "base/text.h"
#include "formats/onnx/reader.h"

// Whether the path leads out of the folder that it starts from, links aside.
static bool climbs_out(const char *location)
{
    int depth = *location == '/' ? -1 : 0;
    for (const char *part = location; *part && depth >= 0; part += strspn(part, "/")) {
        size_t size = strcspn(part, "/");
        if (size == 2 && strncmp(part, "..", size) == 0)
            depth--;
        else if (size != 1 || *part != '.')
            depth++;
        part += size;
    }
    return depth < 0;
}

static bool lies_within(const char *path, const char *folder)
{
    size_t size = same(folder, "/") ? 0 : strlen(folder);
    return strncmp(path, folder, size) == 0 && path[size] == '/';
}

// In a model hub's cache, the model and its data are both links into one other folder.
static bool is_confined(optp_arena *arena, const char *model_path, const char *resolved)
{
    const char *folder = path_resolve(arena, path_beside(arena, model_path, "."));
    const char *model = path_resolve(arena, model_path);
    return (folder && lies_within(resolved, folder)) ||
           (model && same(path_beside(arena, model, ""), path_beside(arena, resolved, "")));
}

static const file_view *open_data_file(onnx_reader *reader, const char *location)
{
    optp_context *context = reader->context;
    const file_view *model_file = reader->input.file;
    if (!model_file->path)
        fail(context, OPTP_BAD_MODEL,
             "the model needs the data file '%s', so it has to be loaded from a file", location);
    if (climbs_out(location))
        fail(context, OPTP_BAD_MODEL, "the data file '%s' is outside the model's folder", location);

    optp_arena *arena = scratch(context);
    const char *path = path_beside(arena, model_file->path, location);
    const char *resolved = path_resolve(arena, path);
    struct stat status;
    if (!resolved || stat(resolved, &status) != 0)
        fail(context, OPTP_IO_ERROR, "the data file '%s' cannot be read: %s", path,
             strerror(errno));
    if (!is_confined(arena, model_file->path, resolved))
        fail(context, OPTP_BAD_MODEL, "the data file '%s' is a link out of the model's folder",
             path);
    if (!S_ISREG(status.st_mode))
        fail(context, OPTP_BAD_MODEL, "the data file '%s' is not a regular file", path);

    // A file that goes by several names is opened once. No location is absolute, so none clashes.
    void **file = optp_map_slot(reader->data_files, resolved, strlen(resolved));
    if (!*file) {
        const char *subject = context->scope->subject;
        set_error_subject(context, path);
        *file = (void *)file_open(reader->arena, resolved, !model_file->mapped);
        set_error_subject(context, subject);
        optp_list_add(reader->arena, &reader->record->data_files, *file);
    }
    return *file;
}

static const file_view *find_data_file(onnx_reader *reader, const char *location)
{
    const file_view *file =
        *location == '/' ? NULL : optp_map_get(reader->data_files, location, strlen(location));
    if (!file) {
        file = open_data_file(reader, location);
        *optp_map_slot(reader->data_files, location, strlen(location)) = (void *)file;
    }
    return file;
}

static uint64_t read_decimal(onnx_reader *reader, const stored_tensor *stored, const char *key,
                             const char *text)
{
    uint64_t number = 0;
    const char *next = text;
    for (; *next >= '0' && *next <= '9' && number < INT64_MAX / 10; next++)
        number = 10 * number + (uint64_t)(*next - '0');
    if (*next)
        fail(reader->context, OPTP_BAD_MODEL, "the tensor '%s' has the data %s '%s'", stored->name,
             key, text);
    return number;
}

void read_external_data(onnx_reader *reader, const wire_message *message,
                        const tensor_record *tensor, stored_tensor *stored)
{
    uint64_t offset = 0, length = 0;
    WIRE_EACH (bytes, message, TENSOR_EXTERNAL_DATA) {
        wire_message entry;
        wire_parse(&entry, &reader->input, bytes);
        const char *key = wire_string(reader->brief, &entry, ENTRY_KEY);
        if (same(key, "location"))
            stored->location = wire_string(reader->arena, &entry, ENTRY_VALUE);
        else if (same(key, "offset") || same(key, "length"))
            *(same(key, "offset") ? &offset : &length) =
                read_decimal(reader, stored, key, wire_string(reader->brief, &entry, ENTRY_VALUE));
    }
    if (!stored->location || !*stored->location)
        fail(reader->context, OPTP_BAD_MODEL, "the external tensor '%s' names no data file",
             stored->name);

    const file_view *file = stored->data_file = find_data_file(reader, stored->location);
    uint64_t room = offset < file->size ? file->size - offset : 0;
    if (length == 0)
        length = tensor->opaque ? room : optp_tensor_size(&tensor->head);
    if (length > room)
        fail(reader->context, OPTP_BAD_MODEL,
             "the data file '%s' is cut off: it has %zu bytes, and the tensor '%s' ends at %llu",
             stored->location, file->size, stored->name, (unsigned long long)(offset + length));
    stored->raw = (optp_text){file->bytes + (length ? offset : 0), length};
    stored->external_data = wire_select(reader->arena, message, WIRE_BIT(TENSOR_EXTERNAL_DATA));
}
