// Writes numbers, strings and lists of elements, so that tools that know only doubles keep them.
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "formats/digits.h"
#include "formats/json/values.h"

enum { LONGEST_LIST = 256 };

cJSON *put_item(json_writer *w, cJSON *parent, const char *key, cJSON *item)
{
    if (key ? cJSON_AddItemToObjectCS(parent, key, item) : cJSON_AddItemToArray(parent, item))
        return item;
    cJSON_Delete(item);
    fail(w->arena->context, OPTP_OUT_OF_MEMORY, "out of memory");
}

void put_name(json_writer *w, cJSON *parent, const char *key, const char *name)
{
    put_item(w, parent, key, cJSON_CreateStringReference(name));
}

// Both return whether the spelling is a JSON number; if not, it goes in quotes.

static bool spell_whole(char text[NUMBER_TEXT_SIZE], optp_dtype dtype, uint64_t bits)
{
    spell_integer(text, bits, optp_dtype_is_signed(dtype));
    return (*text == '-' ? -bits : bits) < (uint64_t)1 << 53;
}

static bool spell_float(char text[NUMBER_TEXT_SIZE], optp_dtype dtype, uint64_t bits)
{
    double number = float_of_bits(dtype, bits);
    if (dtype == OPTP_FLOAT && spell_usual_float(text, (float)number))
        return !same(text, "-0");
    for (int digits = 6; digits <= 17; digits++) {
        snprintf(text, NUMBER_TEXT_SIZE, "%.*g", digits, isnan(number) ? NAN : number);
        if (bits_of_float(dtype, strtod(text, NULL)) == bits)
            return isfinite(number) && !same(text, "-0");
    }
    snprintf(text, NUMBER_TEXT_SIZE, "0x%0*" PRIx64, optp_dtype_bits(dtype) / 4 % 17, bits);
    return false;
}

void put_number(json_writer *w, cJSON *parent, const char *key, optp_dtype dtype, uint64_t bits)
{
    if (dtype == OPTP_BOOL && bits <= 1) {
        put_item(w, parent, key, cJSON_CreateBool(bits == 1));
        return;
    }
    char text[NUMBER_TEXT_SIZE];
    bool is_number = (optp_dtype_is_float(dtype) ? spell_float : spell_whole)(text, dtype, bits);
    put_item(w, parent, key, is_number ? cJSON_CreateRaw(text) : cJSON_CreateString(text));
}

// The length of the character at `at`, or 0 if it is a NUL or not UTF-8.
static size_t character_size(const uint8_t *at, size_t room)
{
    static const uint32_t lowest[] = {0, 0, 0x80, 0x800, 0x10000};
    if (*at < 0x80)
        return *at != 0;
    size_t size = *at >= 0xF0 ? 4 : *at >= 0xE0 ? 3 : 2;
    if (*at < 0xC0 || *at > 0xF4 || size > room)
        return 0;
    uint32_t code = *at & 0x7Fu >> size;
    for (size_t i = 1; i < size; i++) {
        if ((at[i] & 0xC0) != 0x80)
            return 0;
        code = code << 6 | (at[i] & 0x3F);
    }
    return code >= lowest[size] && code <= 0x10FFFF && (code < 0xD800 || code > 0xDFFF) ? size : 0;
}

bool is_plain_text(optp_text text)
{
    for (size_t at = 0, size; at < text.size; at += size)
        if (!(size = character_size((const uint8_t *)text.bytes + at, text.size - at)))
            return false;
    return true;
}

// cJSON counts its output in an int.
static char *new_string(json_writer *w, size_t size)
{
    if ((w->text_size += size) > INT_MAX)
        fail(w->arena->context, OPTP_BAD_CONFIG, "the model would take over 2 GiB as JSON");
    return OPTP_NEW(w->arena, char, size + 1);
}

void put_base64(json_writer *w, cJSON *parent, const char *key, optp_text bytes)
{
    const char *alphabet = base64_alphabet;
    size_t size = (bytes.size + 2) / 3 * 4, spare = size / 4 * 3 - bytes.size;
    char *text = new_string(w, size);
    for (size_t at = 0, next = 0; at < bytes.size; at += 3, next += 4) {
        const uint8_t *three = (const uint8_t *)bytes.bytes + at;
        uint32_t bits = (uint32_t)three[0] << 16 |
                        (at + 1 < bytes.size ? (uint32_t)three[1] << 8 : 0) |
                        (at + 2 < bytes.size ? three[2] : 0);
        char four[] = {alphabet[bits >> 18], alphabet[bits >> 12 & 63], alphabet[bits >> 6 & 63],
                       alphabet[bits & 63]};
        memcpy(text + next, four, sizeof four);
    }
    memset(text + size - spare, '=', spare);
    put_name(w, put_item(w, parent, key, cJSON_CreateObject()), "base64", text);
}

void put_string(json_writer *w, cJSON *parent, const char *key, optp_text text)
{
    if (is_plain_text(text))
        put_name(w, parent, key, memcpy(new_string(w, text.size), text.bytes, text.size));
    else
        put_base64(w, parent, key, text);
}

void put_elements(json_writer *w, cJSON *parent, const char *key, optp_dtype dtype,
                  optp_text elements)
{
    size_t width = (size_t)optp_dtype_bits(dtype) / 8;
    if (!has_number_spelling(dtype) || elements.size % width ||
        elements.size / width > LONGEST_LIST) {
        put_base64(w, parent, key, elements);
        return;
    }
    cJSON *list = put_item(w, parent, key, cJSON_CreateArray());
    for (size_t i = 0; i < elements.size / width; i++)
        put_number(w, list, NULL, dtype, element_at(dtype, elements.bytes, i));
}
