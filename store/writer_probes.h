/* The rows of --probe. */
#pragma once

#include "store/encoding.h"
#include "store/writer.h"

/* arg0 to arg5, and retval. */
#define HIT_COLUMNS 7

typedef struct {
    uint32_t value;
} probe_ref;

/* A probe in one function. The caller numbers them, from 1. */
typedef struct {
    uint32_t value;
} probe_site_ref;

struct hit_row {
    probe_site_ref site;
    uint64_t time_ns;
    uint8_t present; /* a bit for each of the values that it has */
    int64_t values[HIT_COLUMNS];
};

/* Hits that wait for a commit, in a few bytes each. All zeroes is an empty one. */
struct hit_pack {
    byte_vec bytes;
    uint64_t last_ns;
};

/* A pack's bytes, and what its hits share. */
struct hit_run {
    const uint8_t *bytes;
    size_t size;
    uint32_t count;
    thread_ref thread;
    uint64_t start_ns; /* of the window */
};

void hit_pack_add(struct hit_pack *pack, const struct hit_row *hit);

probe_ref writer_add_probe(struct writer *writer, const char *text);
/* `why_incomplete` may be NULL. Of several reasons the first stays. */
void writer_set_probe_site(struct writer *writer, probe_site_ref site, probe_ref probe, function_ref function,
                           const char *why_incomplete);
void writer_add_dropped(struct writer *writer, probe_ref probe, uint64_t count);
/* Takes a copy. */
void writer_add_hits(struct writer *writer, struct hit_run run);
