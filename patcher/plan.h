/* How one site is turned into a way to its stub. A plan speaks of ELF addresses only, so it is made without a
 * process and serves every process that maps the binary. */
#pragma once

#include "patcher/site.h"

/* Best first. */
enum method {
    METHOD_JUMP,    /* a five-byte jump over the first instructions */
    METHOD_PADDING, /* the same, reaching past a short function into the padding after it */
    METHOD_HOP,     /* a two-byte jump to an island: a five-byte jump in nearby padding */
    METHOD_WIDE,    /* a jump, with the whole loop that leads back under it moved into the stub */
    METHOD_TRAP,    /* an int3 stays, at the entry or on a jump back to it */
    METHOD_NONE,
};

/* How a jump that leads back to the entry, or into the changed bytes, is sent to the stub's copy instead. */
enum redirect_kind {
    REDIRECT_OFFSET, /* its four-byte offset is changed */
    REDIRECT_ISLAND, /* its one-byte offset is changed to reach an island */
    REDIRECT_WIDEN,  /* a short jump becomes a long one, over the padding after it */
    REDIRECT_TRAP,   /* an int3 on it */
};

struct redirect {
    enum redirect_kind kind;
    uint8_t length;
    elf_addr from, to;
    elf_addr island;
};

/* What a process rules out. */
enum plan_limit {
    /* Every instruction but the first must stay runnable where it is: the program may resume there. */
    LIMIT_NARROW = 1,
    /* A shadow stack: a call cannot be imitated by a push and a jump. */
    LIMIT_REAL_CALLS = 2,
    /* The patch must be harmless with no controller to move a thread off it when a signal comes. */
    LIMIT_UNATTENDED = 4,
    /* Calls are counted by their return address, for which some tail jumps have to be counted too. */
    LIMIT_EDGES = 8,
    /* The function must run where it is, so there is no replica. */
    LIMIT_IN_PLACE = 16,
    PLAN_LIMITS = 32,
};

#define WHY_EAGER_LEAVES_NO_TRAP "only a lasting trap could count it, and --eager leaves none"

#define PLAN_TAILS_MAX 8

struct plan {
    const struct site *site;
    enum method method;
    const char *why_not; /* for METHOD_NONE, and why METHOD_TRAP is no better */
    uint8_t changed;     /* bytes at the site: 5, 2 or 1 */
    uint8_t moved;       /* bytes of instructions that run in the stub */
    uint8_t copied;      /* those, and any more that it has a copy of, while the originals stay runnable */
    bool keeps_flags;    /* they may be live, so counting must not change them */
    bool imitates_call;  /* the last moved instruction is a call, done as a push and a jump */
    bool may_relay;      /* and it has room for a real one; see shortcut.h */
    bool counts_last; /* the moved instructions are a check that may be repeated, so the count follows them */
    bool loops;       /* something other than a call leads into the moved instructions */
    elf_addr island;  /* of a hop */
    /* With LIMIT_EDGES: whether all its jumps in a cycle of tail calls are counted, and where those lead. */
    bool counts_tails;
    uint8_t tail_count;
    elf_addr *tails;
    /* For a site that wants details, one or the other. With a replica, only `method` and `changed` apply. */
    struct replica *replica;
    const char *why_no_replica;
    size_t redirect_count;
    struct redirect redirects[];
};

/* Plans one binary. It hands each piece of padding out once, so that any set of its plans can be applied. */
struct planner;

/* The image and the sites must outlive it. */
struct error *planner_create(struct image *image, const site_vec *sites, struct planner **planner) MUST_CHECK;
void planner_free(struct planner *planner);
/* `limits` is a set of plan_limit. The plan is the planner's, and the same each time. */
const struct plan *planner_plan(struct planner *planner, const struct site *site, unsigned limits);

static inline const char *method_name(enum method method)
{
    static const char *const names[] = {"jump", "padding", "hop", "wide", "trap", "none"};
    return names[method];
}
