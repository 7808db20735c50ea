// optpipe print: a model as text, without its large weights.
#include "cli.h"

static void print(optp_context *context, int argc, char **argv)
{
    const char *elements = "64";
    const flag flags[] = {{"elements", "N",
                           "leave out the numbers of larger tensors; 64 by default",
                           .text = &elements},
                          {NULL}};
    optp_list files = parse_flags(context, &print_command, flags, argc, argv, 1, 1);
    int64_t most = parse_number(context, "elements", elements);
    optp_buffer text = {0};
    if (optp_model_print(optp_model_load(context, files.items[0], NULL), most, &text))
        fwrite(text.bytes, 1, text.size, stdout);
    optp_buffer_free(context, &text);
}

const subcommand print_command = {"print", "print MODEL [options]", "Prints a model as text.",
                                  print};
