/* Rows of typed cells, printed as a table for people or as CSV or JSON for programs.
 *
 * Add the columns, then the cells from left to right, row after row, then call table_end(). CSV and JSON are
 * written as the cells come, with raw numbers and whole names; a column's style affects only FORMAT_TABLE. */
#pragma once

#include "base/alloc.h"

#include <stdbool.h>
#include <stdint.h>

enum table_format {
    FORMAT_TABLE,
    FORMAT_CSV,
    FORMAT_JSON,
};

enum column_style {
    COLUMN_PLAIN,    /* numbers as they are; text loses its end when room is short */
    COLUMN_NAME,     /* a function: loses its parameters and template arguments first */
    COLUMN_PATH,     /* loses its start */
    COLUMN_COUNT,    /* 1,234,567 */
    COLUMN_ADDRESS,  /* 0x1a2b */
    COLUMN_DURATION, /* nanoseconds, shown as 1.23 ms */
    COLUMN_FIGURE,   /* text that stands for a number: flush right, and never cut */
};

struct table;

#define TABLE_FORMATS "table, csv or json"

bool table_parse_format(const char *text, enum table_format *format);

struct table *table_begin(enum table_format format, FILE *out) __attribute__((returns_nonnull));
void table_add_column(struct table *table, const char *name, enum column_style style);
/* A column that is left out where it would crowd the others. The last such column goes first. */
void table_add_optional_column(struct table *table, const char *name, enum column_style style);
/* One that goes only after all of those, and only if text would otherwise be unreadable. */
void table_add_spare_column(struct table *table, const char *name, enum column_style style);

void table_add_null(struct table *table);
void table_add_int(struct table *table, int64_t value);
void table_add_real(struct table *table, double value);
/* Copies the text, which may be any bytes. NULL is a null cell. */
void table_add_text(struct table *table, const char *text);

/* Ends the rows so far and forgets the columns, to go on with others: after an empty line, or in the same
 * JSON array. Does nothing before the first column. */
void table_start_over(struct table *table);
/* Prints what is left, and frees the table. */
void table_end(struct table *table);
