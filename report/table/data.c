/* Tables for programs: CSV, quoted as in RFC 4180, and JSON. Both are valid UTF-8 whatever the cells hold. */
#include "report/table/private.h"
#include "report/text/text.h"

#include <inttypes.h>
#include <math.h>

/* The shortest text that reads back as the same number, and as a real one. */
static void print_real(FILE *out, double value)
{
    if (isinf(value)) {
        fputs(value < 0 ? "-1e999" : "1e999", out);
        return;
    }
    char text[32];
    for (int digits = 15; digits <= 17; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, value);
        if (strtod(text, NULL) == value)
            break;
    }
    fprintf(out, "%s%s", text, strpbrk(text, ".e") ? "" : ".0");
}

static void print_number(FILE *out, const struct cell *cell, const char *null)
{
    if (cell->type == CELL_INT)
        fprintf(out, "%" PRId64, cell->integer);
    else if (cell->type == CELL_REAL && !isnan(cell->real))
        print_real(out, cell->real);
    else
        fputs(null, out);
}

static void print_glyph(FILE *out, struct glyph glyph)
{
    if (glyph.valid)
        fwrite_unlocked(glyph.bytes, 1, glyph.size, out);
    else
        fputs("\uFFFD", out);
}

/* Whether a spreadsheet would compute it. */
static bool is_formula(const char *text)
{
    return *text && strchr("=+-@\t\r", *text) && text[1 + strspn(text + 1, "0123456789.")];
}

static void csv_print_text(const struct table *table, const char *raw)
{
    /* CSV has no escapes, so control characters can be kept only where no terminal will obey them. */
    AUTO_FREE char *harmless = table->on_terminal ? text_harmless(raw) : NULL;
    const char *text = harmless ? harmless : raw;
    const char *quote = !*text || strpbrk(text, ",\"\r\n") ? "\"" : "";
    fputs(quote, table->out);
    fputs(is_formula(text) ? "'" : "", table->out);
    while (*text) {
        struct glyph glyph = text_next_glyph(&text);
        if (glyph.code == '"')
            fputc('"', table->out);
        print_glyph(table->out, glyph);
    }
    fputs(quote, table->out);
}

void csv_print_cell(const struct table *table, size_t column, const struct cell *cell)
{
    /* Readers skip an empty line, which is what a lone null would be. */
    if (cell->type == CELL_TEXT)
        csv_print_text(table, cell->text);
    else
        print_number(table->out, cell, table->columns.count == 1 ? "\"\"" : "");
    fputc(column + 1 == table->columns.count ? '\n' : ',', table->out);
}

void csv_print_header(const struct table *table)
{
    for (size_t i = 0; i < table->columns.count; i++)
        csv_print_cell(table, i, &(struct cell){.type = CELL_TEXT, .text = table->columns.items[i].name});
}

static void json_print_text(FILE *out, const char *text)
{
    fputc('"', out);
    while (*text) {
        struct glyph glyph = text_next_glyph(&text);
        if (glyph.code == '"' || glyph.code == '\\')
            fprintf(out, "\\%c", (char)glyph.code);
        else if (glyph.valid && glyph_is_control(glyph))
            fprintf(out, "\\u%04" PRIx32, glyph.code);
        else
            print_glyph(out, glyph);
    }
    fputc('"', out);
}

void json_print_cell(const struct table *table, size_t column, const struct cell *cell)
{
    fputs(!table->has_rows ? "[\n  {" : column == 0 ? ",\n  {" : ", ", table->out);
    json_print_text(table->out, table->columns.items[column].name);
    fputs(": ", table->out);
    if (cell->type == CELL_TEXT)
        json_print_text(table->out, cell->text);
    else
        print_number(table->out, cell, "null");
    if (column + 1 == table->columns.count)
        fputc('}', table->out);
}

void json_print_end(const struct table *table)
{
    fputs(table->has_rows ? "\n]\n" : "[]\n", table->out);
}
