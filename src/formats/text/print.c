// Translates a model from protobuf to text, with one node on each line.
#include "formats/text/printer.h"

#include "formats/text/text.h"

// A longer list of inputs or outputs gets a line for each.
enum { MOST_VALUES_ON_A_LINE = 6 };

static void print_graph(printer *p, optp_text bytes, bool nested);

static void start_line(printer *p)
{
    print_plain(p, "\n");
    for (int i = 0; i < p->depth; i++)
        print_plain(p, "  ");
}

static void print_names(printer *p, const wire_message *message, int field)
{
    const char *separator = "";
    WIRE_EACH (name, message, field) {
        print_separator(p, &separator, ", ");
        print_name(p, name);
    }
}

// Attributes

static void print_attribute_numbers(printer *p, const wire_message *attribute,
                                    optp_attribute_kind kind)
{
    wire_type type = item_kind(kind) == OPTP_ATTRIBUTE_INT ? WIRE_VARINT : WIRE_FIXED32;
    const char *separator = "";
    wire_cursor numbers = wire_items(attribute, attribute_field(kind));
    for (uint64_t number; wire_next_number(&numbers, type, &number);) {
        print_separator(p, &separator, ", ");
        if (type == WIRE_VARINT)
            print_int(p, (int64_t)number);
        else
            print_float(p, number, type, true);
    }
}

static void print_attribute_item(printer *p, optp_text bytes, optp_attribute_kind kind)
{
    if (kind == OPTP_ATTRIBUTE_STRING)
        print_quoted(p, bytes);
    else if (kind == OPTP_ATTRIBUTE_TENSOR)
        print_tensor(p, bytes, AS_ATTRIBUTE);
    else if (kind == OPTP_ATTRIBUTE_GRAPH)
        print_graph(p, bytes, true);
    else if (kind == OPTP_ATTRIBUTE_TYPE)
        print_type(p, bytes);
    else
        print_sparse_tensor(p, bytes);
}

static void print_attribute_items(printer *p, const wire_message *attribute,
                                  optp_attribute_kind kind)
{
    if (item_kind(kind) == OPTP_ATTRIBUTE_INT || item_kind(kind) == OPTP_ATTRIBUTE_FLOAT) {
        print_attribute_numbers(p, attribute, kind);
        return;
    }
    const char *separator = "";
    WIRE_EACH (item, attribute, attribute_field(kind)) {
        // ONNX's parser accepts these, and drops their items.
        if (item_kind(kind) != kind && kind != OPTP_ATTRIBUTE_STRINGS)
            refuse_unless_displaying(p, "a list of tensors, graphs or types");
        print_separator(p, &separator, ", ");
        print_attribute_item(p, item, item_kind(kind));
    }
}

static void print_attribute_value(printer *p, const wire_message *attribute,
                                  optp_attribute_kind kind)
{
    if (item_kind(kind) != kind) {
        print_plain(p, "[");
        print_attribute_items(p, attribute, kind);
        print_plain(p, "]");
    } else if (wire_count(attribute, attribute_field(kind))) {
        print_attribute_items(p, attribute, kind);
    } else if (kind == OPTP_ATTRIBUTE_INT || kind == OPTP_ATTRIBUTE_FLOAT) {
        print_plain(p, "0");
    } else if (kind == OPTP_ATTRIBUTE_STRING) {
        print_plain(p, "\"\"");
    } else {
        refuse_unless_displaying(p, "an attribute without a value");
        print_plain(p, "?");
    }
}

// The oldest files state no kind.
static optp_attribute_kind kind_of_attribute(const wire_message *attribute)
{
    int64_t stated = wire_int(attribute, ATTRIBUTE_TYPE);
    for (int kind = OPTP_ATTRIBUTE_FLOAT; kind < ATTRIBUTE_KIND_LIMIT; kind++)
        if (stated ? stated == kind : wire_count(attribute, attribute_field(kind)))
            return (optp_attribute_kind)kind;
    return OPTP_ATTRIBUTE_UNDEFINED;
}

static void print_attribute(printer *p, optp_text bytes)
{
    wire_message attribute = open_message(p, bytes);
    optp_attribute_kind kind = kind_of_attribute(&attribute);
    optp_text reference = wire_bytes(&attribute, ATTRIBUTE_REF_ATTR_NAME);
    print_name(p, wire_bytes(&attribute, ATTRIBUTE_NAME));
    if (kind && (reference.size || !wire_count(&attribute, attribute_field(kind)))) {
        print_plain(p, ": ");
        print_plain(p, attribute_syntaxes[kind].word);
    }
    print_plain(p, " = ");
    if (reference.size) {
        print_plain(p, "@");
        print_name(p, reference);
    } else if (kind) {
        print_attribute_value(p, &attribute, kind);
    } else {
        refuse_unless_displaying(p, "an attribute of an unknown kind");
        print_plain(p, "?");
    }
}

// Nodes

static void print_domain(printer *p, optp_text domain)
{
    size_t at = 0;
    size_t length;
    do {
        length = identifier_length((optp_text){domain.bytes + at, domain.size - at});
        at += length;
    } while (length && at + 1 < domain.size && domain.bytes[at++] == '.');
    if (length && at == domain.size)
        rope_add(p->out, domain.bytes, domain.size);
    else
        print_quoted(p, domain);
    print_plain(p, ".");
}

static void print_node_attributes(printer *p, const wire_message *node)
{
    const char *separator = " <";
    WIRE_EACH (attribute, node, NODE_ATTRIBUTE) {
        print_separator(p, &separator, ", ");
        print_attribute(p, attribute);
    }
    print_plain(p, wire_count(node, NODE_ATTRIBUTE) ? ">" : "");
}

static bool has_graph(printer *p, const wire_message *node)
{
    WIRE_EACH (bytes, node, NODE_ATTRIBUTE)
        if (open_message(p, bytes).present & (WIRE_BIT(ATTRIBUTE_G) | WIRE_BIT(ATTRIBUTE_GRAPHS)))
            return true;
    return false;
}

static void print_node(printer *p, optp_text bytes)
{
    wire_message node = open_message(p, bytes);
    if (wire_bytes(&node, NODE_NAME).size) {
        print_plain(p, "[");
        print_name(p, wire_bytes(&node, NODE_NAME));
        print_plain(p, "] ");
    }
    print_names(p, &node, NODE_OUTPUT);
    print_plain(p, " = ");
    if (wire_bytes(&node, NODE_DOMAIN).size)
        print_domain(p, wire_bytes(&node, NODE_DOMAIN));
    print_name(p, wire_bytes(&node, NODE_OP_TYPE));
    if (wire_bytes(&node, NODE_OVERLOAD).size) {
        print_plain(p, ":");
        print_name(p, wire_bytes(&node, NODE_OVERLOAD));
    }
    bool attributes_last = has_graph(p, &node);
    if (!attributes_last)
        print_node_attributes(p, &node);
    print_plain(p, " (");
    print_names(p, &node, NODE_INPUT);
    print_plain(p, ")");
    if (attributes_last)
        print_node_attributes(p, &node);
}

static void print_nodes(printer *p, const wire_message *owner, int field)
{
    print_plain(p, " {");
    descend(p);
    WIRE_EACH (node, owner, field) {
        start_line(p);
        print_node(p, node);
    }
    p->depth--;
    start_line(p);
    print_plain(p, "}");
}

// Graphs and functions

static void print_value_info(printer *p, optp_text bytes)
{
    wire_message info = open_message(p, bytes);
    uint64_t before = rope_size(p->out);
    print_type(p, wire_child(&info, VALUE_INFO_TYPE));
    print_plain(p, rope_size(p->out) > before ? " " : "");
    print_name(p, wire_bytes(&info, VALUE_INFO_NAME));
}

static void print_interface(printer *p, const wire_message *graph, int field)
{
    const char *separator = "";
    bool wraps = wire_count(graph, field) > MOST_VALUES_ON_A_LINE;
    print_plain(p, " (");
    WIRE_EACH (info, graph, field) {
        print_separator(p, &separator, wraps ? "," : ", ");
        if (wraps) {
            start_line(p);
            print_plain(p, "    ");
        }
        print_value_info(p, info);
    }
    print_plain(p, ")");
}

static void print_initializer(printer *p, optp_text bytes)
{
    print_tensor(p, bytes, AS_INITIALIZER);
}

// Adds to the list in < and > that follows the outputs.
static void print_declarations(printer *p, const wire_message *owner, int field,
                               void (*print_one)(printer *, optp_text), bool *opened)
{
    WIRE_EACH (item, owner, field) {
        print_plain(p, *opened ? "," : "");
        start_line(p);
        print_plain(p, *opened ? " " : "<");
        *opened = true;
        print_one(p, item);
    }
}

// In an attribute, ONNX's parser knows a graph only by its plain name.
static void print_graph(printer *p, optp_text bytes, bool nested)
{
    wire_message graph = open_message(p, bytes);
    optp_text name = wire_bytes(&graph, GRAPH_NAME);
    if (nested && !p->for_display && !is_plain_name(name))
        print_plain(p, "subgraph");
    else
        print_name(p, name);
    print_interface(p, &graph, GRAPH_INPUT);
    print_plain(p, " =>");
    print_interface(p, &graph, GRAPH_OUTPUT);
    bool opened = false;
    print_declarations(p, &graph, GRAPH_INITIALIZER, print_initializer, &opened);
    print_declarations(p, &graph, GRAPH_SPARSE_INITIALIZER, print_sparse_tensor, &opened);
    print_declarations(p, &graph, GRAPH_VALUE_INFO, print_value_info, &opened);
    print_plain(p, opened ? ">" : "");
    print_nodes(p, &graph, GRAPH_NODE);
}

// Imports and pairs are alike but for the type of their second field.
static void print_header_list(printer *p, const wire_message *owner, const header_key *key)
{
    const char *separator = "[";
    WIRE_EACH (bytes, owner, key->field) {
        wire_message pair = open_message(p, bytes);
        print_separator(p, &separator, ", ");
        print_quoted(p, wire_bytes(&pair, ENTRY_KEY));
        print_plain(p, " : ");
        if (key->kind == HEADER_IMPORTS)
            print_int(p, wire_int(&pair, OPSET_VERSION));
        else
            print_quoted(p, wire_bytes(&pair, ENTRY_VALUE));
    }
    print_plain(p, "]");
}

static void print_header(printer *p, const wire_message *owner, const header_key *keys)
{
    const char *separator = "<";
    for (const header_key *key = keys; key->word; key++) {
        if (key->kind == HEADER_STRING ? !wire_bytes(owner, key->field).size
                                       : !wire_count(owner, key->field))
            continue;
        print_separator(p, &separator, ", ");
        print_plain(p, key->word);
        print_plain(p, ": ");
        if (key->kind == HEADER_INT)
            print_int(p, wire_int(owner, key->field));
        else if (key->kind == HEADER_STRING)
            print_quoted(p, wire_bytes(owner, key->field));
        else
            print_header_list(p, owner, key);
    }
    print_plain(p, *separator == ',' ? ">\n" : "");
}

static void print_function_attributes(printer *p, const wire_message *owner)
{
    const char *separator = " <";
    WIRE_EACH (name, owner, FUNCTION_ATTRIBUTE) {
        print_separator(p, &separator, ", ");
        print_name(p, name);
    }
    WIRE_EACH (attribute, owner, FUNCTION_ATTRIBUTE_PROTO) {
        print_separator(p, &separator, ", ");
        print_attribute(p, attribute);
    }
    print_plain(p, *separator == ',' ? ">" : "");
}

static void print_function(printer *p, optp_text bytes)
{
    wire_message whole = open_message(p, bytes);
    print_header(p, &whole, function_keys);
    print_name(p, wire_bytes(&whole, FUNCTION_NAME));
    print_function_attributes(p, &whole);
    print_plain(p, " (");
    print_names(p, &whole, FUNCTION_INPUT);
    print_plain(p, ") => (");
    print_names(p, &whole, FUNCTION_OUTPUT);
    print_plain(p, ")");
    bool opened = false;
    print_declarations(p, &whole, FUNCTION_VALUE_INFO, print_value_info, &opened);
    print_plain(p, opened ? ">" : "");
    print_nodes(p, &whole, FUNCTION_NODE);
}

void protobuf_to_text(optp_text model, bool for_display, rope *out)
{
    printer p = {{out->arena->context}, out, for_display};
    wire_message whole = open_message(&p, model);
    if (wire_count(&whole, MODEL_TRAINING_INFO))
        refuse_unless_displaying(&p, "training graphs");
    print_header(&p, &whole, model_keys);
    print_graph(&p, wire_child(&whole, MODEL_GRAPH), false);
    WIRE_EACH (bytes, &whole, MODEL_FUNCTIONS) {
        print_plain(&p, "\n\n");
        print_function(&p, bytes);
    }
    print_plain(&p, "\n");
}
