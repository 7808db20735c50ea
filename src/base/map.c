// Open addressing over entries that never move, and that hold their own keys.
#include "base/error.h"
#include "base/text.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

typedef struct {
    void *value;
    size_t key_size;
    char key[];
} entry;

// The hashes lie apart from the entries, so that a search in a large map reads little memory.
struct optp_map {
    optp_arena *arena;
    entry **entries;
    uint32_t *hashes; // 0 in an empty bucket
    size_t mask, count;
};

uint64_t optp_hash(const void *bytes, size_t size, uint64_t seed)
{
    return XXH3_64bits_withSeed(bytes, size, seed);
}

static uint32_t hash_of_key(const void *key, size_t key_size)
{
    return (uint32_t)XXH3_64bits(key, key_size) | 1U << 31;
}

static optp_map empty_map(optp_arena *arena, size_t buckets)
{
    entry **entries = arena_take(arena, buckets * (sizeof(entry *) + sizeof(uint32_t)));
    return (optp_map){arena, entries, memset(entries + buckets, 0, buckets * sizeof(uint32_t)),
                      buckets - 1};
}

optp_map *map_create_for(optp_arena *arena, size_t count)
{
    size_t buckets = 16;
    while (count * 4 > buckets * 3)
        buckets *= 2;
    optp_map map = empty_map(arena, buckets);
    return arena_copy(arena, &map, sizeof map);
}

optp_map *optp_map_create(optp_arena *arena)
{
    ENTER_API(arena->context, NULL);
    return map_create_for(arena, 0);
}

// The key's bucket, or the empty one where it would go.
static size_t probe(const optp_map *map, uint32_t hash, const void *key, size_t key_size)
{
    size_t at = hash & map->mask;
    while (map->hashes[at] && !(map->hashes[at] == hash && map->entries[at]->key_size == key_size &&
                                (!key_size || memcmp(map->entries[at]->key, key, key_size) == 0)))
        at = (at + 1) & map->mask;
    return at;
}

static void double_buckets(optp_map *map)
{
    optp_map larger = empty_map(map->arena, 2 * (map->mask + 1));
    for (size_t old = 0; old <= map->mask; old++) {
        if (!map->hashes[old])
            continue;
        size_t at = map->hashes[old] & larger.mask;
        while (larger.hashes[at])
            at = (at + 1) & larger.mask;
        larger.hashes[at] = map->hashes[old];
        larger.entries[at] = map->entries[old];
    }
    if (map->mask > UINT16_MAX)
        arena_discard(map->arena, map->entries);
    larger.count = map->count;
    *map = larger;
}

void *optp_map_get(const optp_map *map, const void *key, size_t key_size)
{
    size_t at = probe(map, hash_of_key(key, key_size), key, key_size);
    return map->hashes[at] ? map->entries[at]->value : NULL;
}

void **optp_map_slot(optp_map *map, const void *key, size_t key_size)
{
    if (map->count * 4 > map->mask * 3)
        double_buckets(map);
    uint32_t hash = hash_of_key(key, key_size);
    size_t at = probe(map, hash, key, key_size);
    if (map->hashes[at])
        return &map->entries[at]->value;
    entry *added = arena_take(map->arena, sizeof(entry) + key_size + 1);
    *added = (entry){NULL, key_size};
    if (key_size)
        memcpy(added->key, key, key_size);
    added->key[key_size] = '\0';
    map->hashes[at] = hash;
    map->entries[at] = added;
    map->count++;
    return &added->value;
}

const char *map_key(void *const *slot)
{
    return ((const entry *)slot)->key;
}
