/* What one pass over all the code finds, before it is known which parts are functions. cold.c decides that
 * with it, and flow.c then makes the answers that the patcher needs. */
#pragma once

#include "base/bitset.h"
#include "image/flow.h"
#include "image/internal.h"

/* A jump or an entry of a jump table. There are a million in a large program, so addresses are offsets from
 * the start of the code. Within a part, only those that land near its start are kept. */
struct edge {
    uint32_t from, to;
    uint32_t part;  /* that it comes from */
    uint8_t length; /* 0 for a table's entry, whose `from` is the start of the part */
    uint8_t offset_size;
    bool is_conditional;
};

/* An address outside the code, or in it, that a part computes: perhaps that of a table. */
struct reference {
    uint64_t address;
    uint32_t part;
};

struct part_facts {
    bool is_unsound;  /* it does not decode as one run of instructions, so it may hold data */
    bool has_labels;  /* code computes or reads an address inside it */
    bool jumps_blind; /* through a register or a table */
    bool ends_badly;  /* in a call that does not return, or a trap */
    bool ends_dead;   /* control never goes on at its end */
};

struct scan {
    struct bitset starts;  /* where an instruction starts, or may */
    struct bitset landed;  /* targets of direct jumps */
    struct bitset called;  /* targets of direct calls */
    struct bitset taken;   /* addresses that code computes, relative to itself */
    struct bitset read;    /* addresses that code reads or writes */
    struct bitset pointed; /* numbers in data and in constants that may be addresses */
    struct bitset certain; /* table entries, landing pads, symbols */
    struct bitset guessed; /* where bytes that may not be code would jump */

    struct part_facts *facts; /* of each part */
    VEC(struct edge) edges;   /* by target */
    VEC(struct reference) references;
    span_vec lulls; /* inside parts: after an instruction that ends the flow, the fill up to the next one */
    VEC(uint64_t) reentries; /* starts of parts to which unsound code of that part may jump */
    VEC(struct flow_syscall) syscalls;
    bool uses_gs;
};

/* Scans on first use. */
struct scan *image_scan(struct image *image);
void scan_free(struct scan *scan);

/* The steps of image_scan: x86_64/sweep.c, then flow/tables.c. */
void sweep_code(const struct image *image, struct scan *scan);
void sweep_guess_jumps(const struct image *image, struct scan *scan, struct span span);
void tables_follow(struct image *image, struct scan *scan);
