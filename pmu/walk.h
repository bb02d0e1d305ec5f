/* Unwinds a copy of the top of a stack, one frame at a time. The caller knows the code, and picks the way.
 *
 * Every step returns false, and changes nothing, if it needs what the copy lacks or would not move up. */
#pragma once

#include "image/cfi.h"
#include "pmu/registers.h"

struct walk {
    struct registers registers; /* of the frame that it has reached */
    run_addr base;              /* where `bytes` were */
    const uint8_t *bytes;
    size_t size;
};

/* The copy begins at the stack pointer. */
struct walk walk_begin(const struct registers *registers, const uint8_t *bytes, size_t size);

static inline run_addr walk_ip(const struct walk *walk)
{
    return RUN_ADDR(walk->registers.values[DWARF_RETURN_ADDRESS]);
}

static inline run_addr walk_sp(const struct walk *walk)
{
    return RUN_ADDR(walk->registers.values[DWARF_STACK_POINTER]);
}

static inline void walk_pop(struct walk *walk, uint64_t bytes)
{
    walk->registers.values[DWARF_STACK_POINTER] += bytes;
}

bool walk_read(const struct walk *walk, run_addr address, uint64_t *word);

bool walk_by_row(struct walk *walk, const struct cfi_row *row);
bool walk_by_frame_pointer(struct walk *walk);
/* For code that has pushed nothing since it was called. */
bool walk_by_return(struct walk *walk);

/* In expression.c: evaluates a rule's `ops`. */
bool walk_evaluate(const struct walk *walk, const struct cfi_rule *rule, uint64_t cfa, uint64_t *result);
