/* What follows from the counts of a chart's edges: those of its source lines and its loops. */
#pragma once

#include "image/chart.h"

/* The edges of each block. */
struct chart_links {
    uint32_t *first_in, *first_out; /* by block, and one more: indexes of these: */
    uint32_t *in, *out;
};

struct chart_links chart_links_new(const struct chart *chart);
void chart_links_free(struct chart_links *links);

typedef VEC(uint32_t) chart_index_vec;

/* What gcov calls the count of a line that has code in these blocks, which are sorted: how often control came
 * to them from elsewhere, plus how often it went round among them. */
uint64_t chart_count_line(const struct chart *chart, const struct chart_links *links, const uint64_t *counts,
                          const uint32_t *blocks, size_t block_count);

struct chart_loop {
    uint32_t head;
    uint32_t test;           /* the block that decides whether it goes on, as far as one does */
    chart_index_vec entries; /* edges */
    chart_index_vec
        trips; /* the edges back to the head, and those out of the loop that are their alternatives */
};

typedef VEC(struct chart_loop) chart_loop_vec;

/* Loops that begin at the same block are one. */
void chart_find_loops(const struct chart *chart, const struct chart_links *links, chart_loop_vec *loops);
void chart_loops_free(chart_loop_vec *loops);
