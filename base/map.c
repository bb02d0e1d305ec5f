/* Open addressing with linear probing, at most half full. Removal shifts entries back, so there are no
 * tombstones. */
#include "base/map.h"

#include "base/alloc.h"

#include <stdlib.h>
#include <string.h>

static uint64_t mix(uint64_t value)
{
    value = (value ^ (value >> 32)) * 0x9e3779b97f4a7c15U;
    return value ^ (value >> 29);
}

static struct map_entry *probe(const struct map *map, uint64_t key)
{
    size_t mask = map->capacity - 1;
    size_t index = mix(key) & mask;
    while (map->entries[index].used && map->entries[index].key != key)
        index = (index + 1) & mask;
    return &map->entries[index];
}

static void grow(struct map *map)
{
    struct map larger = {.count = map->count, .capacity = map->capacity ? map->capacity * 2 : 16};
    larger.entries = alloc_zeroed(larger.capacity, sizeof(struct map_entry));
    MAP_EACH (entry, map)
        *probe(&larger, entry->key) = *entry;
    free(map->entries);
    *map = larger;
}

union map_value *map_find(const struct map *map, uint64_t key)
{
    if (!map->count)
        return NULL;
    struct map_entry *entry = probe(map, key);
    return entry->used ? &entry->value : NULL;
}

union map_value *map_put(struct map *map, uint64_t key)
{
    if (map->count * 2 >= map->capacity)
        grow(map);
    struct map_entry *entry = probe(map, key);
    if (!entry->used) {
        *entry = (struct map_entry){.key = key, .used = true};
        map->count++;
    }
    return &entry->value;
}

void *map_pointer(const struct map *map, uint64_t key)
{
    const union map_value *value = map_find(map, key);
    return value ? value->pointer : NULL;
}

const char *map_keep_text(struct map *map, const char *text)
{
    union map_value *slot = map_put(map, hash_bytes(0, text, strlen(text)));
    if (!slot->pointer)
        slot->pointer = text_copy(text);
    return slot->pointer;
}

void map_remove(struct map *map, uint64_t key)
{
    if (!map_find(map, key))
        return;
    size_t mask = map->capacity - 1;
    size_t hole = (size_t)(probe(map, key) - map->entries);
    for (size_t next = (hole + 1) & mask; map->entries[next].used; next = (next + 1) & mask) {
        size_t home = mix(map->entries[next].key) & mask;
        if (((next - home) & mask) >= ((next - hole) & mask)) {
            map->entries[hole] = map->entries[next];
            hole = next;
        }
    }
    map->entries[hole].used = false;
    map->count--;
}

struct map map_clone(const struct map *map)
{
    struct map copy = *map;
    copy.entries = alloc_copy(map->entries, map->capacity * sizeof(struct map_entry));
    return copy;
}

void map_free(struct map *map)
{
    free(map->entries);
    *map = (struct map){0};
}

struct map_entry *map_next(const struct map *map, struct map_entry *previous)
{
    for (size_t i = previous ? (size_t)(previous - map->entries) + 1 : 0; i < map->capacity; i++)
        if (map->entries[i].used)
            return &map->entries[i];
    return NULL;
}

uint64_t hash_bytes(uint64_t seed, const void *bytes, size_t size)
{
    const uint8_t *at = bytes;
    uint64_t hash = mix(seed + size + 1), word = 0;
    for (; size >= sizeof word; size -= sizeof word, at += sizeof word) {
        memcpy(&word, at, sizeof word);
        hash = mix(hash + 1) ^ word;
    }
    for (word = 0; size; size--)
        word = word << 8 | at[size - 1];
    return mix(mix(hash + 1) ^ word);
}
