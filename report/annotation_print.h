/* An annotation, for people and for programs. */
#pragma once

#include "report/annotation.h"
#include "report/summary.h"

struct annotation_style {
    enum table_format format;
    bool by_line;         /* the source in its own order, without instructions */
    bool unfolded;        /* of a table, as is the next */
    double percent_limit; /* what has no more than this share of the function's samples is cold */
};

/* The function, its calls and time, what is wrong with its code and source, and the session's warnings. */
summary annotation_header(const struct annotation *annotation, const struct metric *metric);
void annotation_print(const struct annotation *annotation, const struct metric *metric,
                      const struct annotation_style *style, FILE *out);

/* The half of that for CSV and JSON. */
void annotation_print_data(const struct annotation *annotation, const struct metric *metric,
                           const struct annotation_style *style, FILE *out);
