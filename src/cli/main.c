// The optpipe command: picks the subcommand, and turns its error into a line and an exit status.
#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "cli.h"

static const subcommand *const subcommands[] = {
    &passes_command, &ops_command,  &inspect_command,   &print_command, &validate_command,
    &diff_command,   &draw_command, &partition_command, &check_command, &bisect_command};

void print_subcommands(void)
{
    printf("\nOther commands, each with its own --help:\n");
    for (int i = 0; i < OPTP_COUNT(subcommands); i++)
        printf("  %-11s%s\n", subcommands[i]->name, subcommands[i]->summary);
    printf("\nExit status: 0 done; 1 bad model or I/O failure; 2 bad usage or config;\n"
           "3 version mismatch; 4 outputs differ.\n");
}

static int exit_status(optp_status status)
{
    switch (status) {
    case OPTP_OK:
        return 0;
    case OPTP_BAD_CONFIG:
        return 2;
    case OPTP_VERSION_MISMATCH:
        return 3;
    case OPTP_OUTPUTS_DIFFER:
        return 4;
    default:
        return 1;
    }
}

void finish(optp_context *context)
{
    if (context && (fflush(stdout) || ferror(stdout)))
        optp_set_error(context, OPTP_IO_ERROR, "cannot write to standard output: %s",
                       strerror(errno));
    optp_status status = optp_error(context);
    if (status)
        fprintf(stderr, "optpipe: %s\n", optp_error_message(context));
    optp_context_free(context);
    exit(exit_status(status));
}

void refuse(optp_context *context, optp_status status, const char *format, ...)
{
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    optp_set_error(context, status, "%s", message);
    finish(context);
}

void stop_on_error(optp_context *context)
{
    if (optp_error(context))
        finish(context);
}

const char *take_error(optp_context *context)
{
    char message[1024];
    snprintf(message, sizeof message, "%s", optp_error_message(context));
    optp_clear_error(context);
    return printable(context, message);
}

int main(int argc, char **argv)
{
    // A limit on file sizes is then an error like a full disk, and the unfinished file is removed.
    signal(SIGXFSZ, SIG_IGN);
    optp_context *context = optp_context_create(NULL);
    stop_on_error(context);
    for (int i = 0; argc > 1 && i < OPTP_COUNT(subcommands); i++) {
        if (strcmp(argv[1], subcommands[i]->name) == 0) {
            subcommands[i]->run(context, argc - 1, argv + 1);
            finish(context);
        }
    }
    optimize_command.run(context, argc, argv);
    finish(context);
}
