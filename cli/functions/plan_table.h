/* What `functions` prints: a row for each function with its patch, and for people a summary. */
#pragma once

#include "cli/functions/preview.h"
#include "patcher/survey.h"

struct plan_tally {
    int64_t all, by_method[METHOD_NONE + 1];
    int64_t unwindable, unwindable_without_trap;
};

struct plan_table {
    struct table *table;
    enum table_format format;
    const struct preview *preview;
    struct plan_tally tally;
};

/* On standard output. It ends with table_end(). */
struct plan_table plan_table_begin(enum table_format format, const struct preview *preview);
void plan_table_add(struct plan_table *plans, struct study *study, const struct survey_row *row);
/* Of one function or more. */
void plan_tally_print(const struct plan_tally *tally);
