/* The code that a stub has at its instrumentation points. A snippet leaves everything as it found it, but
 * for flags that nothing reads. */
#pragma once

#include "patcher/x86_64/writer.h"

struct point {
    enum point_kind kind;
    elf_addr at;    /* of the instruction that comes next */
    uint32_t index; /* of its edge or its station */
    bool needs_flags;
};

void put_snippets(struct writer *out, struct point point);
/* Two kinds of them. */
void put_probes(struct writer *out, struct point point);
void put_hooks(struct writer *out, struct point point);

/* A push or a pop of one byte. The mark's `pushed` follows the stack pointer, for unwinders. */
static inline void put_stack_change(struct writer *out, uint8_t opcode, int change)
{
    PUT(out, opcode);
    mark_pushed(out, MARK_OVERHEAD, (uint8_t)(last_mark(out)->pushed + change));
}

/* Into rax, and back from it: ten times as fast as pushf and popf. */
static inline void put_flags_to_rax(struct writer *out)
{
    PUT(out, 0x9f, 0x0f, 0x90, 0xc0); /* lahf; seto al */
}

static inline void put_flags_from_rax(struct writer *out)
{
    PUT(out, 0x04, 0x7f, 0x9e); /* add al, 127; sahf */
}

/* A call that needs no register, and reaches anywhere. */
static inline void put_far_call(struct writer *out, run_addr routine)
{
    PUT(out, 0xff, 0x15, 2, 0, 0, 0, OP_HOP, WORD); /* call [rip+2], and step over that address */
    put(out, &routine.value, WORD);
}

/* Leads on, unless the thread is in a call that began before we came. Then it takes a jump, and this returns
 * where the offset of that ends. */
uint32_t put_twin_test(struct writer *out, elf_addr at);
