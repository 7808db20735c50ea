// Translates a ModelProto into the ONNX dialect. Each message is written in full, and then
// shortened where the reader would restore it.
#include "base/text.h"
#include "formats/json/json.h"
#include "formats/json/onnx_keys.h"

// A message takes up to two levels, and cJSON reads a thousand.
enum { MAX_MESSAGE_DEPTH = 450 };

static void fill_object(json_writer *w, cJSON *object, optp_text bytes, spelling kind, int depth);

static cJSON *member(const cJSON *object, const char *key)
{
    return cJSON_GetObjectItemCaseSensitive(object, key);
}

// The object's member if it has just one, or else NULL.
static cJSON *only_member(const cJSON *object)
{
    return object && object->child && !object->child->next ? object->child : NULL;
}

static void move_item(json_writer *w, cJSON *item, cJSON *from, cJSON *to, const char *key)
{
    put_item(w, to, key, cJSON_DetachItemViaPointer(from, item));
}

// `object` is the last item of `parent`.
static void replace_by_member(json_writer *w, cJSON *parent, cJSON *object, const char *key)
{
    move_item(w, object->child, object, parent, key);
    cJSON_Delete(cJSON_DetachItemViaPointer(parent, object));
}

static bool are_all(const cJSON *value, cJSON_bool (*is_such)(const cJSON *))
{
    if (!cJSON_IsArray(value))
        return is_such(value);
    for (const cJSON *item = value->child; item; item = item->next)
        if (!is_such(item))
            return false;
    return true;
}

static bool has_fraction(const cJSON *value)
{
    for (const cJSON *item = value->child; item; item = item->next)
        if (has_fraction(item))
            return true;
    return cJSON_IsRaw(value) && strchr(value->valuestring, '.') &&
           !strchr(value->valuestring, '+');
}

// Whether the value alone tells its kind, even to a release that does not know the op.
static bool shows_its_kind(const cJSON *value, optp_attribute_kind kind)
{
    if (kind == OPTP_ATTRIBUTE_STRING || kind == OPTP_ATTRIBUTE_STRINGS)
        return are_all(value, cJSON_IsString);
    bool is_float = kind == OPTP_ATTRIBUTE_FLOAT || kind == OPTP_ATTRIBUTE_FLOATS;
    return are_all(value, cJSON_IsRaw) && (!is_float || has_fraction(value));
}

static bool can_be_bare(json_writer *w, const cJSON *attribute, const cJSON *node)
{
    optp_attribute_kind kind = implied_kind(attribute);
    if (!kind || !only_member(attribute) || !shows_its_kind(attribute->child, kind))
        return false;
    op_family *op = op_of_node(w->arena, node);
    return !op || declared_kind(w->arena->context, op, attribute->string) == kind;
}

static bool have_distinct_names(json_writer *w, const cJSON *attributes)
{
    optp_arena *arena = optp_arena_create(w->arena);
    optp_map *seen = optp_map_create(arena);
    const cJSON *item = attributes->child;
    for (const char *name; item && (name = cJSON_GetStringValue(member(item, "name")));
         item = item->next) {
        void **slot = optp_map_slot(seen, name, strlen(name));
        if (*slot)
            break;
        *slot = seen;
    }
    optp_arena_free(arena);
    return !item;
}

static void key_attributes_by_name(json_writer *w, cJSON *node, cJSON *list)
{
    cJSON *object = put_item(w, node, list->string, cJSON_CreateObject());
    for (cJSON *attribute; (attribute = list->child);) {
        const char *name = member(attribute, "name")->valuestring;
        cJSON_DeleteItemFromObjectCaseSensitive(attribute, "name");
        move_item(w, attribute, list, object, name);
        if (can_be_bare(w, attribute, node))
            replace_by_member(w, object, attribute, name);
    }
    cJSON_Delete(cJSON_DetachItemViaPointer(node, list));
}

static void lift_tensor_type(json_writer *w, cJSON *value, cJSON *type)
{
    cJSON *tensor = member(type, "tensor");
    if (!tensor || !only_member(type) || !tensor->child || member(tensor, "extras"))
        return;
    while (tensor->child)
        move_item(w, tensor->child, tensor, value, tensor->child->string);
    cJSON_Delete(cJSON_DetachItemViaPointer(value, type));
}

static void shorten_shape_or_dim(json_writer *w, cJSON *parent, cJSON *object, spelling kind)
{
    if (!object->child)
        put_item(w, object, "", kind == AS_SHAPE ? cJSON_CreateArray() : cJSON_CreateNull());
    const cJSON *only = only_member(object);
    if (only && (cJSON_IsArray(only) || cJSON_IsNull(only) || cJSON_IsRaw(only) ||
                 (cJSON_IsString(only) && same(only->string, "name"))))
        replace_by_member(w, parent, object, object->string);
}

static void put_message(json_writer *w, cJSON *parent, const char *name, optp_text bytes,
                        spelling kind, int depth)
{
    cJSON *object = put_item(w, parent, name, cJSON_CreateObject());
    fill_object(w, object, bytes, kind, depth + 1);
    if (kind == AS_SHAPE || kind == AS_DIM)
        shorten_shape_or_dim(w, parent, object, kind);
}

static void put_numbers(json_writer *w, cJSON *object, const wire_message *message,
                        const onnx_key *key)
{
    rope elements = {.arena = optp_arena_create(w->arena)};
    wire_cursor cursor = wire_items(message, key->number);
    for (uint64_t bits; wire_next_number(&cursor, wire_type_of(key), &bits);)
        rope_add(&elements, &bits, (size_t)optp_dtype_bits(key->dtype) / 8);
    if (key->count == ONE)
        put_number(w, object, key->name, key->dtype, element_at(key->dtype, elements.own, 0));
    else
        put_elements(w, object, key->name, key->dtype,
                     (optp_text){elements.own, elements.own_size});
    optp_arena_free(elements.arena);
}

static void put_dtype(json_writer *w, cJSON *object, const char *name, int64_t dtype)
{
    if (dtype > OPTP_UNDEFINED && dtype < OPTP_DTYPE_COUNT)
        put_name(w, object, name, optp_dtype_name((optp_dtype)dtype));
    else
        put_number(w, object, name, OPTP_INT64, (uint64_t)dtype);
}

// The reader holds a list to the shape, which a segment does not fill.
static void put_values(json_writer *w, cJSON *object, const wire_message *tensor, const char *name)
{
    int64_t dtype = wire_count(tensor, TENSOR_SEGMENT) ? 0 : wire_int(tensor, TENSOR_DATA_TYPE);
    optp_text bytes = wire_bytes(tensor, TENSOR_RAW_DATA);
    put_elements(w, object, name, bytes.size ? (optp_dtype)dtype : OPTP_UNDEFINED, bytes);
}

static void put_field(json_writer *w, cJSON *object, const wire_message *message,
                      const onnx_key *key, int depth)
{
    if (key->spelling == AS_NUMBER) {
        put_numbers(w, object, message, key);
    } else if (key->spelling == AS_DTYPE) {
        put_dtype(w, object, key->name, wire_int(message, key->number));
    } else if (key->spelling == AS_VALUES) {
        put_values(w, object, message, key->name);
    } else if (key->spelling == AS_KIND) {
        optp_attribute_kind kind = (optp_attribute_kind)wire_int(message, key->number);
        if (kind != implied_kind(object))
            put_name(w, object, key->name, attribute_kind_name(kind));
    } else {
        const char *name = key->count == MANY ? NULL : key->name;
        cJSON *parent = name ? object : put_item(w, object, key->name, cJSON_CreateArray());
        WIRE_EACH (bytes, message, key->number) {
            if (key->spelling == AS_TEXT)
                put_string(w, parent, name, bytes);
            else
                put_message(w, parent, name, bytes, key->spelling, depth);
        }
        if (key->spelling == AS_ATTRIBUTE && have_distinct_names(w, parent))
            key_attributes_by_name(w, object, parent);
    }
}

// Whether the field is there, in a form that its key can hold.
static bool fits(const wire_message *message, const onnx_key *key)
{
    int count = wire_count(message, key->number);
    if (count == 0 || (count > 1 && key->count == ONE))
        return false;
    optp_text rest = message->slots[key->number].span;
    for (wire_field field; wire_try_next(message->input, &rest, &field);) {
        bool is_packed = field.type == WIRE_BYTES && key->count == MANY;
        if (field.number == (uint32_t)key->number && field.type != wire_type_of(key) && !is_packed)
            return false;
    }
    if (key->spelling == AS_DTYPE)
        return (uint64_t)wire_int(message, key->number) <= INT32_MAX;
    return key->spelling != AS_KIND || attribute_field(wire_int(message, key->number));
}

// Says that a field is absent where the reader would otherwise supply one, or refuse the object.
static void put_absence(json_writer *w, cJSON *object, spelling kind, const onnx_key *key)
{
    if (kind == AS_MODEL && key->number == MODEL_IR_VERSION)
        put_number(w, object, key->name, OPTP_INT64, 0);
    if ((kind == AS_GRAPH && key->number == GRAPH_NAME) ||
        (kind == AS_NODE && key->number == NODE_DOMAIN && !op_of_node(w->arena, object)))
        put_name(w, object, key->name, "");
    if (key->spelling == AS_KIND && implied_kind(object))
        put_name(w, object, key->name, attribute_kind_name(OPTP_ATTRIBUTE_UNDEFINED));
}

static void fill_object(json_writer *w, cJSON *object, optp_text bytes, spelling kind, int depth)
{
    if (depth > MAX_MESSAGE_DEPTH)
        fail(w->arena->context, OPTP_BAD_MODEL, "the model is nested too deeply for JSON");
    wire_input input = {w->arena->context};
    wire_message message;
    wire_parse(&message, &input, bytes);
    uint32_t left = message.present;
    for (const onnx_key *key = keys_of(kind); key->number; key++) {
        if (fits(&message, key)) {
            put_field(w, object, &message, key, depth);
            left &= ~WIRE_BIT(key->number);
        } else {
            put_absence(w, object, kind, key);
        }
    }
    if (kind == AS_VALUE)
        lift_tensor_type(w, object, member(object, "type"));
    if (left)
        put_base64(w, object, "extras", wire_select(w->arena, &message, left));
}

void onnx_to_json(json_writer *w, optp_model *model, cJSON *root)
{
    destination encoded = {.contents.arena = optp_arena_create(w->arena)};
    onnx_write(model, &encoded);
    fill_object(w, root, rope_flatten(encoded.contents.arena, &encoded.contents), AS_MODEL, 0);
    optp_arena_free(encoded.contents.arena);
}
