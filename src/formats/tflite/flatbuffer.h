// FlatBuffers as trees of tables, read and written by the layouts of schema.h. Strings and vectors
// stay where they are.
#ifndef FORMATS_TFLITE_FLATBUFFER_H
#define FORMATS_TFLITE_FLATBUFFER_H

#include "base/rope.h"
#include "formats/tflite/schema.h"

typedef struct flat_table flat_table;

// A scalar is a number, and a float its bits. All else is absent while its pointer is NULL. A
// scalar that has bytes is written as their place in the file, which is after the flatbuffer.
typedef struct {
    int64_t number;
    union {
        const char *bytes; // may be unaligned
        flat_table *table;
        flat_table **tables;
    };
    size_t count;
} flat_field;

struct flat_table {
    int layout;
    flat_field at[]; // by slot
};

// With every field absent or at its default.
flat_table *flat_create(optp_arena *arena, int layout);
flat_table *flat_copy(optp_arena *arena, const flat_table *table);

// Adds to a list of tables that was absent at first.
void flat_append(optp_arena *arena, flat_field *list, flat_table *table);

// Makes the field a vector of `count` int32, and returns them to be filled in.
int32_t *flat_new_ints(optp_arena *arena, flat_field *field, int count);
int32_t flat_int_at(flat_field vector, size_t index);

static inline flat_field flat_bytes(optp_text text)
{
    return (flat_field){.bytes = text.bytes, .count = text.size};
}

static inline optp_text flat_text(flat_field field)
{
    return (optp_text){field.bytes, field.count};
}

bool flat_text_is(flat_field field, const char *text);

// Fails on anything that is out of bounds, and on a field or a table that the schema lacks.
// `extent`, if given, is set to the end of the last part.
flat_table *flat_decode(optp_arena *arena, optp_text bytes, int layout, size_t *extent);

// Fills an empty rope. `file` is where large vectors may lie, or NULL.
void flat_encode_file(rope *out, const flat_table *root, const char *identifier,
                      const file_view *file);

// The encoded table, in `arena`. `work` is emptied and used, so that many calls can share it.
optp_text flat_pack(optp_arena *arena, rope *work, const flat_table *root);

#endif
