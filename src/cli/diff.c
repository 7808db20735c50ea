// optpipe diff: the nodes that were removed, added and changed.
#include "cli.h"

enum { REMOVED, ADDED, CHANGED, KIND_COUNT };

static const struct {
    const char *name, *colour;
    char sign;
} kinds[KIND_COUNT] = {
    {"removed", "\033[31m", '-'}, {"added", "\033[32m", '+'}, {"changed", "\033[33m", '~'}};

static int kind_of(const optp_change *change)
{
    return !change->before == !change->after ? CHANGED : change->before ? REMOVED : ADDED;
}

static void print_changes(optp_context *context, const optp_list *changes)
{
    int counts[KIND_COUNT] = {0};
    for (int i = 0; i < changes->count; i++) {
        const optp_change *change = changes->items[i];
        const optp_node *node = change->before ? change->before : change->after;
        int kind = kind_of(change);
        counts[kind]++;
        printf(
            "%s%c %s%s%s%s\n", styled(kinds[kind].colour), kinds[kind].sign,
            printable(context, node ? optp_node_text(optp_context_arena(context), node) : "model"),
            *change->detail ? ": " : "", printable(context, change->detail), styled("\033[0m"));
    }
    if (changes->count)
        printf("%d removed, %d added, %d changed\n", counts[REMOVED], counts[ADDED],
               counts[CHANGED]);
    else
        printf("same structure\n");
}

static void add_node(optp_context *context, cJSON *entry, const char *key, const optp_node *node)
{
    if (!node)
        return;
    const optp_value *result = optp_node_result(node, 0);
    cJSON *object = cJSON_AddObjectToObject(entry, key);
    cJSON_AddStringToObject(object, "op", printable(context, optp_op_name(optp_node_op(node))));
    cJSON_AddStringToObject(object, "name", printable(context, optp_node_name(node)));
    cJSON_AddStringToObject(object, "result",
                            printable(context, result ? optp_value_name(result) : ""));
}

static cJSON *changes_as_json(optp_context *context, const optp_list *changes)
{
    cJSON *tree = cJSON_CreateObject(), *lists[KIND_COUNT];
    cJSON_AddBoolToObject(tree, "same", !changes->count);
    for (int kind = 0; kind < KIND_COUNT; kind++)
        lists[kind] = cJSON_AddArrayToObject(tree, kinds[kind].name);
    for (int i = 0; i < changes->count; i++) {
        const optp_change *change = changes->items[i];
        cJSON *entry = append_object(lists[kind_of(change)]);
        add_node(context, entry, "before", change->before);
        add_node(context, entry, "after", change->after);
        if (*change->detail)
            cJSON_AddStringToObject(entry, "detail", printable(context, change->detail));
    }
    return tree;
}

static void diff(optp_context *context, int argc, char **argv)
{
    bool json = false, weights = false;
    const flag flags[] = {{"weights", NULL, "compare all of each weight, not just its first bytes",
                           .is_set = &weights},
                          {"json", NULL, "print JSON", .is_set = &json},
                          {NULL}};
    optp_list files = parse_flags(context, &diff_command, flags, argc, argv, 2, 2);
    optp_model *before = optp_model_load(context, files.items[0], NULL);
    optp_model *after = optp_model_load(context, files.items[1], NULL);
    const optp_list *changes = optp_model_diff(before, after, weights);
    stop_on_error(context);
    if (json)
        print_json(changes_as_json(context, changes));
    else
        print_changes(context, changes);
}

const subcommand diff_command = {"diff", "diff BEFORE AFTER [options]",
                                 "Lists what changed in structure, whatever the names.", diff};
