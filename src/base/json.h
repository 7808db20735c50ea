// Reading JSON that people wrote, with errors that say where.
#ifndef BASE_JSON_H
#define BASE_JSON_H

#include <cJSON.h>

#include "base/error.h"

// A value and the way to it. `json` is NULL for a member that is absent.
typedef struct {
    optp_arena *arena;
    optp_status status; // that its errors have
    int index;          // among its siblings
    const cJSON *json;
    const struct json_step *last_step; // NULL at the root
} json_place;

// The tree lasts as long as the arena. Bad syntax fails with line and column, and a repeated key
// with its path.
json_place json_parse(optp_arena *arena, optp_status status, const char *text, size_t size);

// Both last as long as the arena.
cJSON *json_create_object(optp_arena *arena);
const char *json_print(optp_arena *arena, const cJSON *tree);

// Such as "$.passes[2].ops"; a long one is cut short.
const char *json_path(json_place at);

OPTP_NORETURN void json_fail(json_place at, const char *format, ...) OPTP_PRINTF(2);

// The key must outlast the result.
json_place json_member(json_place object, const char *key);

// The items of an array or the members of an object, in order.
json_place json_child(json_place parent, const cJSON *child, int index);
#define EACH_JSON_CHILD(item, parent)                                                              \
    for (json_place item = json_child(parent, (parent).json->child, 0); (item).json;               \
         (item) = json_child(parent, (item).json->next, (item).index + 1))

// Each fails unless the value is of its kind. `keys` ends in NULL, and is NULL to allow any;
// "description" and "$schema" are always allowed.
void json_require_object(json_place at, const char *const *keys);
void json_require_array(json_place at);
const char *json_string(json_place at);
double json_number(json_place at);
int64_t json_integer(json_place at, int64_t lowest, int64_t highest);
bool json_bool(json_place at);

// Where a parsed number starts in the text, if it has neither point nor exponent; or else NULL.
const char *json_integer_spelling(const cJSON *item);

#endif
