// Flags, from one table that drives both getopt_long and --help.
#include <errno.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "cli.h"

// Codes for getopt_long, clear of every letter.
enum { VERSION = 256, FIRST_FLAG };

OPTP_NORETURN static void show_help(optp_context *context, const subcommand *command,
                                    const flag *flags)
{
    optp_arena *arena = optp_context_arena(context);
    printf("usage: optpipe %s\n\n%s\n\n", command->usage, command->summary);
    for (const flag *f = flags; f->name; f++) {
        const char *letter = f->letter ? optp_format(arena, "-%c, ", f->letter) : "";
        if (f->help)
            printf("  %-28s %s\n",
                   optp_format(arena, "%s--%s %s", letter, f->name,
                               f->value_name ? f->value_name : ""),
                   f->help);
    }
    if (command == &optimize_command)
        print_subcommands();
    finish(context);
}

static const flag *flag_for(const flag *flags, int code)
{
    for (const flag *f = flags; f->name; f++)
        if (code == f->letter || code == FIRST_FLAG + (f - flags))
            return f;
    return NULL;
}

static void take(optp_arena *arena, const flag *given, const char *value)
{
    const char *option = given->option ? given->option : given->name;
    if (given->options)
        optp_list_add(arena, given->options,
                      given->value_name ? optp_format(arena, "%s=%s", option, value) : option);
    else if (given->is_set)
        *given->is_set = true;
    else if (given->text)
        *given->text = value;
    else
        optp_list_add(arena, given->texts, value);
}

// A shape has a colon, and no dot after it as a file's name would.
static bool is_further_value(const char *argument)
{
    const char *colon = strrchr(argument, ':');
    return *argument != '-' && colon && !strchr(colon, '.');
}

optp_list parse_flags(optp_context *context, const subcommand *command, const flag *flags, int argc,
                      char **argv, int fewest, int most)
{
    optp_arena *arena = optp_context_arena(context);
    int count = 0;
    while (flags[count].name)
        count++;
    struct option *options = OPTP_NEW(arena, struct option, count + 3);
    const char *letters = ":h";
    for (int i = 0; i < count; i++) {
        options[i] =
            (struct option){flags[i].name, flags[i].value_name != NULL, NULL, FIRST_FLAG + i};
        if (flags[i].letter)
            letters = optp_format(arena, "%s%c%s", letters, flags[i].letter,
                                  flags[i].value_name ? ":" : "");
    }
    options[count] = (struct option){"help", no_argument, NULL, 'h'};
    options[count + 1] = (struct option){"version", no_argument, NULL, VERSION};

    for (int code; (code = getopt_long(argc, argv, letters, options, NULL)) != -1;) {
        const flag *given = flag_for(flags, code);
        if (code == 'h')
            show_help(context, command, flags);
        if (code == VERSION) {
            printf("optpipe %s\n", optp_version());
            finish(context);
        }
        if (code == '?' && optopt > 0 && optopt < VERSION)
            refuse(context, OPTP_BAD_CONFIG, "unknown option '-%c'; see --help", optopt);
        if (!given)
            refuse(context, OPTP_BAD_CONFIG,
                   code == ':' ? "%s needs a value" : "unknown option '%s'; see --help",
                   argv[optind - 1]);
        take(arena, given, optarg);
        while (given->takes_several && optind < argc && is_further_value(argv[optind]))
            take(arena, given, argv[optind++]);
    }
    int left = argc - optind;
    if (left < fewest || left > most)
        refuse(context, OPTP_BAD_CONFIG, "usage: optpipe %s; see --help", command->usage);
    return (optp_list){(void **)argv + optind, left, left};
}

int64_t parse_number(optp_context *context, const char *flag_name, const char *text)
{
    char *end;
    errno = 0;
    long long number = strtoll(text, &end, 10);
    if (end == text || *end || errno || number < 0 || number > INT32_MAX)
        refuse(context, OPTP_BAD_CONFIG, "--%s needs a whole number, not '%s'", flag_name, text);
    return number;
}
