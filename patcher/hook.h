/* What --hook asks for: the user's routines, read from a shared object that needs nothing from outside. */
#pragma once

#include "image/pattern.h"
#include "patcher/tripline_hook.h"

#define HOOKS_MAX 8
#define HOOK_BYTES_MAX (UINT64_C(8) << 20) /* of one file in memory */
#define HOOK_KINDS (TRIPLINE_CALL + 1)

/* Whole pages, from the start of the hook's memory. */
struct hook_segment {
    uint64_t offset, size;
    int protection; /* PROT_READ and so on; never both writable and executable */
};

struct hook {
    char *text; /* as typed */
    char *path;
    struct pattern pattern;
    uint64_t size;                     /* of its memory, in whole pages */
    VEC(struct hook_segment) segments; /* ascending and disjoint */
    /* Offsets, or 0 for one that it lacks. */
    uint64_t init, routines[HOOK_KINDS];
    bool uses_vectors; /* it may change more than the general registers and the flags */
    /* Private to the reader. */
    struct hook_file *file;
};

typedef VEC(struct hook) hook_vec;

/* Reads PAT=FILE.so, and the file, for good. */
struct error *hook_parse(const char *text, struct hook *hook) MUST_CHECK;
void hooks_free(hook_vec *hooks);
/* Its `size` bytes, relocated to run at `start`. The caller frees them. */
uint8_t *hook_memory(const struct hook *hook, run_addr start);
