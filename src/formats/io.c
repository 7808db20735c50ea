// Loading and saving: picks the format, and does all that touches the model's own file.
#include <unistd.h>

#include "base/text.h"
#include "formats/format.h"

static optp_model *read_model(optp_model *model, const struct format *format, const file_view *file)
{
    if (file->size == 0)
        fail(model->context, OPTP_BAD_MODEL, "the %s is empty", file->path ? "file" : "buffer");
    model->format = format;
    model->source = file;
    format->read(model, file);
    return model_publish(model);
}

static const struct format *format_for(optp_context *context, const char *path, const char *name)
{
    return format_named(context, name ? name : path_extension(path));
}

optp_model *optp_model_load(optp_context *context, const char *path,
                            const optp_load_options *options)
{
    ENTER_API(context, NULL);
    optp_load_options chosen = options ? *options : (optp_load_options){0};
    set_error_subject(context, path);
    optp_model *model = model_create(context);
    const file_view *file = file_open(model->arena, path, chosen.copy);
    return read_model(model, format_for(context, path, chosen.format), file);
}

optp_model *optp_model_load_buffer(optp_context *context, const void *bytes, size_t size,
                                   const char *format)
{
    ENTER_API(context, NULL);
    optp_model *model = model_create(context);
    file_view *file = OPTP_NEW(model->arena, file_view, 1);
    file->bytes = bytes;
    file->size = size;
    return read_model(model, format_named(context, format ? format : "onnx"), file);
}

static destination write_model(optp_model *model, const struct format *format, const char *path,
                               optp_external_data external_data)
{
    if (!format_fits(format, model))
        fail(model->context, OPTP_BAD_CONFIG, "a model of %s ops cannot be converted to .%s",
             optp_model_is_tflite(model) ? "TFLite" : "ONNX", format->name);
    optp_arena *arena = scratch(model->context);
    destination to = {path, external_data, .contents.arena = arena, .data.arena = arena};
    format->write(model, &to);
    return to;
}

// A link is written through, with two exceptions in which it is replaced. A data file has to lie
// beside the name that the model is opened by; and a target of another extension is no model in its
// own right, but something like a hub cache's blob, which is named after its contents.
static const char *path_to_replace(optp_arena *arena, const destination *to)
{
    struct stat status;
    if (lstat(to->path, &status) != 0 || !S_ISLNK(status.st_mode) || to->data_path ||
        to->external_data == OPTP_EXTERNAL_REUSE)
        return to->path;
    const char *target = path_resolve(arena, to->path);
    const char *extension = path_extension(to->path);
    return target && (!*extension || same(extension, path_extension(target))) ? target : to->path;
}

bool optp_model_save(optp_model *model, const char *path, const optp_save_options *options)
{
    ENTER_API(model ? model->context : NULL, false);
    optp_context *context = model->context;
    optp_arena *arena = scratch(context);
    optp_save_options chosen = options ? *options : (optp_save_options){0};
    set_error_subject(context, path);
    destination to =
        write_model(model, format_for(context, path, chosen.format), path, chosen.external_data);

    // Where the input is replaced, a power cut must not take the only copy.
    bool durable = file_is_at(model->source, path);
    staged_file *data =
        to.data_path ? file_stage(arena, to.data_path, &to.data, path, durable) : NULL;
    staged_file *file = file_stage(arena, path_to_replace(arena, &to), &to.contents, path, durable);
    if (data)
        file_place(data);
    file_place(file);
    if (data)
        file_keep(data);
    file_keep(file);
    for (int i = 0; i < to.obsolete.count; i++)
        unlink(to.obsolete.items[i]);
    return true;
}

// A NUL follows the bytes, for the sake of text.
static bool hand_over(optp_context *context, const rope *contents, optp_buffer *buffer)
{
    size_t size = rope_size(contents);
    char *bytes = context->allocator.allocate(context->allocator.user, size + 1);
    if (!bytes)
        fail(context, OPTP_OUT_OF_MEMORY, "out of memory");
    rope_copy(contents, bytes);
    bytes[size] = '\0';
    *buffer = (optp_buffer){bytes, size};
    return true;
}

static rope write_for_memory(optp_model *model, const char *format)
{
    const char *name = format ? format : model->format ? model->format->name : "onnx";
    return write_model(model, format_named(model->context, name), NULL, OPTP_EXTERNAL_NEVER)
        .contents;
}

bool optp_model_save_buffer(optp_model *model, const char *format, optp_buffer *buffer)
{
    *buffer = (optp_buffer){0};
    ENTER_API(model ? model->context : NULL, false);
    rope contents = write_for_memory(model, format);
    return hand_over(model->context, &contents, buffer);
}

size_t optp_model_save_into(optp_model *model, const char *format, void *room, size_t capacity)
{
    ENTER_API(model ? model->context : NULL, 0);
    rope contents = write_for_memory(model, format);
    if (rope_size(&contents) <= capacity)
        rope_copy(&contents, room);
    return rope_size(&contents);
}

bool optp_model_print(optp_model *model, int64_t max_elements, optp_buffer *buffer)
{
    *buffer = (optp_buffer){0};
    ENTER_API(model ? model->context : NULL, false);
    const optp_list *formats = &model->context->formats.entries;
    for (int i = 0; i < formats->count; i++) {
        const struct format *format = formats->items[i];
        if (format->print && format_fits(format, model)) {
            rope text = {.arena = scratch(model->context)};
            format->print(model, max_elements, &text);
            return hand_over(model->context, &text, buffer);
        }
    }
    fail(model->context, OPTP_BAD_CONFIG, "this kind of model has no text form");
}

void optp_buffer_free(optp_context *context, optp_buffer *buffer)
{
    if (buffer->bytes)
        context->allocator.release(context->allocator.user, buffer->bytes);
    *buffer = (optp_buffer){0};
}
