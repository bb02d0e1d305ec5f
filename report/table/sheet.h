/* Lets one function describe a row, for people and for programs. It is called once to name the columns and
 * then once for each row, so that names and cells cannot fall out of step. */
#pragma once

#include "report/table/table.h"
#include "report/text/units.h"

struct sheet {
    struct table *table;
    bool for_people;
    bool naming;
};

struct field {
    const char *heading; /* in a table; NULL leaves it out there */
    const char *key;     /* the same, in CSV and JSON */
    bool optional;       /* as for table_add_optional_column() */
};

#define FIELD(heading, key) ((struct field){heading, key, false})
#define OPTIONAL_FIELD(heading, key) ((struct field){heading, key, true})
#define TABLE_FIELD(heading) FIELD(heading, NULL)
#define DATA_FIELD(key) FIELD(NULL, key)

typedef struct figure figure_maker(double value);

/* It starts out naming. End it with table_end(). */
struct sheet sheet_begin(enum table_format format, FILE *out);

/* NULL is unknown. */
void sheet_text(struct sheet sheet, struct field field, enum column_style style, const char *text);
void sheet_int(struct sheet sheet, struct field field, enum column_style style, bool known, int64_t value);
/* What is not finite is unknown. */
void sheet_real(struct sheet sheet, struct field field, figure_maker *show, double value);
/* The same, but programs get it rounded. */
void sheet_whole(struct sheet sheet, struct field field, figure_maker *show, double value);

double known_if(bool known, double value);

/* A `most` of 0 is all. */
static inline size_t rows_shown(size_t count, size_t most)
{
    return most && most < count ? most : count;
}

/* Says how many rows a table left out, if any, and their share, if that is more than 0. */
void sheet_print_rest(size_t rows, const char *noun, double share, FILE *out);

#define UNCALLED_MEANING \
    "it ran, but was in progress when the recording began, or was entered only by a jump into its middle"

/* A line of the key under a table. */
struct key_line {
    bool used;
    const char *mark, *meaning;
};

void sheet_print_key(const struct key_line *lines, size_t count, FILE *out);
