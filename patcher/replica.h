/* A copy of a whole function, in its stub, with snippets of code between its instructions.
 *
 * Return addresses must be the original ones. So calls are not copied: the replica jumps to the original
 * call, and a door, a jump written over the instruction after it, leads back. Doors also stand wherever else
 * control may come into the original: at its entry, its landing pads, and the targets of its indirect jumps.
 *
 * Doors are made one at a time, and we may die between any two, so the original has to work with any part of
 * them. They come in rounds. A door may cover only instructions that run after itself and no other door yet
 * to come. Once it is there, the code behind it is dead, and can hold the islands of the next round's short
 * doors.
 */
#pragma once

#include "image/chart.h"
#include "patcher/plan.h"

#define DOOR_ROUNDS 5
#define NO_DOOR UINT32_MAX

struct door {
    elf_addr at;
    uint32_t step;
    uint32_t edge;  /* that control takes through it; CHART_OUTSIDE for a harbour */
    uint8_t length; /* 5 for a jump, 2 for a hop, 1 for a trap; 0 until it has a place */
    uint8_t round;
    bool is_optional; /* the function works and is counted rightly without it */
    elf_addr island;
};

struct replica_step {
    uint32_t door;
    bool runs_in_place; /* a call or a system call, unless a door covers it */
};

enum point_kind {
    POINT_ENTRY, /* once for each call; a loop back to the first instruction does not pass it */
    POINT_EXIT,  /* before a return */
    POINT_LOOP,  /* at its head */
    POINT_CALL,
    POINT_USDT,
    POINT_EDGE, /* on the way from one block to the next, or out by a tail jump */
};

/* A loop, a call or a USDT probe, in a function that has hooks or probes. */
struct station {
    enum point_kind kind;
    uint32_t step;
    const struct usdt *usdt;
};

struct replica {
    struct chart chart;
    VEC(struct door) doors;       /* the entry first. Only those with a length exist */
    VEC(struct station) stations; /* by step */
    struct replica_step *steps;   /* as the chart's */
    bool *needs_flags;            /* by block: at its start */
    bool needs_carry;             /* at its entry, even if not the other flags */
    bool leaves_flags;            /* the caller, or a function that it jumps to, may read them */
    bool moves_stack;             /* Go: its stack may move during a call, and r14 is its goroutine */
};

void replica_free(struct replica *replica);

/* A hook has a point for the entry, one for the exits, and one for each station. */
#define FIRST_STATION_POINT 2

static inline size_t plan_point_count(const struct plan *plan)
{
    return plan->replica ? FIRST_STATION_POINT + plan->replica->stations.count : 1;
}

/* The door at exactly this address, or NULL. */
const struct door *replica_door_at(const struct replica *replica, elf_addr address);
/* Whether, after the doors are gone, a thread may still come to an instruction in (start, end). */
bool replica_is_entered_between(const struct replica *replica, elf_addr start, elf_addr end);

/* Go stops a goroutine only in code that it knows. So a loop passes through a harbour, a door to which the
 * replica itself jumps. */
static inline bool door_is_harbour(const struct door *door)
{
    return door->edge == CHART_OUTSIDE;
}
