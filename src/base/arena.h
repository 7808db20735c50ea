// The inside of an arena, for the code that owns one or ties a resource to it.
#ifndef BASE_ARENA_H
#define BASE_ARENA_H

#include "optpipe/context.h"
#include "optpipe/memory.h"

// The largest shared chunk leaves room for malloc's own header, so that such chunks pack tightly.
enum { HUGE_PAGE = 2 << 20, LARGEST_CHUNK = HUGE_PAGE - 64 };

struct optp_arena {
    optp_context *context;
    char *free;
    size_t room;
    size_t next_chunk_size;
    struct chunk *chunks; // latest first
    struct chunk *spare;  // left by a rewind, for the next allocation that needs one
    size_t chunks_added;
    bool adopts_nothing; // because it is rewound while the giver may still be in use
    struct cleanup *cleanups;
    optp_arena *parent, *first_child, *previous_sibling, *next_sibling;
};

// For an arena that lives inside something else. Allocates nothing.
void arena_init(optp_arena *arena, optp_context *context);

// Frees children, runs cleanups and frees all memory. The arena can be used again.
void arena_clear(optp_arena *arena);

// The same, but keeps a chunk for the next use.
void arena_reset(optp_arena *arena);

// A point in an arena's life.
typedef struct {
    size_t chunks_added, room;
    char *free;
} arena_mark;

static inline arena_mark arena_here(const optp_arena *arena)
{
    return (arena_mark){arena->chunks_added, arena->room, arena->free};
}

// Frees what has been allocated since. Children stay, and no cleanup may have been added.
void arena_rewind(optp_arena *arena, arena_mark mark);

// Gives an arena from optp_arena_create another parent.
void arena_move(optp_arena *arena, optp_arena *new_parent);

// Calls `function` when the arena is cleared, latest first. Defer before acquiring: this can fail.
void arena_defer(optp_arena *arena, void (*function)(void *), void *argument);

// Moves an allocation to another arena without copying. Only large ones can be moved.
bool arena_adopt(optp_arena *to, optp_arena *from, const void *memory);

// Frees a large allocation early; a small one stays.
void arena_discard(optp_arena *arena, const void *memory);

// Room that is not zeroed.
void *arena_take(optp_arena *arena, size_t size);

void *arena_copy(optp_arena *arena, const void *bytes, size_t size);

// A copy with a NUL at its end.
char *arena_string(optp_arena *arena, const char *bytes, size_t size);

// A larger copy of `memory`, which may be freed.
void *arena_enlarge(optp_arena *arena, void *memory, size_t size, size_t new_size);

// An array with room for one item more than `count`: the same one, or a larger copy. The array
// must have come from this call, one item at a time.
void *arena_grow(optp_arena *arena, void *items, int count, size_t item_size);

// The new, zeroed last item of such an array.
#define APPEND(arena, items, count)                                                                \
    ((items) = arena_grow(arena, items, count, sizeof *(items)), &(items)[(count)++])

#endif
