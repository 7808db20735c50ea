// optpipe validate: whether a model is sound, and which node is not.
#include "cli.h"

static void validate(optp_context *context, int argc, char **argv)
{
    const flag flags[] = {{NULL}};
    optp_list files = parse_flags(context, &validate_command, flags, argc, argv, 1, argc);
    for (int i = 0; i < files.count; i++) {
        const char *path = printable(context, files.items[i]);
        optp_model *model = optp_model_load(context, files.items[i], NULL);
        stop_on_error(context);
        if (!optp_model_validate(model)) {
            optp_status status = optp_error(context);
            const char *message = take_error(context);
            refuse(context, status, "%s: %s", path, message);
        }
        printf("%s: valid\n", path);
        optp_model_free(model);
    }
}

const subcommand validate_command = {"validate", "validate MODEL...",
                                     "Checks a model's structure, ops, dtypes and shapes.",
                                     validate};
