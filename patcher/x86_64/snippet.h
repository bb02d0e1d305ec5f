/* The code that a replica has at its instrumentation points. A snippet leaves everything as it found it, but
 * for flags that nothing reads. */
#pragma once

#include "patcher/x86_64/writer.h"

enum point_kind {
    POINT_ENTRY, /* once for each call; a loop back to the first instruction does not pass it */
    POINT_EDGE,  /* on the way from one block to the next, or out by a tail jump */
    POINT_EXIT,  /* before a return */
};

struct point {
    enum point_kind kind;
    elf_addr at;   /* of the instruction that comes next */
    uint32_t edge; /* of a POINT_EDGE */
    bool needs_flags;
};

void put_snippets(struct writer *out, struct point point);

/* Leads on, unless the thread is in a call that began before we came. Then it takes a jump, and this returns
 * where the offset of that ends. */
uint32_t put_twin_test(struct writer *out, elf_addr at);
