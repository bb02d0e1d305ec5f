/* An annotation, for people and for programs. */
#pragma once

#include "report/annotation/annotation.h"
#include "report/summary.h"

struct annotation_style {
    enum table_format format;
    bool by_line;         /* the source in its own order, without instructions */
    bool unfolded;        /* of a table, as is the next */
    double percent_limit; /* what has no more than this share of the function's samples is cold */
};

/* What a reader should be told of its durations, blocks, code and source. */
void annotation_add_remarks(summary *lines, const struct annotation *annotation,
                            const struct profile_session *session);
/* The function, its calls and time, what is wrong with its code and source, and the session's warnings. */
summary annotation_header(const struct annotation *annotation, const struct metric *metric);
void annotation_print(const struct annotation *annotation, const struct metric *metric,
                      const struct annotation_style *style, FILE *out);

/* A copy of a source line, with spaces that reach the same columns. */
char *annotation_without_tabs(const char *text);

/* The half of that for CSV and JSON. */
void annotation_print_data(const struct annotation *annotation, const struct metric *metric,
                           const struct annotation_style *style, FILE *out);
