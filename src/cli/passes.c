// optpipe passes: the registered passes, with their versions, options, op ranges and rules.
#include "cli.h"

static const char *const kind_names[] = {"bool", "int", "float"};

static void describe_as_text(const optp_pass_def *pass)
{
    printf("%s%s%s, version %d\n    %s\n", styled("\033[1m"), pass->name, styled("\033[0m"),
           pass->version, pass->description ? pass->description : "");
    if (pass->ops)
        printf("    ops: %s\n", pass->ops);
    for (const optp_option_def *option = pass->options; option && option->name; option++)
        printf("    option %s (%s, default %.15g): %s\n", option->name, kind_names[option->kind],
               option->default_value, option->description ? option->description : "");
    for (const optp_rule *const *rule = pass->rules; rule && *rule; rule++)
        printf("%s%s%s", rule == pass->rules ? "    rules: " : ", ", (*rule)->name,
               rule[1] ? "" : "\n");
}

static void describe_as_json(cJSON *entry, const optp_pass_def *pass)
{
    cJSON_AddStringToObject(entry, "name", pass->name);
    cJSON_AddNumberToObject(entry, "version", pass->version);
    cJSON_AddStringToObject(entry, "description", pass->description ? pass->description : "");
    cJSON_AddStringToObject(entry, "ops", pass->ops ? pass->ops : "");
    cJSON *options = cJSON_AddArrayToObject(entry, "options");
    for (const optp_option_def *option = pass->options; option && option->name; option++) {
        cJSON *described = append_object(options);
        cJSON_AddStringToObject(described, "name", option->name);
        cJSON_AddStringToObject(described, "type", kind_names[option->kind]);
        cJSON_AddNumberToObject(described, "default", option->default_value);
        cJSON_AddStringToObject(described, "description",
                                option->description ? option->description : "");
    }
    cJSON *rules = cJSON_AddArrayToObject(entry, "rules");
    for (const optp_rule *const *rule = pass->rules; rule && *rule; rule++)
        cJSON_AddItemToArray(rules, cJSON_CreateString((*rule)->name));
}

static void list_passes(optp_context *context, int argc, char **argv)
{
    bool json = false;
    optp_list plugins = {0};
    const flag flags[] = {
        {"plugin", "FILE", "list the passes of this plugin too", .texts = &plugins},
        {"json", NULL, "print JSON", .is_set = &json},
        {NULL}};
    parse_flags(context, &passes_command, flags, argc, argv, 0, 0);
    for (int i = 0; i < plugins.count; i++)
        optp_load_plugin(context, plugins.items[i]);
    stop_on_error(context);
    cJSON *list = json ? cJSON_CreateArray() : NULL;
    const optp_pass_def *pass;
    for (int i = 0; (pass = optp_registered_pass(context, i)); i++) {
        if (json)
            describe_as_json(append_object(list), pass);
        else
            describe_as_text(pass);
    }
    if (json)
        print_json(list);
}

const subcommand passes_command = {"passes", "passes [options]",
                                   "Lists the passes, with their versions, options and op ranges.",
                                   list_passes};
