// String building, locale-proof numbers, printable text and spelling suggestions.
#include "base/text.h"
#include "base/error.h"

#include <ctype.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>

static void reserve(string_builder *string, size_t more)
{
    if (string->size + more < string->capacity)
        return;
    size_t capacity = 2 * string->size + more + 1;
    string->bytes = arena_enlarge(string->arena, string->bytes, string->size, capacity);
    string->capacity = capacity;
}

void string_add(string_builder *string, const void *bytes, size_t size)
{
    reserve(string, size);
    if (size)
        memcpy(string->bytes + string->size, bytes, size);
    string->size += size;
    string->bytes[string->size] = '\0';
}

void string_vprintf(string_builder *string, const char *format, va_list arguments)
{
    char brief[256];
    va_list again;
    va_copy(again, arguments);
    size_t size = (size_t)vsnprintf(brief, sizeof brief, format, again);
    va_end(again);
    if (size < sizeof brief) {
        string_add(string, brief, size);
        return;
    }
    reserve(string, size);
    string->size += (size_t)vsnprintf(string->bytes + string->size, size + 1, format, arguments);
}

void string_printf(string_builder *string, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    string_vprintf(string, format, arguments);
    va_end(arguments);
}

const char *string_text(const string_builder *string)
{
    return string->bytes ? string->bytes : "";
}

double parse_double(const char *text, char **end)
{
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    double number = strtod_l(text, end, plain);
    freelocale(plain);
    return number;
}

// The length of the printable UTF-8 character at `at`, or 0.
static int printable_length(const unsigned char *at)
{
    if (*at < 0x80)
        return *at >= ' ' && *at != 0x7f;
    int length = *at >= 0xf0 ? 4 : *at >= 0xe0 ? 3 : 2;
    bool control = *at == 0xc2 && at[1] < 0xa0;
    if (*at < 0xc2 || *at > 0xf4 || control)
        return 0;
    for (int i = 1; i < length; i++)
        if ((at[i] & 0xc0) != 0x80)
            return 0;
    return length;
}

char *optp_make_printable(char *text)
{
    for (char *at = text; at && *at;) {
        int length = printable_length((unsigned char *)at);
        if (length)
            at += length;
        else
            *at++ = '?';
    }
    return text;
}

static int smaller(int a, int b)
{
    return a < b ? a : b;
}

static int edit_distance(const char *a, const char *b)
{
    enum { LONGEST = 64 };
    int row[LONGEST + 1];
    int length = (int)strnlen(b, LONGEST);
    for (int j = 0; j <= length; j++)
        row[j] = j;
    for (int i = 0; a[i] && i < LONGEST; i++) {
        int diagonal = row[0]++;
        for (int j = 1; j <= length; j++) {
            bool differ = tolower((unsigned char)a[i]) != tolower((unsigned char)b[j - 1]);
            int replaced = diagonal + differ;
            diagonal = row[j];
            row[j] = smaller(replaced, smaller(row[j], row[j - 1]) + 1);
        }
    }
    return row[length];
}

const char *suggest_name(optp_arena *arena, const char *name, const optp_list *names)
{
    const char *nearest = NULL;
    int least = 0;
    for (int i = 0; i < names->count; i++) {
        int distance = edit_distance(name, names->items[i]);
        if (!nearest || distance < least) {
            nearest = names->items[i];
            least = distance;
        }
    }
    return nearest ? optp_format(arena, "; did you mean '%s'?", nearest) : "";
}

bool names_contain(const optp_list *names, const char *name)
{
    for (int i = 0; i < names->count; i++)
        if (same(names->items[i], name))
            return true;
    return false;
}

static void restore_locale(void *previous)
{
    locale_t ours = uselocale(*(locale_t *)previous);
    if (*(locale_t *)previous)
        freelocale(ours);
}

optp_arena *enter_c_locale(optp_context *context)
{
    optp_arena *arena = optp_arena_create(scratch(context));
    locale_t *previous = OPTP_NEW(arena, locale_t, 1);
    arena_defer(arena, restore_locale, previous);
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain)
        fail(context, OPTP_OUT_OF_MEMORY, "out of memory");
    *previous = uselocale(plain);
    return arena;
}
