/* Finds the sorted table of a module's unwind information. It is read from the process, so the file may be
 * deleted or out of reach, or may never have existed, as with the vdso. */
#pragma once

#include "base/proc.h"
#include "tracer/space/memory.h"

/* As in .eh_frame_hdr: both count from the table's `base`. */
struct unwind_entry {
    int32_t start, fde;
};

struct unwind_table {
    run_addr start, end; /* the code that it is for */
    run_addr base;
    size_t count;
    run_addr entries;           /* in the process, unless... */
    struct unwind_entry *built; /* ...it has only .eh_frame, as after `gcc -static`. The caller frees it. */
};

/* `code` is one of `mappings`. False if it has no unwind information. */
bool unwind_table_find(struct memory memory, pid_t tid, const struct mappings *mappings,
                       const struct mapping *code, struct unwind_table *table);
