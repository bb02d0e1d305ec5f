#include "report/annotation/rows.h"

#include "report/text/shorten.h"
#include "report/text/text.h"

#define GAP 2
#define WIDEST_WHERE 28
#define NARROWEST_TEXT 20
#define HOT_SHARE 0.05
#define STYLE_HOT "\033[31m"
#define STYLE_FAINT "\033[2m"

enum figure_column {
    FIGURE_SHARE,
    FIGURE_SAMPLES,
    FIGURE_INLINED,
    FIGURE_CALLEES,
    FIGURE_CALLS,
    FIGURE_COUNT,
    FIGURE_COLUMNS,
};

struct figures {
    struct figure of[FIGURE_COLUMNS];
};

struct layout {
    FILE *out;
    size_t widths[FIGURE_COLUMNS]; /* 0 leaves it out */
    size_t where, room;            /* a room of 0 is no limit */
    bool has_styles;
};

static const struct figures headings = {
    {{"share"}, {"samples"}, {"inlined"}, {"in callees"}, {"calls"}, {"count"}}};

static struct figure count_or_blank(int64_t count)
{
    return count ? units_count(count) : (struct figure){""};
}

static struct figures figures_of(const struct annotation_row *row, double whole)
{
    struct figures figures = {{[FIGURE_SAMPLES] = count_or_blank(row->weight.self.count),
                               [FIGURE_INLINED] = count_or_blank(row->inlined),
                               [FIGURE_CALLEES] = count_or_blank(row->weight.callees.count)}};
    if (row->weight.self.count && whole > 0)
        figures.of[FIGURE_SHARE] = units_share(row->weight.self.amount / whole);
    if (row->has_calls)
        snprintf(figures.of[FIGURE_CALLS].text, sizeof(struct figure), "%s%.40s",
                 row->calls_are_lower_bound ? "≥" : "", units_count(row->calls).text);
    if (row->count.is_known)
        figures.of[FIGURE_COUNT] = row->never_ran ? (struct figure){"never"} : units_count(row->count.value);
    return figures;
}

static void widen(size_t *width, const char *text)
{
    if (text_width(text) > *width)
        *width = text_width(text);
}

static struct layout measure(const annotation_row_vec *rows, double whole, const char *where_heading,
                             FILE *out)
{
    struct layout layout = {.out = out, .room = terminal_width(out), .has_styles = terminal_has_styles(out)};
    widen(&layout.where, where_heading);
    VEC_EACH (row, rows) {
        struct figures figures = figures_of(row, whole);
        for (size_t i = 0; i < FIGURE_COLUMNS; i++)
            widen(&layout.widths[i], figures.of[i].text);
        widen(&layout.where, row->where);
    }
    for (size_t i = 0; i < FIGURE_COLUMNS; i++)
        if (layout.widths[i])
            widen(&layout.widths[i], headings.of[i].text);
    size_t widest = layout.room / 4 < WIDEST_WHERE ? layout.room / 4 : WIDEST_WHERE;
    if (layout.room && layout.where > widest)
        layout.where = widest > NARROWEST_TEXT ? widest : NARROWEST_TEXT;
    return layout;
}

static void print_row(const struct layout *layout, const char *style, const struct figures *figures,
                      const char *raw_where, const char *raw_text)
{
    AUTO_FREE char *line = text_copy("");
    for (size_t i = 0; i < FIGURE_COLUMNS; i++) {
        const char *figure = figures->of[i].text;
        if (layout->widths[i])
            text_append(&line, "%*s%s%*s", (int)(layout->widths[i] - text_width(figure)), "", figure, GAP,
                        "");
    }
    AUTO_FREE char *whole_where = text_harmless(raw_where), *whole_text = text_harmless(raw_text);
    AUTO_FREE char *where = shorten_start(whole_where, layout->room ? layout->where : SIZE_MAX);
    size_t used = text_width(line) + layout->where + GAP, width = text_width(where);
    size_t room = layout->room > used + NARROWEST_TEXT ? layout->room - used : NARROWEST_TEXT;
    AUTO_FREE char *text = shorten_end(whole_text, layout->room ? room : SIZE_MAX);
    AUTO_FREE char *all = text_format(
        "%s%s%*s%s", line, where, (int)(width < layout->where ? layout->where - width : 0) + GAP, "", text);
    size_t length = strlen(all);
    while (length && all[length - 1] == ' ')
        length--;
    bool is_styled = layout->has_styles && *style;
    fprintf(layout->out, "%s%.*s%s\n", is_styled ? style : "", (int)length, all,
            is_styled ? STYLE_PLAIN : "");
}

static const char *style_of(const struct annotation_row *row, double whole)
{
    bool is_hot = row->weight.self.count && row->weight.self.amount >= HOT_SHARE * whole;
    if (row->kind == ROW_SOURCE)
        return is_hot ? STYLE_BOLD STYLE_HOT : STYLE_BOLD;
    if (row->kind == ROW_ASIDE)
        return STYLE_FAINT;
    return is_hot ? STYLE_HOT : "";
}

void annotation_rows_print(const annotation_row_vec *rows, double whole, const char *where_heading,
                           const char *text_heading, FILE *out)
{
    struct layout layout = measure(rows, whole, where_heading, out);
    print_row(&layout, STYLE_BOLD, &headings, where_heading, text_heading);
    VEC_EACH (row, rows) {
        struct figures figures = figures_of(row, whole);
        print_row(&layout, style_of(row, whole), &figures, row->where, row->text);
    }
}

void annotation_rows_free(annotation_row_vec *rows)
{
    VEC_EACH (row, rows) {
        free(row->where);
        free(row->text);
    }
    VEC_FREE(rows);
}
