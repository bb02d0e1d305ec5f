#include "report/table/private.h"
#include "report/text/text.h"
#include "report/text/units.h"

#include <inttypes.h>
#include <unistd.h>

/* A longer table is laid out in parts of this many rows, so that memory stays bounded. */
#define ROWS_PER_PART 200000

bool table_parse_format(const char *text, enum table_format *format)
{
    static const char *const names[] = {
        [FORMAT_TABLE] = "table", [FORMAT_CSV] = "csv", [FORMAT_JSON] = "json"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (strcasecmp(text, names[i]) == 0) {
            *format = (enum table_format)i;
            return true;
        }
    }
    return false;
}

struct table *table_begin(enum table_format format, FILE *out)
{
    struct table *table = NEW(struct table);
    table->format = format;
    table->out = out;
    table->on_terminal = isatty(fileno(out));
    return table;
}

static bool has_column(const struct table *table, const char *name)
{
    VEC_EACH (column, &table->columns)
        if (strcmp(column->name, name) == 0)
            return true;
    return false;
}

void table_add_column(struct table *table, const char *name, enum column_style style)
{
    char *unique = table->format == FORMAT_TABLE ? text_harmless(name) : text_copy(name);
    /* A reader that goes by name would silently keep only one of two equal keys. */
    for (unsigned copy = 2; table->format != FORMAT_TABLE && has_column(table, unique); copy++) {
        free(unique);
        unique = text_format("%s:%u", name, copy);
    }
    VEC_PUSH(&table->columns, (struct column){.name = unique, .style = style});
}

void table_add_optional_column(struct table *table, const char *name, enum column_style style)
{
    table_add_column(table, name, style);
    table->columns.items[table->columns.count - 1].optional = true;
}

void table_add_spare_column(struct table *table, const char *name, enum column_style style)
{
    table_add_column(table, name, style);
    table->columns.items[table->columns.count - 1].spare = true;
}

static char *show_int(int64_t value, enum column_style style)
{
    switch (style) {
    case COLUMN_COUNT:
        return text_copy(units_count(value).text);
    case COLUMN_ADDRESS:
        return text_format("0x%" PRIx64, (uint64_t)value);
    case COLUMN_DURATION:
        return text_copy(units_duration((double)value).text);
    default:
        return text_format("%" PRId64, value);
    }
}

static char *show_cell(const struct cell *cell, enum column_style style)
{
    switch (cell->type) {
    case CELL_INT:
        return show_int(cell->integer, style);
    case CELL_REAL:
        return text_copy((style == COLUMN_DURATION ? units_duration : units_real)(cell->real).text);
    case CELL_TEXT:
        return text_harmless(cell->text);
    default:
        return text_copy("-");
    }
}

static void print_shown(struct table *table)
{
    layout_print(table);
    VEC_EACH (text, &table->shown)
        free(*text);
    VEC_FREE(&table->shown);
}

static void keep_cell(struct table *table, struct column *column, const struct cell *cell)
{
    if (table->shown.count == ROWS_PER_PART * table->columns.count) {
        print_shown(table);
        fputc('\n', table->out);
    }
    column->has_text |= cell->type == CELL_TEXT && column->style != COLUMN_FIGURE;
    VEC_PUSH(&table->shown, show_cell(cell, column->style));
}

static void add_cell(struct table *table, struct cell cell)
{
    size_t column = table->cell_count % table->columns.count;
    if (table->format == FORMAT_CSV && table->cell_count == 0)
        csv_print_header(table);
    if (table->format == FORMAT_CSV)
        csv_print_cell(table, column, &cell);
    else if (table->format == FORMAT_JSON)
        json_print_cell(table, column, &cell);
    else
        keep_cell(table, &table->columns.items[column], &cell);
    table->cell_count++;
    table->has_rows = true;
}

void table_add_null(struct table *table)
{
    add_cell(table, (struct cell){.type = CELL_NULL});
}

void table_add_int(struct table *table, int64_t value)
{
    add_cell(table, (struct cell){.type = CELL_INT, .integer = value});
}

void table_add_real(struct table *table, double value)
{
    add_cell(table, (struct cell){.type = CELL_REAL, .real = value});
}

void table_add_text(struct table *table, const char *text)
{
    add_cell(table, (struct cell){.type = text ? CELL_TEXT : CELL_NULL, .text = text});
}

static void end_part(struct table *table)
{
    if (table->format == FORMAT_TABLE && table->columns.count > 0)
        print_shown(table);
    else if (table->format == FORMAT_CSV && table->cell_count == 0)
        csv_print_header(table);
    VEC_EACH (column, &table->columns)
        free(column->name);
    VEC_FREE(&table->columns);
    table->cell_count = 0;
}

void table_start_over(struct table *table)
{
    bool needs_gap = table->columns.count > 0 && table->format != FORMAT_JSON;
    end_part(table);
    if (needs_gap)
        fputc('\n', table->out);
}

void table_end(struct table *table)
{
    end_part(table);
    if (table->format == FORMAT_JSON)
        json_print_end(table);
    free(table);
}
