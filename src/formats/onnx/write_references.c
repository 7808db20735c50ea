// Quantization annotations and sharding specs name values without using them. Once the graph has
// changed, they follow their values to new names, or are left out and counted.
#include "base/text.h"
#include "formats/onnx/onnx.h"
#include "formats/onnx/writer.h"

static void parse(onnx_writer *writer, wire_message *message, optp_text bytes)
{
    wire_parse(message, &writer->input, bytes);
}

static void write_all_but(onnx_writer *writer, const wire_message *message, uint32_t fields)
{
    write_extras(writer->out, wire_select(writer->arena, message, ~fields));
}

static const optp_list *annotations_of(const optp_region *region)
{
    static const optp_list none;
    return region->as_read ? &((const region_record *)region->as_read)->annotations : &none;
}

void onnx_each_annotated_value(const optp_model *model, void (*visit)(optp_value *value))
{
    const model_record *record = model->format_data;
    for (int i = 0; record && i < record->annotations.count; i++) {
        const annotation *self = record->annotations.items[i];
        visit(self->subject);
        for (int p = 0; p < self->parameters.count; p++)
            visit(self->parameters.items[p]);
    }
}

static bool is_gone(const optp_value *value)
{
    return value->erased || (value->producer && value->producer->erased);
}

optp_list annotation_weights(onnx_writer *writer)
{
    optp_list weights = {0};
    const model_record *record = writer->model->format_data;
    optp_map *listed = optp_map_create(writer->arena);
    for (int i = 0; record && i < record->annotations.count; i++) {
        const annotation *self = record->annotations.items[i];
        for (int p = 0; self->subject && !is_gone(self->subject) && p < self->parameters.count;
             p++) {
            optp_value *value = self->parameters.items[p];
            if (!value || !value->erased || !value->tensor || value->producer)
                continue;
            void **slot = optp_map_slot(listed, &value->id, sizeof value->id);
            if (!*slot)
                optp_list_add(writer->arena, &weights, value);
            *slot = value;
        }
    }
    return weights;
}

static bool is_written(const onnx_writer *writer, const annotation *self)
{
    for (int i = 0; i < self->parameters.count; i++)
        if (!layout_value_name(writer->layout, self->parameters.items[i]))
            return false;
    return self->subject && layout_value_name(writer->layout, self->subject);
}

// A parameter that named no value to begin with stays as it is.
static void write_annotation(onnx_writer *writer, const annotation *self)
{
    rope *out = writer->out;
    wire_message message, entry;
    parse(writer, &message, self->encoded);
    wire_mark mark = wire_begin(out, GRAPH_QUANTIZATION_ANNOTATION);
    wire_put_string(out, ANNOTATION_TENSOR_NAME, layout_value_name(writer->layout, self->subject));
    int index = 0;
    WIRE_EACH (bytes, &message, ANNOTATION_PARAMETERS) {
        const optp_value *value = self->parameters.items[index++];
        parse(writer, &entry, bytes);
        wire_mark parameter = wire_begin(out, ANNOTATION_PARAMETERS);
        write_all_but(writer, &entry, value ? WIRE_BIT(ENTRY_VALUE) : 0);
        wire_put_nonempty(out, ENTRY_VALUE, layout_value_name(writer->layout, value));
        wire_end(out, parameter);
    }
    write_all_but(writer, &message,
                  WIRE_BIT(ANNOTATION_TENSOR_NAME) | WIRE_BIT(ANNOTATION_PARAMETERS));
    wire_end(out, mark);
}

void write_annotations(onnx_writer *writer, const optp_region *region)
{
    const optp_list *annotations = annotations_of(region);
    for (int i = 0; i < annotations->count; i++) {
        const annotation *self = annotations->items[i];
        if (writer->as_read)
            wire_put_bytes(writer->out, GRAPH_QUANTIZATION_ANNOTATION, self->encoded.bytes,
                           self->encoded.size);
        else if (is_written(writer, self))
            write_annotation(writer, self);
        else
            continue;
        writer->written_annotations++;
    }
}

// The node's operands and results, by the names that they were read under.
static name_scope ports_of(onnx_writer *writer, const optp_node *node)
{
    name_scope ports = {.values = optp_map_create(writer->arena)};
    for (int i = 0; i < node->operand_count + node->result_count; i++) {
        optp_value *value = i < node->operand_count ? node->operands[i].value
                                                    : node->results[i - node->operand_count];
        const char *name = value ? optp_value_name(value) : "";
        if (*name)
            *optp_map_slot(ports.values, name, strlen(name)) = value;
    }
    return ports;
}

static void write_device_configuration(onnx_writer *writer, const name_scope *ports,
                                       optp_text bytes)
{
    wire_message configuration, spec;
    parse(writer, &configuration, bytes);
    wire_mark mark = wire_begin(writer->out, NODE_DEVICE_CONFIGURATIONS);
    write_all_but(writer, &configuration, WIRE_BIT(DEVICE_SHARDING_SPEC));
    WIRE_EACH (item, &configuration, DEVICE_SHARDING_SPEC) {
        parse(writer, &spec, item);
        const optp_value *value =
            scope_find(ports, wire_string(writer->arena, &spec, SHARDING_TENSOR_NAME));
        if (!value) {
            writer->lost_shardings++;
            continue;
        }
        wire_mark inner = wire_begin(writer->out, DEVICE_SHARDING_SPEC);
        wire_put_string(writer->out, SHARDING_TENSOR_NAME,
                        layout_value_name(writer->layout, value));
        write_all_but(writer, &spec, WIRE_BIT(SHARDING_TENSOR_NAME));
        wire_end(writer->out, inner);
    }
    wire_end(writer->out, mark);
}

void write_node_extras(onnx_writer *writer, const optp_node *node)
{
    wire_message extras;
    parse(writer, &extras, node->extras);
    if (writer->as_read || !wire_count(&extras, NODE_DEVICE_CONFIGURATIONS)) {
        write_extras(writer->out, node->extras);
        return;
    }
    write_all_but(writer, &extras, WIRE_BIT(NODE_DEVICE_CONFIGURATIONS));
    name_scope ports = ports_of(writer, node);
    WIRE_EACH (bytes, &extras, NODE_DEVICE_CONFIGURATIONS)
        write_device_configuration(writer, &ports, bytes);
}
