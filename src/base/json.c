// cJSON, made safe for threads and strict about what it would let pass.
#include "base/json.h"

#include <errno.h>
#include <math.h>
#include <pthread.h>

#include "base/text.h"

// Each parse writes a global of cJSON's.
static pthread_mutex_t parse_lock = PTHREAD_MUTEX_INITIALIZER;

static void delete_tree(void *holder)
{
    cJSON_Delete(*(cJSON **)holder);
}

static cJSON **tree_holder(optp_arena *arena)
{
    cJSON **holder = OPTP_NEW(arena, cJSON *, 1);
    arena_defer(arena, delete_tree, holder);
    return holder;
}

cJSON *json_create_object(optp_arena *arena)
{
    cJSON **holder = tree_holder(arena);
    return *holder = cJSON_CreateObject();
}

static void free_text(void *holder)
{
    cJSON_free(*(char **)holder);
}

const char *json_print(optp_arena *arena, const cJSON *tree)
{
    char **holder = OPTP_NEW(arena, char *, 1);
    arena_defer(arena, free_text, holder);
    optp_arena *plain_numbers = enter_c_locale(arena->context);
    *holder = cJSON_Print(tree);
    optp_arena_free(plain_numbers);
    if (!*holder)
        fail(arena->context, OPTP_OUT_OF_MEMORY, "out of memory");
    return *holder;
}

// Few paths are ever shown, so they are spelled only then.
typedef struct json_step {
    const struct json_step *before;
    const char *key; // NULL in a list
    int index;
} json_step;

const char *json_path(json_place at)
{
    enum { LONGEST_PATH = 400, LONGEST_KEY = 100 };
    const char *path = "";
    const json_step *step = at.last_step;
    for (; step && strlen(path) < LONGEST_PATH; step = step->before)
        path = step->key ? optp_format(at.arena, ".%.*s%s", LONGEST_KEY, step->key, path)
                         : optp_format(at.arena, "[%d]%s", step->index, path);
    return optp_format(at.arena, "%s%s", step ? "..." : "$", path);
}

void json_fail(json_place at, const char *format, ...)
{
    string_builder message = {.arena = at.arena};
    va_list arguments;
    va_start(arguments, format);
    string_vprintf(&message, format, arguments);
    va_end(arguments);
    fail(at.arena->context, at.status, "at %s: %s", json_path(at), message.bytes);
}

static bool is_space(char c)
{
    return c && strchr(" \t\r\n", c);
}

// A comma before a closing bracket, near where cJSON stopped; or NULL.
static const char *trailing_comma_near(const char *text, const char *stop)
{
    const char *bracket = stop > text && (stop[-1] == '}' || stop[-1] == ']') ? stop - 1 : stop;
    const char *before = bracket;
    while (before > text && is_space(before[-1]))
        before--;
    return (*bracket == '}' || *bracket == ']') && before > text && before[-1] == ',' ? before - 1
                                                                                      : NULL;
}

static int depth_at(const char *text, const char *stop)
{
    int depth = 0;
    for (bool in_string = false; text < stop; text += 1 + (*text == '\\')) {
        in_string ^= *text == '"';
        depth += in_string ? 0 : (*text == '[' || *text == '{') - (*text == ']' || *text == '}');
    }
    return depth;
}

OPTP_NORETURN static void fail_at_character(json_place root, const char *text, const char *stop,
                                            const char *cause)
{
    int line = 1, column = 1;
    for (const char *at = text; at < stop; at++) {
        line += *at == '\n';
        column = *at == '\n' ? 1 : column + ((*at & 0xc0) != 0x80);
    }
    fail(root.arena->context, root.status, "line %d, column %d: %s", line, column, cause);
}

OPTP_NORETURN static void fail_syntax(json_place root, const char *text, size_t size,
                                      const char *stop)
{
    const char *comma = trailing_comma_near(text, stop), *cause = "this is not valid JSON";
    if (comma)
        cause = "JSON allows no comma before a closing bracket";
    else if (memchr(text, '\0', size))
        cause = "this is not UTF-8 text";
    else if (!text[strspn(text, " \t\r\n")])
        cause = "the file is empty";
    else if (depth_at(text, stop) >= CJSON_NESTING_LIMIT)
        cause = optp_format(root.arena, "JSON may nest at most %d deep", CJSON_NESTING_LIMIT);
    else if (!*stop)
        cause = "the JSON ends too soon";
    else if (*stop == '/' || (stop > text && stop[-1] == '/'))
        cause = "JSON has no comments; use \"description\"";
    else if (!strncmp(stop, "NaN", 3) || !strncmp(stop + (*stop == '-'), "Infinity", 8))
        cause = "JSON has no such number; a graph spells it \"nan\", \"inf\" or \"-inf\"";
    fail_at_character(root, text, comma ? comma : stop, cause);
}

// A key that the object has twice, or NULL.
static const char *repeated_key(optp_arena *parent, const cJSON *object)
{
    optp_arena *arena = optp_arena_create(parent);
    optp_map *seen = optp_map_create(arena);
    const cJSON *member = object->child;
    for (; member; member = member->next) {
        void **slot = optp_map_slot(seen, member->string, strlen(member->string));
        if (*slot)
            break;
        *slot = seen;
    }
    optp_arena_free(arena);
    return member ? member->string : NULL;
}

static void reject_repeated_keys(json_place parent)
{
    const char *key = cJSON_IsObject(parent.json) ? repeated_key(parent.arena, parent.json) : NULL;
    if (key)
        json_fail(parent, "the key '%s' is given twice", key);
    int index = 0;
    for (const cJSON *child = parent.json->child; child; child = child->next, index++) {
        json_step step = {parent.last_step, child->string, index};
        if (child->child)
            reject_repeated_keys((json_place){parent.arena, parent.status, index, child, &step});
    }
}

// The next number outside a string. On the way, it refuses what cJSON would cut a string at.
static const char *next_number(json_place root, const char *text, const char *at)
{
    while (*(at += strcspn(at, "\"-0123456789")) == '"') {
        for (at++; *(at += strcspn(at, "\"\\")) == '\\'; at += 2)
            if (strncmp(at, "\\u0000", 6) == 0)
                fail_at_character(root, text, at, "a string cannot hold \\u0000");
        at++;
    }
    return at;
}

// cJSON keeps only a double, which tells neither 1 from 1.0 nor large integers apart.
static const char *attach_spellings(json_place root, const char *text, cJSON *item, const char *at)
{
    if (cJSON_IsNumber(item)) {
        at = next_number(root, text, at);
        item->valuestring = (char *)at;
        item->type |= cJSON_IsReference;
        return at + strspn(at, "+-.0123456789Ee");
    }
    for (cJSON *child = item->child; child; child = child->next)
        at = attach_spellings(root, text, child, at);
    return at;
}

json_place json_parse(optp_arena *arena, optp_status status, const char *text, size_t size)
{
    size_t mark = size >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    size -= mark;
    text = arena_string(arena, text + mark, size);
    cJSON **tree = tree_holder(arena);
    const char *stop = text;
    optp_arena *plain_numbers = enter_c_locale(arena->context);
    pthread_mutex_lock(&parse_lock);
    errno = 0;
    *tree = cJSON_ParseWithLengthOpts(text, size + 1, &stop, true);
    bool lacks_memory = !*tree && errno == ENOMEM;
    pthread_mutex_unlock(&parse_lock);
    optp_arena_free(plain_numbers);
    if (lacks_memory)
        fail(arena->context, OPTP_OUT_OF_MEMORY, "out of memory");

    json_place root = {arena, status, 0, *tree};
    if (!root.json || strlen(text) < size)
        fail_syntax(root, text, size, root.json ? text + strlen(text) : stop);
    next_number(root, text, attach_spellings(root, text, *tree, text));
    reject_repeated_keys(root);
    return root;
}

static json_place below(json_place parent, const cJSON *json, const char *key, int index)
{
    json_step *step = OPTP_NEW(parent.arena, json_step, 1);
    *step = (json_step){parent.last_step, key, index};
    return (json_place){parent.arena, parent.status, index, json, step};
}

json_place json_member(json_place object, const char *key)
{
    return below(object, cJSON_GetObjectItemCaseSensitive(object.json, key), key, 0);
}

json_place json_child(json_place parent, const cJSON *child, int index)
{
    return below(parent, child, child ? child->string : NULL, index);
}

static void require(json_place at, bool is_right, const char *kind)
{
    if (!is_right)
        json_fail(at, at.json ? "expected %s" : "%s is missing here", kind);
}

void json_require_object(json_place at, const char *const *keys)
{
    require(at, cJSON_IsObject(at.json), "an object");
    for (const cJSON *member = at.json->child; keys && member; member = member->next) {
        bool known = same(member->string, "description") || same(member->string, "$schema");
        int count = 0;
        for (; keys[count]; count++)
            known = known || same(member->string, keys[count]);
        if (!known)
            json_fail(
                json_child(at, member, 0), "unknown key '%s'%s", member->string,
                suggest_name(at.arena, member->string, &(optp_list){(void **)keys, count, count}));
    }
}

void json_require_array(json_place at)
{
    require(at, cJSON_IsArray(at.json), "a list");
}

const char *json_string(json_place at)
{
    require(at, cJSON_IsString(at.json), "a string");
    return at.json->valuestring;
}

double json_number(json_place at)
{
    require(at, cJSON_IsNumber(at.json), "a number");
    return at.json->valuedouble;
}

const char *json_integer_spelling(const cJSON *item)
{
    if (!cJSON_IsNumber(item))
        return NULL;
    char after = item->valuestring[strspn(item->valuestring, "-0123456789")];
    return after == '.' || after == 'e' || after == 'E' ? NULL : item->valuestring;
}

int64_t json_integer(json_place at, int64_t lowest, int64_t highest)
{
    double number = json_number(at);
    if (number != floor(number) || number < (double)lowest || number > (double)highest ||
        fabs(number) > 0x1p53)
        json_fail(at, "expected a whole number from %lld to %lld", (long long)lowest,
                  (long long)highest);
    return (int64_t)number;
}

bool json_bool(json_place at)
{
    require(at, cJSON_IsBool(at.json), "true or false");
    return cJSON_IsTrue(at.json);
}
