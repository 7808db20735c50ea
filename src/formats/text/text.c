// The .onnxtxt format, and the text that optp_model_print shows.
#include "formats/text/text.h"

#include "base/text.h"
#include "formats/onnx/onnx.h"

static void read_text(optp_model *model, const file_view *file)
{
    optp_arena *work = enter_c_locale(model->context);
    rope encoded = {.arena = work};
    text_to_protobuf((optp_text){file->bytes, file->size}, &encoded);
    optp_text bytes = rope_flatten(model->arena, &encoded);
    optp_arena_free(work);

    onnx_read(model, file_translated(model->arena, file, bytes.bytes, bytes.size));
}

static void translate(optp_model *model, destination encoded, rope *text)
{
    encoded.contents.arena = scratch(model->context);
    onnx_write(model, &encoded);
    optp_arena *work = enter_c_locale(model->context);
    protobuf_to_text(rope_flatten(work, &encoded.contents), encoded.outline, text);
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
