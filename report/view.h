/* One report: which view the options ask for, its figures, and how it is printed. */
#pragma once

#include "report/stacks/breakdown.h"
#include "report/summary.h"

#define DEFAULT_ROWS 30
#define DEFAULT_PERCENT_LIMIT 1

/* A text that was not given is NULL. */
struct view_options {
    enum table_format format;
    bool tree, inverted, off_cpu, without_inlined, graph, coverage, durations, loops, hooks, probes;
    char *const *patterns; /* of the last six */
    size_t pattern_count;
    bool advice; /* only checked here; report/advice/ makes it */
    const char *callers, *callees;
    const char *html; /* the file for the page, which report/html/ writes */
    bool has_grouping;
    struct grouping grouping;
    const char *event, *sort, *per;
    bool has_rows, has_percent_limit;
    uint64_t rows; /* 0: all */
    double percent_limit;
};

struct view;

/* Options that contradict each other are an error with the code EINVAL. */
struct error *view_check_options(const struct view_options *options) MUST_CHECK;
/* After store_begin_reading(). The view then needs the store no more. */
struct error *view_load(struct store *store, const struct view_options *options,
                        struct view **view) MUST_CHECK;
summary view_header(const struct view *view);
void view_print(const struct view *view, FILE *out);
void view_cleanup(struct view **view);
#define AUTO_VIEW CLEANUP(view_cleanup)
