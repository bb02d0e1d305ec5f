/* Names for code that has no ELF file: the kernel's, and what a JIT compiler lists in /tmp/perf-PID.map. */
#pragma once

#include "base/address.h"
#include "base/vec.h"

#include <stdbool.h>
#include <sys/types.h>

struct symbol {
    run_addr start, end;
    char *name;
};

/* All zeroes is an empty table. */
struct symbols {
    VEC(struct symbol) all; /* by address, and disjoint */
    off_t bytes_read;       /* of a perf map */
};

/* Text as in /proc/kallsyms. The table stays empty if the addresses are hidden. */
void symbols_read_kernel(struct symbols *symbols, FILE *file);
/* Reads the lines that were added since the last call. A later one replaces those that it overlaps. */
void symbols_read_perf_map(struct symbols *symbols, FILE *file);
/* The process's perf map, or NULL. One written before `born_ns` is some earlier process's. */
FILE *perf_map_open(pid_t pid, uint64_t born_ns);

const struct symbol *symbols_find(const struct symbols *symbols, run_addr address);
void symbols_free(struct symbols *symbols);
