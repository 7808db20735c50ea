// What the subcommands share. They use the public API alone.
#ifndef CLI_CLI_H
#define CLI_CLI_H

#include <cJSON.h>
#include <stdio.h>

#include "optpipe/analysis.h"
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

// The flags that say how a model is optimized, and those that say how it is checked.
// clang-format off
#define JOB_FLAGS(job) \
    {"pipeline", "NAME|FILE", "minimal, exact, default, aggressive, or a JSON file", \
     .options = (job)}, \
    {"passes", "A,B", "run just these passes, once; \"\" for none", .options = (job)}, \
    {"skip", "A,B", "leave out these passes or rules", .options = (job)}, \
    {"plugin", "FILE", "load the passes of a shared library", .options = (job)}, \
    {"input-shape", "X:1,3,H,W", "set an input's dims to numbers or names", .options = (job), \
     .takes_several = true}, \
    {"dim", "NAME=N", "fix a named dim in every input", .options = (job)}, \
    {"freeze-weights", NULL, "make constants of the inputs that have defaults", .options = (job)}, \
    {"target", "NAME|FILE", "the runtime: onnx, onnxruntime, embedded, or a JSON profile", \
     .options = (job)}, \
    {"opset", "N", "move the model up to this opset first", .options = (job)}, \
    {"dtype", "fp16", "store weights and compute in float16 where that is safe", \
     .options = (job)}, \
    {"assume-opset", "N", "treat a newer opset than optpipe knows as N", .options = (job)}, \
    {"inputs", "A,B", "cut the model so that these values are its inputs", .options = (job)}, \
    {"outputs", "C,D", "cut the model so that these values are its outputs", .options = (job)}
#define CHECK_FLAGS(job) \
    {"input", "NAME=FILE.npy", "feed this to an input when checking", .options = (job)}, \
    {"tolerance", "X", "the error allowed, relative to the largest output", .options = (job)}
// clang-format on

typedef struct {
    const char *name;
    const char *usage;
    const char *summary;
    void (*run)(optp_context *context, int argc, char **argv);
} subcommand;

// A subcommand fails by leaving an error in the context.
extern const subcommand optimize_command, passes_command, ops_command, print_command, check_command,
    bisect_command, inspect_command, validate_command, diff_command, draw_command,
    partition_command;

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

// Clears the error, and returns its message.
const char *take_error(optp_context *context);

int64_t parse_number(optp_context *context, const char *flag_name, const char *text);

// A function of analysis.h, from the library that is loaded for it. Finishes if there is none.
void *analysis_function(optp_context *context, const char *name);
#define ANALYSIS(context, function) ((__typeof__(&(function)))analysis_function(context, #function))

bool write_file(optp_context *context, const char *path, const void *bytes, size_t size);

bool is_same_file(const char *a, const char *b);

// With its dot, or "".
const char *extension_of(const char *path);

// A log callback for the FILE * in `stream`.
void print_notice(void *stream, optp_log_level level, const char *line);

// A copy of text from a model that is safe to show.
const char *printable(optp_context *context, const char *text);

// A terminal's escape sequence, or "" where stdout takes no colour.
const char *styled(const char *sequence);

// Such as "1.5 MB" for the unit "B".
const char *amount_text(optp_arena *arena, double amount, const char *unit);

// Prints and frees the tree.
void print_json(cJSON *tree);

// A new object at the end of an array.
cJSON *append_object(cJSON *array);

void print_subcommands(void);

// The table of op counts and sizes that ends a run. A size is negative if it is not known.
void print_summary(optp_context *context, const optp_pipeline *pipeline, int64_t size_before,
                   int64_t size_after);

#endif
