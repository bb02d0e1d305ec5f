/* What the files of the planner share. */
#pragma once

#include "base/bitset.h"
#include "base/map.h"
#include "image/flow.h"
#include "image/transfers.h"
#include "patcher/replica.h"
#include "patcher/x86_64/decoder.h"
#include "patcher/x86_64/opcodes.h"

struct claim {
    elf_addr start, end;
};

struct planner {
    struct image *image;
    const struct flow *flow;
    const site_vec *sites;
    struct decoder *decoder;
    struct transfers *transfers; /* or NULL */
    struct block_reader *blocks; /* or NULL */
    struct map plans;            /* by site and limits */
    struct map calls;            /* by plan: a direct_call_vec */
    struct bitset claimed;       /* padding that some plan writes to */
    struct bitset pinned;        /* bytes that a wide plan moves, which must be found unchanged */
    VEC(struct claim) claims;    /* those of the plan in the making */
};

/* Whether the bytes are padding that no plan uses, and none will need to reach past a short function. */
bool padding_is_free(const struct planner *planner, elf_addr start, elf_addr end);
bool padding_covers(const struct planner *planner, elf_addr start, elf_addr end);
void padding_claim(struct planner *planner, elf_addr start, elf_addr end);
/* Gives back what was claimed since the last call, or keeps it for good. */
void padding_settle(struct planner *planner, bool keep);
/* Finds and claims room for a jump that a one-byte offset from `origin` reaches. */
bool padding_claim_island(struct planner *planner, elf_addr origin, unsigned limits, elf_addr *island);

struct transfers *planner_transfers(struct planner *planner);

/* Plans a patch of the site alone. The caller frees it. */
struct plan *plan_entry(struct planner *planner, const struct site *site, unsigned limits);
/* Whether a push and a jump can stand for the call. */
bool call_may_be_imitated(const struct instruction *call);

/* Returns NULL, or why the function can have no replica. */
const char *replica_plan(struct planner *planner, const struct site *site, unsigned limits,
                         struct plan *plan);
/* Two of its steps. The first finds a place for each door, or says why there is none. */
const char *doors_place(struct planner *planner, const struct site *site, unsigned limits,
                        struct replica *replica);
void flags_find_needs(struct planner *planner, const struct site *site, struct replica *replica);

/* Whether the code at the site may use flags that were set before it. */
bool flags_may_be_live(struct planner *planner, const struct site *site);

/* How far it is from the site to the end of a short, straight way out of the function; or 0. */
uint8_t whole_length(struct planner *planner, const struct site *site);

/* Whether the call that ends the moved instructions leaves room for a relay. */
bool relay_fits(struct planner *planner, const struct plan *plan);

#define CYCLE_JUMPS_MAX 16
/* The function's jumps in a cycle of tail calls. SIZE_MAX if they cannot all be counted. */
size_t cycles_find_jumps(struct planner *planner, const struct site *site,
                         struct flow_jump jumps[CYCLE_JUMPS_MAX]);

/* Whether the site is a Go stack check, to which nothing leads back but its own retry; and where it ends. */
bool golang_find_stack_check(struct planner *planner, const struct site *site, elf_addr *end);
/* Whether it begins with a stack check against the goroutine in r14. */
bool golang_has_goroutine(const struct planner *planner, const struct site *site);
/* Go never preempts a goroutine between the compare and the branch of its stack check. */
bool golang_never_preempts_at(const struct site *site, const struct instruction *instruction);
