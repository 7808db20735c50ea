// The context's first error, and the scopes that a failure unwinds.
#include <stdio.h>

#include "base/context.h"
#include "base/text.h"

bool scope_enter(scope *scope, optp_context *context)
{
    scope->context = context && !context->error ? context : NULL;
    if (!scope->context)
        return false;
    scope->outer = context->scope;
    scope->subject = scope->outer ? scope->outer->subject : NULL;
    arena_init(&scope->scratch, context);
    context->scope = scope;
    return true;
}

void scope_leave(scope *scope)
{
    if (!scope->context)
        return;
    arena_clear(&scope->scratch);
    scope->context->scope = scope->outer;
}

void scope_pass_on(scope *scope)
{
    if (!scope->outer)
        return;
    scope_leave(scope);
    longjmp(scope->outer->escape, 1);
}

scope *scope_suspend(optp_context *context)
{
    scope *suspended = context->scope;
    context->scope = NULL;
    return suspended;
}

void scope_resume(scope *suspended)
{
    suspended->context->scope = suspended;
}

optp_arena *scratch(optp_context *context)
{
    return &context->scope->scratch;
}

void set_error_subject(optp_context *context, const char *subject)
{
    context->scope->subject = subject;
}

static void record(optp_context *context, optp_status status, const char *format, va_list arguments)
{
    if (context->error)
        return;
    const char *subject = context->scope ? context->scope->subject : NULL;
    int start =
        subject ? snprintf(context->message, sizeof context->message, "%.500s: ", subject) : 0;
    vsnprintf(context->message + start, sizeof context->message - (size_t)start, format, arguments);
    optp_make_printable(context->message);
    context->error = status;
}

void fail(optp_context *context, optp_status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    record(context, status, format, arguments);
    va_end(arguments);
    longjmp(context->scope->escape, 1);
}

void optp_set_error(optp_context *context, optp_status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    record(context, status, format, arguments);
    va_end(arguments);
    if (context->scope)
        longjmp(context->scope->escape, 1);
}

optp_status optp_error(const optp_context *context)
{
    return context ? context->error : OPTP_OUT_OF_MEMORY;
}

const char *optp_error_message(const optp_context *context)
{
    return context ? context->message : "out of memory";
}

void optp_clear_error(optp_context *context)
{
    context->error = OPTP_OK;
    context->message[0] = '\0';
}
