// Fuzzes the rule notation. The first line of an input is a pattern, and the rest its replacement.
#include "base/json.h"
#include "harness.h"
#include "rewrite/rewriter.h"

typedef struct {
    optp_context *context;
    optp_text text;
} input;

static void allow_every_version(const void *ops, const op_family *family)
{
    if (!cJSON_GetObjectItemCaseSensitive(ops, family->name))
        cJSON_AddStringToObject((cJSON *)ops, family->name, ">=1");
}

static cJSON *add_list_of_one(cJSON *object, const char *key)
{
    cJSON *item = cJSON_CreateObject();
    cJSON_AddItemToArray(cJSON_AddArrayToObject(object, key), item);
    return item;
}

static void *make_pipeline(optp_arena *arena, void *user)
{
    const input *given = user;
    char *pattern = arena_string(arena, given->text.bytes, given->text.size);
    char *replacement = pattern + strcspn(pattern, "\n");
    if (*replacement)
        *replacement++ = '\0';

    cJSON *root = json_create_object(arena), *step = add_list_of_one(root, "passes"),
          *rule = add_list_of_one(step, "rules");
    cJSON_AddStringToObject(step, "name", "fuzzed-pass");
    cJSON_AddStringToObject(rule, "name", "fuzzed_rule");
    cJSON_AddStringToObject(rule, "pattern", pattern);
    cJSON_AddStringToObject(rule, "replacement", replacement);
    pattern_each_op(notation_parse(given->context, pattern), allow_every_version,
                    cJSON_AddObjectToObject(step, "ops"));
    const char *json = json_print(arena, root);
    return optp_pipeline_parse(given->context, json, strlen(json));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    input given = {fuzz_context(), {(const char *)data, size}};
    fuzz_pipeline(optp_attempt(given.context, make_pipeline, &given));
    return 0;
}
