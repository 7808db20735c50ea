// Parsing and testing constraints on a version.
#include "pipeline/constraint.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/text.h"

enum { BELOW = 1, EQUAL = 2, ABOVE = 4 };

struct comparison {
    unsigned allowed;
    long bound;
};

static const struct {
    const char *sign;
    unsigned allowed;
} operators[] = {
    {"<=", BELOW | EQUAL}, {">=", ABOVE | EQUAL}, {"==", EQUAL}, {"!=", BELOW | ABOVE},
    {"<", BELOW},          {">", ABOVE},          {"", EQUAL},
};

bool constraint_parse(optp_arena *arena, const char *text, constraint *parsed)
{
    *parsed = (constraint){0};
    do {
        text += strspn(text, " ");
        int i = 0;
        while (strncmp(text, operators[i].sign, strlen(operators[i].sign)) != 0)
            i++;
        text += strlen(operators[i].sign);
        text += strspn(text, " ");
        if (!isdigit((unsigned char)*text))
            return false;
        char *end;
        *APPEND(arena, parsed->comparisons, parsed->count) =
            (struct comparison){operators[i].allowed, strtol(text, &end, 10)};
        text = end + strspn(end, " ");
    } while (*text++ == ',');
    return !text[-1];
}

bool constraint_allows(const constraint *constraint, int version)
{
    for (int i = 0; i < constraint->count; i++) {
        long bound = constraint->comparisons[i].bound;
        if (!(constraint->comparisons[i].allowed & (version < bound   ? BELOW
                                                    : version > bound ? ABOVE
                                                                      : EQUAL)))
            return false;
    }
    return true;
}

constraint constraint_between(optp_arena *arena, long first, long last)
{
    struct comparison both[] = {{ABOVE | EQUAL, first}, {BELOW | EQUAL, last}};
    return (constraint){arena_copy(arena, both, sizeof both), 2};
}

const char *constraint_text(optp_arena *arena, const constraint *constraint)
{
    string_builder text = {.arena = arena};
    for (int i = 0; i < constraint->count; i++) {
        int sign = 0;
        while (operators[sign].allowed != constraint->comparisons[i].allowed)
            sign++;
        string_printf(&text, "%s%s%ld", i ? ", " : "", operators[sign].sign,
                      constraint->comparisons[i].bound);
    }
    return string_text(&text);
}
