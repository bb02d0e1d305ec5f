/* dwarf_getscopes() walks a unit for each address, which takes milliseconds in an interpreter's main loop. So
 * a function's copies are listed once, at its first sample. */
#include "image/source/inlined.h"

#include <dwarf.h>

#define MAX_NESTING 512

static void list_children(copy_range_vec *ranges, Dwarf_Die *parent, unsigned depth, unsigned nesting)
{
    Dwarf_Die die;
    if (nesting > MAX_NESTING || dwarf_child(parent, &die) != 0)
        return;
    do {
        int tag = dwarf_tag(&die);
        bool is_copy = tag == DW_TAG_inlined_subroutine;
        Dwarf_Addr base = 0, start = 0, end = 0;
        for (ptrdiff_t at = 0; is_copy && (at = dwarf_ranges(&die, at, &base, &start, &end)) > 0;)
            VEC_PUSH(ranges, (struct copy_range){{start}, {end}, depth, die});
        if (is_copy || tag == DW_TAG_lexical_block || tag == DW_TAG_try_block || tag == DW_TAG_catch_block)
            list_children(ranges, &die, depth + is_copy, nesting + 1);
    } while (dwarf_siblingof(&die, &die) == 0);
}

const copy_range_vec *source_inlined_ranges(struct source_inlined *inlined, Dwarf_Die *function)
{
    union map_value *slot = map_put(&inlined->of_function, (uintptr_t)function->addr);
    if (!slot->pointer)
        list_children(slot->pointer = NEW(copy_range_vec), function, 0, 0);
    return slot->pointer;
}

void source_inlined_find(struct source_inlined *inlined, Dwarf_Die *function, elf_addr address,
                         die_vec *copies)
{
    const copy_range_vec *ranges = source_inlined_ranges(inlined, function);
    unsigned depth = 0;
    VEC_EACH (range, ranges)
        if (range->depth == depth && address.value >= range->start.value &&
            address.value < range->end.value) {
            VEC_PUSH(copies, range->die);
            depth++;
        }
}

void source_inlined_free(struct source_inlined *inlined)
{
    MAP_EACH (entry, &inlined->of_function) {
        VEC_FREE((copy_range_vec *)entry->value.pointer);
        free(entry->value.pointer);
    }
    map_free(&inlined->of_function);
}
