// optpipe partition: a model as parts that a target runs, and parts that it does not.
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "cli.h"

typedef struct {
    optp_context *context;
    const char *in, *folder; // the folder is NULL to write nothing
    optp_model *model;
    const optp_list *parts;
} plan;

static const char *file_of(const plan *p, int index)
{
    return optp_format(optp_context_arena(p->context), "part-%d%s", index, extension_of(p->in));
}

static const char *path_of(const plan *p, const char *file)
{
    const char *path = optp_format(optp_context_arena(p->context), "%s/%s", p->folder, file);
    if (is_same_file(path, p->in))
        refuse(p->context, OPTP_BAD_CONFIG, "a part would overwrite the model '%s'", path);
    return path;
}

// The names of a part's ops, each once.
static optp_list ops_of(optp_arena *arena, const optp_part *part)
{
    optp_list ops = {0};
    optp_map *seen = optp_map_create(arena);
    for (int i = 0; i < part->nodes.count; i++) {
        const char *name = optp_op_name(optp_node_op(part->nodes.items[i]));
        void **slot = optp_map_slot(seen, name, strlen(name));
        if (!*slot)
            optp_list_add(arena, &ops, *slot = (void *)name);
    }
    return ops;
}

static void add_names(cJSON *object, const char *key, optp_list names)
{
    cJSON *array = cJSON_AddArrayToObject(object, key);
    for (int i = 0; i < names.count; i++)
        cJSON_AddItemToArray(array, cJSON_CreateString(names.items[i]));
}

static const char *plan_text(const plan *p, const char *target)
{
    optp_arena *arena = optp_context_arena(p->context);
    cJSON *tree = cJSON_CreateObject();
    cJSON_AddStringToObject(tree, "target", target);
    cJSON *parts = cJSON_AddArrayToObject(tree, "parts");
    for (int i = 0; i < p->parts->count; i++) {
        const optp_part *part = p->parts->items[i];
        cJSON *entry = append_object(parts);
        cJSON_AddStringToObject(entry, "file", file_of(p, i));
        cJSON_AddBoolToObject(entry, "supported", part->is_supported);
        cJSON_AddNumberToObject(entry, "nodes", part->nodes.count);
        add_names(entry, "ops", ops_of(arena, part));
        add_names(entry, "inputs", part->inputs);
        add_names(entry, "outputs", part->outputs);
    }
    char *printed = cJSON_Print(tree);
    cJSON_Delete(tree);
    if (!printed)
        refuse(p->context, OPTP_OUT_OF_MEMORY, "out of memory");
    const char *text = optp_format(arena, "%s\n", printed);
    cJSON_free(printed);
    return text;
}

// The plan goes last, so a folder that has one is complete.
static void write_parts(const plan *p, const char *text)
{
    if (mkdir(p->folder, 0777) && errno != EEXIST)
        refuse(p->context, OPTP_IO_ERROR, "%s: %s", p->folder, strerror(errno));
    const char *plan_path = path_of(p, "plan.json");
    remove(plan_path);
    optp_list paths = {0};
    for (int i = 0; i < p->parts->count; i++)
        optp_list_add(optp_context_arena(p->context), &paths, path_of(p, file_of(p, i)));
    optp_model_save_parts(p->model, p->parts, &paths);
    stop_on_error(p->context);
    write_file(p->context, plan_path, text, strlen(text));
}

static void print_parts(const plan *p, const char *target)
{
    for (int i = 0; i < p->parts->count; i++) {
        const optp_part *part = p->parts->items[i];
        printf("%-16s %6d node%s %s %s", printable(p->context, file_of(p, i)), part->nodes.count,
               part->nodes.count == 1 ? " " : "s", part->is_supported ? "on" : "not on",
               printable(p->context, target));
        optp_list ops = ops_of(optp_context_arena(p->context), part);
        for (int k = 0; !part->is_supported && k < ops.count; k++)
            printf("%s %s", k ? "," : ":", printable(p->context, ops.items[k]));
        printf("\n");
    }
}

static void partition(optp_context *context, int argc, char **argv)
{
    const char *target_name = NULL;
    bool json = false;
    const flag flags[] = {{"target", "NAME|FILE",
                           "the runtime: onnx, onnxruntime, embedded, or a JSON profile",
                           .text = &target_name},
                          {"json", NULL, "print the plan as JSON", .is_set = &json},
                          {NULL}};
    optp_list files = parse_flags(context, &partition_command, flags, argc, argv, 1, 2);
    if (!target_name)
        refuse(context, OPTP_BAD_CONFIG, "partition needs --target NAME|FILE");
    plan p = {context, files.items[0], files.count > 1 ? files.items[1] : NULL};
    const optp_target *target = optp_target_load(context, target_name);
    p.model = optp_model_load(context, p.in, NULL);
    p.parts = ANALYSIS(context, optp_partition)(p.model, target);
    stop_on_error(context);
    const char *text = plan_text(&p, optp_target_name(target));
    if (p.folder)
        write_parts(&p, text);
    stop_on_error(context);
    if (json)
        fputs(text, stdout);
    else
        print_parts(&p, optp_target_name(target));
}

const subcommand partition_command = {
    "partition", "partition MODEL [DIR] --target NAME|FILE [options]",
    "Splits a model into what a target runs and the rest, and writes the parts to DIR.", partition};
