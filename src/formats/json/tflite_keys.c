// Names for the numbers and indices of TFLite's tables.
#include "formats/json/tflite_keys.h"

#include "base/text.h"

int outside_slot(int layout)
{
    if (layout == TABLE_OPERATOR)
        return OPERATOR_LARGE_CUSTOM_OPTIONS_OFFSET;
    return layout == TABLE_BUFFER ? BUFFER_OFFSET : -1;
}

bool lists_tensors(int layout, int index)
{
    if (layout == TABLE_SUB_GRAPH)
        return index == SUB_GRAPH_INPUTS || index == SUB_GRAPH_OUTPUTS;
    return layout == TABLE_OPERATOR && (index == OPERATOR_INPUTS || index == OPERATOR_OUTPUTS ||
                                        index == OPERATOR_INTERMEDIATES);
}

static bool is_dtype(int layout, int index)
{
    return layout == TABLE_TENSOR && index == TENSOR_TYPE;
}

static bool is_builtin(int layout, int index)
{
    return layout == TABLE_OPERATOR_CODE && index == OPERATOR_CODE_BUILTIN_CODE;
}

// The union whose kind this slot gives, or NULL.
static const flat_slot *union_after(int layout, int index)
{
    bool has_next = index + 1 < schema_layouts[layout].slot_count;
    return has_next && slot_at(layout, index + 1)->form == FLAT_UNION ? slot_at(layout, index + 1)
                                                                      : NULL;
}

int named_value_count(int layout, int index)
{
    if (is_dtype(layout, index))
        return INT8_MAX;
    if (is_builtin(layout, index))
        return BUILTIN_COUNT;
    const flat_slot *members = union_after(layout, index);
    return (members ? members : slot_at(layout, index))->target_count;
}

const char *value_name(int layout, int index, int64_t value)
{
    if (value < 0 || value >= named_value_count(layout, index))
        return NULL;
    if (is_dtype(layout, index))
        return optp_dtype_name(dtype_of_tensor_type((int)value));
    if (is_builtin(layout, index))
        return schema_builtins[value].name;
    const flat_slot *members = union_after(layout, index);
    const char *name = members ? schema_layouts[schema_members[members->target + value]].name
                               : schema_value_names[slot_at(layout, index)->target + value];
    return *name ? name : NULL;
}

void index_add(optp_map *map, optp_text key, size_t index)
{
    void **slot = optp_map_slot(map, key.bytes, key.size);
    if (!*slot)
        *slot = (void *)(index + 1);
}

int64_t index_find(const optp_map *map, optp_text key)
{
    return (intptr_t)optp_map_get(map, key.bytes, key.size) - 1;
}

optp_map *index_tensors(optp_arena *arena, flat_field tensors)
{
    optp_map *map = optp_map_create(arena);
    for (size_t i = 0; i < tensors.count; i++)
        if (tensors.tables[i]->at[TENSOR_NAME].count)
            index_add(map, flat_text(tensors.tables[i]->at[TENSOR_NAME]), i);
    return map;
}

optp_text operator_code_key(optp_arena *arena, const flat_table *code)
{
    string_builder key = {.arena = arena};
    flat_field custom = code->at[OPERATOR_CODE_CUSTOM_CODE];
    string_printf(&key, "%d:", builtin_code_of(code));
    if (custom.count)
        string_add(&key, custom.bytes, custom.count);
    return (optp_text){key.bytes, key.size};
}

optp_map *index_operator_codes(optp_arena *arena, flat_field codes)
{
    optp_map *map = optp_map_create(arena);
    for (size_t i = 0; i < codes.count; i++)
        index_add(map, operator_code_key(arena, codes.tables[i]), i);
    return map;
}
