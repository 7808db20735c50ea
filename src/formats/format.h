// What a file format is to the rest of the library, and the registry of formats.
#ifndef FORMATS_FORMAT_H
#define FORMATS_FORMAT_H

#include "base/rope.h"
#include "graph/graph.h"
#include "optpipe/io.h"

// Where a model is going. A writer touches no file: it fills this in, in scratch memory.
typedef struct {
    const char *path; // NULL for a buffer
    optp_external_data external_data;
    rope contents;

    // An outline is for showing: a tensor with more than `max_elements` is written without them.
    bool outline;
    int64_t max_elements;

    // A second file, under a name that is free. It is put in place first.
    const char *data_path;
    rope data;

    // Paths to remove once the model is in place.
    optp_list obsolete;
} destination;

struct format {
    const char *name; // as its files end

    // Formats of one dialect share their ops, `extras` and `format_data`, and only they convert
    // into each other. NULL goes with every dialect.
    const char *dialect;

    // Fills an empty model from `file`, which is not empty and lasts as long as the model. Messages
    // already start with its path.
    void (*read)(optp_model *model, const file_view *file);
    void (*write)(optp_model *model, destination *to);

    // For optp_model_print, which takes the first format that has one and fits the model's dialect.
    void (*print)(optp_model *model, int64_t max_elements, rope *text);
};

// The built-in formats.
void register_formats(optp_context *context);

// Fails, naming the formats that there are, if there is no such one.
const struct format *format_named(optp_context *context, const char *name);

// Whether the model can be written in this format.
bool format_fits(const struct format *format, const optp_model *model);

#endif
