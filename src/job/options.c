// From "name=value" to a field.
#include "job/options.h"

#include <stdlib.h>

#include "base/text.h"

// Exactly one of its places is set.
typedef struct {
    const char *name;
    const char **text;
    optp_list *texts;
    bool *is_set;
} option;

static void read_option(optp_arena *arena, const option *known, int count, const char *text)
{
    const char *name = arena_string(arena, text, strcspn(text, "=")), *value = strchr(text, '=');
    if (value)
        value = arena_string(arena, value + 1, strlen(value + 1));
    optp_list names = {0};
    for (const option *o = known; o < known + count; o++) {
        optp_list_add(scratch(arena->context), &names, o->name);
        if (!same(o->name, name))
            continue;
        if (!value != !!o->is_set)
            fail(arena->context, OPTP_BAD_CONFIG, "the option '%s' %s value", name,
                 value ? "takes no" : "needs a");
        if (o->is_set)
            *o->is_set = true;
        else if (o->text)
            *o->text = value;
        else
            optp_list_add(arena, o->texts, value);
        return;
    }
    fail(arena->context, OPTP_BAD_CONFIG, "unknown option '%s'%s", name,
         suggest_name(arena, name, &names));
}

job_options options_read(optp_arena *arena, const char *const *texts)
{
    job_options o = {.format = "onnx", .external_data = "auto"};
    const option known[] = {
        {"pipeline", &o.pipeline},
        {"target", &o.target},
        {"format", &o.format},
        {"external-data", &o.external_data},
        {"opset", &o.opset},
        {"dtype", &o.dtype},
        {"assume-opset", &o.assume_opset},
        {"stop-after", &o.stop_after},
        {"plugin", .texts = &o.plugins},
        {"passes", .texts = &o.passes},
        {"skip", .texts = &o.skipped},
        {"explain", .texts = &o.explained},
        {"input-shape", .texts = &o.input_shapes},
        {"dim", .texts = &o.dims},
        {"inputs", .texts = &o.cut_inputs},
        {"outputs", .texts = &o.cut_outputs},
        {"input", .texts = &o.feeds},
        {"tolerance", &o.tolerance},
        {"check", .is_set = &o.check},
        {"freeze-weights", .is_set = &o.freeze_weights},
        {"verify-each", .is_set = &o.verify_each},
    };
    for (; texts && *texts; texts++)
        read_option(arena, known, OPTP_COUNT(known), *texts);
    return o;
}

int option_number(optp_context *context, const char *option, const char *text)
{
    char *end;
    long long number = strtoll(text, &end, 10);
    if (end == text || *end || number < 0 || number > INT32_MAX)
        fail(context, OPTP_BAD_CONFIG, "--%s needs a whole number, not '%s'", option, text);
    return (int)number;
}

optp_list split_at_commas(optp_context *context, const optp_list *lists)
{
    optp_list items = {0};
    for (int i = 0; i < lists->count; i++) {
        const char *at = lists->items[i];
        while (*(at += strspn(at, ", "))) {
            size_t length = strcspn(at, ",");
            while (at[length - 1] == ' ')
                length--;
            optp_list_add(scratch(context), &items, arena_string(scratch(context), at, length));
            at += length;
        }
    }
    return items;
}
