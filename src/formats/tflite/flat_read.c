// Tables in memory, and decoding them with a cursor that checks every bound.
#include "base/error.h"
#include "base/text.h"
#include "formats/tflite/flatbuffer.h"

static size_t table_size(int layout)
{
    return sizeof(flat_table) + (size_t)schema_layouts[layout].slot_count * sizeof(flat_field);
}

flat_table *flat_create(optp_arena *arena, int layout)
{
    flat_table *table = optp_allocate(arena, 1, table_size(layout));
    table->layout = layout;
    for (int i = 0; i < schema_layouts[layout].slot_count; i++)
        table->at[i].number = slot_at(layout, i)->fallback;
    return table;
}

flat_table *flat_copy(optp_arena *arena, const flat_table *table)
{
    return arena_copy(arena, table, table_size(table->layout));
}

void flat_append(optp_arena *arena, flat_field *list, flat_table *table)
{
    list->tables = arena_grow(arena, list->tables, (int)list->count, sizeof(flat_table *));
    list->tables[list->count++] = table;
}

int32_t *flat_new_ints(optp_arena *arena, flat_field *field, int count)
{
    int32_t *items = OPTP_NEW(arena, int32_t, count + 1);
    *field = (flat_field){.bytes = (const char *)items, .count = (size_t)count};
    return items;
}

int32_t flat_int_at(flat_field vector, size_t index)
{
    int32_t item;
    memcpy(&item, vector.bytes + index * sizeof item, sizeof item);
    return item;
}

bool flat_text_is(flat_field field, const char *text)
{
    return field.bytes && field.count == strlen(text) && !memcmp(field.bytes, text, field.count);
}

typedef struct {
    optp_arena *arena;
    optp_text input;
    size_t extent;
    double allowance; // of bytes: parts may be shared, but not so as to stand for a huge model
    const char *reading;
} cursor;

static const char *span(cursor *c, uint64_t at, uint64_t size)
{
    if (at > c->input.size || size > c->input.size - at)
        fail(c->arena->context, OPTP_BAD_MODEL,
             "the file is cut off or damaged: a part of a %s table lies outside it", c->reading);
    if (at + size > c->extent)
        c->extent = at + size;
    return c->input.bytes + at;
}

static uint64_t unsigned_at(cursor *c, uint64_t at, size_t width)
{
    uint64_t number = 0;
    memcpy(&number, span(c, at, width), width);
    return number;
}

static int64_t scalar_at(cursor *c, uint64_t at, const flat_slot *slot)
{
    size_t width = slot_width(slot), spare = 64 - 8 * width;
    uint64_t number = unsigned_at(c, at, width);
    bool has_sign = optp_dtype_is_integer(slot->dtype) && optp_dtype_is_signed(slot->dtype);
    return has_sign ? (int64_t)(number << spare) >> spare : (int64_t)number;
}

static uint64_t follow(cursor *c, uint64_t at)
{
    return at + unsigned_at(c, at, 4);
}

static void charge(cursor *c, uint64_t bytes)
{
    if ((c->allowance -= (double)bytes) < 0)
        fail(c->arena->context, OPTP_BAD_MODEL,
             "the file is damaged: its tables overlap, and stand for far more than it holds");
}

static flat_field vector_at(cursor *c, uint64_t at, size_t width)
{
    size_t count = unsigned_at(c, at, 4);
    return (flat_field){.bytes = span(c, at + 4, (uint64_t)count * width), .count = count};
}

static flat_table *table_at(cursor *c, uint64_t at, int layout);

static flat_field tables_at(cursor *c, uint64_t at, int layout)
{
    size_t count = vector_at(c, at, 4).count;
    charge(c, 4 * (uint64_t)count);
    flat_table **tables = OPTP_NEW(c->arena, flat_table *, count + 1);
    for (size_t i = 0; i < count; i++)
        tables[i] = table_at(c, follow(c, at + 4 + 4 * i), layout);
    return (flat_field){.tables = tables, .count = count};
}

static flat_table *member_at(cursor *c, uint64_t at, const flat_slot *slot, int64_t kind)
{
    if (kind >= slot->target_count)
        fail(c->arena->context, OPTP_BAD_MODEL,
             "the %s of a %s is of kind %d, whose layout is not known", slot->name, c->reading,
             (int)kind);
    return kind ? table_at(c, at, schema_members[slot->target + kind]) : NULL;
}

static void read_field(cursor *c, uint64_t at, flat_table *table, int index)
{
    const flat_slot *slot = slot_at(table->layout, index);
    flat_field *field = &table->at[index];
    switch (slot->form) {
    case FLAT_UNUSED:
        break;
    case FLAT_SCALAR:
        field->number = scalar_at(c, at, slot);
        break;
    case FLAT_STRING:
    case FLAT_VECTOR:
        *field = vector_at(c, follow(c, at), slot_width(slot));
        if (table->layout != TABLE_BUFFER)
            charge(c, field->count * slot_width(slot));
        break;
    case FLAT_TABLE:
        field->table = table_at(c, follow(c, at), slot->target);
        break;
    case FLAT_TABLES:
        *field = tables_at(c, follow(c, at), slot->target);
        break;
    case FLAT_UNION:
        field->table = member_at(c, follow(c, at), slot, field[-1].number);
    }
}

// No table of the schema holds one of its own kind, so this recurses only a few levels.
static flat_table *table_at(cursor *c, uint64_t at, int layout)
{
    const char *outer = c->reading;
    c->reading = schema_layouts[layout].name;
    charge(c, 4);
    uint64_t vtable = at - (uint64_t)(int32_t)unsigned_at(c, at, 4);
    int slot_count = (int)unsigned_at(c, vtable, 2) / 2 - 2;
    span(c, at, unsigned_at(c, vtable + 2, 2));
    if (slot_count > schema_layouts[layout].slot_count)
        charge(c, (uint64_t)slot_count);

    flat_table *table = flat_create(c->arena, layout);
    for (int i = 0; i < slot_count; i++) {
        uint64_t offset = unsigned_at(c, vtable + 4 + 2 * (uint64_t)i, 2);
        if (offset && i >= schema_layouts[layout].slot_count)
            fail(c->arena->context, OPTP_BAD_MODEL,
                 "a %s table has a field number %d: the file is damaged, or of a newer schema",
                 c->reading, i);
        if (offset)
            read_field(c, at + offset, table, i);
    }
    c->reading = outer;
    return table;
}

flat_table *flat_decode(optp_arena *arena, optp_text bytes, int layout, size_t *extent)
{
    cursor c = {arena, bytes, 0, 4.0 * (double)bytes.size + 1e6, schema_layouts[layout].name};
    flat_table *root = table_at(&c, follow(&c, 0), layout);
    if (extent)
        *extent = c.extent;
    return root;
}
