// The .json format: its version, and the choice of dialect.
#include "formats/json/json.h"

#include "base/text.h"
#include "formats/onnx/onnx.h"
#include "formats/tflite/tflite.h"

enum { FORMAT_VERSION = 1 };

static void read_json(optp_model *model, const file_view *file);
static void write_json(optp_model *model, destination *to);

const struct format json_format = {"json", NULL, read_json, write_json};

typedef struct {
    struct format format; // of a model once it has been read
    void (*translate)(json_place root, rope *out);
    void (*read)(optp_model *model, const file_view *file);
    void (*write)(json_writer *w, optp_model *model, cJSON *root);
} dialect;

static const dialect dialects[] = {
    {{"json", "onnx"}, json_to_onnx, onnx_read, onnx_to_json},
    {{"json", "tflite"}, json_to_tflite, tflite_read, tflite_to_json},
};

static void check_version(json_place root)
{
    json_place version = json_member(root, "format_version");
    if (!version.json)
        json_fail(root, "a graph needs \"format_version\": %d", FORMAT_VERSION);
    if (json_integer(version, 1, INT32_MAX) > FORMAT_VERSION)
        json_fail(version, "this release reads versions up to %d", FORMAT_VERSION);
}

static const dialect *dialect_of(json_place root)
{
    json_place name = json_member(root, "dialect");
    for (int i = 0; i < OPTP_COUNT(dialects); i++)
        if (!name.json || same(json_string(name), dialects[i].format.dialect))
            return &dialects[i];
    json_fail(name, "expected \"onnx\" or \"tflite\"");
}

static void read_json(optp_model *model, const file_view *file)
{
    optp_arena *work = enter_c_locale(model->context);
    json_place root = json_parse(work, OPTP_BAD_MODEL, file->bytes, file->size);
    file_release(file, file->bytes, file->size);
    json_require_object(root, NULL);
    check_version(root);
    const dialect *chosen = dialect_of(root);
    rope encoded = {.arena = work};
    chosen->translate(root, &encoded);
    optp_text bytes = rope_flatten(model->arena, &encoded);
    optp_arena_free(work);

    model->format = &chosen->format;
    chosen->read(model, file_translated(model->arena, file, bytes.bytes, bytes.size));
}

static void write_json(optp_model *model, destination *to)
{
    const dialect *chosen = &dialects[optp_model_is_tflite(model)];
    json_writer w = {enter_c_locale(model->context)};
    cJSON *root = json_create_object(w.arena);
    put_number(&w, root, "format_version", OPTP_INT32, FORMAT_VERSION);
    put_name(&w, root, "dialect", chosen->format.dialect);
    chosen->write(&w, model, root);
    const char *text = json_print(to->contents.arena, root);
    rope_borrow(&to->contents, text, strlen(text), NULL);
    rope_add(&to->contents, "\n", 1);
    optp_arena_free(w.arena);
}
