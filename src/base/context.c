// A context's life, its log and its registries.
#include "base/context.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "base/text.h"

const char *optp_version(void)
{
    return OPTP_VERSION;
}

static void *allocate_with_malloc(void *user, size_t size)
{
    (void)user;
    // Touching memory for the first time costs several times less in huge pages.
    if (size < LARGEST_CHUNK)
        return malloc(size);
    void *memory;
    if (posix_memalign(&memory, HUGE_PAGE, size))
        return NULL;
    madvise(memory, (size + HUGE_PAGE - LARGEST_CHUNK) / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
    return memory;
}

static void release_with_free(void *user, void *memory)
{
    (void)user;
    free(memory);
}

optp_context *context_create_bare(const optp_allocator *allocator)
{
    optp_allocator chosen = {allocate_with_malloc, release_with_free, NULL};
    if (allocator)
        chosen = *allocator;
    optp_context *context = chosen.allocate(chosen.user, sizeof *context);
    if (context) {
        *context = (optp_context){.allocator = chosen};
        arena_init(&context->arena, context);
    }
    return context;
}

void optp_context_free(optp_context *context)
{
    if (!context)
        return;
    arena_clear(&context->arena);
    if (context->spare_chunk)
        context->allocator.release(context->allocator.user, context->spare_chunk);
    context->allocator.release(context->allocator.user, context);
}

optp_arena *optp_context_arena(optp_context *context)
{
    return context ? &context->arena : NULL;
}

void optp_context_set_log(optp_context *context, optp_log_fn *log, void *user)
{
    if (context) {
        context->log = log;
        context->log_user = user;
    }
}

void optp_context_set_progress(optp_context *context, optp_progress_fn *progress, void *user)
{
    if (context) {
        context->progress = progress;
        context->progress_user = user;
    }
}

void optp_log(optp_context *context, optp_log_level level, const char *format, ...)
{
    if (!context->log)
        return;
    char line[sizeof context->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    context->log(context->log_user, level, optp_make_printable(line));
}

void registry_add(optp_context *context, registry *registry, const char *noun, const char *name,
                  const void *entry)
{
    if (!registry->by_name)
        registry->by_name = optp_map_create(&context->arena);
    void **slot = optp_map_slot(registry->by_name, name, strlen(name));
    if (*slot)
        fail(context, OPTP_BAD_CONFIG, "the %s '%s' is already registered", noun, name);
    optp_list_add(&context->arena, &registry->names, map_key(slot));
    optp_list_add(&context->arena, &registry->entries, entry);
    *slot = (void *)entry;
}

void *registry_find(const registry *registry, const char *name)
{
    return registry->by_name ? optp_map_get(registry->by_name, name, strlen(name)) : NULL;
}

const char *registry_suggest(optp_context *context, const registry *registry, const char *name)
{
    return suggest_name(scratch(context), name, &registry->names);
}

void *optp_attempt(optp_context *context, optp_work_fn *work, void *user)
{
    ENTER_API(context, NULL);
    return work(scratch(context), user);
}
