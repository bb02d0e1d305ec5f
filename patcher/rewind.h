/* How to take a thread that is part-way through a stub's moved instructions back to the site, so that a
 * signal handler finds it in code that unwinders know. Prologues push, make room and fill scratch registers,
 * all of which can be undone or simply done again. */
#pragma once

#include "patcher/plan.h"

#define REWIND_REGISTERS 16

struct rewind {
    uint32_t stack_growth;
    /* By register number: how far below the site's stack pointer its old value is, or 0 to leave it. */
    uint32_t saved_at[REWIND_REGISTERS];
};

/* For a thread about to run the copy of the instruction at `next`. False if what it did cannot be undone. */
bool rewind_find(struct planner *planner, const struct plan *plan, elf_addr next, struct rewind *rewind);
