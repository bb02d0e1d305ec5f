/* The call graph of -g: turns counts by callee and return address into the session's edges. */
#pragma once

#include "tracer/front/spot.h"

/* All zeroes is an empty one. */
struct graph {
    struct map sites; /* by a hash of the return address */
    VEC(struct call_site *) changed;
};

/* `back` is the return address's spot. */
void graph_add(struct graph *graph, const struct spot *back, struct module *module, elf_addr entry,
               int64_t calls);
/* That many of the entries of `to` were tail jumps from `from`. */
void graph_add_jumps(struct graph *graph, const struct spot *back, struct module *module, elf_addr from,
                     elf_addr to, int64_t jumps);
/* Before a commit. */
void graph_write(struct graph *graph, struct writer *writer);
void graph_free(struct graph *graph);
