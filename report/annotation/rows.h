/* The rows of an annotation as people read it. They are not a `struct table`, which has no place for the
 * indentation, colour and mixed kinds of row that make a listing readable. */
#pragma once

#include "report/annotation/annotation.h"

enum row_kind {
    ROW_SOURCE,
    ROW_PLAIN,
    ROW_ASIDE, /* a fold, a callee or a heading */
};

struct annotation_row {
    enum row_kind kind;
    struct annotated_weight weight;
    int64_t inlined; /* samples */
    bool has_calls, calls_are_lower_bound;
    int64_t calls;
    struct exact_count count;
    bool never_ran;
    char *where, *text; /* any bytes; the row owns them */
};

typedef VEC(struct annotation_row) annotation_row_vec;

#define AUTO_ANNOTATION_ROWS CLEANUP(annotation_rows_free)

/* `whole` is the amount that shares are of. A column without a figure is left out. */
void annotation_rows_print(const annotation_row_vec *rows, double whole, const char *where_heading,
                           const char *text_heading, FILE *out);
void annotation_rows_free(annotation_row_vec *rows);
