// A TFLite model as text, for people to read: a line for each op, with small weights in place.
#include <inttypes.h>

#include "base/text.h"
#include "formats/tflite/extras.h"
#include "formats/tflite/tflite.h"

typedef struct {
    string_builder text;
    int64_t max_elements;
    int *numbers; // by value id; 0 until the value has been shown
    int shown_count;
} listing;

static void show_text(listing *l, optp_text text)
{
    string_printf(&l->text, "\"");
    for (size_t i = 0; i < text.size; i++) {
        unsigned char c = (unsigned char)text.bytes[i];
        string_printf(&l->text, c < ' ' || c > '~' || c == '"' || c == '\\' ? "\\x%02x" : "%c", c);
    }
    string_printf(&l->text, "\"");
}

static void show_name(listing *l, const char *name)
{
    if (*name) {
        string_printf(&l->text, " ");
        show_text(l, (optp_text){name, strlen(name)});
    }
}

static void show_elements(listing *l, const optp_tensor *tensor)
{
    string_printf(&l->text, "%s", tensor->rank ? "{" : "");
    for (int64_t i = 0; i < tensor->count; i++) {
        string_printf(&l->text, "%s", i ? ", " : "");
        if (tensor->dtype == OPTP_STRING)
            show_text(l, optp_text_at(tensor, i));
        else if (optp_dtype_is_float(tensor->dtype))
            string_printf(&l->text, "%g", optp_float_at(tensor, i));
        else
            string_printf(&l->text, "%" PRId64, optp_int_at(tensor, i));
    }
    string_printf(&l->text, "%s", tensor->rank ? "}" : "");
}

static void show_quantization(listing *l, optp_text encoded)
{
    const flat_field *parameters =
        extras_table(l->text.arena, encoded, TABLE_QUANTIZATION_PARAMETERS)->at;
    flat_field scales = parameters[QUANTIZATION_PARAMETERS_SCALE],
               zero_points = parameters[QUANTIZATION_PARAMETERS_ZERO_POINT];
    if (scales.count != 1 || zero_points.count != 1) {
        string_printf(&l->text, "<quantized>");
        return;
    }
    float scale;
    int64_t zero_point;
    memcpy(&scale, scales.bytes, sizeof scale);
    memcpy(&zero_point, zero_points.bytes, sizeof zero_point);
    string_printf(&l->text, "<%g, %" PRId64 ">", (double)scale, zero_point);
}

static void show_type(listing *l, const optp_value *value)
{
    const optp_type *declared = value->label.declared;
    string_printf(&l->text, "%s%s", value->label.is_variable ? "variable " : "",
                  optp_type_text(l->text.arena, declared ? declared : optp_value_type(value)));
    if (value->label.quantization.size)
        show_quantization(l, value->label.quantization);
}

// A value is described where it first appears, and goes by its number from then on.
static void show_value(listing *l, const optp_value *value)
{
    const optp_tensor *constant = optp_value_constant(value);
    if (!value) {
        string_printf(&l->text, "_");
    } else if (constant && constant->count <= l->max_elements &&
               constant->dtype != OPTP_COMPLEX64 && constant->dtype != OPTP_COMPLEX128) {
        show_type(l, value);
        string_printf(&l->text, " ");
        show_elements(l, constant);
    } else if (l->numbers[value->id]) {
        string_printf(&l->text, "%%%d", l->numbers[value->id]);
    } else {
        show_type(l, value);
        string_printf(&l->text, " %%%d", l->numbers[value->id] = ++l->shown_count);
    }
}

static void show_attributes(listing *l, const optp_node *node)
{
    for (int i = 0; i < node->attribute_count; i++) {
        const optp_tensor *tensor = optp_attribute_tensor(&node->attributes[i]);
        string_printf(&l->text, "%s%s = ", i ? ", " : " <", node->attributes[i].name);
        flat_field text = text_attribute(node, node->attributes[i].name);
        if (tensor && (tensor->count == 1 || tensor->count <= l->max_elements) &&
            (int64_t)text.count / 4 <= (l->max_elements > 16 ? l->max_elements : 16))
            show_elements(l, tensor);
        else
            string_printf(&l->text, "...");
    }
    string_printf(&l->text, "%s", node->attribute_count ? ">" : "");
}

static void show_operands(listing *l, const optp_node *node)
{
    for (int i = 0; i < node->operand_count; i++) {
        string_printf(&l->text, "%s", i ? ", " : "");
        show_value(l, node->operands[i].value);
        if (!node->op)
            show_name(l, node->region->output_labels[i].name);
    }
}

static void show_node(listing *l, const optp_node *node)
{
    string_printf(&l->text, "  ");
    for (int i = 0; i < node->result_count; i++) {
        show_value(l, node->results[i]);
        string_printf(&l->text, i + 1 < node->result_count ? ", " : " = ");
    }
    string_printf(&l->text, "%s", node->op->name);
    if (node->op->version > 1)
        string_printf(&l->text, "@%d", node->op->version);
    show_attributes(l, node);
    string_printf(&l->text, " (");
    show_operands(l, node);
    string_printf(&l->text, ")\n");
}

static void show_graph(listing *l, const optp_region *graph, int index)
{
    string_printf(&l->text, "subgraph %d", index);
    show_name(l, graph->name);
    string_printf(&l->text, " (");
    for (int i = 0; i < graph->input_count; i++) {
        string_printf(&l->text, "%s", i ? ", " : "");
        show_value(l, graph->inputs[i]);
        show_name(l, graph->inputs[i]->label.name);
    }
    string_printf(&l->text, ") {\n");
    EACH_NODE_IN (node, graph)
        show_node(l, node);
    string_printf(&l->text, "  return ");
    show_operands(l, &graph->sink);
    string_printf(&l->text, "\n}\n");
}

void tflite_print(optp_model *model, int64_t max_elements, rope *text)
{
    optp_arena *arena = enter_c_locale(model->context);
    listing l = {{arena}, max_elements, OPTP_NEW(arena, int, model->value_id_limit + 1)};
    for (int i = 0; i < model->graphs.count; i++)
        show_graph(&l, model->graphs.items[i], i);
    rope_add(text, l.text.bytes, l.text.size);
}
