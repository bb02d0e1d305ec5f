/* Fits a table to the terminal. Numbers are never cut. Room is won by narrowing the widest text, and by
 * leaving out optional columns before any text gets cramped. Where even that fails, each row is printed as a
 * list. */
#include "report/table/private.h"
#include "report/text/shorten.h"
#include "report/text/text.h"

#define GAP 2
#define ROOMY_TEXT 24    /* optional columns go before text is cut below this */
#define READABLE_TEXT 16 /* spare columns, before it is cut below this */
#define CRAMPED_TEXT 10  /* and text is never cut below this */
/* With no width to fit, one huge name would pad every row. Cells wider than this stick out instead. */
#define WIDEST_PADDING 80

struct slot {
    const struct column *column;
    size_t index;
    size_t width;
};

typedef VEC(struct slot) slot_vec;

static size_t natural_width(const struct table *table, size_t index, size_t ignored_above)
{
    size_t widest = text_width(table->columns.items[index].name);
    for (size_t i = index; i < table->shown.count; i += table->columns.count) {
        size_t width = text_width(table->shown.items[i]);
        if (width > widest && width <= ignored_above)
            widest = width;
    }
    return widest;
}

static size_t capped_width(const struct slot *slot, size_t cap)
{
    if (slot->column->optional)
        cap = cap * 2 / 3;
    if (!slot->column->has_text || slot->width <= cap)
        return slot->width;
    size_t heading = text_width(slot->column->name);
    return heading > cap ? heading : cap;
}

static size_t line_width(const slot_vec *slots, size_t cap)
{
    size_t total = 0;
    VEC_EACH (slot, slots)
        total += capped_width(slot, cap) + (slot == slots->items ? 0 : GAP);
    return total;
}

static bool fit_slots(slot_vec *slots, size_t room)
{
    for (size_t i = slots->count; i-- > 0 && line_width(slots, ROOMY_TEXT) > room;)
        if (slots->items[i].column->optional)
            VEC_REMOVE(slots, i);
    for (size_t i = slots->count; i-- > 0 && line_width(slots, READABLE_TEXT) > room;)
        if (slots->items[i].column->spare)
            VEC_REMOVE(slots, i);
    size_t cap = room;
    while (cap > CRAMPED_TEXT && line_width(slots, cap) > room)
        cap--;
    if (line_width(slots, cap) > room)
        return false;
    VEC_EACH (slot, slots)
        slot->width = capped_width(slot, cap);
    return true;
}

static char *shorten_cell(const char *text, enum column_style style, size_t width)
{
    if (style == COLUMN_NAME)
        return shorten_label(text, width);
    return style == COLUMN_PATH ? shorten_start(text, width) : shorten_end(text, width);
}

/* `cells` is NULL for the heading. Padding is held back until text follows it, so that no line ends in it. */
static void print_line(FILE *out, const slot_vec *slots, char *const *cells, bool cut)
{
    size_t owed = 0;
    VEC_EACH (slot, slots) {
        const char *whole = cells ? cells[slot->index] : slot->column->name;
        AUTO_FREE char *text = shorten_cell(whole, slot->column->style, cut ? slot->width : SIZE_MAX);
        size_t width = text_width(text);
        size_t padding = width < slot->width ? slot->width - width : 0;
        bool flush_left = slot->column->has_text;
        owed += flush_left ? 0 : padding;
        if (*text) {
            fprintf(out, "%*s%s", (int)owed, "", text);
            owed = 0;
        }
        owed += GAP + (flush_left ? padding : 0);
    }
    fputc('\n', out);
}

static void print_as_lists(const struct table *table)
{
    size_t widest = 0;
    VEC_EACH (column, &table->columns)
        if (text_width(column->name) > widest)
            widest = text_width(column->name);
    for (size_t i = 0; i < table->shown.count; i++) {
        size_t index = i % table->columns.count;
        const char *name = table->columns.items[index].name;
        fprintf(table->out, "%s%s%*s%s\n", i && !index ? "\n" : "", name,
                (int)(widest - text_width(name) + GAP), "", table->shown.items[i]);
    }
}

void layout_print(const struct table *table)
{
    size_t room = terminal_width(table->out);
    AUTO_VEC slot_vec slots = {0};
    for (size_t i = 0; i < table->columns.count; i++)
        VEC_PUSH(&slots, (struct slot){&table->columns.items[i], i,
                                       natural_width(table, i, room ? SIZE_MAX : WIDEST_PADDING)});
    if (room && !fit_slots(&slots, room) && table->shown.count) {
        print_as_lists(table);
        return;
    }
    bool bold = terminal_has_styles(table->out);
    fputs(bold ? STYLE_BOLD : "", table->out);
    print_line(table->out, &slots, NULL, false);
    fputs(bold ? STYLE_PLAIN : "", table->out);
    for (size_t i = 0; i < table->shown.count; i += table->columns.count)
        print_line(table->out, &slots, table->shown.items + i, room != 0);
}
