// The inside of a context. Each registry is filled and read by the layer that defines it.
#ifndef BASE_CONTEXT_H
#define BASE_CONTEXT_H

#include "base/error.h"

// Named things, in the order of registration.
typedef struct {
    optp_map *by_name;
    optp_list names, entries;
} registry;

struct optp_context {
    optp_allocator allocator;
    optp_arena arena;
    struct chunk *spare_chunk;
    scope *scope;

    optp_status error;
    char message[1024];
    optp_log_fn *log;
    void *log_user;
    optp_progress_fn *progress;
    void *progress_user;

    registry ops, domains, formats, passes, pipelines, targets;
    bool (*register_late_ops)(optp_context *context); // NULL once it has been called
    int assumed_opset;
    const struct optp_target *default_target; // NULL until it is needed
    optp_map *parsed_terms;                   // rule notation, by its text
};

// Empty registries. NULL without memory.
optp_context *context_create_bare(const optp_allocator *allocator);

// A second entry of one name fails; `noun` is for the message.
void registry_add(optp_context *context, registry *registry, const char *noun, const char *name,
                  const void *entry);

// "; did you mean ...?", from scratch memory.
const char *registry_suggest(optp_context *context, const registry *registry, const char *name);
void *registry_find(const registry *registry, const char *name);

#endif
