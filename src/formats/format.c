// The registry of formats.
#include "formats/format.h"

#include <strings.h>

#include "base/text.h"
#include "formats/json/json.h"
#include "formats/onnx/onnx.h"
#include "formats/text/text.h"
#include "formats/tflite/tflite.h"

static const struct format *const builtin_formats[] = {
    &onnx_format,
    &text_format,
    &tflite_format,
    &json_format,
};

void register_formats(optp_context *context)
{
    for (int i = 0; i < OPTP_COUNT(builtin_formats); i++)
        registry_add(context, &context->formats, "format", builtin_formats[i]->name,
                     builtin_formats[i]);
}

static const char *format_names(optp_context *context)
{
    string_builder names = {.arena = scratch(context)};
    for (int i = 0; i < context->formats.entries.count; i++) {
        const struct format *format = context->formats.entries.items[i];
        string_printf(&names, "%s.%s", i ? ", " : "", format->name);
    }
    return string_text(&names);
}

const struct format *format_named(optp_context *context, const char *name)
{
    const struct format *found = NULL;
    for (int i = 0; !found && i < context->formats.names.count; i++)
        if (strcasecmp(context->formats.names.items[i], name) == 0)
            found = context->formats.entries.items[i];
    if (!found && !*name)
        fail(context, OPTP_BAD_CONFIG, "the name has no extension to tell the format by: %s",
             format_names(context));
    if (!found)
        fail(context, OPTP_BAD_CONFIG, "'.%s' is none of the known formats: %s", name,
             format_names(context));
    return found;
}

bool format_fits(const struct format *format, const optp_model *model)
{
    // A model that a host built is made of the standard ops.
    const char *dialect = model->format ? model->format->dialect : onnx_format.dialect;
    return !format->dialect || !dialect || same(format->dialect, dialect);
}
