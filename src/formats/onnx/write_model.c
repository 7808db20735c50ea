// Writes a ModelProto, and decides whether it needs a data file.
#include <limits.h>

#include "formats/onnx/writer.h"

// Protobuf's parsers take no more.
static const uint64_t max_message_size = INT_MAX;

static void write_imports(rope *out, int number, const opset_imports *imports)
{
    for (int i = 0; i < imports->count; i++) {
        const opset_import *import = &imports->items[i];
        wire_mark mark = wire_begin(out, number);
        wire_put_nonempty(out, OPSET_DOMAIN, import->domain);
        wire_put_int(out, OPSET_VERSION, import->version);
        write_extras(out, import->extras);
        wire_end(out, mark);
    }
}

static void write_function(onnx_writer *writer, const function *self)
{
    rope *out = writer->out;
    wire_mark mark = wire_begin(out, MODEL_FUNCTIONS);
    wire_put_nonempty(out, FUNCTION_NAME, self->name);
    wire_put_nonempty(out, FUNCTION_DOMAIN, self->domain);
    wire_put_nonempty(out, FUNCTION_OVERLOAD, self->overload);
    write_imports(out, FUNCTION_OPSET_IMPORT, &self->imports);
    layout_name_root(writer->layout, self->body);
    for (int i = 0; i < self->parameter_count; i++) {
        const optp_attribute *parameter = &self->parameters[i];
        if (parameter->kind == OPTP_ATTRIBUTE_UNDEFINED && !parameter->extras.size)
            wire_put_string(out, FUNCTION_ATTRIBUTE, parameter->name);
        else
            write_attribute(writer, FUNCTION_ATTRIBUTE_PROTO, parameter, MOVE_NONE);
    }
    write_function_body(writer, self->body);
    wire_end(out, mark);
}

static void write_model(onnx_writer *writer)
{
    optp_model *model = writer->model;
    const model_record *record = model->format_data;
    rope *out = writer->out;
    if (model->ir_version)
        wire_put_int(out, MODEL_IR_VERSION, model->ir_version);
    write_extras(out, model->extras);

    layout_name_root(writer->layout, optp_model_graph(model));
    wire_mark graph = wire_begin(out, MODEL_GRAPH);
    write_graph(writer, optp_model_graph(model));
    wire_end(out, graph);

    write_imports(out, MODEL_OPSET_IMPORT, &model->imports);
    if (writer->as_read)
        rope_borrow(out, record->training_info.bytes, record->training_info.size, model->source);
    for (int i = 0; i < model->functions.count; i++)
        write_function(writer, model->functions.items[i]);
}

static void notice_losses(const onnx_writer *writer)
{
    const model_record *record = writer->model->format_data;
    if (!writer->as_read && record && record->training_info.size)
        optp_log(writer->context, OPTP_LOG_NOTICE,
                 "training_info was left out: it describes the graph as it was before optimizing");
    if (record && writer->written_annotations < record->annotations.count)
        optp_log(writer->context, OPTP_LOG_NOTICE,
                 "quantization annotations left out because their values are gone: %d",
                 record->annotations.count - writer->written_annotations);
    if (writer->lost_shardings)
        optp_log(writer->context, OPTP_LOG_NOTICE,
                 "sharding specs left out because their values are gone: %d",
                 writer->lost_shardings);
}

static bool may_have_data_file(const destination *to)
{
    return to->path && to->external_data != OPTP_EXTERNAL_NEVER;
}

static move_level first_move_level(const optp_model *model, const destination *to)
{
    const model_record *record = model->format_data;
    if (!may_have_data_file(to))
        return MOVE_NONE;
    if (to->external_data == OPTP_EXTERNAL_ALWAYS)
        return MOVE_ALL;
    return record && record->data_files.count ? MOVE_WEIGHTS : MOVE_NONE;
}

static void start_over(onnx_writer *writer, move_level moves)
{
    destination *to = writer->to;
    to->contents = (rope){to->contents.arena};
    to->data = (rope){to->data.arena};
    writer->moves = moves;
    writer->data_offsets = optp_map_create(writer->arena);
    writer->written_annotations = writer->lost_shardings = 0;
    layout_options options = {writer->as_read, lists_weights_as_inputs(writer->model),
                              annotation_weights(writer)};
    writer->layout = layout_create(writer->arena, writer->model, &options);
}

void onnx_write(optp_model *model, destination *to)
{
    optp_arena *arena = scratch(model->context);
    onnx_writer writer = {
        .context = model->context,
        .model = model,
        .arena = arena,
        .to = to,
        .out = &to->contents,
        .as_read = !model->touched && model->format_data,
        .input = {model->context},
        .reused = optp_map_create(arena),
    };
    if (to->path)
        survey_destination(&writer);

    // Weights are only borrowed, so writing is a cheap way to learn the size.
    start_over(&writer, first_move_level(model, to));
    write_model(&writer);
    if (rope_size(&to->contents) > max_message_size && may_have_data_file(to)) {
        start_over(&writer, MOVE_ALL);
        write_model(&writer);
    }
    list_obsolete_data(&writer);
    notice_losses(&writer);
}

static void write_within_limit(optp_model *model, destination *to)
{
    onnx_write(model, to);
    if (rope_size(&to->contents) > max_message_size)
        fail(model->context, OPTP_BAD_CONFIG,
             "the model takes %llu bytes %s external data, and "
             "protobuf allows 2 GiB",
             (unsigned long long)rope_size(&to->contents),
             may_have_data_file(to) ? "even with" : "without");
}

const struct format onnx_format = {"onnx", "onnx", onnx_read, write_within_limit};
