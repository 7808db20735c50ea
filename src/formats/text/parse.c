// Translates a model from text to protobuf, in one pass. Whether its names resolve is for the
// protobuf reader to say.
#include "formats/text/parser.h"

#include "base/text.h"
#include "formats/text/text.h"

static void parse_graph(scanner *in, rope *out, int field, int depth);

// Attributes

static optp_attribute_kind kind_of_next_value(scanner *in)
{
    if (at_type(in)) {
        scanner ahead = *in;
        skip_type(&ahead);
        bool has_elements = peek_char(&ahead) == '{' || peek_char(&ahead) == '=' || at_name(&ahead);
        return has_elements ? OPTP_ATTRIBUTE_TENSOR : OPTP_ATTRIBUTE_TYPE;
    }
    if (peek_char(in) == '"')
        return OPTP_ATTRIBUTE_STRING;
    if (at_name(in) && !is_float_word(peek_word(in)))
        return OPTP_ATTRIBUTE_GRAPH;
    return at_integer(in) ? OPTP_ATTRIBUTE_INT : OPTP_ATTRIBUTE_FLOAT;
}

static optp_attribute_kind list_kind_of(optp_attribute_kind item)
{
    int kind = ATTRIBUTE_KIND_LIMIT - 1;
    while (attribute_syntaxes[kind].item != item)
        kind--;
    return (optp_attribute_kind)kind;
}

static optp_attribute_kind scan_attribute_kind(scanner *in)
{
    for (int kind = OPTP_ATTRIBUTE_FLOAT; kind < ATTRIBUTE_KIND_LIMIT; kind++) {
        if (text_is(peek_word(in), attribute_syntaxes[kind].word)) {
            scan_word(in);
            return (optp_attribute_kind)kind;
        }
    }
    fail_expecting(in, "a kind of attribute");
}

static void parse_attribute_item(scanner *in, rope *out, optp_attribute_kind kind, int depth)
{
    switch (item_kind(kind)) {
    case OPTP_ATTRIBUTE_FLOAT: {
        float number = scan_float(in);
        wire_put_tag(out, attribute_field(kind), WIRE_FIXED32);
        rope_add(out, &number, sizeof number);
        break;
    }
    case OPTP_ATTRIBUTE_INT:
        wire_put_int(out, attribute_field(kind), scan_int(in));
        break;
    case OPTP_ATTRIBUTE_STRING:
        put_text(out, attribute_field(kind), scan_string(in));
        break;
    case OPTP_ATTRIBUTE_TENSOR:
        parse_tensor(in, out, attribute_field(kind));
        break;
    case OPTP_ATTRIBUTE_GRAPH:
        parse_graph(in, out, attribute_field(kind), depth + 1);
        break;
    case OPTP_ATTRIBUTE_TYPE:
        parse_type(in, out, attribute_field(kind), depth + 1);
        break;
    default:
        fail_at(in, "the text syntax has no sparse tensors");
    }
}

// Returns its kind, which is `stated` unless that is undefined.
static optp_attribute_kind parse_attribute_value(scanner *in, rope *out, optp_attribute_kind stated,
                                                 int depth)
{
    optp_attribute_kind kind = stated;
    scanner ahead = *in;
    if (!kind && accept_char(&ahead, '[')) {
        if (peek_char(&ahead) == ']')
            fail_at(in, "an empty list needs a kind, as in 'name: ints = []'");
        kind = list_kind_of(kind_of_next_value(&ahead));
    } else if (!kind) {
        kind = kind_of_next_value(in);
    }
    if (item_kind(kind) == kind) {
        parse_attribute_item(in, out, kind, depth);
    } else {
        EACH_ITEM (in, '[', ']')
            parse_attribute_item(in, out, kind, depth);
    }
    return kind;
}

static void parse_attribute(scanner *in, rope *out, int field, int depth)
{
    wire_mark attribute = wire_begin(out, field);
    put_text(out, ATTRIBUTE_NAME, scan_name(in));
    optp_attribute_kind kind =
        accept_char(in, ':') ? scan_attribute_kind(in) : OPTP_ATTRIBUTE_UNDEFINED;
    expect_char(in, '=');
    if (accept_char(in, '@'))
        put_text(out, ATTRIBUTE_REF_ATTR_NAME, scan_name(in));
    else
        kind = parse_attribute_value(in, out, kind, depth);
    if (kind)
        wire_put_int(out, ATTRIBUTE_TYPE, kind);
    wire_end(out, attribute);
}

// Nodes

// Nothing before a comma is an empty name, and nothing after the last comma is no name.
static void parse_names(scanner *in, rope *out, int field)
{
    do {
        if (at_name(in))
            put_text(out, field, scan_name(in));
        else if (peek_char(in) == ',')
            wire_put_string(out, field, "");
    } while (accept_char(in, ','));
}

// "domain.Type:overload"
static void parse_op(scanner *in, rope *out)
{
    string_builder domain = {.arena = in->arena};
    optp_text type = scan_name(in);
    while (accept_char(in, '.')) {
        if (domain.size)
            string_add(&domain, ".", 1);
        string_add(&domain, type.bytes, type.size);
        type = scan_name(in);
    }
    put_text(out, NODE_OP_TYPE, type);
    if (domain.size)
        wire_put_bytes(out, NODE_DOMAIN, domain.bytes, domain.size);
    if (accept_char(in, ':'))
        put_text(out, NODE_OVERLOAD, scan_name(in));
}

static void parse_node_attributes(scanner *in, rope *out, int depth)
{
    if (peek_char(in) == '<')
        EACH_ITEM (in, '<', '>')
            parse_attribute(in, out, NODE_ATTRIBUTE, depth);
}

static void parse_node(scanner *in, rope *out, int depth)
{
    if (accept_char(in, '[')) {
        if (at_name(in))
            put_text(out, NODE_NAME, scan_name(in));
        expect_char(in, ']');
    }
    parse_names(in, out, NODE_OUTPUT);
    expect_char(in, '=');
    parse_op(in, out);
    parse_node_attributes(in, out, depth);
    expect_char(in, '(');
    parse_names(in, out, NODE_INPUT);
    expect_char(in, ')');
    parse_node_attributes(in, out, depth);
}

static void parse_nodes(scanner *in, rope *out, int field, int depth)
{
    expect_char(in, '{');
    while (!accept_char(in, '}')) {
        if (at_end(in))
            fail_expecting(in, "'}'");
        wire_mark node = wire_begin(out, field);
        parse_node(in, out, depth);
        wire_end(out, node);
    }
}

// Graphs and functions

// A word such as "seq" is a name where nothing follows it.
static bool at_typed_name(scanner *in)
{
    scanner ahead = *in;
    scan_word(&ahead);
    return at_type(in) && peek_char(&ahead) != ',' && peek_char(&ahead) != ')';
}

// Returns the name.
static optp_text parse_value_info(scanner *in, rope *out, int field)
{
    wire_mark info = wire_begin(out, field);
    if (at_typed_name(in))
        parse_type(in, out, VALUE_INFO_TYPE, 0);
    optp_text name = scan_name(in);
    put_text(out, VALUE_INFO_NAME, name);
    wire_end(out, info);
    return name;
}

static bool at_initializer(scanner *in)
{
    scanner ahead = *in;
    if (at_typed_name(&ahead))
        skip_type(&ahead);
    scan_name(&ahead);
    return peek_char(&ahead) == '=';
}

static void parse_graph_input(scanner *in, rope *out)
{
    scanner start = *in;
    parse_value_info(in, out, GRAPH_INPUT);
    if (peek_char(in) == '=') {
        *in = start;
        parse_tensor(in, out, GRAPH_INITIALIZER);
    }
}

static void expect_arrow(scanner *in)
{
    if (peek_char(in) != '=' || in->at[1] != '>')
        fail_expecting(in, "'=>'");
    in->at += 2;
}

static void parse_graph(scanner *in, rope *out, int field, int depth)
{
    check_depth(in, depth);
    wire_mark graph = wire_begin(out, field);
    put_text(out, GRAPH_NAME, scan_name(in));
    if (peek_char(in) == '(')
        EACH_ITEM (in, '(', ')')
            parse_graph_input(in, out);
    expect_arrow(in);
    EACH_ITEM (in, '(', ')')
        parse_value_info(in, out, GRAPH_OUTPUT);
    if (peek_char(in) == '<') {
        EACH_ITEM (in, '<', '>') {
            if (at_initializer(in))
                parse_tensor(in, out, GRAPH_INITIALIZER);
            else
                parse_value_info(in, out, GRAPH_VALUE_INFO);
        }
    }
    parse_nodes(in, out, GRAPH_NODE, depth);
    wire_end(out, graph);
}

static void parse_imports(scanner *in, rope *out, int field)
{
    EACH_ITEM (in, '[', ']') {
        wire_mark import = wire_begin(out, field);
        put_text(out, OPSET_DOMAIN, scan_string(in));
        expect_char(in, ':');
        wire_put_int(out, OPSET_VERSION, scan_int(in));
        wire_end(out, import);
    }
}

static void parse_header(scanner *in, rope *out, const header_key *keys)
{
    for (bool more = accept_char(in, '<'); more; more = list_continues(in, '>')) {
        const header_key *key = keys;
        while (key->word && !text_is(peek_word(in), key->word))
            key++;
        if (!key->word)
            fail_expecting(in, "a key such as opset_import");
        scan_word(in);
        expect_char(in, ':');
        if (key->kind == HEADER_INT)
            wire_put_int(out, key->field, scan_int(in));
        else if (key->kind == HEADER_STRING)
            put_text(out, key->field, scan_string(in));
        else if (key->kind == HEADER_IMPORTS)
            parse_imports(in, out, key->field);
        else
            parse_pairs(in, out, key->field);
    }
}

static void parse_function_attribute(scanner *in, rope *out)
{
    scanner ahead = *in;
    scan_name(&ahead);
    if (peek_char(&ahead) == ':' || peek_char(&ahead) == '=')
        parse_attribute(in, out, FUNCTION_ATTRIBUTE_PROTO, 0);
    else
        put_text(out, FUNCTION_ATTRIBUTE, scan_name(in));
}

static void parse_function_values(scanner *in, rope *out, int field)
{
    EACH_ITEM (in, '(', ')') {
        bool typed = at_typed_name(in);
        put_text(out, field,
                 typed ? parse_value_info(in, out, FUNCTION_VALUE_INFO) : scan_name(in));
    }
}

static void parse_function(scanner *in, rope *out)
{
    wire_mark whole = wire_begin(out, MODEL_FUNCTIONS);
    parse_header(in, out, function_keys);
    put_text(out, FUNCTION_NAME, scan_name(in));
    if (peek_char(in) == '<')
        EACH_ITEM (in, '<', '>')
            parse_function_attribute(in, out);
    parse_function_values(in, out, FUNCTION_INPUT);
    expect_arrow(in);
    parse_function_values(in, out, FUNCTION_OUTPUT);
    if (peek_char(in) == '<')
        EACH_ITEM (in, '<', '>')
            parse_value_info(in, out, FUNCTION_VALUE_INFO);
    parse_nodes(in, out, FUNCTION_NODE, 0);
    wire_end(out, whole);
}

void text_to_protobuf(optp_text text, rope *out)
{
    scanner in = scanner_create(out->arena, text);
    parse_header(&in, out, model_keys);
    parse_graph(&in, out, MODEL_GRAPH, 0);
    while (!at_end(&in))
        parse_function(&in, out);
}
