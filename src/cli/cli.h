// What the subcommands share. They use the public API alone.
#ifndef CLI_CLI_H
#define CLI_CLI_H

#include <cJSON.h>
#include <stdio.h>

#include "optpipe/optpipe.h"

// One flag of a subcommand. Exactly one of its four places is set.
typedef struct {
    const char *name;
    const char *value_name; // NULL for a switch
    const char *help;       // NULL hides it
    bool *is_set;
    const char **text;
    optp_list *texts;   // for one that may be given again
    optp_list *options; // gathers it as an option of a job
    const char *option; // under this name, or this name and value, if not under its own
    bool takes_several; // values, up to the next flag or file
    char letter;
} flag;

typedef struct {
    const char *name;
    const char *usage;
    const char *summary;
    void (*run)(optp_context *context, int argc, char **argv);
} subcommand;

// A subcommand fails by leaving an error in the context.
extern const subcommand optimize_command, passes_command, ops_command, print_command;

// Fills in the flags, which end in a NULL name, and returns the other arguments: from `fewest` to
// `most` of them. With --help or after an error, it does not return.
optp_list parse_flags(optp_context *context, const subcommand *command, const flag *flags, int argc,
                      char **argv, int fewest, int most);

// Prints the context's error, if any, and exits with the status that goes with it.
OPTP_NORETURN void finish(optp_context *context);
OPTP_NORETURN void refuse(optp_context *context, optp_status status, const char *format, ...)
    OPTP_PRINTF(3);

// Finishes if the context has an error.
void stop_on_error(optp_context *context);

int64_t parse_number(optp_context *context, const char *flag_name, const char *text);

// A copy of text from a model that is safe to show.
const char *printable(optp_context *context, const char *text);

// A terminal's escape sequence, or "" where stdout takes no colour.
const char *styled(const char *sequence);

// Prints and frees the tree.
void print_json(cJSON *tree);

// A new object at the end of an array.
cJSON *append_object(cJSON *array);

void print_subcommands(void);

// The table of op counts and sizes that ends a run. A size is negative if it is not known.
void print_summary(optp_context *context, const optp_pipeline *pipeline, int64_t size_before,
                   int64_t size_after);

#endif
