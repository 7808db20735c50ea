// Arenas, and the two containers that live in them. Nothing here is freed on its own: it goes with
// its arena. These calls are for passes, shape rules and kernels, where they never return NULL.
#ifndef OPTPIPE_MEMORY_H
#define OPTPIPE_MEMORY_H

#include "optpipe/api.h"

typedef struct optp_arena optp_arena;

// Zeroed room for `count` items.
OPTP_API void *optp_allocate(optp_arena *arena, size_t count, size_t item_size);
#define OPTP_NEW(arena, type, count) ((type *)optp_allocate(arena, (size_t)(count), sizeof(type)))

OPTP_API char *optp_format(optp_arena *arena, const char *format, ...) OPTP_PRINTF(2);

// An arena that is freed with its parent, or sooner.
OPTP_API optp_arena *optp_arena_create(optp_arena *parent);
OPTP_API void optp_arena_free(optp_arena *arena);

// A growing array of pointers. A zeroed one is empty.
typedef struct {
    void **items;
    int count;
    int capacity;
} optp_list;

OPTP_API void optp_list_add(optp_arena *arena, optp_list *list, const void *item);

// A hash map from bytes to pointers.
typedef struct optp_map optp_map;

OPTP_API optp_map *optp_map_create(optp_arena *arena);

// The value under a key, or NULL.
OPTP_API void *optp_map_get(const optp_map *map, const void *key, size_t key_size);

// Where the value under a key is kept; a new key is copied, and starts with NULL. The place stays
// valid as the map grows.
OPTP_API void **optp_map_slot(optp_map *map, const void *key, size_t key_size);

OPTP_API uint64_t optp_hash(const void *bytes, size_t size, uint64_t seed);

#endif
