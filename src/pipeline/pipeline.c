// The ordered list of steps, and the settings for running it.
#include "pipeline/pipeline.h"

#include "base/text.h"

optp_pass *pass_create(optp_context *context, const registered_pass *registered)
{
    optp_arena *arena = optp_arena_create(scratch(context));
    optp_pass *pass = OPTP_NEW(arena, optp_pass, 1);
    pass->arena = arena;
    pass->registered = registered;
    int count = 0;
    for (const optp_option_def *option = registered ? registered->def->options : NULL;
         option && option->name; option++)
        *APPEND(arena, pass->options, count) = option->default_value;
    return pass;
}

optp_pass *optp_pass_create(optp_context *context, const char *name)
{
    ENTER_API(context, NULL);
    const registered_pass *registered = registry_find(&context->passes, name);
    if (!registered)
        return NULL;
    optp_pass *pass = pass_create(context, registered);
    arena_move(pass->arena, &context->arena);
    return pass;
}

optp_pass *optp_pass_create_repeat(optp_pipeline *group, int max_rounds)
{
    ENTER_API(group ? group->context : NULL, NULL);
    optp_pass *pass = pass_create(group->context, NULL);
    pass->group = group;
    pass->max_rounds = max_rounds;
    arena_move(group->arena, pass->arena);
    arena_move(pass->arena, &group->context->arena);
    return pass;
}

void optp_pass_free(optp_pass *pass)
{
    if (pass)
        optp_arena_free(pass->arena);
}

const char *optp_pass_name(const optp_pass *pass)
{
    return pass->group ? "repeat" : pass->registered->def->name;
}

optp_pipeline *optp_pass_group(const optp_pass *pass)
{
    return pass->group;
}

const char *pass_set_option(optp_pass *pass, const char *name, double value, bool is_bool)
{
    optp_arena *arena = scratch(pass->arena->context);
    const optp_option_def *options = pass->group ? NULL : pass->registered->def->options;
    optp_list names = {0};
    for (int i = 0; options && options[i].name; i++) {
        optp_list_add(arena, &names, options[i].name);
        if (!same(options[i].name, name))
            continue;
        if (options[i].kind == OPTP_OPTION_BOOL && value != 0 && value != 1)
            return optp_format(arena, "the option '%s' is true or false", name);
        if (options[i].kind != OPTP_OPTION_BOOL && is_bool)
            return optp_format(arena, "the option '%s' is a number", name);
        if (options[i].kind == OPTP_OPTION_INT &&
            !(value >= 0 && value <= 0x1p53 && value == (double)(int64_t)value))
            return optp_format(arena, "the option '%s' is a whole number, 0 or more", name);
        pass->options[i] = value;
        return NULL;
    }
    return optp_format(arena, "the pass '%s' has no option '%s'%s", optp_pass_name(pass), name,
                       suggest_name(arena, name, &names));
}

bool optp_pass_set_option(optp_pass *pass, const char *name, double value)
{
    ENTER_API(pass ? pass->arena->context : NULL, false);
    const char *complaint = pass_set_option(pass, name, value, false);
    if (complaint)
        fail(pass->arena->context, OPTP_BAD_CONFIG, "%s", complaint);
    return true;
}

optp_pipeline *pipeline_create(optp_context *context)
{
    optp_arena *arena = optp_arena_create(scratch(context));
    optp_pipeline *pipeline = OPTP_NEW(arena, optp_pipeline, 1);
    *pipeline = (optp_pipeline){.context = context,
                                .arena = arena,
                                .name = "",
                                .stop_after = -1,
                                .run_arena = optp_arena_create(arena)};
    return pipeline;
}

optp_pipeline *optp_pipeline_create(optp_context *context)
{
    ENTER_API(context, NULL);
    optp_pipeline *pipeline = pipeline_create(context);
    arena_move(pipeline->arena, &context->arena);
    return pipeline;
}

void optp_pipeline_free(optp_pipeline *pipeline)
{
    if (pipeline)
        optp_arena_free(pipeline->arena);
}

static void require_index(const optp_pipeline *pipeline, int index, int limit)
{
    if (index < 0 || index >= limit)
        fail(pipeline->context, OPTP_BAD_CONFIG, "a pipeline of %d steps has no place %d",
             pipeline->steps.count, index);
}

bool optp_pipeline_insert(optp_pipeline *pipeline, int index, optp_pass *pass)
{
    ENTER_API(pipeline ? pipeline->context : NULL, false);
    optp_list *steps = &pipeline->steps;
    if (!pass)
        fail(pipeline->context, OPTP_BAD_CONFIG,
             "the pass to add is NULL; was its name registered?");
    require_index(pipeline, index, steps->count + 1);
    optp_list_add(pipeline->arena, steps, pass);
    memmove(&steps->items[index + 1], &steps->items[index],
            (size_t)(steps->count - 1 - index) * sizeof(void *));
    steps->items[index] = pass;
    arena_move(pass->arena, pipeline->arena);
    return true;
}

bool optp_pipeline_add(optp_pipeline *pipeline, optp_pass *pass)
{
    return optp_pipeline_insert(pipeline, optp_pipeline_count(pipeline), pass);
}

bool optp_pipeline_add_named(optp_pipeline *pipeline, const char *name)
{
    ENTER_API(pipeline ? pipeline->context : NULL, false);
    optp_context *context = pipeline->context;
    optp_pass *pass = optp_pass_create(context, name);
    if (!pass)
        fail(context, OPTP_BAD_CONFIG, "unknown pass '%s'%s", name,
             registry_suggest(context, &context->passes, name));
    return optp_pipeline_add(pipeline, pass);
}

bool optp_pipeline_remove(optp_pipeline *pipeline, int index)
{
    ENTER_API(pipeline ? pipeline->context : NULL, false);
    optp_list *steps = &pipeline->steps;
    require_index(pipeline, index, steps->count);
    optp_pass_free(steps->items[index]);
    memmove(&steps->items[index], &steps->items[index + 1],
            (size_t)(--steps->count - index) * sizeof(void *));
    return true;
}

void optp_pipeline_clear(optp_pipeline *pipeline)
{
    while (optp_pipeline_count(pipeline))
        optp_pass_free(pipeline->steps.items[--pipeline->steps.count]);
}

int optp_pipeline_count(const optp_pipeline *pipeline)
{
    return pipeline ? pipeline->steps.count : 0;
}

optp_pass *optp_pipeline_at(const optp_pipeline *pipeline, int index)
{
    return index >= 0 && index < optp_pipeline_count(pipeline) ? pipeline->steps.items[index]
                                                               : NULL;
}

int optp_pipeline_find(const optp_pipeline *pipeline, const char *name)
{
    for (int i = 0; i < optp_pipeline_count(pipeline); i++)
        if (same(optp_pass_name(pipeline->steps.items[i]), name))
            return i;
    return -1;
}

void each_pass(const optp_pipeline *pipeline, void (*visit)(optp_pass *pass, void *user),
               void *user)
{
    for (int i = 0; i < pipeline->steps.count; i++) {
        optp_pass *step = pipeline->steps.items[i];
        if (step->group)
            each_pass(step->group, visit, user);
        else
            visit(step, user);
    }
}

typedef struct {
    optp_arena *arena;
    optp_list names;
} name_list;

static void list_names(name_list *list, const registered_pass *pass)
{
    optp_list_add(list->arena, &list->names, pass->def->name);
    for (int i = 0; i < pass->rules.count; i++)
        optp_list_add(list->arena, &list->names,
                      ((const compiled_rule *)pass->rules.items[i])->def->name);
    for (const optp_rule *const *rule = pass->def->rules; pass->is_waiting && rule && *rule; rule++)
        optp_list_add(list->arena, &list->names, (*rule)->name);
}

static void list_names_of_step(optp_pass *pass, void *list)
{
    list_names(list, pass->registered);
}

// Adds a name that some pass or rule has, registered or the pipeline's own.
static bool add_known_name(optp_pipeline *pipeline, optp_list *to, const char *name)
{
    optp_context *context = pipeline->context;
    ENTER_API(context, false);
    name_list known = {scratch(context)};
    for (int i = 0; i < context->passes.entries.count; i++)
        list_names(&known, context->passes.entries.items[i]);
    each_pass(pipeline, list_names_of_step, &known);
    if (!names_contain(&known.names, name))
        fail(context, OPTP_BAD_CONFIG, "unknown pass or rule '%s'%s", name,
             suggest_name(known.arena, name, &known.names));
    optp_list_add(pipeline->arena, to, arena_string(pipeline->arena, name, strlen(name)));
    return true;
}

bool optp_pipeline_skip(optp_pipeline *pipeline, const char *name)
{
    return pipeline && add_known_name(pipeline, &pipeline->skipped, name);
}

bool optp_pipeline_explain(optp_pipeline *pipeline, const char *name)
{
    return pipeline && add_known_name(pipeline, &pipeline->explained, name);
}

void optp_pipeline_stop_after(optp_pipeline *pipeline, int64_t rewrites)
{
    if (pipeline)
        pipeline->stop_after = rewrites;
}

void optp_pipeline_verify_each(optp_pipeline *pipeline, bool verify)
{
    if (pipeline)
        pipeline->verify_each = verify;
}

bool optp_pipeline_add_hooks(optp_pipeline *pipeline, optp_hook_fn *before, optp_hook_fn *after,
                             void *user)
{
    ENTER_API(pipeline ? pipeline->context : NULL, false);
    hook_pair hooks = {before, after, user};
    optp_list_add(pipeline->arena, &pipeline->hooks,
                  arena_copy(pipeline->arena, &hooks, sizeof hooks));
    return true;
}
