/* The places in a binary that get patched: the entries of the selected functions, and the few instructions
 * where the controller must hear of something before it happens. */
#pragma once

#include "patcher/selection.h"

enum watch {
    WATCH_NONE,
    WATCH_LOADER,  /* the dynamic loader begins or ends a change to its list of libraries */
    WATCH_MAPPED,  /* it has mapped one, and has run none of its code yet */
    WATCH_SYSCALL, /* a system call that may take GS, SIGTRAP, ptrace or code from us, or restrict us */
    WATCH_TRACER,  /* the program is about to trace its own threads */
    WATCH_MASK,    /* glibc may be about to block every signal for a moment */
    WATCH_KINDS,
};

struct site {
    elf_addr at;                           /* the first byte to change; an endbr64 stays in front of it */
    const struct image_function *function; /* whose code this is, or NULL */
    bool counts;                           /* it is that function's entry, and is selected */
    uint8_t first_byte;                    /* if it counts; so that arming need not go through the file */
    uint8_t before_syscall; /* if not 0, the watched system call comes this many bytes after `at` */
    bool cannot_wait; /* for its first hit, which may be a loop's: other functions jump into its middle */
    bool loops;       /* a jump of its own leads back into its first bytes; in Go that is not looked for */
    uint8_t details;  /* a set of `enum detail` */
    uint8_t hooks;    /* as in `struct requests` */
    uint32_t probes;
    enum watch watch;
};

typedef VEC(struct site) site_vec;

/* Sorted by address. */
void sites_find(struct image *image, const struct selection *selection, uint64_t bias, site_vec *sites);
const struct site *sites_at(const site_vec *sites, elf_addr address);

/* Where a function's patch goes. */
elf_addr site_address(const struct image *image, const struct image_function *function);
