/* The record, inside the target, of all that tripline has done to it.
 *
 * Every edit is written here before it is made. So the net, `repair` and an ordinary detach all work from the
 * same facts, a child inherits them with the edits, and none of them needs a living controller or a file.
 * The journal stays after a detach, and tells the next attach which mappings and stubs to use again. */
#pragma once

#include "base/map.h"
#include "base/proc.h"
#include "tracer/space/edits.h"
#include "tracer/x86_64/runtime.h"

#define JOURNAL_BYTES (UINT64_C(32) << 20)
/* A journal starts one page past a multiple of this. That is how it is found even when the kernel has merged
 * it with a neighbour, and it keeps a huge page from being spent on it. */
#define JOURNAL_ALIGNMENT (UINT64_C(2) << 20)
#define SLAB_BYTES_MIN (UINT32_C(1) << 20)
#define SLAB_BYTES_MAX (UINT32_C(8) << 20)
#define ARENAS_MAX 64
#define GUARDED_MAX 32

/* Executable memory for stubs. */
struct arena {
    run_addr start;
    uint64_t size;
};

/* Code that the program may not change without a notice. */
struct guarded {
    run_addr start, end;
};

/* What runtime_timing.inc needs. */
struct journal_timing {
    run_addr histograms;  /* a mapping of the pool; 0 turns timing off */
    run_addr starts;      /* private memory, or 0 */
    uint64_t ns_per_tick; /* times 2 to the 32 */
    uint64_t hit_bytes;   /* of each hit in a ring; 0 turns probes off */
};

struct journal_header {
    char magic[8];
    uint64_t version;
    uint64_t generation; /* goes up before and after each change, which a fork may come between */
    run_addr home;
    uint32_t page_count;
    uint32_t watches;
    uint32_t slab_bytes; /* of the home's */
    uint32_t edge_bytes; /* how much of that the table of edges takes, when there is one */
    uint32_t is_shared;  /* the program has GS, and all threads count in the home's slab */
    uint32_t arena_count;
    struct journal_timing timing;
    struct arena hooks; /* their code, points and counters, if any recording has had some */
    struct guarded guarded[GUARDED_MAX + 1]; /* up to the first whose end is 0 */
    struct arena arenas[ARENAS_MAX];
};

struct kernel_sigaction {
    uint64_t handler, flags, restorer, mask;
};

struct home_state {
    struct kernel_sigaction wanted; /* for SIGTRAP, by the program */
    struct kernel_sigaction result; /* of a remote call */
    uint32_t net_ran;
    uint32_t lock;
};

/* Whose edits a page of the journal holds. */
struct journal_owner {
    run_addr base; /* the start of the module's code */
    struct file_id file;
};

struct page_use {
    uint32_t kind;
    uint32_t used; /* entries */
    run_addr base;
};

/* A stub that has been written once is never moved or given to another site: a thread may be asleep in it. */
struct known_stub {
    uint64_t key;
    uint64_t start_in_words : 44;
    uint64_t size : 20;
};

static inline struct known_stub known_stub_at(uint64_t key, run_addr start, uint32_t size)
{
    return (struct known_stub){key, start.value / sizeof(uint64_t) & ((UINT64_C(1) << 44) - 1),
                               size & REPLICA_MAX};
}

/* The controller's view. `start` is 0 where the process has no journal. */
struct journal {
    struct memory memory;
    run_addr start;
    struct journal_header header;
    uint64_t arena_used[ARENAS_MAX];
    VEC(struct page_use) pages;
    struct map stubs; /* key to start */
};

/* Reads the journal that an earlier attach left, if there is one. */
bool journal_find(struct journal *journal, const struct mappings *mappings);
/* Fills in fresh mappings. */
bool journal_create(struct journal *journal, run_addr start, run_addr home, uint32_t slab_bytes);
struct journal journal_clone(const struct journal *parent, struct memory memory);
void journal_free(struct journal *journal);

/* Where a label of runtime.S is in the target. */
run_addr journal_routine(const struct journal *journal, const uint8_t *label);
bool journal_set_watches(struct journal *journal, uint32_t watches);
bool journal_set_shared(struct journal *journal, bool is_shared);
bool journal_set_timing(struct journal *journal, struct journal_timing timing);
bool journal_set_hooks(struct journal *journal, struct arena hooks);
bool journal_add_arena(struct journal *journal, struct arena arena);
/* False if too many have been guarded. */
bool journal_guard(struct journal *journal, struct guarded range);
/* Ends the guard of the range that starts there, or with 0 all of them. */
void journal_unguard(struct journal *journal, run_addr start);

/* Brackets a change while other threads run, and may fork. */
void journal_step(struct journal *journal);
/* Whether a child was forked between changes, so that it has all of its parent's and no others. */
bool journal_is_current(const struct journal *journal);

bool journal_log_edits(struct journal *journal, struct journal_owner owner, const edit_vec *edits);
bool journal_log_stubs(struct journal *journal, const struct known_stub *stubs, size_t count);
/* The edits that may be in place, in modules that are still mapped. */
void journal_read_edits(const struct journal *journal, const struct mappings *mappings, edit_vec *edits);
bool journal_has_edits(const struct journal *journal);
/* A module's edits are gone, or with a `base` of 0 everyone's. */
void journal_retire(struct journal *journal, run_addr base);

/* Whether the module's code is still there: its file, or a copy such as huge-page loaders make. */
bool journal_owner_is_mapped(struct journal_owner owner, const struct mappings *mappings);
