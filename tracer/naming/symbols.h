/* A name for code that has no ELF file, and the table of the kernel's. */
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
};

/* Text as in /proc/kallsyms. The table stays empty if the addresses are hidden. */
void symbols_read_kernel(struct symbols *symbols, FILE *file);

const struct symbol *symbols_find(const struct symbols *symbols, run_addr address);
void symbols_free(struct symbols *symbols);
