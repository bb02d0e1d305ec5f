/* A hash map from 64-bit keys to a number or a pointer. All zeroes is an empty one. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

union map_value {
    uint64_t number;
    void *pointer;
};

struct map_entry {
    uint64_t key;
    union map_value value;
    bool used;
};

struct map {
    struct map_entry *entries;
    size_t count;
    size_t capacity;
};

/* NULL if the key is absent. The result is valid until the map next changes. */
union map_value *map_find(const struct map *map, uint64_t key);
/* Finds the key's value, or adds it as zero. */
union map_value *map_put(struct map *map, uint64_t key);
/* The pointer stored under the key, or NULL. */
void *map_pointer(const struct map *map, uint64_t key);
/* For a map from hashes to texts, which its owner frees: the copy of `text` that it holds from now on. */
const char *map_keep_text(struct map *map, const char *text);
void map_remove(struct map *map, uint64_t key);
struct map map_clone(const struct map *map);
void map_free(struct map *map);

struct map_entry *map_next(const struct map *map, struct map_entry *previous);
/* The map must not gain or lose keys inside the loop. */
#define MAP_EACH(entry, map) \
    for (struct map_entry *entry = map_next(map, NULL); entry; (entry) = map_next(map, entry))

/* Chain calls by passing one's result as the next one's seed. */
uint64_t hash_bytes(uint64_t seed, const void *bytes, size_t size);
