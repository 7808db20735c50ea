// Building strings, and finding the name that someone meant.
#ifndef BASE_TEXT_H
#define BASE_TEXT_H

#include <stdarg.h>
#include <string.h>

#include "base/arena.h"
#include "optpipe/dtype.h"

static inline bool same(const char *a, const char *b)
{
    // Names are short, and most differ at once: a call of strcmp costs more than the comparison.
    while (*a && *a == *b)
        a++, b++;
    return *a == *b;
}

static inline bool texts_equal(optp_text a, optp_text b)
{
    return a.size == b.size && (!a.size || memcmp(a.bytes, b.bytes, a.size) == 0);
}

// Start one as `{.arena = arena}`.
typedef struct {
    optp_arena *arena;
    char *bytes; // ends in a NUL once anything has been added
    size_t size;
    size_t capacity;
} string_builder;

void string_add(string_builder *string, const void *bytes, size_t size);
void string_printf(string_builder *string, const char *format, ...) OPTP_PRINTF(2);
void string_vprintf(string_builder *string, const char *format, va_list arguments);
const char *string_text(const string_builder *string);

// As strtod, but with a point whatever the locale.
double parse_double(const char *text, char **end);

// Until the arena is freed, this thread reads and writes numbers with a point.
optp_arena *enter_c_locale(optp_context *context);

bool names_contain(const optp_list *names, const char *name);

// "; did you mean 'x'?" for the nearest of `names`, or "" if the list is empty.
const char *suggest_name(optp_arena *arena, const char *name, const optp_list *names);

// A map that takes this many keys without growing.
optp_map *map_create_for(optp_arena *arena, size_t count);

// The map's own copy of the string that `slot` is the value of. It ends in a NUL.
const char *map_key(void *const *slot);

#endif
