// Protobuf's wire format: a bounds-checked cursor that copies nothing, and a writer onto a rope.
#ifndef FORMATS_ONNX_WIRE_H
#define FORMATS_ONNX_WIRE_H

#include "base/rope.h"

typedef enum {
    WIRE_VARINT = 0,
    WIRE_FIXED64 = 1,
    WIRE_BYTES = 2,
    WIRE_GROUP = 3,
    WIRE_GROUP_END = 4,
    WIRE_FIXED32 = 5,
} wire_type;

// What is being read. Start one as `{context}`, or as `{context, file}`.
typedef struct {
    optp_context *context;
    const file_view *file;
    size_t mapped; // a guess at how much of the file is in memory
} wire_input;

typedef struct {
    uint32_t number;
    wire_type type;
    uint64_t value;    // of a varint, or the bits of a fixed-width number
    optp_text payload; // what follows the tag and any length
    optp_text whole;
} wire_field;

// Takes the first field off `rest`. False at the end, and on damage, which leaves `rest` not empty.
bool wire_try_next(wire_input *input, optp_text *rest, wire_field *field);

enum { WIRE_SLOTS = 32 };

// A message, with its fields indexed by number. The calls that take one fail on a field of the
// wrong type, and give 0 or nothing for one that is absent.
typedef struct {
    wire_input *input;
    optp_text bytes;
    uint32_t present; // a WIRE_BIT for each number; bit 0 stands for all from WIRE_SLOTS on
    struct {
        int count;
        optp_text span; // from the first of them to the end of the last
    } slots[WIRE_SLOTS];
} wire_message;

#define WIRE_BIT(number) ((uint32_t)1 << (number))

void wire_parse(wire_message *message, wire_input *input, optp_text bytes);

static inline int wire_count(const wire_message *message, int number)
{
    return message->present & WIRE_BIT(number) ? message->slots[number].count : 0;
}

// Of a field that is given twice, the last counts.
int64_t wire_int(const wire_message *message, int number);
optp_text wire_bytes(const wire_message *message, int number);
const char *wire_string(optp_arena *arena, const wire_message *message, int number);

// The bytes of a message within. Fails if it comes in several parts.
optp_text wire_child(const wire_message *message, int number);

// The fields whose bit is in `numbers`, still encoded: a view if they lie together, or else a copy.
optp_text wire_select(optp_arena *arena, const wire_message *message, uint32_t numbers);

// Goes through a repeated field.
typedef struct {
    wire_input *input;
    uint32_t number;
    optp_text rest;
    optp_text packed; // what is left of a packed run
} wire_cursor;

wire_cursor wire_items(const wire_message *message, int number);
bool wire_next_bytes(wire_cursor *cursor, optp_text *item);

// Packed or not. `type` is that of one number.
bool wire_next_number(wire_cursor *cursor, wire_type type, uint64_t *item);
size_t wire_count_numbers(const wire_message *message, int number, wire_type type);

// Whether the field's first part is a packed run.
bool wire_is_packed(const wire_message *message, int number);

// Runs its body with each string or message of a repeated field as `item`, an optp_text.
#define WIRE_EACH(item, message, number)                                                           \
    for (wire_cursor item##_cursor = wire_items(message, number); item##_cursor.input;             \
         item##_cursor.input = NULL)                                                               \
        for (optp_text item; wire_next_bytes(&item##_cursor, &item);)

// Bytes as a C string. A NUL among them is escaped, and wire_put_string restores it.
const char *wire_to_string(optp_arena *arena, optp_text bytes);

// Writing

// With no tag, as in a packed run.
void wire_put_varint(rope *out, uint64_t value);
void wire_put_tag(rope *out, int number, wire_type type);

void wire_put_int(rope *out, int number, int64_t value);
void wire_put_bytes(rope *out, int number, const void *bytes, size_t size);
void wire_put_string(rope *out, int number, const char *text);

// Leaves out a string that is empty or NULL.
void wire_put_nonempty(rope *out, int number, const char *text);

typedef struct {
    size_t own_size;
    uint64_t size;
} wire_mark;

// What is added between the two calls becomes one field: a message, a packed run or a string.
wire_mark wire_begin(rope *out, int number);
void wire_end(rope *out, wire_mark mark);

#endif
