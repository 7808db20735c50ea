// Parsing an op's signature, and looking things up in it.
#include <ctype.h>

#include "base/text.h"
#include "graph/op.h"

typedef struct {
    optp_context *context;
    optp_arena *arena;
    const optp_checkpoint *checkpoint;
    const char *at;
} signature_parser;

static const char *const kind_names[] = {
    "undefined", "float",   "int",    "string",        "tensor",         "graph", "floats", "ints",
    "strings",   "tensors", "graphs", "sparse_tensor", "sparse_tensors", "type",  "types"};

const char *attribute_kind_name(optp_attribute_kind kind)
{
    return (unsigned)kind < OPTP_COUNT(kind_names) ? kind_names[kind] : "unknown";
}

OPTP_NORETURN static void expected(const signature_parser *parser, const char *what)
{
    fail(parser->context, OPTP_BAD_CONFIG, "the signature of %s %d needs %s at '%.20s'",
         parser->checkpoint->name, parser->checkpoint->version, what, parser->at);
}

static bool accept(signature_parser *parser, const char *token)
{
    parser->at += strspn(parser->at, " \n");
    size_t length = strlen(token);
    bool found = strncmp(parser->at, token, length) == 0;
    parser->at += found ? length : 0;
    return found;
}

// NULL if none comes next.
static const char *word(signature_parser *parser)
{
    accept(parser, "");
    const char *start = parser->at;
    while (isalnum((unsigned char)*parser->at) || *parser->at == '_')
        parser->at++;
    return parser->at > start ? arena_string(parser->arena, start, (size_t)(parser->at - start))
                              : NULL;
}

static const char *required_word(signature_parser *parser, const char *what)
{
    const char *found = word(parser);
    if (!found)
        expected(parser, what);
    return found;
}

// 0 for any other word.
static type_set types_named(const char *name)
{
    optp_dtype dtype = optp_dtype_named(name);
    return dtype                    ? DTYPE_BIT(dtype)
           : same(name, "sequence") ? SEQUENCE_BIT
           : same(name, "optional") ? OPTIONAL_BIT
           : same(name, "map")      ? MAP_BIT
           : same(name, "any")      ? ~(type_set)0
                                    : 0;
}

static type_set more_types(signature_parser *parser, type_set types)
{
    while (types && accept(parser, "|")) {
        type_set added = types_named(required_word(parser, "a dtype"));
        types = added ? types | added : 0;
    }
    if (!types)
        expected(parser, "a known dtype");
    return types;
}

static void parse_ports(signature_parser *parser, op_port **ports, int *count)
{
    for (const char *name; (name = word(parser)); accept(parser, ",")) {
        op_port *port = APPEND(parser->arena, *ports, *count);
        port->name = name;
        port->optional = accept(parser, "?");
        port->repeats = accept(parser, "*");
        if (!accept(parser, ":"))
            expected(parser, "':'");
        const char *type = required_word(parser, "a type");
        if (types_named(type))
            port->types = more_types(parser, types_named(type));
        else
            port->variable = type;
    }
}

static optp_text parse_quoted(signature_parser *parser)
{
    const char *end = accept(parser, "'") ? strchr(parser->at, '\'') : NULL;
    if (!end)
        expected(parser, "a quoted string");
    optp_text text = {parser->at, (size_t)(end - parser->at)};
    parser->at = end + 1;
    return text;
}

static const optp_tensor *parse_default(signature_parser *parser, optp_attribute_kind kind)
{
    bool is_list = accept(parser, "[");
    int64_t count = !is_list || *parser->at != ']';
    for (const char *at = parser->at; is_list && *at && *at != ']'; at++)
        count += *at == ',';

    optp_dtype dtype = kind == OPTP_ATTRIBUTE_FLOAT || kind == OPTP_ATTRIBUTE_FLOATS ? OPTP_FLOAT
                       : kind == OPTP_ATTRIBUTE_INT || kind == OPTP_ATTRIBUTE_INTS   ? OPTP_INT64
                                                                                     : OPTP_STRING;
    optp_tensor *tensor = optp_tensor_create(parser->arena, dtype, is_list, &count);
    for (int64_t i = 0; i < count; i++) {
        if (i)
            accept(parser, ",");
        if (dtype == OPTP_STRING) {
            ((optp_text *)optp_tensor_data(tensor))[i] = parse_quoted(parser);
            continue;
        }
        char *end;
        optp_write_floats(tensor, i, 1, &(double){parse_double(parser->at, &end)});
        if (end == parser->at)
            expected(parser, "a number");
        parser->at = end;
    }
    if (is_list && !accept(parser, "]"))
        expected(parser, "']'");
    return tensor;
}

static optp_attribute_kind parse_kind(signature_parser *parser)
{
    const char *name = accept(parser, ":") ? word(parser) : NULL;
    for (int kind = 1; name && kind < OPTP_COUNT(kind_names); kind++)
        if (same(name, kind_names[kind]))
            return (optp_attribute_kind)kind;
    expected(parser, "':' and a kind of attribute");
}

static void parse_attributes(signature_parser *parser, op_signature *signature)
{
    for (const char *name; (name = word(parser)); accept(parser, ",")) {
        op_attribute *attribute =
            APPEND(parser->arena, signature->attributes, signature->attribute_count);
        attribute->name = name;
        attribute->required = !accept(parser, "?");
        attribute->kind = parse_kind(parser);
        if (accept(parser, "=")) {
            const char *start = parser->at;
            attribute->required = false;
            attribute->default_value = parse_default(parser, attribute->kind);
            attribute->default_text =
                arena_string(parser->arena, start, (size_t)(parser->at - start));
        }
    }
}

static void bind_variable(op_port *ports, int count, const char *variable, type_set types)
{
    for (int i = 0; i < count; i++) {
        if (ports[i].variable && same(ports[i].variable, variable)) {
            ports[i].variable = variable;
            ports[i].types = types;
        }
    }
}

static void parse_variables(signature_parser *parser, op_signature *signature)
{
    for (const char *name; (name = word(parser)); accept(parser, ",")) {
        if (!accept(parser, "="))
            expected(parser, "'='");
        type_set types = more_types(parser, types_named(required_word(parser, "a dtype")));
        bind_variable(signature->inputs, signature->input_count, name, types);
        bind_variable(signature->outputs, signature->output_count, name, types);
    }
}

static void require_types(const signature_parser *parser, const op_port *ports, int count)
{
    for (int i = 0; i < count; i++)
        if (!ports[i].types)
            expected(parser, optp_format(parser->arena, "the dtypes of %s", ports[i].variable));
}

const op_signature *signature_parse(optp_context *context, const optp_checkpoint *checkpoint)
{
    signature_parser parser = {context, &context->arena, checkpoint, checkpoint->signature};
    op_signature *signature = OPTP_NEW(parser.arena, op_signature, 1);
    parse_ports(&parser, &signature->inputs, &signature->input_count);
    if (!accept(&parser, "->"))
        expected(&parser, "'->'");
    parse_ports(&parser, &signature->outputs, &signature->output_count);
    if (accept(&parser, ";"))
        parse_attributes(&parser, signature);
    if (accept(&parser, ";"))
        parse_variables(&parser, signature);
    if (*parser.at)
        expected(&parser, "its end");
    require_types(&parser, signature->inputs, signature->input_count);
    require_types(&parser, signature->outputs, signature->output_count);
    return signature;
}

static const op_port *port_at(const op_port *ports, int count, int index)
{
    if (index < count)
        return &ports[index];
    return count && ports[count - 1].repeats ? &ports[count - 1] : NULL;
}

const op_port *signature_input(const op_signature *signature, int index)
{
    return signature ? port_at(signature->inputs, signature->input_count, index) : NULL;
}

const op_port *signature_output(const op_signature *signature, int index)
{
    return signature ? port_at(signature->outputs, signature->output_count, index) : NULL;
}

int signature_input_index(const op_signature *signature, const char *name)
{
    for (int i = 0; signature && i < signature->input_count; i++)
        if (same(signature->inputs[i].name, name))
            return i;
    return -1;
}

const op_attribute *signature_attribute(const op_signature *signature, const char *name)
{
    for (int i = 0; signature && i < signature->attribute_count; i++)
        if (same(signature->attributes[i].name, name))
            return &signature->attributes[i];
    return NULL;
}

optp_dtype type_set_only(type_set types)
{
    bool single = types && !(types & (types - 1)) && types < DTYPE_BIT(OPTP_DTYPE_COUNT);
    return single ? (optp_dtype)__builtin_ctzll(types) : OPTP_UNDEFINED;
}
