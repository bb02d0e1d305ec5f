/* Private to source.c: which inlined copies hold an address. */
#pragma once

#include "base/address.h"
#include "base/map.h"
#include "base/vec.h"

#include <elfutils/libdw.h>

typedef VEC(Dwarf_Die) die_vec;

struct copy_range {
    elf_addr start, end;
    unsigned depth; /* the number of copies around it */
    Dwarf_Die die;
};

/* A copy comes before those inside it. */
typedef VEC(struct copy_range) copy_range_vec;

/* All zeroes is an empty one. */
struct source_inlined {
    struct map of_function; /* by a function's entry in the DWARF: the ranges of the copies in it */
};

const copy_range_vec *source_inlined_ranges(struct source_inlined *inlined, Dwarf_Die *function);
/* Adds the copies inside `function` that hold the address, the outermost first. */
void source_inlined_find(struct source_inlined *inlined, Dwarf_Die *function, elf_addr address,
                         die_vec *copies);
void source_inlined_free(struct source_inlined *inlined);
