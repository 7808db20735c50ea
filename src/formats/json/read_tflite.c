// Translates the TFLite dialect into a TFLite file.
#include "base/text.h"
#include "formats/json/json.h"
#include "formats/json/tflite_keys.h"
#include "formats/tflite/archive.h"

// What older runtimes find in place of a builtin code that a byte cannot hold.
enum { LAST_NARROW_CODE = 127 };

typedef struct {
    optp_arena *arena;
    flat_table *root;
    flat_field tensors; // of the subgraph that is being read
    optp_map *code_indices, *tensor_indices;
} table_reader;

static flat_table *get_table(table_reader *r, json_place at, int layout);

static void check_keys(json_place at, int layout)
{
    static const struct {
        int layout;
        char key[20];
    } added[] = {
        {TABLE_MODEL, "format_version"},   {TABLE_MODEL, "dialect"},
        {TABLE_MODEL, "associated_files"}, {TABLE_OPERATOR, "op"},
        {TABLE_OPERATOR, "custom_code"},   {TABLE_OPERATOR, "outside"},
        {TABLE_BUFFER, "outside"},         {TABLE_TENSOR, "values"},
    };
    optp_arena *arena = optp_arena_create(at.arena);
    optp_list keys = {0};
    for (int i = 0; i < schema_layouts[layout].slot_count; i++)
        if (slot_at(layout, i)->form != FLAT_UNUSED)
            optp_list_add(arena, &keys, slot_at(layout, i)->name);
    for (int i = 0; i < OPTP_COUNT(added); i++)
        if (added[i].layout == layout)
            optp_list_add(arena, &keys, added[i].key);
    optp_list_add(arena, &keys, NULL);
    json_require_object(at, (const char *const *)keys.items);
    optp_arena_free(arena);
}

static int64_t get_scalar(json_place at, int layout, int index)
{
    int count = named_value_count(layout, index);
    if (!count || !cJSON_IsString(at.json))
        return (int64_t)get_number(at, slot_at(layout, index)->dtype);
    for (int value = 0; value < count; value++) {
        const char *name = value_name(layout, index, value);
        if (name && same(name, at.json->valuestring))
            return value;
    }
    optp_list names = {0};
    for (int value = 0; value < count; value++)
        if (value_name(layout, index, value))
            optp_list_add(at.arena, &names, value_name(layout, index, value));
    return get_choice(at, &names, at.json->string);
}

static int32_t get_tensor(const table_reader *r, json_place at)
{
    if (cJSON_IsNull(at.json))
        return -1;
    if (cJSON_IsNumber(at.json))
        return (int32_t)json_integer(at, -1, (int64_t)r->tensors.count - 1);
    optp_text name = get_string(at);
    int64_t index = index_find(r->tensor_indices, name);
    if (index >= 0)
        return (int32_t)index;
    optp_list names = {0};
    for (size_t i = 0; i < r->tensors.count; i++) {
        flat_field known = r->tensors.tables[i]->at[TENSOR_NAME];
        if (known.count)
            optp_list_add(at.arena, &names, arena_string(at.arena, known.bytes, known.count));
    }
    const char *wanted = arena_string(at.arena, name.bytes, name.size);
    json_fail(at, "no tensor is named '%s'%s", wanted, suggest_name(at.arena, wanted, &names));
}

static void set_narrow_code(flat_table *code)
{
    int64_t builtin = code->at[OPERATOR_CODE_BUILTIN_CODE].number;
    code->at[OPERATOR_CODE_DEPRECATED_BUILTIN_CODE].number =
        builtin < LAST_NARROW_CODE ? builtin : LAST_NARROW_CODE;
}

// The index of the first operator code for the op, which is added if there is none.
static int64_t get_op(table_reader *r, json_place operation)
{
    json_place op = json_member(operation, "op"), custom = json_member(operation, "custom_code");
    flat_table *code = flat_create(r->arena, TABLE_OPERATOR_CODE);
    json_string(op);
    code->at[OPERATOR_CODE_BUILTIN_CODE].number =
        get_scalar(op, code->layout, OPERATOR_CODE_BUILTIN_CODE);
    set_narrow_code(code);
    if (custom.json)
        code->at[OPERATOR_CODE_CUSTOM_CODE] = flat_bytes(get_string(custom));

    flat_field *codes = &r->root->at[MODEL_OPERATOR_CODES];
    optp_text key = operator_code_key(r->arena, code);
    if (index_find(r->code_indices, key) < 0) {
        index_add(r->code_indices, key, codes->count);
        flat_append(r->arena, codes, code);
    }
    return index_find(r->code_indices, key);
}

// An operator's options are those of its op, unless their kind is given.
static int member_layout(const table_reader *r, json_place at, flat_table *table, int index)
{
    const flat_slot *slot = slot_at(table->layout, index);
    int64_t *kind = &table->at[index - 1].number;
    if (!*kind && table->layout == TABLE_OPERATOR) {
        int code = builtin_code_of(
            r->root->at[MODEL_OPERATOR_CODES].tables[table->at[OPERATOR_OPCODE_INDEX].number]);
        for (int i = 0; i < slot->target_count && code >= 0 && code < BUILTIN_COUNT; i++)
            if (schema_members[slot->target + i] == schema_builtins[code].options)
                *kind = i;
    }
    if (*kind <= 0 || *kind >= slot->target_count)
        json_fail(at, "this needs a known \"%s\"", slot_at(table->layout, index - 1)->name);
    return schema_members[slot->target + *kind];
}

static void read_field(table_reader *r, json_place at, flat_table *table, int index)
{
    const flat_slot *slot = slot_at(table->layout, index);
    flat_field *field = &table->at[index];
    if (lists_tensors(table->layout, index)) {
        json_require_array(at);
        int32_t *indices = flat_new_ints(r->arena, field, cJSON_GetArraySize(at.json));
        EACH_JSON_CHILD (item, at)
            indices[item.index] = get_tensor(r, item);
    } else if (slot->form == FLAT_SCALAR) {
        field->number = get_scalar(at, table->layout, index);
    } else if (slot->form == FLAT_STRING || slot->form == FLAT_VECTOR) {
        *field =
            flat_bytes(slot->form == FLAT_STRING ? get_string(at) : get_elements(at, slot->dtype));
        field->count /= slot_width(slot);
    } else if (slot->form == FLAT_TABLES) {
        json_require_array(at);
        field->tables = arena_grow(r->arena, NULL, 0, sizeof(flat_table *));
        EACH_JSON_CHILD (item, at)
            flat_append(r->arena, field, get_table(r, item, slot->target));
    } else {
        field->table = get_table(
            r, at, slot->form == FLAT_UNION ? member_layout(r, at, table, index) : slot->target);
    }
}

static void read_field_if_given(table_reader *r, json_place object, flat_table *table, int index)
{
    const char *key = slot_at(table->layout, index)->name;
    if (cJSON_GetObjectItemCaseSensitive(object.json, key))
        read_field(r, json_member(object, key), table, index);
}

static void add_buffer(table_reader *r, flat_field data)
{
    flat_table *buffer = flat_create(r->arena, TABLE_BUFFER);
    buffer->at[BUFFER_DATA] = data;
    flat_append(r->arena, &r->root->at[MODEL_BUFFERS], buffer);
}

static void read_values(table_reader *r, json_place at, flat_table *tensor)
{
    json_place values = json_member(at, "values");
    if (!values.json)
        return;
    if (tensor->at[TENSOR_BUFFER].number)
        json_fail(at, "give either \"buffer\" or \"values\"");
    optp_dtype dtype = dtype_of_tensor_type((int)tensor->at[TENSOR_TYPE].number);
    tensor->at[TENSOR_BUFFER].number = (int64_t)r->root->at[MODEL_BUFFERS].count;
    add_buffer(r, flat_bytes(get_tensor_elements(values, dtype, json_member(at, "shape").json)));
}

static void read_outside(json_place at, flat_field *offset)
{
    if (at.json) {
        offset[0] = flat_bytes(get_elements(at, OPTP_UINT8));
        offset[1].number = (int64_t)offset[0].count;
    }
}

static void read_opcode_index(table_reader *r, json_place at, flat_table *operation)
{
    json_place index = json_member(at, "opcode_index");
    if (index.json && json_member(at, "op").json)
        json_fail(at, "give either \"op\" or \"opcode_index\"");
    operation->at[OPERATOR_OPCODE_INDEX].number =
        index.json ? json_integer(index, 0, (int64_t)r->root->at[MODEL_OPERATOR_CODES].count - 1)
                   : get_op(r, at);
}

static flat_table *get_table(table_reader *r, json_place at, int layout)
{
    check_keys(at, layout);
    flat_table *table = flat_create(r->arena, layout);
    if (layout == TABLE_OPERATOR)
        read_opcode_index(r, at, table);
    for (int i = 0; i < schema_layouts[layout].slot_count; i++) {
        read_field_if_given(r, at, table, i);
        if (layout == TABLE_SUB_GRAPH && i == SUB_GRAPH_TENSORS) {
            r->tensors = table->at[i];
            r->tensor_indices = index_tensors(r->arena, r->tensors);
        }
    }
    if (layout == TABLE_TENSOR)
        read_values(r, at, table);
    if (layout == TABLE_OPERATOR_CODE && !json_member(at, "deprecated_builtin_code").json)
        set_narrow_code(table);
    if (outside_slot(layout) >= 0)
        read_outside(json_member(at, "outside"), &table->at[outside_slot(layout)]);
    return table;
}

// The subgraphs come last, since they add to the buffers and the operator codes.
static flat_table *get_model(json_place at)
{
    check_keys(at, TABLE_MODEL);
    table_reader r = {at.arena, flat_create(at.arena, TABLE_MODEL)};
    r.root->at[MODEL_VERSION].number = TFLITE_SCHEMA_VERSION;
    for (int i = 0; i < schema_layouts[TABLE_MODEL].slot_count; i++)
        if (i != MODEL_SUBGRAPHS)
            read_field_if_given(&r, at, r.root, i);
    if (!r.root->at[MODEL_BUFFERS].tables)
        add_buffer(&r, (flat_field){0});
    r.code_indices = index_operator_codes(r.arena, r.root->at[MODEL_OPERATOR_CODES]);
    read_field(&r, json_member(at, "subgraphs"), r.root, MODEL_SUBGRAPHS);
    return r.root;
}

void json_to_tflite(json_place root, rope *out)
{
    json_place file = json_member(root, "file"), zip = json_member(root, "associated_files");
    optp_text tail = {""};
    if (file.json) {
        json_require_object(root, (const char *const[]){"format_version", "dialect", "file", NULL});
        tail = get_string(file);
    } else {
        flat_encode_file(out, get_model(root), TFLITE_IDENTIFIER, NULL);
        if (zip.json)
            tail = archive_moved(root.arena, get_string(zip), rope_size(out));
    }
    rope_borrow(out, tail.bytes, tail.size, NULL);
}
