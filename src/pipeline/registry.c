// The registry of passes. A host's is checked as it is registered, and a built-in one when it first
// runs.
#include <stdlib.h>

#include "base/text.h"
#include "pipeline/pipeline.h"

// Reads "Conv 1-22" or "Gelu 20", and returns where it ends.
static const char *parse_op_range(optp_context *context, const char *text, op_constraint *range)
{
    const char *name = arena_string(scratch(context), text, strcspn(text, " ,"));
    range->family = op_family_require(context, name);
    char *end;
    long first = strtol(text + strlen(name), &end, 10);
    long last = *end == '-' ? strtol(end + 1, &end, 10) : first;
    if (first < 1 || last < first || (*end && *end != ','))
        fail(context, OPTP_BAD_CONFIG, "%s needs a closed range of versions, such as 1-13", name);
    range->versions = constraint_between(&context->arena, first, last);
    return end + strspn(end, ", ");
}

typedef struct {
    optp_context *context;
    const op_constraints *declared;
} range_check;

static void require_range(const void *user, const op_family *family)
{
    const range_check *check = user;
    for (int i = 0; i < check->declared->count; i++)
        if (check->declared->items[i].family == family)
            return;
    fail(check->context, OPTP_BAD_CONFIG,
         "it matches %s, whose versions its pass does not state in its ops", family->name);
}

void pass_add_rule(optp_arena *arena, registered_pass *pass, const optp_rule *rule)
{
    const compiled_rule *compiled = rule_compile(arena, rule);
    pattern_each_op(compiled->pattern, require_range, &(range_check){arena->context, &pass->ops});
    optp_list_add(arena, &pass->rules, compiled);
}

static bool is_for_tflite_alone(const optp_pass_def *def)
{
    return def->ops && !strncmp(def->ops, TFLITE_DOMAIN ".", sizeof TFLITE_DOMAIN);
}

bool pass_suits_model(const optp_pass_def *def, const optp_model *model)
{
    if (!optp_model_is_tflite(model))
        return !is_for_tflite_alone(def);
    return !def->ops || def->flags & OPTP_ANY_FORMAT || strstr(def->ops, TFLITE_DOMAIN ".");
}

void pass_compile(optp_context *context, registered_pass *pass)
{
    const optp_pass_def *def = pass->def;
    *pass = (registered_pass){def, .is_waiting = true};
    set_error_subject(context, def->name);
    for (const char *at = def->ops; at && *at;)
        at = parse_op_range(context, at, APPEND(&context->arena, pass->ops.items, pass->ops.count));
    for (const optp_rule *const *rule = def->rules; rule && *rule; rule++) {
        set_error_subject(context, (*rule)->name);
        pass_add_rule(&context->arena, pass, *rule);
    }
    set_error_subject(context, NULL);
    pass->is_waiting = false;
}

void register_builtin_pass(optp_context *context, const optp_pass_def *def)
{
    registered_pass *pass = OPTP_NEW(&context->arena, registered_pass, 1);
    *pass = (registered_pass){def, .is_waiting = true};
    registry_add(context, &context->passes, "pass", def->name, pass);
}

bool optp_register_pass(optp_context *context, const optp_pass_def *def)
{
    ENTER_API(context, false);
    if (!def->name || !*def->name || strchr(def->name, ',') || same(def->name, "repeat") ||
        def->version < 1 || (!def->run && !def->rules))
        fail(context, OPTP_BAD_CONFIG,
             "a pass needs a name of its own, a version from 1 on, and rules or a function");
    registered_pass *pass = OPTP_NEW(&context->arena, registered_pass, 1);
    pass->def = def;
    pass_compile(context, pass);
    registry_add(context, &context->passes, "pass", def->name, pass);
    return true;
}

const optp_pass_def *optp_registered_pass(const optp_context *context, int index)
{
    const optp_list *passes = &context->passes.entries;
    return index < passes->count ? ((const registered_pass *)passes->items[index])->def : NULL;
}
