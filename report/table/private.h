/* What the table's collector and its printers share. */
#pragma once

#include "base/vec.h"
#include "report/table/table.h"

enum cell_type {
    CELL_NULL,
    CELL_INT,
    CELL_REAL,
    CELL_TEXT,
};

struct cell {
    enum cell_type type;
    union {
        int64_t integer;
        double real;
        const char *text;
    };
};

struct column {
    char *name;
    enum column_style style;
    bool optional, spare;
    bool has_text; /* and so is flush left, and may be cut */
};

struct table {
    enum table_format format;
    FILE *out;
    bool on_terminal;
    VEC(struct column) columns;
    size_t cell_count; /* under these columns */
    bool has_rows;     /* under any */
    VEC(char *) shown; /* FORMAT_TABLE: the cells not printed yet, as harmless text */
};

void csv_print_header(const struct table *table);
void csv_print_cell(const struct table *table, size_t column, const struct cell *cell);
void json_print_cell(const struct table *table, size_t column, const struct cell *cell);
void json_print_end(const struct table *table);
/* Prints `shown`, under the columns' names. */
void layout_print(const struct table *table);
