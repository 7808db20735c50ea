// Translates the ONNX dialect into a ModelProto.
#include "base/text.h"
#include "formats/json/json.h"
#include "formats/json/onnx_keys.h"

static void add_message(rope *out, json_place at, spelling message);
static void add_field(rope *out, json_place at, const onnx_key *key, json_place owner);

static bool has(json_place object, const char *key)
{
    return cJSON_GetObjectItemCaseSensitive(object.json, key) != NULL;
}

static optp_dtype get_dtype(json_place at)
{
    return cJSON_IsNumber(at.json) ? (optp_dtype)json_integer(at, 0, INT32_MAX)
                                   : get_dtype_by_name(at);
}

static void add_number(rope *out, const onnx_key *key, uint64_t bits)
{
    if (wire_type_of(key) == WIRE_VARINT)
        wire_put_varint(out, bits);
    else
        rope_add(out, &bits, (size_t)optp_dtype_bits(key->dtype) / 8);
}

// A tensor's elements are packed, and no other list is.
static void add_numbers(rope *out, json_place at, const onnx_key *key)
{
    optp_text elements = get_elements(at, key->dtype);
    bool is_packed = strstr(key->name, "_data") != NULL;
    wire_mark run = is_packed ? wire_begin(out, key->number) : (wire_mark){0};
    for (size_t i = 0; i < elements.size * 8 / (size_t)optp_dtype_bits(key->dtype); i++) {
        if (!is_packed)
            wire_put_tag(out, key->number, wire_type_of(key));
        add_number(out, key, element_at(key->dtype, elements.bytes, i));
    }
    if (is_packed)
        wire_end(out, run);
}

static optp_text get_values(json_place at, json_place tensor)
{
    optp_dtype dtype =
        has(tensor, "dtype") ? get_dtype(json_member(tensor, "dtype")) : OPTP_UNDEFINED;
    if (dtype == OPTP_STRING && cJSON_IsArray(at.json))
        json_fail(at, "the elements of a string tensor go under \"strings\"");
    return get_tensor_elements(at, dtype, json_member(tensor, "shape").json);
}

static optp_attribute_kind get_kind(json_place at)
{
    optp_list names = {0};
    for (optp_attribute_kind kind = 0; kind <= OPTP_ATTRIBUTE_TYPES; kind++)
        optp_list_add(at.arena, &names, attribute_kind_name(kind));
    return (optp_attribute_kind)get_choice(at, &names, "kind");
}

static void add_item(rope *out, json_place at, const onnx_key *key, json_place owner)
{
    if (key->spelling == AS_NUMBER) {
        wire_put_tag(out, key->number, wire_type_of(key));
        add_number(out, key, get_number(at, key->dtype));
    } else if (key->spelling == AS_DTYPE) {
        wire_put_int(out, key->number, get_dtype(at));
    } else if (key->spelling == AS_KIND) {
        if (get_kind(at))
            wire_put_int(out, key->number, get_kind(at));
    } else {
        wire_mark mark = wire_begin(out, key->number);
        if (key->spelling >= AS_MODEL) {
            add_message(out, at, key->spelling);
        } else {
            optp_text bytes = key->spelling == AS_TEXT ? get_string(at) : get_values(at, owner);
            rope_borrow(out, bytes.bytes, bytes.size, NULL);
        }
        wire_end(out, mark);
    }
}

static optp_attribute_kind spelled_kind(json_place at)
{
    if (!cJSON_IsArray(at.json)) {
        bool is_float = cJSON_IsNumber(at.json) && !json_integer_spelling(at.json);
        return cJSON_IsString(at.json) ? OPTP_ATTRIBUTE_STRING
               : is_float              ? OPTP_ATTRIBUTE_FLOAT
                                       : OPTP_ATTRIBUTE_INT;
    }
    if (cJSON_IsString(at.json->child))
        return OPTP_ATTRIBUTE_STRINGS;
    for (const cJSON *item = at.json->child; item; item = item->next)
        if (cJSON_IsNumber(item) && !json_integer_spelling(item))
            return OPTP_ATTRIBUTE_FLOATS;
    return OPTP_ATTRIBUTE_INTS;
}

OPTP_NORETURN static void fail_on_attribute(json_place at, op_family *op)
{
    optp_list names = {0};
    for (int i = 0; i < op->version_count; i++) {
        const op_signature *signature = op_version_signature(at.arena->context, &op->versions[i]);
        for (int j = 0; signature && j < signature->attribute_count; j++)
            optp_list_add(at.arena, &names, signature->attributes[j].name);
    }
    json_fail(at, "%s has no attribute '%s'%s", op->name, at.json->string,
              suggest_name(at.arena, at.json->string, &names));
}

static void add_bare_attribute(rope *out, json_place at, json_place node)
{
    op_family *op = op_of_node(at.arena, node.json);
    optp_attribute_kind kind = declared_kind(at.arena->context, op, at.json->string);
    if (op && !kind && !has(node, "domain"))
        fail_on_attribute(at, op);
    kind = kind ? kind : spelled_kind(at);
    bool names_dtype = kind == OPTP_ATTRIBUTE_INT && cJSON_IsString(at.json) &&
                       optp_dtype_named(at.json->valuestring);
    if (names_dtype)
        wire_put_int(out, ATTRIBUTE_I, get_dtype(at));
    else
        add_field(out, at, key_named(AS_ATTRIBUTE, attribute_kind_name(kind)), node);
    wire_put_int(out, ATTRIBUTE_TYPE, kind);
}

static void add_named_attributes(rope *out, json_place attributes, int number, json_place node)
{
    EACH_JSON_CHILD (item, attributes) {
        wire_mark mark = wire_begin(out, number);
        wire_put_string(out, ATTRIBUTE_NAME, item.json->string);
        if (cJSON_IsObject(item.json))
            add_message(out, item, AS_ATTRIBUTE);
        else
            add_bare_attribute(out, item, node);
        wire_end(out, mark);
    }
}

static void add_field(rope *out, json_place at, const onnx_key *key, json_place owner)
{
    if (key->count == ONE) {
        add_item(out, at, key, owner);
    } else if (key->spelling == AS_NUMBER) {
        add_numbers(out, at, key);
    } else if (key->spelling == AS_ATTRIBUTE && cJSON_IsObject(at.json)) {
        add_named_attributes(out, at, key->number, owner);
    } else {
        json_require_array(at);
        EACH_JSON_CHILD (item, at)
            add_item(out, item, key, owner);
    }
}

static void add_present_fields(rope *out, json_place at, spelling message)
{
    for (const onnx_key *key = keys_of(message); key->number; key++)
        if (has(at, key->name))
            add_field(out, json_member(at, key->name), key, at);
}

static void check_keys(json_place at, spelling message)
{
    const char *names[MOST_KEYS + 4] = {"extras"}, **next = names + 1;
    for (const onnx_key *key = keys_of(message); key->number; key++)
        *next++ = key->name;
    if (message == AS_MODEL || message == AS_VALUE) {
        *next++ = message == AS_MODEL ? "format_version" : "dtype";
        *next++ = message == AS_MODEL ? "dialect" : "shape";
    }
    json_require_object(at, names);
}

static void check_op(json_place node)
{
    json_place op = json_member(node, "op");
    if (!op.json ||
        (cJSON_IsString(op.json) && !has(node, "domain") && !op_of_node(node.arena, node.json))) {
        const char *name = json_string(op);
        optp_list names = {0};
        for (const char *known; (known = optp_registered_op(node.arena->context, names.count));)
            optp_list_add(node.arena, &names, strchr(known, '.') ? "" : known);
        json_fail(op, "'%s' has no \"domain\", and is no standard op%s", name,
                  suggest_name(node.arena, name, &names));
    }
}

static void add_tensor_type(rope *out, json_place value)
{
    if (has(value, "type"))
        json_fail(value, "give either \"type\", or \"dtype\" and \"shape\"");
    wire_mark type = wire_begin(out, VALUE_INFO_TYPE), tensor = wire_begin(out, TYPE_TENSOR);
    add_present_fields(out, value, AS_TENSOR_TYPE);
    wire_end(out, tensor);
    wire_end(out, type);
}

static void add_ir_version(rope *out, json_place model)
{
    int newest = 0;
    json_place opsets = json_member(model, "opsets");
    json_require_array(opsets);
    EACH_JSON_CHILD (opset, opsets) {
        const char *domain = cJSON_GetStringValue(json_member(opset, "domain").json);
        if (!domain || !*canonical_domain(domain))
            newest = (int)json_integer(json_member(opset, "version"), 1, INT32_MAX);
    }
    wire_put_int(out, MODEL_IR_VERSION, ir_version_for_opset(newest));
}

// What may be left out, or said in a shorter way.
static void add_implied_fields(rope *out, json_place at, spelling message)
{
    if (message == AS_MODEL && !has(at, "ir_version"))
        add_ir_version(out, at);
    if (message == AS_GRAPH && !has(at, "name"))
        wire_put_string(out, GRAPH_NAME, "graph");
    if (message == AS_VALUE && (has(at, "dtype") || has(at, "shape")))
        add_tensor_type(out, at);
    if (message == AS_ATTRIBUTE && !has(at, "kind") && implied_kind(at.json))
        wire_put_int(out, ATTRIBUTE_TYPE, implied_kind(at.json));
}

static void add_message(rope *out, json_place at, spelling message)
{
    if (message == AS_SHAPE && !cJSON_IsObject(at.json)) {
        add_field(out, at, key_named(AS_SHAPE, "dims"), at);
    } else if (message == AS_DIM && !cJSON_IsObject(at.json)) {
        if (!cJSON_IsNull(at.json))
            add_field(out, at, key_named(AS_DIM, cJSON_IsString(at.json) ? "name" : "length"), at);
    } else {
        check_keys(at, message);
        if (message == AS_NODE)
            check_op(at);
        add_present_fields(out, at, message);
        add_implied_fields(out, at, message);
        if (has(at, "extras")) {
            optp_text extras = get_string(json_member(at, "extras"));
            rope_add(out, extras.bytes, extras.size);
        }
    }
}

void json_to_onnx(json_place root, rope *out)
{
    add_message(out, root, AS_MODEL);
    json_require_object(json_member(root, "graph"), NULL);
    check_names(root);
}
