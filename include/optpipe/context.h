// The context: the allocator, the registries and the first error.
//
// Threads: a context, with everything made from it, belongs to one thread at a time. Separate
// contexts share nothing.
//
// Errors: a call that fails records its error and returns NULL or false. Until optp_clear_error,
// calls that build or change something do nothing and accept those NULLs, so a run of calls needs
// one check at its end. Inside a pass, shape rule or kernel, a failing call does not return: it
// leaves the callback by longjmp. Take memory there from an arena, which is freed either way.
#ifndef OPTPIPE_CONTEXT_H
#define OPTPIPE_CONTEXT_H

#include "optpipe/memory.h"

typedef struct optp_context optp_context;

typedef enum {
    OPTP_OK,
    OPTP_BAD_MODEL,
    OPTP_IO_ERROR,
    OPTP_BAD_CONFIG, // also a bad argument or a bad rule
    OPTP_VERSION_MISMATCH,
    OPTP_OUTPUTS_DIFFER,
    OPTP_OUT_OF_MEMORY,
    OPTP_CANCELLED,
} optp_status;

// `allocate` returns memory aligned as malloc's, or NULL.
typedef struct {
    void *(*allocate)(void *user, size_t size);
    void (*release)(void *user, void *memory);
    void *user;
} optp_allocator;

typedef enum {
    OPTP_LOG_NOTICE, // something that the user may want to act on
    OPTP_LOG_DETAIL,
    OPTP_LOG_EXPLANATION, // about a rule that was asked to explain itself
} optp_log_level;

// `line` has no control characters, and lasts until the callback returns.
typedef void optp_log_fn(void *user, optp_log_level level, const char *line);

// Called often while a pipeline runs, with the pass at work and the number of rewrites so far.
// Returning false cancels the run, and leaves the model whole. It must not call the library.
typedef bool optp_progress_fn(void *user, const char *pass, int64_t rewrites);

// A context with the built-in ops, formats, passes, pipelines and targets, or NULL without memory.
// A NULL allocator means malloc. If a pass of the host's cannot be registered, it has that error.
OPTP_API optp_context *optp_context_create(const optp_allocator *allocator);

// Also frees every model and pipeline of the context that is still alive.
OPTP_API void optp_context_free(optp_context *context);

// For what must last as long as the context.
OPTP_API optp_arena *optp_context_arena(optp_context *context);

// Without a callback, the library says nothing.
OPTP_API void optp_context_set_log(optp_context *context, optp_log_fn *log, void *user);
OPTP_API void optp_log(optp_context *context, optp_log_level level, const char *format, ...)
    OPTP_PRINTF(3);

OPTP_API void optp_context_set_progress(optp_context *context, optp_progress_fn *progress,
                                        void *user);

OPTP_API optp_status optp_error(const optp_context *context);

// One line without control characters; "" when there is no error.
OPTP_API const char *optp_error_message(const optp_context *context);
OPTP_API void optp_clear_error(optp_context *context);

// Fails as a library call would: records the error, and leaves a running pass.
OPTP_API void optp_set_error(optp_context *context, optp_status status, const char *format, ...)
    OPTP_PRINTF(3);

// Runs `work` as a pass is run: a failing call leaves it at once, and the result is then NULL.
// `scratch` is freed either way. This is for code that builds on the library, as its own calls do.
typedef void *optp_work_fn(optp_arena *scratch, void *user);
OPTP_API void *optp_attempt(optp_context *context, optp_work_fn *work, void *user);

// Replaces, in place, each control character and each byte that is not UTF-8 with '?'.
OPTP_API char *optp_make_printable(char *text);

#endif
