// optpipe bisect: the first rewrite that changes a model's outputs.
#include <errno.h>
#include <ftw.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli.h"

typedef struct {
    optp_context *context;
    const char *script, *path;
} runner;

// The path reaches the command as "$1", so that no character in it means anything to the shell.
static const char *script_for(optp_arena *arena, const char *command)
{
    const char *script = "";
    for (const char *mark; (mark = strstr(command, "{}")); command = mark + 2)
        script = optp_format(arena, "%s%.*s\"$1\"", script, (int)(mark - command), command);
    return optp_format(arena, "%s%s", script, command);
}

static bool command_accepts(void *user, optp_model *model)
{
    const runner *run = user;
    if (!optp_model_save(model, run->path, NULL))
        return false;
    fflush(stdout);
    int status = 0;
    pid_t child = fork();
    if (child == 0) {
        execl("/bin/sh", "sh", "-c", run->script, "sh", run->path, (char *)NULL);
        _exit(127);
    }
    if (child < 0 || waitpid(child, &status, 0) < 0 ||
        (WIFEXITED(status) && WEXITSTATUS(status) == 127))
        optp_set_error(run->context, OPTP_BAD_CONFIG, "the command of --run could not be started");
    return status == 0;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static void search_with_command(optp_context *context, const char *in, const char *const *options,
                                const char *command, optp_culprit *culprit)
{
    optp_arena *arena = optp_context_arena(context);
    if (!strstr(command, "{}"))
        refuse(context, OPTP_BAD_CONFIG, "the command of --run needs a {} for the model's path");
    char *folder =
        optp_format(arena, "%s/optpipe-XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
    if (!mkdtemp(folder))
        refuse(context, OPTP_IO_ERROR, "%s: %s", folder, strerror(errno));
    runner run = {context, script_for(arena, command),
                  optp_format(arena, "%s/model%s", folder, extension_of(in))};
    optp_bisect(context, in, options, command_accepts, &run, culprit);
    nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

static void print_culprit(const optp_culprit *culprit)
{
    enum { MOST_NODES = 20 };
    printf("rewrite %lld of %lld is the first to change the outputs\n  pass: %s\n  rule: %s\n",
           (long long)culprit->rewrite, (long long)culprit->rewrite_count, culprit->pass,
           culprit->rule);
    for (int i = 0; i < culprit->nodes.count && i < MOST_NODES; i++)
        printf("  node: %s\n", (const char *)culprit->nodes.items[i]);
    if (culprit->nodes.count > MOST_NODES)
        printf("  and %d more nodes\n", culprit->nodes.count - MOST_NODES);
}

// A name in the working folder that no file has.
static const char *free_path(optp_arena *arena, const char *extension)
{
    const char *path = optp_format(arena, "reproducer%s", extension);
    for (int number = 1; access(path, F_OK) == 0; number++)
        path = optp_format(arena, "reproducer.%d%s", number, extension);
    return path;
}

static void bisect(optp_context *context, int argc, char **argv)
{
    optp_arena *arena = optp_context_arena(context);
    optp_list options = {0};
    const char *command = NULL, *reproducer = NULL;
    const flag flags[] = {
        {"run", "'COMMAND {}'", "judge each model by a command, which succeeds if it is right",
         .text = &command},
        {"reproducer", "FILE", "where to write the small model; reproducer.onnx by default",
         .text = &reproducer},
        JOB_FLAGS(&options),
        CHECK_FLAGS(&options),
        {NULL}};
    const char *in = parse_flags(context, &bisect_command, flags, argc, argv, 1, 1).items[0];
    if (reproducer && is_same_file(reproducer, in))
        refuse(context, OPTP_BAD_CONFIG, "the reproducer would overwrite the model '%s'", in);
    optp_list_add(arena, &options, NULL);
    optp_context_set_log(context, print_notice, stderr);

    optp_culprit culprit = {0};
    if (command)
        search_with_command(context, in, (const char *const *)options.items, command, &culprit);
    else
        optp_bisect(context, in, (const char *const *)options.items, NULL, NULL, &culprit);
    stop_on_error(context);
    if (!culprit.rewrite) {
        printf("none of the %lld rewrites changes the outputs\n", (long long)culprit.rewrite_count);
        return;
    }
    print_culprit(&culprit);
    if (!reproducer)
        reproducer = free_path(arena, extension_of(in));
    if (culprit.reproducer && optp_model_save(culprit.reproducer, reproducer, NULL))
        printf("%s holds these nodes, with random weights\n", printable(context, reproducer));
    printf("--skip %s leaves the rule out\n", culprit.rule);
}

const subcommand bisect_command = {"bisect", "bisect IN [options]",
                                   "Finds the first rewrite that changes a model's outputs.",
                                   bisect};
