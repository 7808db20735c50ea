// Bump allocation from growing chunks. A large allocation has a chunk to itself.
#include "base/arena.h"

#include <stdalign.h>
#include <stdarg.h>

#include "base/context.h"
#include "base/text.h"

enum {
    FIRST_CHUNK = 4 << 10,
    LAST_SMALL_CHUNK = 64 << 10,
    WORTH_DISCARDING = 1 << 20,
    ALIGNMENT = 8
};

// Under the address sanitizer every allocation is large, so that it sees each one's bounds.
#ifdef __SANITIZE_ADDRESS__
enum { LARGE = 1 };
#else
enum { LARGE = 1 << 20 };
#endif

typedef struct chunk {
    struct chunk *next;
    size_t shared_size; // 0 in the chunk of one large allocation
    size_t number;      // among those that its arena has been given
    alignas(max_align_t) char bytes[];
} chunk;

typedef struct cleanup {
    struct cleanup *next;
    void (*function)(void *);
    void *argument;
} cleanup;

void arena_init(optp_arena *arena, optp_context *context)
{
    *arena = (optp_arena){.context = context, .next_chunk_size = FIRST_CHUNK};
}

static void release(const optp_arena *arena, void *memory)
{
    const optp_allocator *allocator = &arena->context->allocator;
    allocator->release(allocator->user, memory);
}

static void *acquire(const optp_arena *arena, size_t size)
{
    const optp_allocator *allocator = &arena->context->allocator;
    void *memory = size < PTRDIFF_MAX ? allocator->allocate(allocator->user, size) : NULL;
    if (!memory)
        optp_set_error(arena->context, OPTP_OUT_OF_MEMORY, "out of memory");
    return memory;
}

// A huge page is cleared whole when it is first touched, so the context keeps one for the next
// arena.
static void release_chunk(const optp_arena *arena, chunk *gone)
{
    optp_context *context = arena->context;
    if (gone->shared_size == LARGEST_CHUNK - sizeof(chunk) && !context->spare_chunk)
        context->spare_chunk = gone;
    else
        release(arena, gone);
}

static chunk *acquire_chunk(const optp_arena *arena, size_t size)
{
    chunk *spare = arena->context->spare_chunk;
    if (!spare || size != LARGEST_CHUNK)
        return acquire(arena, size);
    arena->context->spare_chunk = NULL;
    return spare;
}

static void add_chunk(optp_arena *arena, chunk *added)
{
    added->next = arena->chunks;
    added->number = ++arena->chunks_added;
    arena->chunks = added;
}

// Touching a huge page costs as much as a tenth of it does in small ones.
static size_t chunk_size_after(size_t size)
{
    return size < LAST_SMALL_CHUNK ? 2 * size : LARGEST_CHUNK;
}

static chunk *chunk_for(optp_arena *arena, size_t size)
{
    chunk *spare = arena->spare;
    if (size < LARGE && spare && size <= spare->shared_size) {
        arena->spare = NULL;
        return spare;
    }
    size_t shared_size = 0;
    if (size < LARGE) {
        shared_size = arena->next_chunk_size - sizeof(chunk);
        shared_size = size > shared_size ? size : shared_size;
        arena->next_chunk_size = chunk_size_after(arena->next_chunk_size);
    }
    chunk *made = acquire_chunk(arena, sizeof(chunk) + (shared_size ? shared_size : size));
    if (made)
        made->shared_size = shared_size;
    return made;
}

__attribute__((noinline)) static void *allocate_in_new_chunk(optp_arena *arena, size_t size)
{
    chunk *added = chunk_for(arena, size);
    if (!added)
        return NULL;
    add_chunk(arena, added);
    if (added->shared_size) {
        arena->free = added->bytes + size;
        arena->room = added->shared_size - size;
    }
    return added->bytes;
}

void *arena_take(optp_arena *arena, size_t size)
{
    if (size < LARGE)
        size = size ? (size + ALIGNMENT - 1) & ~(size_t)(ALIGNMENT - 1) : ALIGNMENT;
    if (size > arena->room || size >= LARGE)
        return allocate_in_new_chunk(arena, size < PTRDIFF_MAX ? size : PTRDIFF_MAX);
    void *memory = arena->free;
    arena->free += size;
    arena->room -= size;
    return memory;
}

void *optp_allocate(optp_arena *arena, size_t count, size_t item_size)
{
    size_t size;
    if (__builtin_mul_overflow(count, item_size, &size))
        size = SIZE_MAX;
    void *memory = arena_take(arena, size);
    return memory ? memset(memory, 0, size) : NULL;
}

void arena_rewind(optp_arena *arena, arena_mark mark)
{
    while (arena->chunks && arena->chunks->number > mark.chunks_added) {
        chunk *latest = arena->chunks;
        arena->chunks = latest->next;
        if (latest->shared_size && !arena->spare)
            arena->spare = latest;
        else
            release_chunk(arena, latest);
    }
    arena->free = mark.free;
    arena->room = mark.room;
}

static void end_dependents(optp_arena *arena)
{
    while (arena->first_child)
        optp_arena_free(arena->first_child);
    for (; arena->cleanups; arena->cleanups = arena->cleanups->next)
        arena->cleanups->function(arena->cleanups->argument);
}

void arena_clear(optp_arena *arena)
{
    end_dependents(arena);
    arena_rewind(arena, (arena_mark){0});
    if (arena->spare)
        release_chunk(arena, arena->spare);
    arena->spare = NULL;
}

void arena_reset(optp_arena *arena)
{
    end_dependents(arena);
    chunk *only = arena->chunks;
    if (only && only->shared_size && !only->next) {
        arena->free = only->bytes;
        arena->room = only->shared_size;
    } else {
        arena_rewind(arena, (arena_mark){0});
    }
}

static void detach(optp_arena *arena)
{
    if (arena->previous_sibling)
        arena->previous_sibling->next_sibling = arena->next_sibling;
    else
        arena->parent->first_child = arena->next_sibling;
    if (arena->next_sibling)
        arena->next_sibling->previous_sibling = arena->previous_sibling;
}

static void attach(optp_arena *arena, optp_arena *parent)
{
    arena->parent = parent;
    arena->previous_sibling = NULL;
    arena->next_sibling = parent->first_child;
    if (parent->first_child)
        parent->first_child->previous_sibling = arena;
    parent->first_child = arena;
}

optp_arena *optp_arena_create(optp_arena *parent)
{
    optp_arena *arena = parent ? acquire(parent, sizeof *arena) : NULL;
    if (arena) {
        arena_init(arena, parent->context);
        attach(arena, parent);
    }
    return arena;
}

void optp_arena_free(optp_arena *arena)
{
    if (!arena)
        return;
    arena_clear(arena);
    detach(arena);
    release(arena, arena);
}

void arena_move(optp_arena *arena, optp_arena *new_parent)
{
    detach(arena);
    attach(arena, new_parent);
}

void arena_defer(optp_arena *arena, void (*function)(void *), void *argument)
{
    cleanup *added = OPTP_NEW(arena, cleanup, 1);
    *added = (cleanup){arena->cleanups, function, argument};
    arena->cleanups = added;
}

static chunk *take_large_chunk(optp_arena *arena, const void *memory)
{
    for (chunk **link = &arena->chunks; *link; link = &(*link)->next) {
        chunk *found = *link;
        if (found->bytes == memory && !found->shared_size) {
            *link = found->next;
            return found;
        }
    }
    return NULL;
}

bool arena_adopt(optp_arena *to, optp_arena *from, const void *memory)
{
    chunk *moved = to->adopts_nothing ? NULL : take_large_chunk(from, memory);
    if (moved)
        add_chunk(to, moved);
    return moved;
}

void arena_discard(optp_arena *arena, const void *memory)
{
    chunk *found = take_large_chunk(arena, memory);
    if (found)
        release(arena, found);
}

void *arena_copy(optp_arena *arena, const void *bytes, size_t size)
{
    void *copy = arena_take(arena, size);
    return size ? memcpy(copy, bytes, size) : copy;
}

char *arena_string(optp_arena *arena, const char *bytes, size_t size)
{
    char *copy = arena_take(arena, size + 1);
    copy[size] = '\0';
    return size ? memcpy(copy, bytes, size) : copy;
}

static void *move_bytes(optp_arena *arena, void *to, const void *from, size_t size)
{
    if (size)
        memcpy(to, from, size);
    if (size >= WORTH_DISCARDING)
        arena_discard(arena, from);
    return to;
}

void *arena_enlarge(optp_arena *arena, void *memory, size_t size, size_t new_size)
{
    return move_bytes(arena, optp_allocate(arena, new_size, 1), memory, size);
}

void *arena_grow(optp_arena *arena, void *items, int count, size_t item_size)
{
    // The capacity is not stored: it is the next power of two.
    if (count & (count - 1))
        return items;
    size_t size = (size_t)count * item_size;
    return arena_enlarge(arena, items, size, count ? 2 * size : item_size);
}

static bool make_room_in_list(optp_arena *arena, optp_list *list)
{
    size_t capacity = list->capacity ? 2 * (size_t)list->capacity : 4,
           size = (size_t)list->count * sizeof(void *);
    void **items = arena_take(arena, capacity * sizeof(void *));
    if (!items)
        return false;
    move_bytes(arena, items, list->items, size);
    *list = (optp_list){items, list->count, (int)capacity};
    return true;
}

void optp_list_add(optp_arena *arena, optp_list *list, const void *item)
{
    if (list->count < list->capacity || make_room_in_list(arena, list))
        list->items[list->count++] = (void *)item;
}

char *optp_format(optp_arena *arena, const char *format, ...)
{
    ENTER_API(arena->context, NULL);
    string_builder string = {.arena = arena};
    va_list arguments;
    va_start(arguments, format);
    string_vprintf(&string, format, arguments);
    va_end(arguments);
    return string.bytes;
}
