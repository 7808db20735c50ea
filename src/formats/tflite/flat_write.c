// Encoding tables front to back: each before its parts, and the vectors of bytes after them all.
#include <string.h>

#include "base/error.h"
#include "formats/tflite/flatbuffer.h"

enum { MOST_SLOTS = 32, BYTES_ALIGNMENT = 16 };

// Bytes that are written last, and the field that will lead to them.
typedef struct {
    size_t field;
    optp_text bytes;
    bool is_outside;
} late_bytes;

typedef struct {
    rope *out;
    const file_view *file;
    optp_map *vtables, *placed; // NULL where nothing is worth sharing
    late_bytes *late;
    int late_count;
} encoder;

// Pads so that the byte `ahead` of the end is aligned, and returns the new end.
static size_t align(encoder *e, size_t alignment, size_t ahead)
{
    static const char zeros[BYTES_ALIGNMENT];
    rope_add(e->out, zeros, -(rope_size(e->out) + ahead) & (alignment - 1));
    return rope_size(e->out);
}

static void add_number(encoder *e, uint64_t number, size_t width)
{
    rope_add(e->out, &number, width);
}

static void point(encoder *e, size_t field, size_t target)
{
    uint32_t offset = (uint32_t)(target - field);
    memcpy(e->out->own + field, &offset, sizeof offset);
}

// Where equal things were first put, as a slot that is NULL until then. `unshared` is the fallback.
static void **first_place(optp_map *places, const void *key, size_t size, void **unshared)
{
    return places ? optp_map_slot(places, key, size) : unshared;
}

// 0 for a field that is left out.
static size_t inline_width(const flat_table *table, int index)
{
    const flat_slot *slot = slot_at(table->layout, index);
    const flat_field *field = &table->at[index];
    if (slot->form == FLAT_SCALAR)
        return field->bytes || field->number != slot->fallback ? slot_width(slot) : 0;
    return field->bytes ? 4 : 0;
}

// A vtable is its own size, the table's size, and each field's offset.
typedef struct {
    uint16_t size, table_size, offsets[MOST_SLOTS];
} vtable;

// The widest fields come first, so that all are aligned if the first is.
static vtable plan_fields(const flat_table *table, size_t *alignment)
{
    vtable plan = {4, 4};
    int count = schema_layouts[table->layout].slot_count;
    size_t widths[MOST_SLOTS];
    *alignment = 4;
    for (int i = 0; i < count; i++) {
        if ((widths[i] = inline_width(table, i)))
            plan.size = (uint16_t)(4 + 2 * (i + 1));
        if (widths[i] > *alignment)
            *alignment = widths[i];
    }
    for (size_t width = *alignment; width; width /= 2)
        for (int i = 0; i < count; i++)
            if (widths[i] == width) {
                plan.offsets[i] = plan.table_size;
                plan.table_size += (uint16_t)width;
            }
    return plan;
}

static size_t add_vtable(encoder *e, const vtable *plan)
{
    void *unshared = NULL, **place = first_place(e->vtables, plan, plan->size, &unshared);
    if (!*place) {
        *place = (void *)align(e, 2, 0);
        rope_add(e->out, plan, plan->size);
    }
    return (size_t)*place;
}

static size_t add_vector(encoder *e, const flat_slot *slot, flat_field vector)
{
    size_t width = slot_width(slot), start = align(e, width > 4 ? width : 4, 4);
    add_number(e, vector.count, 4);
    rope_add(e->out, vector.bytes, vector.count * width);
    add_number(e, 0, slot->form == FLAT_STRING);
    return start;
}

static size_t add_table(encoder *e, const flat_table *table);

static size_t add_tables(encoder *e, flat_field list)
{
    size_t start = align(e, 4, 0);
    for (size_t i = 0; i <= list.count; i++)
        add_number(e, list.count, 4);
    for (size_t i = 0; i < list.count; i++)
        point(e, start + 4 + 4 * i, add_table(e, list.tables[i]));
    return start;
}

static void add_part(encoder *e, size_t at, const flat_slot *slot, flat_field field)
{
    if (slot->form == FLAT_SCALAR || (slot->form == FLAT_VECTOR && slot->dtype == OPTP_UINT8))
        *APPEND(e->out->arena, e->late, e->late_count) =
            (late_bytes){at, flat_text(field), slot->form == FLAT_SCALAR};
    else if (slot->form == FLAT_STRING || slot->form == FLAT_VECTOR)
        point(e, at, add_vector(e, slot, field));
    else
        point(e, at, slot->form == FLAT_TABLES ? add_tables(e, field) : add_table(e, field.table));
}

static size_t add_table(encoder *e, const flat_table *table)
{
    size_t alignment;
    vtable plan = plan_fields(table, &alignment);
    size_t vtable_at = add_vtable(e, &plan), start = align(e, alignment, 4);
    int count = plan.size / 2 - 2;

    char head[4 + 8 * MOST_SLOTS];
    memcpy(head, &(uint32_t){(uint32_t)(start - vtable_at)}, 4);
    for (int i = 0; i < count; i++)
        if (plan.offsets[i])
            memcpy(head + plan.offsets[i], &table->at[i].number, inline_width(table, i));
    rope_add(e->out, head, plan.table_size);
    for (int i = 0; i < count; i++)
        if (table->at[i].bytes)
            add_part(e, start + plan.offsets[i], slot_at(table->layout, i), table->at[i]);
    return start;
}

// Outside the flatbuffer, bytes have no length before them, and are found by their place.
static void add_late_bytes(encoder *e, bool outside)
{
    size_t prefix = outside ? 0 : 4;
    for (int i = 0; i < e->late_count; i++) {
        const late_bytes *late = &e->late[i];
        if (late->is_outside != outside)
            continue;
        size_t key[] = {(size_t)late->bytes.bytes, late->bytes.size, outside};
        void *unshared = NULL, **place = first_place(e->placed, key, sizeof key, &unshared);
        if (!*place) {
            *place = (void *)align(e, BYTES_ALIGNMENT, prefix);
            add_number(e, late->bytes.size, prefix);
            rope_borrow(e->out, late->bytes.bytes, late->bytes.size, e->file);
        }
        if (outside)
            memcpy(e->out->own + late->field, &(uint64_t){(size_t)*place}, 8);
        else
            point(e, late->field, (size_t)*place);
    }
}

static void encode(encoder *e, const flat_table *root, const char *identifier)
{
    add_number(e, 0, 4);
    rope_add(e->out, identifier, strlen(identifier));
    point(e, 0, add_table(e, root));
    add_late_bytes(e, false);
    if (rope_size(e->out) > INT32_MAX)
        fail(e->out->arena->context, OPTP_BAD_MODEL, "the model passes a flatbuffer's 2 GiB");
    add_late_bytes(e, true);
}

void flat_encode_file(rope *out, const flat_table *root, const char *identifier,
                      const file_view *file)
{
    encoder e = {out, file, optp_map_create(out->arena), optp_map_create(out->arena)};
    encode(&e, root, identifier);
}

optp_text flat_pack(optp_arena *arena, rope *work, const flat_table *root)
{
    *work = (rope){work->arena, work->own, .capacity = work->capacity};
    encode(&(encoder){work}, root, "");
    char *bytes = optp_allocate(arena, rope_size(work), 1);
    rope_copy(work, bytes);
    return (optp_text){bytes, rope_size(work)};
}
