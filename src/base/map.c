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

typedef struct {
    uint64_t hash;
    entry *entry;
} bucket;

struct optp_map {
    optp_arena *arena;
    bucket *buckets;
    size_t mask, count;
};

uint64_t optp_hash(const void *bytes, size_t size, uint64_t seed)
{
    return XXH3_64bits_withSeed(bytes, size, seed);
}

optp_map *optp_map_create(optp_arena *arena)
{
    ENTER_API(arena->context, NULL);
    enum { FIRST_BUCKETS = 16 };
    optp_map *map = OPTP_NEW(arena, optp_map, 1);
    *map = (optp_map){arena, OPTP_NEW(arena, bucket, FIRST_BUCKETS), FIRST_BUCKETS - 1, 0};
    return map;
}

// The key's bucket, or the empty one where it would go.
static bucket *probe(const optp_map *map, uint64_t hash, const void *key, size_t key_size)
{
    for (size_t i = hash;; i++) {
        bucket *at = &map->buckets[i & map->mask];
        if (!at->entry || (at->hash == hash && at->entry->key_size == key_size &&
                           (!key_size || memcmp(at->entry->key, key, key_size) == 0)))
            return at;
    }
}

static void double_buckets(optp_map *map)
{
    size_t mask = 2 * map->mask + 1;
    bucket *buckets = OPTP_NEW(map->arena, bucket, mask + 1);
    for (size_t old = 0; old <= map->mask; old++) {
        if (!map->buckets[old].entry)
            continue;
        size_t i = map->buckets[old].hash;
        while (buckets[i & mask].entry)
            i++;
        buckets[i & mask] = map->buckets[old];
    }
    if (map->mask > UINT16_MAX)
        arena_discard(map->arena, map->buckets);
    map->buckets = buckets;
    map->mask = mask;
}

void *optp_map_get(const optp_map *map, const void *key, size_t key_size)
{
    const entry *found = probe(map, optp_hash(key, key_size, 0), key, key_size)->entry;
    return found ? found->value : NULL;
}

void **optp_map_slot(optp_map *map, const void *key, size_t key_size)
{
    if (map->count * 4 > map->mask * 3)
        double_buckets(map);
    uint64_t hash = optp_hash(key, key_size, 0);
    bucket *at = probe(map, hash, key, key_size);
    if (!at->entry) {
        entry *added = optp_allocate(map->arena, 1, sizeof(entry) + key_size + 1);
        added->key_size = key_size;
        if (key_size)
            memcpy(added->key, key, key_size);
        *at = (bucket){hash, added};
        map->count++;
    }
    return &at->entry->value;
}

const char *map_key(void *const *slot)
{
    return ((const entry *)slot)->key;
}
