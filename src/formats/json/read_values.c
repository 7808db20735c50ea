// Reads numbers, strings and lists of elements.
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/rope.h"
#include "base/text.h"
#include "formats/json/values.h"

static bool is_made_of(const char *text, const char *characters)
{
    return *text && !text[strspn(text, characters)];
}

static const char *digits_of(json_place at)
{
    const char *text = cJSON_GetStringValue(at.json);
    if (text && is_made_of(text + (*text == '-'), "0123456789"))
        return text;
    text = json_integer_spelling(at.json);
    if (text)
        return text;
    double number = json_number(at);
    if (number != floor(number) || fabs(number) >= 0x1p53)
        json_fail(at, "expected a whole number, in digits");
    return optp_format(at.arena, "%.0f", number);
}

static uint64_t get_integer(json_place at, optp_dtype dtype)
{
    const char *digits = digits_of(at);
    bool is_negative = *digits == '-', has_sign = dtype != OPTP_BOOL && optp_dtype_is_signed(dtype);
    uint64_t highest = UINT64_MAX >> (64 - optp_dtype_bits(dtype) + has_sign);
    uint64_t deepest = has_sign ? highest + 1 : 0;
    errno = 0;
    uint64_t size = strtoull(digits + is_negative, NULL, 10);
    if (errno || size > (is_negative ? deepest : highest))
        json_fail(at, "expected a whole number from %" PRId64 " to %" PRIu64, (int64_t)-deepest,
                  highest);
    return is_negative ? -size : size;
}

static uint64_t get_special_float(json_place at, optp_dtype dtype)
{
    const char *text = at.json->valuestring;
    if (same(text, "nan") || same(text, "inf") || same(text, "-inf") || same(text, "-0"))
        return bits_of_float(dtype, strtod(text, NULL));
    if (strncmp(text, "0x", 2) != 0 || !is_made_of(text + 2, "0123456789abcdefABCDEF") ||
        strlen(text + 2) != (size_t)optp_dtype_bits(dtype) / 4)
        json_fail(
            at,
            "expected a number, \"nan\", \"inf\", \"-inf\", \"-0\", or \"0x\" and %d hex digits",
            optp_dtype_bits(dtype) / 4);
    return strtoull(text, NULL, 16);
}

uint64_t get_number(json_place at, optp_dtype dtype)
{
    if (!optp_dtype_is_float(dtype))
        return cJSON_IsBool(at.json) ? json_bool(at) : get_integer(at, dtype);
    if (cJSON_IsString(at.json))
        return get_special_float(at, dtype);
    uint64_t bits = bits_of_float(dtype, json_number(at));
    if (!isfinite(float_of_bits(dtype, bits)))
        json_fail(at, "this number is out of the range of %s", optp_dtype_name(dtype));
    return bits;
}

// `length` is a multiple of 4, or what padding leaves of one.
static optp_text decode_base64(optp_arena *arena, const uint8_t *text, size_t length)
{
    uint8_t sextets[256] = {0};
    for (uint8_t i = 0; i < 64; i++)
        sextets[(uint8_t)base64_alphabet[i]] = i;
    char *bytes = optp_allocate(arena, length / 4 * 3 + 3, 1), *next = bytes;
    for (const uint8_t *four = text; four < text + length; four += 4) {
        int bits = sextets[four[0]] << 18 | sextets[four[1]] << 12 | sextets[four[2]] << 6 |
                   sextets[four[3]];
        *next++ = (char)(bits >> 16);
        *next++ = (char)(bits >> 8);
        *next++ = (char)bits;
    }
    return (optp_text){bytes, length * 3 / 4};
}

static optp_text get_base64(json_place object)
{
    json_require_object(object, (const char *const[]){"base64", NULL});
    json_place at = json_member(object, "base64");
    const char *text = json_string(at);
    size_t length = strspn(text, base64_alphabet);
    const char *padding = text + length;
    if ((length + strlen(padding)) % 4 || (*padding && !same(padding, "=") && !same(padding, "==")))
        json_fail(at, "this is not base64, from character %zu on", length + 1);
    return decode_base64(at.arena, (const uint8_t *)text, length);
}

optp_text get_string(json_place at)
{
    if (cJSON_IsObject(at.json))
        return get_base64(at);
    optp_text text = {json_string(at), strlen(at.json->valuestring)};
    if (!is_plain_text(text))
        json_fail(at, "this string is not UTF-8");
    return text;
}

static void expect_length(json_place at, double length)
{
    json_require_array(at);
    if (cJSON_GetArraySize(at.json) != length)
        json_fail(at, "the shape calls for %.0f items here, not %d", length,
                  cJSON_GetArraySize(at.json));
}

// `dim` is the first of the dims that the list is nested by, or NULL if it is flat.
static void add_elements(rope *out, json_place list, optp_dtype dtype, const cJSON *dim)
{
    if (dim)
        expect_length(list, dim->valuedouble);
    EACH_JSON_CHILD (item, list) {
        if (dim && dim->next)
            add_elements(out, item, dtype, dim->next);
        else
            rope_add(out, &(uint64_t){get_number(item, dtype)}, (size_t)optp_dtype_bits(dtype) / 8);
    }
}

static optp_text get_nested_elements(json_place at, optp_dtype dtype, const cJSON *dim)
{
    if (cJSON_IsObject(at.json))
        return get_base64(at);
    json_require_array(at);
    if (!has_number_spelling(dtype))
        json_fail(at, dtype ? "elements of this dtype are written as {\"base64\": ...}"
                            : "these values need a dtype");
    rope elements = {.arena = optp_arena_create(at.arena)};
    add_elements(&elements, at, dtype, dim);
    optp_text fitted = rope_flatten(at.arena, &elements);
    optp_arena_free(elements.arena);
    return fitted;
}

optp_text get_elements(json_place at, optp_dtype dtype)
{
    optp_text elements = get_nested_elements(at, dtype, NULL);
    if (elements.size % ((size_t)optp_dtype_bits(dtype) / 8))
        json_fail(at, "%zu bytes are no whole number of %s", elements.size, optp_dtype_name(dtype));
    return elements;
}

optp_text get_tensor_elements(json_place at, optp_dtype dtype, const cJSON *shape)
{
    double count = 1;
    const cJSON *first = cJSON_IsArray(shape) ? shape->child : NULL;
    for (const cJSON *dim = first; dim; dim = dim->next) {
        if (!cJSON_IsNumber(dim))
            return get_nested_elements(at, dtype, NULL);
        count *= dim->valuedouble;
    }
    bool is_list = cJSON_IsArray(at.json), is_nested = is_list && cJSON_IsArray(at.json->child);
    if (is_list && !is_nested && !cJSON_IsObject(shape))
        expect_length(at, count);
    return get_nested_elements(at, dtype, is_nested ? first : NULL);
}

int get_choice(json_place at, const optp_list *names, const char *noun)
{
    const char *name = json_string(at);
    for (int i = 0; i < names->count; i++)
        if (same(name, names->items[i]))
            return i;
    json_fail(at, "unknown %s '%s'%s", noun, name, suggest_name(at.arena, name, names));
}

optp_dtype get_dtype_by_name(json_place at)
{
    void *names[OPTP_DTYPE_COUNT];
    for (int i = 0; i < OPTP_DTYPE_COUNT; i++)
        names[i] = (void *)(i ? optp_dtype_name((optp_dtype)i) : "undefined");
    return (optp_dtype)get_choice(at, &(optp_list){names, OPTP_DTYPE_COUNT}, "dtype");
}
