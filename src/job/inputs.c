// The options that change a model's inputs before the pipeline runs.
#include "optpipe/inputs.h"

#include "base/text.h"
#include "graph/graph.h"
#include "job/options.h"

static optp_dim parse_dim(optp_model *model, const char *text)
{
    if (strchr("0123456789+-.", text[0]))
        return optp_dim_of(option_number(optp_model_context(model), "input-shape", text));
    return same(text, "?") ? optp_dim_unknown() : optp_model_dim(model, text);
}

// The one input that a caller has to feed.
static const char *sole_input_name(optp_model *model, const char *text)
{
    const optp_region *graph = optp_model_graph(model);
    const char *name = NULL;
    int count = 0;
    for (int i = 0; i < optp_region_input_count(graph); i++) {
        if (!optp_region_input(graph, i)->tensor) {
            name = optp_value_name(optp_region_input(graph, i));
            count++;
        }
    }
    if (count != 1)
        fail(model->context, OPTP_BAD_CONFIG,
             "the model has %d inputs, so --input-shape takes NAME:DIM,DIM,..., not '%s'", count,
             text);
    return name;
}

// Names may have colons in them, as in "input:0", so the last one counts.
static void set_input_shape(optp_model *model, const char *text)
{
    optp_context *context = optp_model_context(model);
    const char *colon = strrchr(text, ':'), *shape = colon ? colon + 1 : text;
    const char *name = colon && colon != text
                           ? arena_string(scratch(context), text, (size_t)(colon - text))
                           : sole_input_name(model, text);
    optp_list items = split_at_commas(context, &(optp_list){(void **)&shape, 1, 1});
    optp_dim *dims = OPTP_NEW(scratch(context), optp_dim, items.count);
    for (int i = 0; i < items.count; i++)
        dims[i] = parse_dim(model, items.items[i]);
    optp_set_input_shape(model, name, items.count, dims);
}

static void set_named_dim(optp_model *model, const char *text)
{
    optp_context *context = optp_model_context(model);
    const char *sign = strrchr(text, '=');
    if (!sign || sign == text)
        fail(context, OPTP_BAD_CONFIG, "--dim takes NAME=LENGTH, not '%s'", text);
    optp_set_named_dim(model, arena_string(scratch(context), text, (size_t)(sign - text)),
                       option_number(context, "dim", sign + 1));
}

void change_inputs(optp_model *model, const job_options *options)
{
    if (options->freeze_weights)
        optp_freeze_weights(model);
    for (int i = 0; i < options->input_shapes.count; i++)
        set_input_shape(model, options->input_shapes.items[i]);
    optp_list dims = split_at_commas(optp_model_context(model), &options->dims);
    for (int i = 0; i < dims.count; i++)
        set_named_dim(model, dims.items[i]);
}
