// optpipe draw: a picture of a model, or of what changed between two.
#include <string.h>

#include "cli.h"

static bool is_drawing(const char *path)
{
    static const char *const extensions[] = {".svg", ".dot", ".gv", ".graphml"};
    for (int i = 0; i < OPTP_COUNT(extensions); i++)
        if (strcmp(extension_of(path), extensions[i]) == 0)
            return true;
    return false;
}

static void draw(optp_context *context, int argc, char **argv)
{
    optp_draw_options options = {0};
    const char *out = NULL, *radius = "3";
    const flag flags[] = {
        {"around", "NAME", "only the nodes near this node or value", .text = &options.around},
        {"radius", "N", "how many steps up and down from it; 3 by default", .text = &radius},
        {"names", NULL, "show the name of each node", .is_set = &options.names},
        {"format", "svg|dot|graphml", "by default from OUT's extension, or svg",
         .text = &options.format},
        {"output", "OUT", "the same as giving OUT last", .text = &out, .letter = 'o'},
        {NULL}};
    optp_list files = parse_flags(context, &draw_command, flags, argc, argv, 1, 3);
    if (!out && files.count > 1 && (files.count == 3 || is_drawing(files.items[1])))
        out = files.items[--files.count];
    if (files.count > 2)
        refuse(context, OPTP_BAD_CONFIG, "usage: optpipe %s; see --help", draw_command.usage);
    if (out && !options.format && *extension_of(out))
        options.format = extension_of(out) + 1;
    options.radius = (int)parse_number(context, "radius", radius);
    options.names |= options.around != NULL;

    optp_model *models[2] = {NULL};
    for (int i = 0; i < files.count; i++) {
        if (out && is_same_file(out, files.items[i]))
            refuse(context, OPTP_BAD_CONFIG, "the drawing would overwrite the model '%s'", out);
        models[i] = optp_model_load(context, files.items[i], NULL);
    }
    const char *text = ANALYSIS(context, optp_draw)(models[0], models[1], &options);
    stop_on_error(context);
    if (out)
        write_file(context, out, text, strlen(text));
    else
        fputs(text, stdout);
}

const subcommand draw_command = {"draw", "draw MODEL [AFTER] [OUT] [options]",
                                 "Draws a model, or two with what changed, as SVG, DOT or GraphML.",
                                 draw};
