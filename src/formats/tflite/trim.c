// Keeps just the buffers that metadata names, under new indices.
#include "formats/tflite/trim.h"

#include "formats/tflite/extras.h"

typedef struct {
    optp_arena *arena;
    flat_field old, kept;
    int32_t *places; // by old index: 1 more than the new one, or 0
} buffer_lists;

// An index that names no buffer still names none.
static int32_t keep_buffer(buffer_lists *lists, int64_t index)
{
    if (index < 0 || (uint64_t)index >= lists->old.count)
        return INT32_MAX;
    if (!lists->places[index]) {
        flat_append(lists->arena, &lists->kept, lists->old.tables[index]);
        lists->places[index] = (int32_t)lists->kept.count;
    }
    return lists->places[index] - 1;
}

void tflite_trim_extras(optp_model *model)
{
    if (is_tflite_file(model->extras))
        return;
    optp_arena *arena = scratch(model->context);
    flat_table *extras = extras_table(arena, model->extras, TABLE_MODEL_EXTRAS);
    flat_field *root = inner_table(arena, extras, MODEL_EXTRAS_MODEL)->at;
    buffer_lists lists = {arena, root[MODEL_BUFFERS],
                          .places = OPTP_NEW(arena, int32_t, root[MODEL_BUFFERS].count)};
    for (size_t i = 0; i < root[MODEL_METADATA].count; i++) {
        int64_t *index = &root[MODEL_METADATA].tables[i]->at[METADATA_BUFFER].number;
        *index = keep_buffer(&lists, *index);
    }
    flat_field older = root[MODEL_METADATA_BUFFER];
    int32_t *indices =
        older.count ? flat_new_ints(arena, &root[MODEL_METADATA_BUFFER], (int)older.count) : NULL;
    for (size_t i = 0; i < older.count; i++)
        indices[i] = keep_buffer(&lists, flat_int_at(older, i));
    root[MODEL_BUFFERS] = lists.kept;
    model->extras = flat_pack(model->arena, &(rope){.arena = arena}, extras);
}
