/* The names that a JIT compiler gives its code in /tmp/perf-PID.map. Anyone can put anything there. */
#pragma once

#include "base/error.h"
#include "tracer/naming/symbols.h"

#define PERF_MAP_MAX_BYTES ((off_t)256 << 20)
#define PERF_MAP_MAX_SYMBOLS 2000000
#define PERF_MAP_LINE_BYTES 4096 /* a longer line is cut */

/* All zeroes is an empty one. */
struct perf_map {
    void *tree; /* of disjoint symbols, for tsearch() */
    size_t count;
    off_t bytes_read;
    uint64_t ending; /* a hash of the last of those bytes */
    bool is_in_long_line;
    bool is_given_up;
    bool knows_user;
    uid_t user; /* the process's, for when it is gone */
};

/* Reads what the process has added to its map, if it has one. One written before `born_ns` is some earlier
 * process's. The error says why a map that is there is not used. */
struct error *perf_map_update(struct perf_map *map, pid_t pid, uint64_t born_ns) MUST_CHECK;
/* Reads the lines that were added since the last call. A later one replaces those that it overlaps. Beyond a
 * limit the map is emptied for good, as its names would go stale. */
struct error *perf_map_read(struct perf_map *map, int fd) MUST_CHECK;
void perf_map_free(struct perf_map *map);

const struct symbol *perf_map_find(const struct perf_map *map, run_addr address);
bool perf_map_any(const struct perf_map *map, bool (*test)(const struct symbol *, const void *context),
                  const void *context);
