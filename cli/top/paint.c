#include "base/clock.h"
#include "cli/progress.h"
#include "cli/top/screen.h"
#include "report/text/shorten.h"
#include "report/text/text.h"

#include <curses.h>

#define GAP 2
#define MODULE_WIDTH 18

/* The lines around the rows go one by one as the terminal gets lower. */
enum least_height {
    FOR_HEADINGS = 2,
    FOR_SUMMARY = 4,
    FOR_STATUS = 6,
    FOR_TITLE = 8,
    FOR_KEYS = 10,
};

struct layout {
    int widths[HEADINGS]; /* 0: it is left out */
};

/* Columns come in this order, each if it leaves the function's name that much. */
static struct layout lay_out(enum heading sorted)
{
    static const struct {
        enum heading heading;
        int width, name_width;
    } wishes[] = {{HEADING_RATE, 8, 8},   {HEADING_SHARE, 6, 12},    {HEADING_PER_CALL, 10, 12},
                  {HEADING_ERROR, 5, 20}, {HEADING_OVERHEAD, 9, 30}, {HEADING_MODULE, MODULE_WIDTH, 32}};
    struct layout layout = {0};
    int left = COLS;
    for (int round = 0; round < 2; round++)
        for (size_t i = 0; i < COUNT_OF(wishes); i++) {
            int least = wishes[round ? i : 0].name_width;
            if ((wishes[i].heading == sorted) != round && left - wishes[i].width - GAP >= least) {
                layout.widths[wishes[i].heading] = wishes[i].width;
                left -= wishes[i].width + GAP;
            }
        }
    layout.widths[HEADING_FUNCTION] = left;
    return layout;
}

/* The text is harmless already. */
static void put(int y, int x, const char *text)
{
    AUTO_VEC VEC(wchar_t) wide = {0};
    for (size_t width = 0; *text;) {
        struct glyph glyph = text_next_glyph(&text);
        /* With nothing to combine with, it would change the cell before. */
        if ((width += glyph_width(glyph)))
            VEC_PUSH(&wide, (wchar_t)glyph.code);
    }
    if (wide.count)
        mvaddnwstr(y, x, wide.items, (int)wide.count);
}

static void put_cut(int y, int x, int width, const char *text, char *(*shorten)(const char *, size_t))
{
    if (width <= 0)
        return;
    AUTO_FREE char *harmless = text_harmless(text);
    AUTO_FREE char *cut = shorten(harmless, (size_t)width);
    put(y, x, cut);
}

static PRINTF_LIKE(3, 4) void put_line(int y, attr_t style, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = text_vformat(format, arguments);
    va_end(arguments);
    attr_set(style, 0, NULL);
    put_cut(y, 0, COLS, text, shorten_end);
}

static void put_cells(int y, attr_t style, const struct layout *layout, const char *const cells[HEADINGS])
{
    attr_set(style, 0, NULL);
    mvhline(y, 0, ' ' | style, COLS);
    int x = 0;
    for (enum heading heading = 0; heading < HEADINGS; heading++) {
        int width = layout->widths[heading];
        int spare = heading < FIGURES ? width - (int)text_width(cells[heading]) : 0;
        put_cut(y, x + (spare > 0 ? spare : 0), width, cells[heading],
                heading == HEADING_FUNCTION ? shorten_name : shorten_end);
        x += width ? width + GAP : 0;
    }
}

static void paint_headings(int y, const struct layout *layout, struct board_order order)
{
    const char *cells[HEADINGS];
    for (enum heading heading = 0; heading < HEADINGS; heading++)
        cells[heading] = heading_name(heading);
    bool descends = (order.by < FIGURES) != order.is_reversed;
    AUTO_FREE char *marked = text_format("%s%s", descends ? "↓" : "↑", cells[order.by]);
    cells[order.by] = marked;
    put_cells(y, A_BOLD | A_UNDERLINE, layout, cells);
}

static void paint_line(int y, const struct layout *layout, const struct board_line *line, bool is_selected)
{
    struct figure figures[FIGURES];
    const char *cells[HEADINGS] = {
        [HEADING_FUNCTION] = line->row->name, [HEADING_MODULE] = line->row->module};
    for (enum heading heading = 0; heading < FIGURES; heading++) {
        figures[heading] = board_cell(line, heading);
        cells[heading] = figures[heading].text;
    }
    put_cells(y, is_selected ? A_REVERSE : A_NORMAL, layout, cells);
}

static void scroll_to_cursor(struct screen_state *state)
{
    size_t count = state->board.lines.count;
    if (state->first + state->page > count)
        state->first = count > state->page ? count - state->page : 0;
    if (state->cursor < state->first)
        state->first = state->cursor;
    if (state->cursor >= state->first + state->page)
        state->first = state->cursor + 1 - state->page;
}

static void paint_rows(struct screen_state *state, const struct layout *layout, int top, int bottom)
{
    const struct board *board = &state->board;
    state->page = (size_t)(bottom - top);
    scroll_to_cursor(state);
    for (size_t i = state->first; i < board->lines.count && i < state->first + state->page; i++)
        paint_line(top + (int)(i - state->first), layout, &board->lines.items[i], i == state->cursor);
    if (board->frame->end_ns && !board->lines.count)
        put_line(top, A_NORMAL, "%s",
                 *state->search ? "No function of that name has run so far."
                                : "No function was called or sampled.");
}

static void paint_summary(const struct screen_state *state, int y)
{
    const struct board *board = &state->board;
    AUTO_FREE char *summary = board->frame->end_ns ? board_summary(board) : text_copy("measuring…");
    put_line(y, state->is_frozen ? A_BOLD : A_NORMAL, "%s%s  %s%s", state->is_frozen ? "PAUSED at " : "",
             progress_clock(board->frame->end_ns).text, state->shows_sum ? "average of the " : "", summary);
}

static void paint_status(const struct screen_state *state, int y)
{
    const struct feed_row *row =
        state->board.lines.count ? state->board.lines.items[state->cursor].row : NULL;
    if (state->is_searching)
        put_line(y, A_BOLD, "/%s_", state->search);
    else if (state->message && clock_now_ns() < state->message_until_ns)
        put_line(y, A_BOLD, "%s", state->message);
    else if (row && row->why_uncounted)
        put_line(y, A_NORMAL, "not counted: %s (%s in %s)", row->why_uncounted, row->name, row->module);
    else if (row)
        put_line(y, A_NORMAL, "%s in %s", row->name, row->module);
}

static void paint_keys(const struct screen_state *state, int y)
{
    if (state->is_searching)
        put_line(y, A_DIM, "Enter keep  Esc clear");
    else if (*state->search)
        put_line(y, A_DIM, "only '%s'  Esc all  q quit  ? help  s stop/resume counting", state->search);
    else
        put_line(y, A_DIM, "q quit  ? help  s stop/resume counting  / search  ←→ sort  p pause  a average");
}

static void paint_help(const struct screen_state *state)
{
    static const char *const help[] = {
        "↑ ↓ j k      select; also PgUp, PgDn, Home and End",
        "s            stop counting the selected function, or resume",
        "← → < >      sort by the next column; r reverses",
        "u c t o f m  sort by share, calls/s, self/call, overhead, function, module",
        "/            search in names and modules; Esc shows all again",
        "p Space      pause the display; counting goes on",
        "a z          show the average since the start; start it again",
        "q            quit, and put the program back as it was",
        "",
        "share        of the program's CPU time, in the function's own code",
        "calls/s      exact; - if it was not counted throughout the interval",
        "self/call    its own time per call; < is a bound, where it had no samples",
        "error        of share and self/call, from sampling, at 95% confidence",
        "overhead     time in the code that counts it, as a share of the program's",
        "",
    };
    int y = 0;
    put_line(y++, A_BOLD, "Any key goes back.");
    for (size_t i = 0; i < COUNT_OF(help); i++)
        put_line(y++, A_NORMAL, "%s", help[i]);
    VEC_EACH (note, &state->notes)
        put_line(y++, A_NORMAL, "note: %s", *note);
}

static void paint_board(struct screen_state *state)
{
    const struct viewer *viewer = state->viewer;
    struct layout layout = lay_out(viewer->order.by);
    int top = 0, bottom = LINES;
    if (LINES >= FOR_TITLE)
        put_line(top++, A_BOLD, "tripline top: process %d, %s", viewer->pid, viewer->command);
    if (LINES >= FOR_SUMMARY)
        paint_summary(state, top++);
    if (LINES >= FOR_HEADINGS)
        paint_headings(top++, &layout, viewer->order);
    if (LINES >= FOR_KEYS)
        paint_keys(state, --bottom);
    if (LINES >= FOR_STATUS || (state->is_searching && bottom - top > 1))
        paint_status(state, --bottom);
    paint_rows(state, &layout, top, bottom);
}

void screen_paint(struct screen_state *state)
{
    erase();
    if (state->shows_help)
        paint_help(state);
    else
        paint_board(state);
    refresh();
}
