// Reads a ModelProto, with its imports and functions.
#include <limits.h>

#include "base/text.h"
#include "formats/onnx/reader.h"

OPTP_NORETURN static void fail_as_other_file(const onnx_reader *reader, optp_text bytes)
{
    static const char pointer[] = "version https://git-lfs";
    if (bytes.size >= sizeof pointer && memcmp(bytes.bytes, pointer, sizeof pointer - 1) == 0)
        fail(reader->context, OPTP_BAD_MODEL, "is not an ONNX model, but a Git LFS pointer to one");
    fail(reader->context, OPTP_BAD_MODEL, "is not an ONNX model");
}

// Tells a model that ends too soon from a file of another kind.
static void check_outline(onnx_reader *reader, optp_text bytes)
{
    bool has_graph = false,
         starts_as_model = bytes.size > 0 && bytes.bytes[0] == MODEL_IR_VERSION << 3;
    optp_text rest = bytes;
    for (wire_field field; wire_try_next(&reader->input, &rest, &field);)
        has_graph |= field.number == MODEL_GRAPH && field.type == WIRE_BYTES;
    if (rest.size > 0 && (starts_as_model || has_graph))
        fail(reader->context, OPTP_BAD_MODEL,
             "is cut off or damaged: the field at byte %zu does not end within its %zu bytes",
             bytes.size - rest.size, bytes.size);
    if (!has_graph && starts_as_model)
        fail(reader->context, OPTP_BAD_MODEL, "has no graph: it is cut off, or not an ONNX model");
    if (!has_graph)
        fail_as_other_file(reader, bytes);
}

static void read_imports(onnx_reader *reader, const wire_message *owner, int number,
                         opset_imports *imports)
{
    WIRE_EACH (bytes, owner, number) {
        wire_message message;
        wire_parse(&message, &reader->input, bytes);
        opset_import *import = APPEND(reader->arena, imports->items, imports->count);
        import->domain = wire_string(reader->arena, &message, OPSET_DOMAIN);
        int64_t version = wire_int(&message, OPSET_VERSION);
        if (version < 0 || version > INT_MAX)
            fail(reader->context, OPTP_BAD_MODEL, "imports version %lld of the domain '%s'",
                 (long long)version, import->domain);
        import->version = (int)version;
        import->extras =
            read_extras(reader, &message, WIRE_BIT(OPSET_DOMAIN) | WIRE_BIT(OPSET_VERSION));
    }
}

static void notice_newer_opset(const onnx_reader *reader)
{
    const opset_imports *imports = &reader->model->imports;
    for (int i = 0; i < imports->count && !reader->context->assumed_opset; i++) {
        const char *domain = canonical_domain(imports->items[i].domain);
        int newest = domain_newest_version(reader->context, domain);
        if (newest && imports->items[i].version > newest) {
            optp_log(reader->context, OPTP_LOG_NOTICE,
                     "opset %d of %s is newer than %d, the newest known, so its ops are left "
                     "alone; see --assume-opset",
                     imports->items[i].version, *domain ? domain : "ai.onnx", newest);
            return;
        }
    }
}

static void declare_function(onnx_reader *reader, optp_text bytes)
{
    wire_message message;
    wire_parse(&message, &reader->input, bytes);
    function_declare(reader->model, wire_string(reader->arena, &message, FUNCTION_DOMAIN),
                     wire_string(reader->arena, &message, FUNCTION_NAME),
                     wire_string(reader->arena, &message, FUNCTION_OVERLOAD));
}

static void read_function(onnx_reader *reader, function *self, optp_text bytes)
{
    wire_message message;
    wire_parse(&message, &reader->input, bytes);
    read_imports(reader, &message, FUNCTION_OPSET_IMPORT, &self->imports);
    reader->imports = &self->imports;

    WIRE_EACH (name, &message, FUNCTION_ATTRIBUTE)
        APPEND(reader->arena, self->parameters, self->parameter_count)->name =
            wire_to_string(reader->arena, name);
    WIRE_EACH (parameter, &message, FUNCTION_ATTRIBUTE_PROTO)
        read_attribute(reader, NULL, APPEND(reader->arena, self->parameters, self->parameter_count),
                       parameter);

    read_function_body(reader, self->body, &message);
    self->body->extras = read_extras(
        reader, &message,
        WIRE_BIT(FUNCTION_NAME) | WIRE_BIT(FUNCTION_DOMAIN) | WIRE_BIT(FUNCTION_OVERLOAD) |
            WIRE_BIT(FUNCTION_OPSET_IMPORT) | WIRE_BIT(FUNCTION_ATTRIBUTE) |
            WIRE_BIT(FUNCTION_ATTRIBUTE_PROTO) | WIRE_BIT(FUNCTION_INPUT) |
            WIRE_BIT(FUNCTION_OUTPUT) | WIRE_BIT(FUNCTION_NODE) | WIRE_BIT(FUNCTION_VALUE_INFO));
}

static void read_model(onnx_reader *reader, const wire_message *message)
{
    optp_model *model = reader->model;
    model->ir_version = wire_int(message, MODEL_IR_VERSION);
    read_imports(reader, message, MODEL_OPSET_IMPORT, &model->imports);
    reader->record->training_info =
        wire_select(reader->arena, message, WIRE_BIT(MODEL_TRAINING_INFO));
    model->extras = read_extras(reader, message,
                                WIRE_BIT(MODEL_IR_VERSION) | WIRE_BIT(MODEL_OPSET_IMPORT) |
                                    WIRE_BIT(MODEL_GRAPH) | WIRE_BIT(MODEL_FUNCTIONS) |
                                    WIRE_BIT(MODEL_TRAINING_INFO));

    WIRE_EACH (bytes, message, MODEL_FUNCTIONS)
        declare_function(reader, bytes);
    int index = 0;
    WIRE_EACH (bytes, message, MODEL_FUNCTIONS)
        read_function(reader, model->functions.items[index++], bytes);
    functions_summarize(model);

    reader->imports = &model->imports;
    read_graph(reader, optp_model_graph(model), wire_child(message, MODEL_GRAPH));
}

void onnx_read(optp_model *model, const file_view *file)
{
    optp_arena *arena = optp_arena_create(scratch(model->context));
    onnx_reader reader = {
        .context = model->context,
        .model = model,
        .arena = model->arena,
        .brief = optp_arena_create(arena),
        .input = {model->context, file},
        .record = OPTP_NEW(model->arena, model_record, 1),
        .data_files = optp_map_create(arena),
    };
    model->format_data = reader.record;

    optp_text bytes = {file->bytes, file->size};
    check_outline(&reader, bytes);
    wire_message message;
    wire_parse(&message, &reader.input, bytes);
    read_model(&reader, &message);
    notice_newer_opset(&reader);

    file_release(file, file->bytes, file->size);
    optp_arena_free(arena);
}
