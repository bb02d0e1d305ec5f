#include "cli/top/screen.h"

#include <curses.h>
#include <limits.h>
#include <wchar.h>
#include <wctype.h>

#define CONTROL(letter) ((letter) - 'A' + 1)
#define ESCAPE 0x1b
#define DELETE 0x7f

static void move_cursor(struct screen_state *state, ptrdiff_t by)
{
    ptrdiff_t last = (ptrdiff_t)state->board.lines.count - 1, wanted = (ptrdiff_t)state->cursor + by;
    if (last >= 0)
        state->chosen = state->board.lines.items[wanted < 0 ? 0 : wanted > last ? last : wanted].index;
}

static void sort_by(struct screen_state *state, enum heading heading)
{
    state->viewer->order = (struct board_order){.by = heading};
    state->chosen = NO_ROW;
}

static void step_sort(struct screen_state *state, unsigned step)
{
    enum heading heading = (state->viewer->order.by + step) % HEADINGS;
    sort_by(state, heading == HEADING_ERROR ? (heading + step) % HEADINGS : heading);
}

static void toggle_counting(struct screen_state *state)
{
    move_cursor(state, 0);
    if (state->board.lines.count)
        feed_wish(state->viewer->feed, state->chosen);
}

static void start_sum_again(struct screen_state *state)
{
    VEC_FREE(&state->viewer->sum.rows);
    state->viewer->sum = (struct feed_frame){0};
    state->shows_sum = true;
    state->is_frozen = false;
    screen_say(state, "the average starts again");
}

static void erase_glyph(char *text)
{
    size_t length = strlen(text);
    while (length && (text[--length] & 0xc0) == 0x80)
        continue;
    text[length] = '\0';
}

static void type_into_search(struct screen_state *state, wint_t key)
{
    char bytes[MB_LEN_MAX + 1] = "";
    size_t length = strlen(state->search);
    if (key == '\n' || key == '\r' || key == ESCAPE)
        state->is_searching = false;
    if (key == ESCAPE || key == CONTROL('U'))
        *state->search = '\0';
    else if (key == DELETE || key == '\b')
        erase_glyph(state->search);
    else if (iswprint(key) && wcrtomb(bytes, (wchar_t)key, &(mbstate_t){0}) < SEARCH_MAX - length)
        memcpy(state->search + length, bytes, strlen(bytes) + 1);
}

static void take_special(struct screen_state *state, wint_t key)
{
    ptrdiff_t page = (ptrdiff_t)state->page;
    switch (key) {
    case KEY_UP:
    case KEY_DOWN:
        move_cursor(state, key == KEY_UP ? -1 : 1);
        break;
    case KEY_PPAGE:
    case KEY_NPAGE:
        move_cursor(state, key == KEY_PPAGE ? -page : page);
        break;
    case KEY_HOME:
        state->chosen = NO_ROW;
        break;
    case KEY_END:
        move_cursor(state, (ptrdiff_t)state->board.lines.count);
        break;
    case KEY_LEFT:
    case KEY_RIGHT:
        step_sort(state, key == KEY_LEFT ? HEADINGS - 1 : 1);
        break;
    case KEY_BACKSPACE:
    case KEY_ENTER:
        if (state->is_searching)
            type_into_search(state, key == KEY_ENTER ? '\n' : '\b');
        break;
    default:
        break;
    }
}

static void take_alias(struct screen_state *state, wint_t key)
{
    static const wint_t specials[][2] = {{'k', KEY_UP},  {'j', KEY_DOWN}, {'g', KEY_HOME},
                                         {'G', KEY_END}, {'<', KEY_LEFT}, {'>', KEY_RIGHT}};
    static const char sorts[HEADINGS] = {
        [HEADING_SHARE] = 'u',    [HEADING_RATE] = 'c',     [HEADING_PER_CALL] = 't',
        [HEADING_OVERHEAD] = 'o', [HEADING_FUNCTION] = 'f', [HEADING_MODULE] = 'm'};
    for (size_t i = 0; i < COUNT_OF(specials); i++)
        if (key == specials[i][0])
            take_special(state, specials[i][1]);
    for (enum heading heading = 0; heading < HEADINGS; heading++)
        if (key && key == (wint_t)sorts[heading])
            sort_by(state, heading);
}

static void take_character(struct screen_state *state, wint_t key)
{
    switch (key) {
    case 'q':
        state->wants_end = true;
        break;
    case 's':
        toggle_counting(state);
        break;
    case ' ':
    case 'p':
        state->is_frozen = !state->is_frozen;
        break;
    case '/':
    case ESCAPE:
        state->is_searching = key == '/';
        *state->search = '\0';
        state->chosen = NO_ROW;
        break;
    case 'r':
        state->viewer->order.is_reversed = !state->viewer->order.is_reversed;
        state->chosen = NO_ROW;
        break;
    case 'a':
        state->shows_sum = !state->shows_sum;
        break;
    case 'z':
        start_sum_again(state);
        break;
    case '?':
    case 'h':
        state->shows_help = true;
        break;
    case CONTROL('L'):
        terminal_measure();
        break;
    default:
        take_alias(state, key);
    }
}

void screen_read_keys(struct screen_state *state)
{
    wint_t key = 0;
    for (int kind; !state->wants_end && (kind = get_wch(&key)) != ERR;) {
        if (kind == KEY_CODE_YES && key == KEY_RESIZE)
            continue;
        free(TAKE(state->message));
        if (state->shows_help)
            state->shows_help = false;
        else if (kind == KEY_CODE_YES)
            take_special(state, key);
        else if (state->is_searching)
            type_into_search(state, key);
        else
            take_character(state, key);
        screen_arrange(state);
    }
}
