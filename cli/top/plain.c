/* top as text that goes by: a table for each interval, or all intervals as one of CSV or JSON. */
#include "cli/cli.h"
#include "cli/progress.h"
#include "cli/top/viewer.h"

#include <errno.h>
#include <math.h>
#include <poll.h>
#include <unistd.h>

static void fill(struct board *board, const struct viewer *viewer, const struct feed_frame *frame)
{
    board_fill(board, frame, viewer->order, "", NO_ROW);
    if (viewer->rows && board->lines.count > viewer->rows)
        board->lines.count = viewer->rows;
}

static void print_lines(const struct board *board)
{
    struct table *table = table_begin(FORMAT_TABLE, stdout);
    for (enum heading heading = 0; heading < FIGURES; heading++)
        (heading < HEADING_ERROR ? table_add_column : table_add_spare_column)(table, heading_name(heading),
                                                                              COLUMN_FIGURE);
    table_add_column(table, heading_name(HEADING_FUNCTION), COLUMN_NAME);
    table_add_optional_column(table, heading_name(HEADING_MODULE), COLUMN_PLAIN);
    VEC_EACH (line, &board->lines) {
        for (enum heading heading = 0; heading < FIGURES; heading++)
            table_add_text(table, board_cell(line, heading).text);
        table_add_text(table, line->row->name);
        table_add_text(table, line->row->module);
    }
    table_end(table);
}

void plain_print(const struct viewer *viewer, const struct feed_frame *frame)
{
    CLEANUP(board_free) struct board board = {0};
    fill(&board, viewer, frame);
    AUTO_FREE char *summary = board_summary(&board);
    printf("%s  %s\n", progress_clock(frame->end_ns).text, summary);
    if (board.lines.count)
        print_lines(&board);
    else
        puts("No function was called or sampled.");
    putchar('\n');
}

static struct table *begin_data(enum table_format format)
{
    static const char *const names[] = {"time_ns",      "interval_ns", "function",         "module",
                                        "address",      "calls",       "calls_per_second", "samples",
                                        "share",        "self_ns",     "self_ns_per_call", "overhead_ns",
                                        "why_uncounted"};
    struct table *table = table_begin(format, stdout);
    for (size_t i = 0; i < COUNT_OF(names); i++)
        table_add_column(table, names[i], COLUMN_PLAIN);
    return table;
}

static void add_int_if(struct table *table, bool is_known, int64_t value)
{
    if (is_known)
        table_add_int(table, value);
    else
        table_add_null(table);
}

static void add_line(struct table *table, const struct board *board, const struct board_line *line)
{
    const struct feed_row *row = line->row;
    bool has_times = !isnan(board->self_ns);
    table_add_int(table, (int64_t)board->frame->end_ns);
    table_add_int(table, (int64_t)(board->frame->end_ns - board->frame->start_ns));
    table_add_text(table, row->name);
    table_add_text(table, row->module);
    add_int_if(table, row->has_address, (int64_t)row->address.value);
    add_int_if(table, !row->why_uncounted, row->tally.calls);
    table_add_real(table, line->figures[HEADING_RATE]);
    add_int_if(table, !isnan(board->frame->ns_per_sample), (int64_t)row->tally.samples);
    table_add_real(table, line->figures[HEADING_SHARE]);
    add_int_if(table, has_times, llround(row->tally.self_ns));
    table_add_real(table, row->tally.samples ? line->figures[HEADING_PER_CALL] : (double)NAN);
    add_int_if(table, has_times, llround(row->tally.overhead_ns));
    table_add_text(table, row->why_uncounted);
}

static void add_frame(struct table *table, const struct viewer *viewer, const struct feed_frame *frame)
{
    CLEANUP(board_free) struct board board = {0};
    fill(&board, viewer, frame);
    VEC_EACH (line, &board.lines)
        add_line(table, &board, line);
}

static bool flush(struct viewer *viewer)
{
    if (!viewer->write_error && (fflush(stdout) != 0 || ferror(stdout)))
        viewer->write_error = errno;
    return !viewer->write_error;
}

/* False if the reader has gone. */
static bool wait_for_news(const struct viewer *viewer)
{
    struct pollfd fds[] = {{.fd = feed_news_fd(viewer->feed), .events = POLLIN}, {.fd = STDOUT_FILENO}};
    poll(fds, COUNT_OF(fds), -1);
    return !fds[1].revents;
}

/* False once it has shown enough. */
static bool show_news(struct viewer *viewer, struct table *data, uint64_t *shown)
{
    CLEANUP(feed_news_free) struct feed_news news = feed_take_news(viewer->feed);
    VEC_EACH (note, &news.notes)
        if (!viewer->quiet)
            cli_say("%s", *note);
    VEC_EACH (frame, &news.frames) {
        if (data)
            add_frame(data, viewer, frame);
        else
            plain_print(viewer, frame);
        if (!flush(viewer) || ++*shown == viewer->refreshes)
            return false;
    }
    return !news.has_ended;
}

void *plain_run(void *context)
{
    struct viewer *viewer = context;
    if (!viewer->quiet)
        cli_say("watching process %d (%.60s); Ctrl-C ends it", viewer->pid, viewer->command);
    struct table *data = viewer->format == FORMAT_TABLE ? NULL : begin_data(viewer->format);
    for (uint64_t shown = 0; wait_for_news(viewer) && show_news(viewer, data, &shown);)
        continue;
    feed_wish(viewer->feed, FEED_QUIT);
    if (data)
        table_end(data);
    flush(viewer);
    return NULL;
}
