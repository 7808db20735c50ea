// Loading and saving models.
#ifndef OPTPIPE_IO_H
#define OPTPIPE_IO_H

#include "optpipe/graph.h"

// A format is named as its files end: "onnx", "onnxtxt", "tflite", "json".

typedef struct {
    const char *format; // NULL picks it by the file's extension

    // By default a file is mapped, and must not shrink or be written to while the model lives.
    // With `copy`, it is read into memory.
    bool copy;
} optp_load_options;

// NULL options are all zero.
OPTP_API optp_model *optp_model_load(optp_context *context, const char *path,
                                     const optp_load_options *options);

// Borrows `bytes`, which must outlast the model. A model with external data is refused.
OPTP_API optp_model *optp_model_load_buffer(optp_context *context, const void *bytes, size_t size,
                                            const char *format);

typedef enum {
    OPTP_EXTERNAL_AUTO, // if the model came with external data, or does not fit in one file
    OPTP_EXTERNAL_ALWAYS,
    OPTP_EXTERNAL_NEVER,
    OPTP_EXTERNAL_REUSE, // points at the data files that it came with; only new weights are written
} optp_external_data;

typedef struct {
    const char *format; // NULL picks it by the file's extension
    optp_external_data external_data;
} optp_save_options;

// All or nothing: after a failure or a kill, `path` is the old model or the new one, whole. It may
// be the path that the model came from.
OPTP_API bool optp_model_save(optp_model *model, const char *path,
                              const optp_save_options *options);

// Memory from the context's allocator; give it back with optp_buffer_free.
typedef struct {
    void *bytes;
    size_t size;
} optp_buffer;

// A NULL format is the one that the model came in.
OPTP_API bool optp_model_save_buffer(optp_model *model, const char *format, optp_buffer *buffer);

// The same into the host's own memory. Returns the model's size, or 0 on failure; if that is more
// than `capacity`, nothing is written. For a binary format, asking the size reads no large weight.
OPTP_API size_t optp_model_save_into(optp_model *model, const char *format, void *room,
                                     size_t capacity);

// The text form for reading: tensors with more than `max_elements` are cut short.
OPTP_API bool optp_model_print(optp_model *model, int64_t max_elements, optp_buffer *buffer);

OPTP_API void optp_buffer_free(optp_context *context, optp_buffer *buffer);

#endif
