#include "report/table/sheet.h"

#include "report/text/text.h"

#include <math.h>

struct sheet sheet_begin(enum table_format format, FILE *out)
{
    return (struct sheet){table_begin(format, out), format == FORMAT_TABLE, true};
}

/* Names the column if it is time for that. */
static bool wants_cell(struct sheet sheet, struct field field, enum column_style style)
{
    const char *name = sheet.for_people ? field.heading : field.key;
    if (name && sheet.naming)
        (field.optional ? table_add_optional_column : table_add_column)(sheet.table, name, style);
    return name && !sheet.naming;
}

void sheet_text(struct sheet sheet, struct field field, enum column_style style, const char *text)
{
    if (wants_cell(sheet, field, style))
        table_add_text(sheet.table, text);
}

void sheet_int(struct sheet sheet, struct field field, enum column_style style, bool known, int64_t value)
{
    if (!known)
        sheet_text(sheet, field, style, NULL);
    else if (wants_cell(sheet, field, style))
        table_add_int(sheet.table, value);
}

void sheet_real(struct sheet sheet, struct field field, figure_maker *show, double value)
{
    if (!wants_cell(sheet, field, COLUMN_FIGURE))
        return;
    if (!isfinite(value))
        table_add_null(sheet.table);
    else if (sheet.for_people)
        table_add_text(sheet.table, show(value).text);
    else
        table_add_real(sheet.table, value);
}

void sheet_whole(struct sheet sheet, struct field field, figure_maker *show, double value)
{
    if (sheet.for_people || !(fabs(value) < 9e18))
        sheet_real(sheet, field, show, value);
    else
        sheet_int(sheet, field, COLUMN_PLAIN, true, llround(value));
}

double known_if(bool known, double value)
{
    return known ? value : (double)NAN;
}

void sheet_print_rest(size_t rows, const char *noun, double share, FILE *out)
{
    AUTO_FREE char *with =
        share > 0 ? text_format(", with %s in all", units_share(share).text) : text_copy("");
    AUTO_FREE char *line = text_format("%s more %s%s%s; -n 0 shows all", units_count((int64_t)rows).text,
                                       noun, plural((int64_t)rows), with);
    if (rows)
        text_print_wrapped(out, "… ", line);
}

void sheet_print_key(const struct key_line *lines, size_t count, FILE *out)
{
    const char *gap = "\n";
    for (size_t i = 0; i < count; i++) {
        if (lines[i].used) {
            fputs(gap, out);
            gap = "";
            text_print_wrapped(out, lines[i].mark, lines[i].meaning);
        }
    }
}
