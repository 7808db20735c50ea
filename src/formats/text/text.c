// The .onnxtxt format, and the text that optp_model_print shows.
#include "formats/text/text.h"

#include <locale.h>

#include "formats/onnx/onnx.h"

static void restore_locale(void *previous)
{
    locale_t ours = uselocale(*(locale_t *)previous);
    if (*(locale_t *)previous)
        freelocale(ours);
}

// Until the arena is freed, this thread reads and writes numbers with a point.
static optp_arena *enter_c_locale(optp_context *context)
{
    optp_arena *arena = optp_arena_create(scratch(context));
    locale_t *previous = OPTP_NEW(arena, locale_t, 1);
    arena_defer(arena, restore_locale, previous);
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain)
        fail(context, OPTP_OUT_OF_MEMORY, "out of memory");
    *previous = uselocale(plain);
    return arena;
}

static optp_text flatten(optp_arena *arena, const rope *pieces)
{
    size_t size = rope_size(pieces);
    char *bytes = optp_allocate(arena, size, 1);
    rope_copy(pieces, bytes);
    return (optp_text){bytes, size};
}

static void read_text(optp_model *model, const file_view *file)
{
    optp_arena *work = enter_c_locale(model->context);
    rope encoded = {.arena = work};
    text_to_protobuf((optp_text){file->bytes, file->size}, &encoded);
    optp_text bytes = flatten(model->arena, &encoded);
    optp_arena_free(work);

    file_view *translated = OPTP_NEW(model->arena, file_view, 1);
    *translated = (file_view){file->path, bytes.bytes, bytes.size, .status = file->status};
    onnx_read(model, translated);
}

static void translate(optp_model *model, destination encoded, rope *text)
{
    encoded.contents.arena = scratch(model->context);
    onnx_write(model, &encoded);
    optp_arena *work = enter_c_locale(model->context);
    protobuf_to_text(flatten(work, &encoded.contents), encoded.outline, text);
    optp_arena_free(work);
}

static void write_text(optp_model *model, destination *to)
{
    translate(model, (destination){0}, &to->contents);
}

static void print_text(optp_model *model, int64_t max_elements, rope *text)
{
    translate(model, (destination){.outline = true, .max_elements = max_elements}, text);
}

const struct format text_format = {"onnxtxt", "onnx", read_text, write_text, print_text};
