/* What a report is asked for, and which options go together. */
#pragma once

#include "report/stacks/breakdown.h"

#define DEFAULT_ROWS 30
#define DEFAULT_PERCENT_LIMIT 1

/* A text that was not given is NULL. */
struct view_options {
    enum table_format format;
    bool tree, inverted, off_cpu, without_inlined, graph, coverage, durations, loops, hooks, probes;
    bool advice; /* only checked here; report/advice/ makes it */
    bool has_grouping, has_rows, has_percent_limit;
    struct grouping grouping;
    char *const *patterns; /* of graph, coverage, durations, loops, hooks or probes */
    size_t pattern_count;
    const char *callers, *callees;
    const char *html; /* the file for the page, which report/html/ writes */
    const char *event, *sort, *per;
    uint64_t rows; /* 0: all */
    double percent_limit;
};

/* Options that contradict each other are an error with the code EINVAL. */
struct error *view_check_options(const struct view_options *options) MUST_CHECK;

bool view_wants_tree(const struct view_options *options);
/* The option that needs stacks, or NULL. */
const char *view_stack_option(const struct view_options *options);
/* The option that asks for a view of what was recorded inside functions, or NULL. */
const char *view_detail_option(const struct view_options *options);
bool view_takes_patterns(const struct view_options *options);
/* 0 is all. */
size_t view_rows_wanted(const struct view_options *options);
