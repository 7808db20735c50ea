// Targets from JSON profiles.
#include <ctype.h>
#include <stdlib.h>

#include "base/config.h"
#include "base/file.h"
#include "base/json.h"
#include "base/text.h"
#include "target/target.h"

enum { FORMAT_VERSION = 1, MAX_BASES = 16 };

static void read_named(optp_target *target, const char *name, int depth);

static uint64_t read_dtypes(json_place at, const char *text)
{
    uint64_t dtypes = 0;
    while (*(text += strspn(text, " ,"))) {
        const char *name = arena_string(at.arena, text, strcspn(text, " ,"));
        optp_dtype dtype = optp_dtype_named(name);
        if (!dtype) {
            optp_list names = {0};
            for (optp_dtype known = OPTP_FLOAT; known < OPTP_DTYPE_COUNT; known++)
                optp_list_add(at.arena, &names, optp_dtype_name(known));
            json_fail(at, "unknown dtype '%s'%s", name, suggest_name(at.arena, name, &names));
        }
        dtypes |= OPTP_DTYPE_BIT(dtype);
        text += strlen(name);
    }
    return dtypes;
}

// Moves past a version, or gives `fallback` if none stands there.
static long read_version(const char **text, long fallback)
{
    return isdigit((unsigned char)**text) ? strtol(*text, (char **)text, 10) : fallback;
}

// Reads "7-12 until opset 12: float int8", where all but the first number may be left out.
static optp_support read_row(json_place at)
{
    const char *text = json_string(at);
    long first = read_version(&text, 0), last = first;
    if (*text == '-') {
        text++;
        last = read_version(&text, OPTP_LAST_VERSION);
    }
    static const char until[] = " until opset ";
    bool is_limited = strncmp(text, until, strlen(until)) == 0;
    text += is_limited ? strlen(until) : 0;
    long last_opset = is_limited ? read_version(&text, -1) : 0;
    uint64_t dtypes = *text == ':' ? read_dtypes(at, text + 1) : *text ? 0 : OPTP_ALL_DTYPES;
    if (first < 1 || last < first || last > OPTP_LAST_VERSION || last_opset < 0 ||
        last_opset > OPTP_LAST_VERSION || !dtypes)
        json_fail(at,
                  "expected versions and perhaps dtypes, such as \"7-12: float int8\" or \"13-\"");
    return (optp_support){(int)first, (int)last, dtypes, (int)last_opset};
}

static void read_op(optp_target *target, json_place op)
{
    optp_context *context = target->context;
    const char *name = op.json->string;
    const op_family *family = op_family_find(context, name);
    if (!family)
        json_fail(op, "unknown op '%s'%s", name, registry_suggest(context, &context->ops, name));
    op_support *entry = target_entry(target, family);
    *entry = (op_support){0};
    if (cJSON_IsTrue(op.json))
        *APPEND(target->arena, entry->rows, entry->count) =
            (optp_support){1, OPTP_LAST_VERSION, OPTP_ALL_DTYPES};
    else if (cJSON_IsArray(op.json))
        EACH_JSON_CHILD (row, op)
            *APPEND(target->arena, entry->rows, entry->count) = read_row(row);
    else if (!cJSON_IsFalse(op.json))
        *APPEND(target->arena, entry->rows, entry->count) = read_row(op);
}

static void read_base(optp_target *target, json_place base, const char *path, int depth)
{
    optp_context *context = target->context;
    const char *name = json_string(base), *subject = context->scope->subject;
    if (depth == MAX_BASES)
        json_fail(base, "profiles nest more than %d deep; does one extend itself?", MAX_BASES);
    bool is_beside = path && *name != '/' && !registry_find(&context->targets, name);
    read_named(target, is_beside ? path_beside(base.arena, path, name) : name, depth + 1);
    set_error_subject(context, subject);
    optp_list_add(target->arena, &target->bases, target->name);
}

static void read_text(optp_target *target, optp_text text, const char *path, int depth)
{
    json_place root = json_parse(scratch(target->context), OPTP_BAD_CONFIG, text.bytes, text.size);
    json_place format = json_member(root, "format_version"), name = json_member(root, "name"),
               base = json_member(root, "extends"), ops = json_member(root, "ops");
    if (format.json && json_integer(format, 1, INT_MAX) > FORMAT_VERSION)
        json_fail(format, "this profile is for a later optpipe, which knows more than version %d",
                  FORMAT_VERSION);
    json_require_object(root, (const char *[]){"ops", "name", "extends", "format_version", NULL});
    if (base.json)
        read_base(target, base, path, depth);
    target->name = optp_format(target->arena, "%s",
                               name.json ? json_string(name)
                               : path    ? path_name(path)
                                         : "unnamed");
    json_require_object(ops, NULL);
    EACH_JSON_CHILD (op, ops)
        read_op(target, op);
}

static void read_named(optp_target *target, const char *name, int depth)
{
    const char *path;
    optp_text text = config_text(target->context, &target->context->targets, "target", name, &path);
    read_text(target, text, path, depth);
}

optp_target *optp_target_load(optp_context *context, const char *name_or_path)
{
    ENTER_API(context, NULL);
    optp_target *target = target_create(context);
    read_named(target, name_or_path, 0);
    arena_move(target->arena, &context->arena);
    return target;
}

optp_target *optp_target_parse(optp_context *context, const char *json, size_t size)
{
    ENTER_API(context, NULL);
    optp_target *target = target_create(context);
    read_text(target, (optp_text){json, size}, NULL, 0);
    arena_move(target->arena, &context->arena);
    return target;
}

const optp_target *target_or_default(optp_context *context, const optp_target *target)
{
    if (!target && !context->default_target)
        context->default_target = optp_target_load(context, OPTP_DEFAULT_TARGET);
    return target ? target : context->default_target;
}
