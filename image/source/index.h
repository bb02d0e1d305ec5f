/* Private to source.c: what one walk over an image's DWARF entries finds out about its functions. */
#pragma once

#include "base/address.h"
#include "base/map.h"
#include "base/vec.h"

#include <elfutils/libdw.h>

struct source_index {
    VEC(Dwarf_Die) functions;
    struct map by_address; /* the start of each part of a function -> its place in `functions` */
    struct map inlined;    /* the identities of the functions that were inlined somewhere */
};

void source_index_add_unit(struct source_index *index, Dwarf_Die *unit);
void source_index_free(struct source_index *index);

/* The entry that describes the code at `start`, or NULL. */
Dwarf_Die *source_index_function(const struct source_index *index, elf_addr start);
bool source_index_is_inlined(const struct source_index *index, const Dwarf_Die *function);
