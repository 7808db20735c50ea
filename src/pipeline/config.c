// Pipelines from JSON.
#include <limits.h>

#include "base/config.h"
#include "base/file.h"
#include "base/json.h"
#include "base/text.h"
#include "pipeline/pipeline.h"

enum { FORMAT_VERSION = 1, DEFAULT_MAX_ROUNDS = 32, MAX_NESTING = 16, MAX_STEPS = 10000 };

// What a step takes from the file and the steps around it.
typedef struct {
    optp_pipeline *into;
    const char *path; // of the file; NULL for text
    bool mismatch_is_error, is_exact;
    int depth;
    int *step_count;
} surroundings;

static void read_steps(surroundings around, json_place list);
static void read_named(surroundings around, const char *name);

static void read_policy(surroundings *around, json_place object)
{
    json_place policy = json_member(object, "on_version_mismatch");
    if (!policy.json)
        return;
    around->mismatch_is_error = same(json_string(policy), "error");
    if (!around->mismatch_is_error && !same(json_string(policy), "skip"))
        json_fail(policy, "expected \"skip\" or \"error\", not \"%s\"", json_string(policy));
}

static constraint read_constraint(optp_arena *arena, json_place at)
{
    if (cJSON_IsNumber(at.json)) {
        long version = json_integer(at, 0, INT_MAX);
        return constraint_between(arena, version, version);
    }
    constraint parsed;
    if (!constraint_parse(arena, json_string(at), &parsed))
        json_fail(
            at,
            "\"%s\" is no constraint; write comparisons joined by commas, such as \">=9, !=14\"",
            json_string(at));
    return parsed;
}

static void read_op_constraints(optp_arena *arena, op_constraints *all, json_place object)
{
    optp_context *context = arena->context;
    json_require_object(object, NULL);
    EACH_JSON_CHILD (member, object) {
        const char *name = member.json->string;
        const op_family *family = op_family_find(context, name);
        if (!family)
            json_fail(member, "unknown op '%s'%s", name,
                      registry_suggest(context, &context->ops, name));
        op_constraint read = {family, read_constraint(arena, member)};
        *APPEND(arena, all->items, all->count) = read;
    }
}

static void read_alternative(optp_pass *pass, json_place object)
{
    read_op_constraints(pass->arena,
                        APPEND(pass->arena, pass->alternatives, pass->alternative_count), object);
}

static void read_ops(optp_pass *pass, json_place ops)
{
    if (!cJSON_IsArray(ops.json)) {
        read_alternative(pass, ops);
        return;
    }
    if (!ops.json->child)
        json_fail(ops, "one of these must hold, so the list cannot be empty");
    EACH_JSON_CHILD (alternative, ops)
        read_alternative(pass, alternative);
}

static void read_options(optp_pass *pass, json_place options)
{
    json_require_object(options, NULL);
    EACH_JSON_CHILD (option, options) {
        bool is_bool = cJSON_IsBool(option.json);
        const char *complaint = pass_set_option(
            pass, option.json->string, is_bool ? json_bool(option) : json_number(option), is_bool);
        if (complaint)
            json_fail(option, "%s", complaint);
    }
}

static void require_pass_version(const optp_pass *pass, json_place at)
{
    const optp_pass_def *def = pass->registered->def;
    constraint wanted = read_constraint(at.arena, at);
    at.status = OPTP_VERSION_MISMATCH;
    if (!constraint_allows(&wanted, def->version))
        json_fail(at, "the pass '%s' has version %d, and the pipeline needs %s", def->name,
                  def->version, constraint_text(at.arena, &wanted));
}

static optp_pass *add_pass(surroundings around, json_place name)
{
    optp_context *context = around.into->context;
    const registered_pass *registered = registry_find(&context->passes, json_string(name));
    if (!registered)
        json_fail(name, "unknown pass '%s'%s", json_string(name),
                  registry_suggest(context, &context->passes, json_string(name)));
    optp_pass *pass = pass_create(context, registered);
    pass->mismatch_is_error = around.mismatch_is_error;
    pass->is_exact = around.is_exact;
    optp_pipeline_add(around.into, pass);
    return pass;
}

// NULL if the list is absent.
static const char *read_target_names(optp_pass *pass, json_place list)
{
    if (!list.json)
        return NULL;
    json_require_array(list);
    string_builder names = {.arena = pass->arena};
    EACH_JSON_CHILD (name, list)
        string_printf(&names, "%s,", json_string(name));
    return string_text(&names);
}

static void read_pass(surroundings around, json_place step)
{
    optp_pass *pass = add_pass(around, json_member(step, "pass"));
    json_place version = json_member(step, "version"), ops = json_member(step, "ops"),
               options = json_member(step, "options");
    pass->targets = read_target_names(pass, json_member(step, "targets"));
    pass->excluded_targets = read_target_names(pass, json_member(step, "excluded_targets"));
    if (ops.json)
        read_ops(pass, ops);
    if (options.json)
        read_options(pass, options);
    if (version.json)
        require_pass_version(pass, version);
}

static const char *kept_string(optp_arena *arena, json_place object, const char *key)
{
    return optp_format(arena, "%s", json_string(json_member(object, key)));
}

static void read_rule(optp_arena *arena, registered_pass *pass, json_place at)
{
    json_require_object(at, (const char *[]){"name", "pattern", "replacement", NULL});
    optp_rule rule = {kept_string(arena, at, "name"), kept_string(arena, at, "pattern"),
                      kept_string(arena, at, "replacement")};
    optp_context *context = arena->context;
    const char *file = context->scope->subject;
    set_error_subject(context, optp_format(at.arena, "%s%sat %s", file ? file : "",
                                           file ? ": " : "", json_path(at)));
    pass_add_rule(arena, pass, arena_copy(arena, &rule, sizeof rule));
    set_error_subject(context, file);
}

// A pass that belongs to this pipeline, and is in no registry.
static void read_rules(surroundings around, json_place step)
{
    optp_pass *pass = pass_create(around.into->context, NULL);
    optp_pass_def def = {kept_string(pass->arena, step, "name"), .version = 1};
    registered_pass *own = OPTP_NEW(pass->arena, registered_pass, 1);
    own->def = arena_copy(pass->arena, &def, sizeof def);
    pass->registered = own;
    pass->mismatch_is_error = around.mismatch_is_error;
    pass->is_exact = around.is_exact;
    read_op_constraints(pass->arena, &own->ops, json_member(step, "ops"));
    json_place rules = json_member(step, "rules");
    json_require_array(rules);
    EACH_JSON_CHILD (rule, rules)
        read_rule(pass->arena, own, rule);
    optp_pipeline_add(around.into, pass);
}

static void read_repeat(surroundings around, json_place step)
{
    json_place rounds = json_member(step, "max_rounds");
    int max_rounds = rounds.json ? (int)json_integer(rounds, 1, INT_MAX) : DEFAULT_MAX_ROUNDS;
    optp_pass *repeat = optp_pass_create_repeat(pipeline_create(around.into->context), max_rounds);
    optp_pipeline_add(around.into, repeat);
    around.into = repeat->group;
    read_steps(around, json_member(step, "repeat"));
}

static void read_include(surroundings around, json_place step)
{
    optp_context *context = around.into->context;
    const char *name = json_string(json_member(step, "include"));
    bool is_beside = around.path && *name != '/' && !registry_find(&context->pipelines, name);
    const char *subject = context->scope->subject;
    read_named(around, is_beside ? path_beside(step.arena, around.path, name) : name);
    set_error_subject(context, subject);
}

static void read_step(surroundings around, json_place step)
{
    static const struct {
        const char *keys[8];
        void (*read)(surroundings around, json_place step);
    } kinds[] = {
        {{"pass", "version", "ops", "options", "targets", "excluded_targets",
          "on_version_mismatch"},
         read_pass},
        {{"rules", "name", "ops", "on_version_mismatch"}, read_rules},
        {{"repeat", "max_rounds", "on_version_mismatch"}, read_repeat},
        {{"include", "on_version_mismatch"}, read_include},
    };
    if (cJSON_IsString(step.json)) {
        add_pass(around, step);
        return;
    }
    if (!cJSON_IsObject(step.json))
        json_fail(step, "expected the name of a pass, or an object");
    for (int i = 0; i < OPTP_COUNT(kinds); i++) {
        if (cJSON_GetObjectItemCaseSensitive(step.json, kinds[i].keys[0])) {
            json_require_object(step, kinds[i].keys);
            read_policy(&around, step);
            kinds[i].read(around, step);
            return;
        }
    }
    json_require_object(step,
                        (const char *[]){"pass", "rules", "repeat", "include", "name", "version",
                                         "ops", "options", "targets", "excluded_targets",
                                         "max_rounds", "on_version_mismatch", NULL});
    json_fail(step, "a step needs \"pass\", \"rules\", \"repeat\" or \"include\"");
}

static void read_steps(surroundings around, json_place list)
{
    json_require_array(list);
    if (++around.depth > MAX_NESTING)
        json_fail(list, "steps nest more than %d deep; does a pipeline include itself?",
                  MAX_NESTING);
    EACH_JSON_CHILD (step, list) {
        if (++*around.step_count > MAX_STEPS)
            json_fail(step, "a pipeline may have at most %d steps", MAX_STEPS);
        read_step(around, step);
    }
}

static void read_text(surroundings around, const char *text, size_t size)
{
    optp_pipeline *pipeline = around.into;
    json_place root = json_parse(scratch(pipeline->context), OPTP_BAD_CONFIG, text, size);
    json_place format = json_member(root, "format_version"), name = json_member(root, "name");
    if (format.json && json_integer(format, 1, INT_MAX) > FORMAT_VERSION)
        json_fail(format, "this pipeline is for a later optpipe, which knows more than version %d",
                  FORMAT_VERSION);
    json_require_object(root, (const char *[]){"passes", "name", "exact", "on_version_mismatch",
                                               "format_version", NULL});
    if (name.json && !around.depth)
        pipeline->name = optp_format(pipeline->arena, "%s", json_string(name));
    json_place exact = json_member(root, "exact");
    around.is_exact |= exact.json && json_bool(exact);
    read_policy(&around, root);
    read_steps(around, json_member(root, "passes"));
}

static void read_named(surroundings around, const char *name)
{
    optp_context *context = around.into->context;
    optp_text text = config_text(context, &context->pipelines, "pipeline", name, &around.path);
    read_text(around, text.bytes, text.size);
}

optp_pipeline *optp_pipeline_load(optp_context *context, const char *name_or_path)
{
    ENTER_API(context, NULL);
    optp_pipeline *pipeline = pipeline_create(context);
    read_named((surroundings){.into = pipeline, .step_count = &(int){0}}, name_or_path);
    arena_move(pipeline->arena, &context->arena);
    return pipeline;
}

optp_pipeline *optp_pipeline_parse(optp_context *context, const char *json, size_t size)
{
    ENTER_API(context, NULL);
    optp_pipeline *pipeline = pipeline_create(context);
    read_text((surroundings){.into = pipeline, .step_count = &(int){0}}, json, size);
    arena_move(pipeline->arena, &context->arena);
    return pipeline;
}
