/* The layout of what tripline keeps inside a target, shared by runtime.S and the controller.
 *
 * The journal is one read-only, executable mapping:
 *
 *     page 0    struct journal_header
 *     page 1    the code of runtime.S, and the trampoline for remote system calls
 *     the rest  struct journal_page
 *
 * The home is one writable mapping below 2 GiB: a page of struct home_state, then the fallback slab. A slab
 * is the two words that control its table of edges, with -g that table, and then the counters. Those of
 * replicas grow down from its end. */
#pragma once

#include "patcher/x86_64/edge_key.h"
#include "patcher/x86_64/histogram.h"
#include "patcher/x86_64/point.h"

#define RUNTIME_CODE_AT 4096
#define RUNTIME_TRAMPOLINE_AT 7680
#define RUNTIME_PAGES_AT 8192

#define HEADER_HOME 24
#define HEADER_PAGE_COUNT 32
#define HEADER_WATCHES 36
#define HEADER_EDGE_BYTES 44
#define HEADER_IS_SHARED 48
#define HEADER_HISTOGRAMS 56
#define HEADER_STARTS 64
#define HEADER_NS_PER_TICK 72
#define HEADER_HIT_BYTES 80
#define HEADER_GUARDED 104

/* The table of the times at which timed calls began has a word for each of this many. */
#define STARTS_COUNT 0x100000

/* Bits of journal_header.watches. */
#define WATCHING 1
#define WATCHING_SIGTRAP 2
#define WATCHING_EXEC 4
#define WATCHING_STEPS 8 /* see escort.c */

#define PAGE_KIND 0
#define PAGE_BASE 8
#define PAGE_ENTRIES 32

#define PAGE_LIVE 1    /* undo entries of edits that may be in place */
#define PAGE_RETIRED 2 /* the same, undone; a thread may still be on its way to the net from one of them */
#define PAGE_STUBS 3

#define ENTRY_SIZE 16
#define ENTRY_LENGTH 4
#define ENTRY_LENGTH_MASK 15
#define ENTRY_BEFORE 5

#define HOME_HANDLER 0
#define HOME_FLAGS 8
#define HOME_NET_RAN 64
#define HOME_LOCK 68

#define HOME_SLAB 4096
#define EDGES_MASK 0 /* of an entry's offset; 0: there is no table */
#define EDGES_ROOM 4
#define SLAB_RING 8 /* the address of the thread's ring of hits, or 0 */
#define EDGES_TABLE 64
#define EDGES_TAIL_BYTES 4096

/* A ring is a page that controls it, and its hits. Head and tail are in bytes, and only ever grow. A hit is
 * its id, which is written first; its position in units of 32 bytes, which says that it is whole; the time;
 * its values. */
#define RING_HEAD 0
#define RING_TAIL 64
#define RING_DROPPED 128 /* for each probe */
#define RING_HITS 4096
#define RING_BYTES 0x2000000
#define RING_PROBE_MASK 31
#define HIT_IS_WHOLE 0x80000000

/* A kind of notice, after those of enum watch. */
#define NOTICE_EDGES 100

/* In si_errno of a trap whose thread the controller may have rewound already. si_addr is then the site. */
#define TRAP_CLAIMED 0x7472706c

/* What a notice sends. It is ignored unless the program handles it, and then it means "look again". */
#define NOTICE_SIGNAL 23 /* SIGURG */
/* Where a notice saves the thread's flags, from the stack pointer at its stop. */
#define NOTICE_FLAGS_AT 72

#ifndef __ASSEMBLER__
#include <stdint.h>

/* The thread's stack at a notice's stop. */
struct notice_frame {
    uint64_t mask;
    uint64_t r11, rcx, r10, rdx, rsi, rdi, rax, r8;
    uint64_t flags;
};

extern const uint8_t runtime_start[], runtime_end[];
extern const uint8_t runtime_net[], runtime_restorer[], runtime_notice_stop[];
extern const uint8_t runtime_watch_loader[], runtime_watch_mapped[], runtime_watch_syscall[],
    runtime_watch_tracer[], runtime_watch_mask[];
extern const uint8_t runtime_edge[], runtime_edge_return[];
/* From `runtime_timing` to `runtime_timing_end`, a thread can be moved to the latter. */
extern const uint8_t runtime_timing_return[], runtime_probe[], runtime_hook[];
extern const uint8_t runtime_time_entry[], runtime_time_exit[], runtime_timing[], runtime_timing_end[];
#endif
