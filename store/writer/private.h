/* What the files that buffer rows share with each other and with commit.c. */
#pragma once

#include "store/intern.h"
#include "store/writer/batch.h"
#include "store/writer_probes.h"

struct known_frame {
    function_ref function;
    uint32_t first_scope, scope_count;
};

struct known_chain {
    uint32_t start, count; /* in `callers` */
};

struct known_stack {
    uint32_t chain; /* in `chains` */
    bool is_truncated;
};

/* The stacks that the writer remembers. */
struct stack_memory {
    VEC(frame_ref) callers;
    VEC(struct known_chain) chains;
    VEC(struct known_stack) stacks;
    struct map chain_by_hash, stack_by_parts; /* to an index, plus 1 */
};

struct writer_stacks {
    VEC(struct known_frame) frames;
    uint32_t scope_count;
    size_t greatest_depth;
    struct stack_memory memory;
    uint32_t forgotten_chains, forgotten_stacks;
};

struct wait_sum {
    struct wait_key {
        uint32_t thread, stack, function, reason;
    } key;
    uint64_t waits, total_ns, max_ns;
};

struct known_edge {
    uint32_t number; /* of the row that its calls are part of */
    int64_t calls;
};

struct writer {
    struct store *store;
    int64_t session_id;   /* 0 until a commit has made the session's row */
    struct batch opening; /* makes that row */
    struct batch rows;    /* since the last commit */

    /* Sums since the last commit, by the pair of numbers that each belongs to. */
    struct map calls;  /* thread, function: a number */
    struct map events; /* function, event: a struct event_sum */
    struct intern_table wait_keys;
    VEC(struct wait_sum) waits; /* in the order of their keys' numbers */

    struct sample_pack pack; /* of the samples since the last commit */
    uint32_t packs;

    VEC(struct known_edge) edges; /* by edge_ref */
    struct intern_table edge_keys;
    VEC(int64_t) edge_calls; /* of each row */

    VEC(struct hit_run) hit_runs; /* since the last commit */
    uint64_t hits, stored_hits;
    uint32_t probes;

    struct writer_stacks stacks;
    struct intern_table phrases, locations, notes, counters;
    uint32_t modules, functions, threads, event_count;
    uint64_t samples;
    event_ref time_event;
    bool counts;
};

/* The id of a text that many rows share. */
struct argument writer_phrase(struct writer *writer, const char *text);

struct stack_parts {
    const frame_ref *callers;
    size_t caller_count;
    bool is_truncated;
};

/* Valid until the next stack is added. */
struct stack_parts writer_recall_stack(const struct writer *writer, stack_ref stack);
void writer_batch_waits(const struct writer *writer, struct batch *batch);
/* Forgets the waits, and the stacks too if they take too much memory. */
void writer_clear_stacks(struct writer *writer);
void writer_free_stacks(struct writer *writer);

/* Within the transaction, after the rows. */
struct error *writer_store_hits(const struct writer *writer, int64_t session_id) MUST_CHECK;
void writer_clear_hits(struct writer *writer);

/* Adds the statements that store the sums. */
void writer_batch_sums(const struct writer *writer, struct batch *batch);
/* Forgets the rows and the sums. */
void writer_clear(struct writer *writer);
