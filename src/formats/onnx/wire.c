// Protobuf's wire format.
#include "formats/onnx/wire.h"

#include <limits.h>

#include "base/error.h"
#include "base/text.h"

enum {
    MAX_VARINT_SIZE = 10,
    MAX_FIELD_NUMBER = (1 << 29) - 1,
    MOST_MAPPED_PER_FIELD = 1 << 20,
    MOST_MAPPED = 8 << 20,

    // In a C string, this byte and the next stand for a NUL or for itself. It is never UTF-8.
    ESCAPE = 0xC0,
    ESCAPED_NUL = 0x80,
    ESCAPED_ESCAPE = 0x81,
};

static inline bool take(optp_text *rest, uint64_t size, optp_text *taken)
{
    if (size > rest->size)
        return false;
    *taken = (optp_text){rest->bytes, size};
    *rest = (optp_text){rest->bytes + size, rest->size - size};
    return true;
}

static bool take_long_varint(optp_text *rest, uint64_t *value)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < rest->size && i < MAX_VARINT_SIZE; i++) {
        uint8_t byte = (uint8_t)rest->bytes[i];
        sum |= (uint64_t)(byte & 0x7F) << (7 * i);
        if (byte < 0x80) {
            *value = sum;
            *rest = (optp_text){rest->bytes + i + 1, rest->size - i - 1};
            return true;
        }
    }
    return false;
}

static inline bool take_varint(optp_text *rest, uint64_t *value)
{
    if (rest->size == 0 || (uint8_t)*rest->bytes >= 0x80)
        return take_long_varint(rest, value);
    *value = (uint8_t)*rest->bytes++;
    rest->size--;
    return true;
}

static size_t fixed_size(wire_type type)
{
    return type == WIRE_FIXED32 ? 4 : 8;
}

static bool take_number(optp_text *rest, wire_type type, uint64_t *value)
{
    if (type == WIRE_VARINT)
        return take_varint(rest, value);
    optp_text bytes;
    if (!take(rest, fixed_size(type), &bytes))
        return false;
    *value = 0;
    memcpy(value, bytes.bytes, bytes.size);
    return true;
}

// A group's start and end count as fields here.
static inline bool take_field(optp_text *rest, wire_field *field)
{
    uint64_t tag;
    if (!take_varint(rest, &tag) || tag >> 3 == 0 || tag >> 3 > MAX_FIELD_NUMBER)
        return false;
    field->number = (uint32_t)(tag >> 3);
    field->type = (wire_type)(tag & 7);
    field->payload = (optp_text){rest->bytes, 0};
    if (field->type == WIRE_BYTES)
        return take_varint(rest, &field->value) && take(rest, field->value, &field->payload);
    if (field->type == WIRE_GROUP || field->type == WIRE_GROUP_END)
        return true;
    if (field->type > WIRE_FIXED32 || !take_number(rest, field->type, &field->value))
        return false;
    field->payload.size = (size_t)(rest->bytes - field->payload.bytes);
    return true;
}

static bool skip_group(optp_text *rest)
{
    wire_field field;
    for (size_t depth = 1; depth > 0;) {
        if (!take_field(rest, &field))
            return false;
        depth += field.type == WIRE_GROUP;
        depth -= field.type == WIRE_GROUP_END;
    }
    return true;
}

// Reading a field's head maps the pages around it, and those are mostly weights.
static void limit_mapped_pages(wire_input *input, size_t field_size)
{
    input->mapped += field_size < MOST_MAPPED_PER_FIELD ? field_size : MOST_MAPPED_PER_FIELD;
    if (input->mapped >= MOST_MAPPED && input->file) {
        file_release(input->file, input->file->bytes, input->file->size);
        input->mapped = 0;
    }
}

bool wire_try_next(wire_input *input, optp_text *rest, wire_field *field)
{
    optp_text after = *rest;
    if (!take_field(&after, field) || field->type == WIRE_GROUP_END ||
        (field->type == WIRE_GROUP && !skip_group(&after)))
        return false;
    field->whole = (optp_text){rest->bytes, rest->size - after.size};
    *rest = after;
    limit_mapped_pages(input, field->whole.size);
    return true;
}

OPTP_NORETURN static void fail_at(const wire_input *input, const char *byte, const char *cause)
{
    uintptr_t offset = input->file ? (uintptr_t)byte - (uintptr_t)input->file->bytes : 0;
    if (input->file && offset <= input->file->size)
        fail(input->context, OPTP_BAD_MODEL, "is damaged: %s at byte %zu", cause, (size_t)offset);
    fail(input->context, OPTP_BAD_MODEL, "is damaged: %s", cause);
}

// Most fields are short strings and messages, with a byte for the tag and a byte for the length.
static inline bool take_short_field(optp_text *rest, wire_field *field)
{
    const uint8_t *head = (const uint8_t *)rest->bytes;
    if (rest->size < 2 || (head[0] & 0x87) != WIRE_BYTES || head[0] < 8 || head[1] >= 0x80 ||
        head[1] > rest->size - 2)
        return false;
    size_t size = head[1];
    *field = (wire_field){
        head[0] >> 3, WIRE_BYTES, size, {rest->bytes + 2, size}, {rest->bytes, size + 2}};
    rest->bytes += size + 2;
    rest->size -= size + 2;
    return true;
}

static inline bool next_field(wire_input *input, optp_text *rest, wire_field *field)
{
    if (rest->size == 0)
        return false;
    if (take_short_field(rest, field))
        return true;
    wire_field other; // apart from `field`, which can then stay in registers
    if (!wire_try_next(input, rest, &other))
        fail_at(input, rest->bytes, "a field is malformed or too long");
    *field = other;
    return true;
}

static uint32_t bit_of(uint32_t number)
{
    return WIRE_BIT(number < WIRE_SLOTS ? number : 0);
}

void wire_parse(wire_message *message, wire_input *input, optp_text bytes)
{
    message->input = input;
    message->bytes = bytes;
    message->present = 0;
    for (wire_field field; next_field(input, &bytes, &field);) {
        uint32_t slot = field.number < WIRE_SLOTS ? field.number : 0;
        optp_text *span = &message->slots[slot].span;
        if (!(message->present & WIRE_BIT(slot))) {
            message->present |= WIRE_BIT(slot);
            message->slots[slot].count = 0;
            span->bytes = field.whole.bytes;
        }
        span->size = (size_t)(bytes.bytes - span->bytes);
        if (++message->slots[slot].count == INT_MAX / 2)
            fail_at(input, field.whole.bytes, "a field repeats too often");
    }
}

wire_cursor wire_items(const wire_message *message, int number)
{
    wire_cursor cursor = {message->input, (uint32_t)number};
    if (wire_count(message, number))
        cursor.rest = message->slots[number].span;
    return cursor;
}

static inline bool next_item(wire_cursor *cursor, wire_field *field)
{
    while (next_field(cursor->input, &cursor->rest, field))
        if (field->number == cursor->number)
            return true;
    return false;
}

static void expect_type(const wire_cursor *cursor, const wire_field *field, wire_type type)
{
    if (field->type != type)
        fail_at(cursor->input, field->whole.bytes, "a field has the wrong type");
}

bool wire_next_bytes(wire_cursor *cursor, optp_text *item)
{
    wire_field field;
    if (!next_item(cursor, &field))
        return false;
    expect_type(cursor, &field, WIRE_BYTES);
    *item = field.payload;
    return true;
}

bool wire_next_number(wire_cursor *cursor, wire_type type, uint64_t *item)
{
    for (wire_field field; cursor->packed.size == 0; cursor->packed = field.payload) {
        if (!next_item(cursor, &field))
            return false;
        if (field.type != WIRE_BYTES)
            expect_type(cursor, &field, type);
    }
    if (!take_number(&cursor->packed, type, item))
        fail_at(cursor->input, cursor->packed.bytes, "a number is cut off");
    return true;
}

size_t wire_count_numbers(const wire_message *message, int number, wire_type type)
{
    size_t count = 0;
    wire_cursor cursor = wire_items(message, number);
    for (uint64_t item; wire_next_number(&cursor, type, &item); count++) {
        if (type != WIRE_VARINT) { // the rest of the run need not be read
            size_t more = cursor.packed.size / fixed_size(type);
            optp_text skipped;
            take(&cursor.packed, more * fixed_size(type), &skipped);
            count += more;
        }
    }
    return count;
}

bool wire_is_packed(const wire_message *message, int number)
{
    wire_cursor cursor = wire_items(message, number);
    wire_field field;
    return next_item(&cursor, &field) && field.type == WIRE_BYTES;
}

int64_t wire_int(const wire_message *message, int number)
{
    uint64_t last = 0;
    wire_cursor cursor = wire_items(message, number);
    for (wire_field field; next_item(&cursor, &field); last = field.value)
        expect_type(&cursor, &field, WIRE_VARINT);
    return (int64_t)last;
}

static optp_text last_bytes(const wire_message *message, int number)
{
    optp_text last = {"", 0};
    WIRE_EACH (item, message, number)
        last = item;
    return last;
}

optp_text wire_bytes(const wire_message *message, int number)
{
    return wire_count(message, number) ? last_bytes(message, number) : (optp_text){"", 0};
}

optp_text wire_child(const wire_message *message, int number)
{
    if (wire_count(message, number) > 1)
        fail_at(message->input, message->slots[number].span.bytes, "a message is given twice");
    return wire_bytes(message, number);
}

optp_text wire_select(optp_arena *arena, const wire_message *message, uint32_t numbers)
{
    const char *first = NULL, *end = NULL;
    for (uint32_t left = message->present & numbers; left; left &= left - 1) {
        optp_text span = message->slots[__builtin_ctz(left)].span;
        first = first && first < span.bytes ? first : span.bytes;
        end = end && end > span.bytes + span.size ? end : span.bytes + span.size;
    }
    if (!first)
        return (optp_text){0};

    optp_text span = {first, (size_t)(end - first)}, rest = span;
    size_t size = 0;
    wire_field field;
    while (next_field(message->input, &rest, &field))
        size += numbers & bit_of(field.number) ? field.whole.size : 0;
    if (size == span.size)
        return span;

    char *copy = OPTP_NEW(arena, char, size), *next = copy;
    while (next_field(message->input, &span, &field))
        if (numbers & bit_of(field.number))
            next = mempcpy(next, field.whole.bytes, field.whole.size);
    return (optp_text){copy, size};
}

const char *wire_to_string(optp_arena *arena, optp_text bytes)
{
    if (bytes.size == 0)
        return "";
    if (!memchr(bytes.bytes, 0, bytes.size) && !memchr(bytes.bytes, ESCAPE, bytes.size))
        return arena_string(arena, bytes.bytes, bytes.size);
    uint8_t *string = OPTP_NEW(arena, uint8_t, 2 * bytes.size + 1), *next = string;
    for (size_t i = 0; i < bytes.size; i++) {
        uint8_t byte = (uint8_t)bytes.bytes[i];
        if (byte == 0 || byte == ESCAPE) {
            *next++ = ESCAPE;
            byte = byte ? ESCAPED_ESCAPE : ESCAPED_NUL;
        }
        *next++ = byte;
    }
    return (const char *)string;
}

const char *wire_string(optp_arena *arena, const wire_message *message, int number)
{
    return wire_to_string(arena, wire_bytes(message, number));
}

static size_t encode_varint(uint8_t bytes[MAX_VARINT_SIZE], uint64_t value)
{
    size_t size = 0;
    for (; value >= 0x80; value >>= 7)
        bytes[size++] = (uint8_t)(value | 0x80);
    bytes[size++] = (uint8_t)value;
    return size;
}

void wire_put_varint(rope *out, uint64_t value)
{
    uint8_t bytes[MAX_VARINT_SIZE];
    if (value < 0x80)
        rope_add(out, &(uint8_t){(uint8_t)value}, 1);
    else
        rope_add(out, bytes, encode_varint(bytes, value));
}

static uint64_t tag_of(int number, wire_type type)
{
    return (uint64_t)number << 3 | type;
}

void wire_put_tag(rope *out, int number, wire_type type)
{
    wire_put_varint(out, tag_of(number, type));
}

void wire_put_int(rope *out, int number, int64_t value)
{
    wire_put_tag(out, number, WIRE_VARINT);
    wire_put_varint(out, (uint64_t)value);
}

void wire_put_bytes(rope *out, int number, const void *bytes, size_t size)
{
    wire_put_tag(out, number, WIRE_BYTES);
    wire_put_varint(out, size);
    rope_add(out, bytes, size);
}

void wire_put_string(rope *out, int number, const char *text)
{
    const char *end = strchrnul(text, ESCAPE);
    if (!*end) {
        wire_put_bytes(out, number, text, (size_t)(end - text));
        return;
    }
    wire_mark mark = wire_begin(out, number);
    for (const char *escape; (escape = strchr(text, ESCAPE));) {
        uint8_t next = (uint8_t)escape[1];
        rope_add(out, text, (size_t)(escape - text));
        rope_add(out, next == ESCAPED_NUL ? "" : escape, 1);
        text = escape + 1 + (next == ESCAPED_NUL || next == ESCAPED_ESCAPE);
    }
    rope_add(out, text, strlen(text));
    wire_end(out, mark);
}

void wire_put_nonempty(rope *out, int number, const char *text)
{
    if (text && *text)
        wire_put_string(out, number, text);
}

// One byte is left for the length, which is enough for most fields.
wire_mark wire_begin(rope *out, int number)
{
    wire_put_tag(out, number, WIRE_BYTES);
    rope_add(out, "", 1);
    return (wire_mark){out->own_size, rope_size(out)};
}

void wire_end(rope *out, wire_mark mark)
{
    uint8_t length[MAX_VARINT_SIZE];
    size_t size = encode_varint(length, rope_size(out) - mark.size);
    out->own[mark.own_size - 1] = (char)length[0];
    if (size > 1)
        rope_insert(out, mark.own_size, length + 1, size - 1);
}
