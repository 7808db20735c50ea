// Failure leaves by longjmp, so code below the public API has no checks on its lines. That is safe
// because every resource belongs to an arena.
#ifndef BASE_ERROR_H
#define BASE_ERROR_H

#include <setjmp.h>

#include "base/arena.h"

// One call of the public API.
typedef struct scope {
    optp_context *context;
    struct scope *outer;
    const char *subject;
    optp_arena scratch; // cleared when the call ends, whichever way
    jmp_buf escape;
} scope;

// The first line of a public function that can fail. On a failure below, the function returns
// `failed`, or passes the failure on if it was itself called from within the library.
#define ENTER_API(context, failed)                                                                 \
    __attribute__((cleanup(scope_leave))) scope api_scope;                                         \
    if (!scope_enter(&api_scope, context))                                                         \
        return failed;                                                                             \
    if (setjmp(api_scope.escape)) {                                                                \
        scope_pass_on(&api_scope);                                                                 \
        return failed;                                                                             \
    }

// False for a NULL context, and for one that has an error.
bool scope_enter(scope *scope, optp_context *context);
void scope_leave(scope *scope);
void scope_pass_on(scope *scope);

// Around a call of the host's code, through which no failure may unwind: the public calls that it
// makes are then outermost ones, and return.
scope *scope_suspend(optp_context *context);
void scope_resume(scope *suspended);

// Memory that lasts until the innermost public call ends.
optp_arena *scratch(optp_context *context);

OPTP_NORETURN void fail(optp_context *context, optp_status status, const char *format, ...)
    OPTP_PRINTF(3);

// Messages until the innermost public call ends start with "`subject`: ". It is not copied.
void set_error_subject(optp_context *context, const char *subject);

#endif
