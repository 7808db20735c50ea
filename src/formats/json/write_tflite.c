// Translates a TFLite file into the TFLite dialect.
#include "formats/json/json.h"
#include "formats/json/tflite_keys.h"
#include "formats/tflite/tflite.h"

typedef struct {
    json_writer *w;
    optp_text file;
    flat_field codes, tensors; // the latter of the subgraph that is being written
    optp_map *code_indices, *tensor_indices;
} table_writer;

static void fill_object(table_writer *t, cJSON *object, const flat_table *table);

static void put_tensor(const table_writer *t, cJSON *list, int32_t index)
{
    bool exists = index >= 0 && (size_t)index < t->tensors.count;
    optp_text name = exists ? flat_text(t->tensors.tables[index]->at[TENSOR_NAME]) : (optp_text){0};
    if (name.size && index_find(t->tensor_indices, name) == index)
        put_string(t->w, list, NULL, name);
    else if (index == -1)
        put_item(t->w, list, NULL, cJSON_CreateNull());
    else
        put_number(t->w, list, NULL, OPTP_INT32, (uint64_t)index);
}

// False if the op's name would stand for another of the operator codes.
static bool put_op(const table_writer *t, cJSON *object, int64_t index)
{
    const flat_table *code = t->codes.tables[index];
    const char *name = value_name(code->layout, OPERATOR_CODE_BUILTIN_CODE, builtin_code_of(code));
    if (!name || index_find(t->code_indices, operator_code_key(t->w->arena, code)) != index)
        return false;
    put_name(t->w, object, "op", name);
    if (code->at[OPERATOR_CODE_CUSTOM_CODE].count)
        put_string(t->w, object, "custom_code", flat_text(code->at[OPERATOR_CODE_CUSTOM_CODE]));
    return true;
}

static void put_scalar(const table_writer *t, cJSON *object, const flat_table *table, int index)
{
    const flat_slot *slot = slot_at(table->layout, index);
    int64_t number = table->at[index].number;
    bool is_op = table->layout == TABLE_OPERATOR && index == OPERATOR_OPCODE_INDEX;
    bool is_always_shown =
        is_op || (table->layout == TABLE_TENSOR && index == TENSOR_TYPE) ||
        (table->layout == TABLE_OPERATOR_CODE && index == OPERATOR_CODE_DEPRECATED_BUILTIN_CODE);
    if ((number == slot->fallback && !is_always_shown) || (is_op && put_op(t, object, number)))
        return;
    const char *name = value_name(table->layout, index, number);
    if (name)
        put_name(t->w, object, slot->name, name);
    else
        put_number(t->w, object, slot->name, slot->dtype, (uint64_t)number);
}

static void put_part(table_writer *t, cJSON *object, const flat_table *table, int index)
{
    const flat_slot *slot = slot_at(table->layout, index);
    flat_field field = table->at[index];
    if (lists_tensors(table->layout, index)) {
        cJSON *list = put_item(t->w, object, slot->name, cJSON_CreateArray());
        for (size_t i = 0; i < field.count; i++)
            put_tensor(t, list, flat_int_at(field, i));
    } else if (slot->form == FLAT_STRING) {
        put_string(t->w, object, slot->name, flat_text(field));
    } else if (slot->form == FLAT_VECTOR && slot->dtype == OPTP_UINT8) {
        put_base64(t->w, object, slot->name, flat_text(field));
    } else if (slot->form == FLAT_VECTOR) {
        put_elements(t->w, object, slot->name, slot->dtype,
                     (optp_text){field.bytes, field.count * slot_width(slot)});
    } else if (slot->form == FLAT_TABLES) {
        cJSON *list = put_item(t->w, object, slot->name, cJSON_CreateArray());
        for (size_t i = 0; i < field.count; i++)
            fill_object(t, put_item(t->w, list, NULL, cJSON_CreateObject()), field.tables[i]);
    } else {
        fill_object(t, put_item(t->w, object, slot->name, cJSON_CreateObject()), field.table);
    }
}

static void fill_object(table_writer *t, cJSON *object, const flat_table *table)
{
    if (table->layout == TABLE_SUB_GRAPH) {
        t->tensors = table->at[SUB_GRAPH_TENSORS];
        t->tensor_indices = index_tensors(t->w->arena, t->tensors);
    }
    for (int i = 0; i < schema_layouts[table->layout].slot_count; i++) {
        const flat_field *field = &table->at[i];
        if (i == outside_slot(table->layout) && (uint64_t)field->number > 1) {
            put_base64(t->w, object, "outside",
                       (optp_text){t->file.bytes + field->number, (size_t)field[1].number});
            i++;
        } else if (slot_at(table->layout, i)->form == FLAT_SCALAR) {
            put_scalar(t, object, table, i);
        } else if (field->bytes) {
            put_part(t, object, table, i);
        }
    }
}

void tflite_to_json(json_writer *w, optp_model *model, cJSON *root)
{
    if (is_tflite_file(model->extras)) {
        put_base64(w, root, "file", model->extras);
        return;
    }
    optp_arena *binary = optp_arena_create(w->arena);
    destination encoded = {.contents.arena = binary};
    tflite_write(model, &encoded);
    table_writer t = {w, rope_flatten(binary, &encoded.contents)};
    const flat_table *tables = flat_decode(binary, t.file, TABLE_MODEL, NULL);
    t.codes = tables->at[MODEL_OPERATOR_CODES];
    t.code_indices = index_operator_codes(w->arena, t.codes);
    fill_object(&t, root, tables);
    optp_arena_free(binary);

    const flat_table *extras = extras_table(w->arena, model->extras, TABLE_MODEL_EXTRAS);
    if (extras->at[MODEL_EXTRAS_ARCHIVE].count)
        put_base64(w, root, "associated_files", flat_text(extras->at[MODEL_EXTRAS_ARCHIVE]));
}
