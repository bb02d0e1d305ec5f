/* A plan made real for one process: the stub's code, and the changes that lead to it. */
#pragma once

#include "patcher/replica.h"

#define EDIT_MAX 6
#define STUB_MAX 2048 /* without a replica, probes or hooks */
#define REPLICA_MAX ((1U << 20) - 1)

/* Edits are made in this order and undone in the opposite one, so that the code works after each. */
enum edit_phase {
    PHASE_ISLAND,
    PHASE_REDIRECT,
    PHASE_SITE,  /* also an int3 on a jump: all that must be restored to give a patch up */
    PHASE_DOORS, /* of a replica: for each round, its islands and then its doors */
    /* Shortcuts, for functions that turn out hot. See shortcut.h. */
    PHASE_RELAY = PHASE_DOORS + 2 * DOOR_ROUNDS,
    PHASE_SWITCH,
    PHASE_CALLER,
    PHASE_LAST = PHASE_CALLER,
};

struct edit {
    run_addr address;
    uint8_t length;
    uint8_t phase;
    uint8_t before[EDIT_MAX], after[EDIT_MAX];
};

typedef VEC(struct edit) edit_vec;

static inline bool edit_is_island(const struct edit *edit)
{
    return edit->phase == PHASE_ISLAND ||
           (edit->phase >= PHASE_DOORS && edit->phase < PHASE_RELAY && (edit->phase - PHASE_DOORS) % 2 == 0);
}

enum mark_kind {
    MARK_START,    /* nothing has happened yet */
    MARK_OVERHEAD, /* the middle of our own code, where a thread cannot be moved */
    MARK_MOVED,    /* a copy of the instruction at `original` */
    MARK_PUSHED,   /* the jump of an imitated call: the return address is on the stack already */
    MARK_LEAVING,  /* the jump back to `original` */
    MARK_TRAPPED,  /* a copy of the jump at `original`, which has an int3 on it */
    MARK_PASSING,  /* in a replica, on the way to the instruction at `original` */
    /* The steps of counting an edge. */
    MARK_UNCOUNTED,
    MARK_COUNTED,
    MARK_TAIL,    /* the start of what counts a tail jump to `original` */
    MARK_LOOKING, /* all the instructions that find the table's entry, and the one that counts there */
};

/* What the stub's code at `offset`, and up to the next mark, stands for. */
struct mark {
    uint32_t offset;
    enum mark_kind kind;
    elf_addr original;
    uint8_t pushed;  /* how far the stack pointer is below where the program would have it */
    uint8_t saved;   /* how many of rax and rcx have their values on top of the stack, rax first */
    uint8_t edge;    /* which of the stub's `edge_counts` it is in, if any */
    uint8_t reader;  /* 1 + the index of the probe whose argument this fetches from memory, or 0 */
    bool ends_probe; /* where a probe's snippet goes on without a hit */
};

/* Offsets in the code that counts an edge. */
struct edge_count {
    uint32_t look_at, hit_at, end_at;
};

/* Addresses are from the GS base. */
struct edge_place {
    run_addr routine; /* that finds or makes an entry; 0: edges are not counted */
    uint32_t mask, table;
    uint32_t number; /* of the function's counter; its tail jumps take the next ones */
};

/* A call that was under way at attach goes on in a twin of the replica, which has no snippets. Each door
 * picks one or the other by the thread's watermark: 0, or the highest stack pointer that belongs to a new
 * call. */
struct replica_place {
    uint32_t counters; /* one for each edge, from the GS base. The entry's is the watermark instead */
    bool has_twin;
    uint64_t histogram; /* what the routines know it by */
    run_addr time_entry, time_exit;
};

struct probe_place {
    const user_probe_vec *all; /* or NULL */
    run_addr routine;
    uint32_t slot; /* the function's, by which its hits are known */
};

struct hook_place {
    const hook_vec *all;
    run_addr routine;
    run_addr points; /* those of each of the site's hooks in turn; 0 if they are not to run */
};

struct stub_place {
    uint64_t bias;
    run_addr start;
    uint32_t counter;               /* its address, from the GS base */
    bool shared;                    /* all threads use that address itself, with a lock */
    struct edge_place edges;        /* if they are counted, the plain counter is not used */
    run_addr watchers[WATCH_KINDS]; /* the routine to call for each kind of watch */
    struct replica_place replica;
    struct probe_place probes;
    struct hook_place hooks;
};

struct stub {
    uint8_t *code;
    size_t capacity;
    uint32_t size;
    uint8_t edge_count;
    struct edge_count edge_counts[1 + PLAN_TAILS_MAX]; /* of the entry, and of each tail jump */
    uint32_t switch_at; /* of the instruction that can be made to lead to a relay, or 0 */
    VEC(struct mark) marks;
    VEC(uint32_t) door_offsets; /* of a replica: where each door leads */
    edit_vec edits;
};

#define AUTO_STUB CLEANUP(stub_free)

/* False if something is beyond the reach of a four-byte offset. The size is right even then, and is the same
 * wherever the stub is. */
bool stub_build(struct planner *planner, const struct plan *plan, const struct stub_place *place,
                struct stub *stub);
void stub_free(struct stub *stub);

const struct mark *stub_mark_at(const struct stub *stub, uint64_t offset);
const struct mark *stub_mark_for(const struct stub *stub, enum mark_kind kind, elf_addr original);

/* Where the twin of a replica has its copy of the instruction, or else the replica. */
const struct mark *stub_mark_for_old_call(const struct stub *stub, elf_addr original);

/* An edit of the image's code that changes nothing yet. */
struct edit edit_start(const struct image *image, elf_addr at, uint64_t bias, uint8_t length,
                       enum edit_phase phase);
/* Where an edit that makes a five-byte jump leads. */
run_addr edit_jump_target(const struct edit *edit);
/* The edit that arms a site that counts: an int3 on its first byte. */
struct edit edit_arming(const struct site *site, uint64_t bias);
