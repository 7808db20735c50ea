// optpipe ops: the registered ops, or one op's checkpoints and what changed at each.
#include "cli.h"

static void list_ops(optp_context *context, cJSON *list)
{
    const char *name;
    for (int i = 0; (name = optp_registered_op(context, i)); i++) {
        cJSON *entry = list ? append_object(list) : NULL;
        cJSON_AddStringToObject(entry, "name", name);
        cJSON *versions = cJSON_AddArrayToObject(entry, "versions");
        if (!list)
            printf("%-48s", name);
        const optp_checkpoint *checkpoint;
        for (int j = 0; (checkpoint = optp_op_checkpoint(context, name, j)); j++) {
            if (list)
                cJSON_AddItemToArray(versions, cJSON_CreateNumber(checkpoint->version));
            else
                printf(" %d", checkpoint->version);
        }
        if (!list)
            putchar('\n');
    }
}

static void describe_as_text(const optp_checkpoint *checkpoint, const optp_list *updates)
{
    printf("%s%s %d%s\n", styled("\033[1m"), checkpoint->name, checkpoint->version,
           styled("\033[0m"));
    for (int i = 0; i < updates->count; i++) {
        const optp_update *update = updates->items[i];
        printf("    %s%s%s%s%s\n", optp_update_kind_name(update->kind), *update->name ? " " : "",
               update->name, *update->note ? ": " : "", update->note);
    }
    if (!updates->count)
        printf("    only its description changed\n");
}

static void describe_as_json(cJSON *entry, const optp_checkpoint *checkpoint,
                             const optp_list *updates)
{
    cJSON_AddNumberToObject(entry, "version", checkpoint->version);
    cJSON_AddStringToObject(entry, "signature", checkpoint->signature);
    cJSON *changes = cJSON_AddArrayToObject(entry, "updates");
    for (int i = 0; i < updates->count; i++) {
        const optp_update *update = updates->items[i];
        cJSON *change = append_object(changes);
        cJSON_AddStringToObject(change, "kind", optp_update_kind_name(update->kind));
        cJSON_AddStringToObject(change, "name", update->name);
        cJSON_AddStringToObject(change, "note", update->note);
    }
}

static void show_history(optp_context *context, const char *name, cJSON *list)
{
    const optp_checkpoint *checkpoint;
    for (int i = 0; (checkpoint = optp_op_checkpoint(context, name, i)); i++) {
        const optp_list *updates = optp_checkpoint_updates(context, checkpoint);
        if (updates && list)
            describe_as_json(append_object(list), checkpoint, updates);
        else if (updates)
            describe_as_text(checkpoint, updates);
    }
}

static void show_ops(optp_context *context, int argc, char **argv)
{
    bool json = false;
    const flag flags[] = {{"json", NULL, "print JSON", .is_set = &json}, {NULL}};
    optp_list names = parse_flags(context, &ops_command, flags, argc, argv, 0, 1);
    if (names.count && !optp_require_op(context, names.items[0]))
        return;
    cJSON *list = json ? cJSON_CreateArray() : NULL;
    if (names.count)
        show_history(context, names.items[0], list);
    else
        list_ops(context, list);
    if (json)
        print_json(list);
}

const subcommand ops_command = {"ops", "ops [OP] [--json]",
                                "Lists the ops, or shows what changed at each version of one.",
                                show_ops};
