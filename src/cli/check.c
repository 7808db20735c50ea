// optpipe check: whether two models compute the same.
#include "cli.h"

static void check(optp_context *context, int argc, char **argv)
{
    optp_list options = {0};
    const flag flags[] = {CHECK_FLAGS(&options), {NULL}};
    optp_list files = parse_flags(context, &check_command, flags, argc, argv, 2, 2);
    optp_list_add(optp_context_arena(context), &options, NULL);
    optp_context_set_log(context, print_notice, stdout);
    if (optp_check_files(context, files.items[0], files.items[1],
                         (const char *const *)options.items))
        puts("the outputs agree");
}

const subcommand check_command = {"check", "check A B [options]",
                                  "Runs two models on the same inputs, and compares their outputs.",
                                  check};
