// The options that change a model's inputs before the pipeline runs.
#include <string.h>

#include "cli.h"

// Names may have the separator in them, as in "input:0", so the last one counts.
static const char *split_last(optp_context *context, const char *text, char separator,
                              const char *usage, const char **name)
{
    const char *at = strrchr(text, separator);
    if (!at || at == text)
        refuse(context, OPTP_BAD_CONFIG, "%s, not '%s'", usage, text);
    *name = optp_format(optp_context_arena(context), "%.*s", (int)(at - text), text);
    return at + 1;
}

static optp_dim parse_dim(optp_model *model, const char *text)
{
    if (strchr("0123456789+-.", text[0]))
        return optp_dim_of(parse_number(optp_model_context(model), "input-shape", text));
    return strcmp(text, "?") == 0 ? optp_dim_unknown() : optp_model_dim(model, text);
}

static void set_input_shape(optp_model *model, const char *text)
{
    optp_context *context = optp_model_context(model);
    const char *name;
    const char *shape =
        split_last(context, text, ':', "--input-shape takes NAME:DIM,DIM,...", &name);
    optp_list items = split_at_commas(context, &(optp_list){(void **)&shape, 1, 1});
    optp_dim *dims = OPTP_NEW(optp_context_arena(context), optp_dim, items.count);
    for (int i = 0; i < items.count; i++)
        dims[i] = parse_dim(model, items.items[i]);
    optp_set_input_shape(model, name, items.count, dims);
}

void change_inputs(optp_model *model, const input_changes *changes)
{
    optp_context *context = optp_model_context(model);
    if (changes->freeze_weights)
        optp_freeze_weights(model);
    for (int i = 0; i < changes->shapes.count; i++)
        set_input_shape(model, changes->shapes.items[i]);
    optp_list dims = split_at_commas(context, &changes->dims);
    for (int i = 0; i < dims.count; i++) {
        const char *name;
        const char *length =
            split_last(context, dims.items[i], '=', "--dim takes NAME=LENGTH", &name);
        optp_set_named_dim(model, name, parse_number(context, "dim", length));
    }
    stop_on_error(context);
}

void mention_overridable_inputs(const optp_model *model)
{
    int count = optp_model_overridable_count(model);
    if (count)
        optp_log(optp_model_context(model), OPTP_LOG_NOTICE,
                 "%d weight%s also an input that a caller may override, so not folded or fused; "
                 "--freeze-weights lifts that",
                 count, count == 1 ? " is" : "s are each");
}
