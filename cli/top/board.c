#include "cli/top/board.h"

#include "base/clock.h"
#include "report/profile.h"

#include <math.h>

/* The last frame can be so short that the moment it takes to detach would distort its rates. */
#define SHORTEST_NS (20 * NS_PER_MS)
/* Times are given while fewer than one sample in this many is lost. */
#define SAMPLES_PER_LOSS 100

static const struct {
    const char *name, *key;
} headings[] = {
    [HEADING_SHARE] = {"share", "share"},           [HEADING_RATE] = {"calls/s", "calls"},
    [HEADING_PER_CALL] = {"self/call", "per-call"}, [HEADING_ERROR] = {"error", NULL},
    [HEADING_OVERHEAD] = {"overhead", "overhead"},  [HEADING_FUNCTION] = {"function", "function"},
    [HEADING_MODULE] = {"module", "module"},
};

const char *heading_name(enum heading heading)
{
    return headings[heading].name;
}

bool heading_parse(const char *key, enum heading *heading)
{
    for (*heading = 0; *heading < HEADINGS; ++*heading)
        if (headings[*heading].key &&
            (!strcmp(key, headings[*heading].key) || !strcmp(key, heading_name(*heading))))
            return true;
    return false;
}

static bool has_lost_too_many(const struct feed_frame *frame)
{
    return frame->lost_samples * SAMPLES_PER_LOSS > frame->samples;
}

static double length_ns(const struct feed_frame *frame)
{
    uint64_t ns = frame->end_ns - frame->start_ns;
    return ns >= SHORTEST_NS ? (double)ns : (double)NAN;
}

static void add_up(struct board *board)
{
    const struct feed_frame *frame = board->frame;
    board->self_ns = board->overhead_ns = isnan(frame->ns_per_sample) || has_lost_too_many(frame) ? NAN : 0;
    board->calls = 0;
    board->has_counts = false;
    VEC_EACH (row, &frame->rows) {
        board->self_ns += row->tally.self_ns;
        board->overhead_ns += row->tally.overhead_ns;
        board->calls += row->why_uncounted ? 0 : (double)row->tally.calls;
        board->has_counts |= !row->why_uncounted;
    }
}

static struct board_line line_of(const struct board *board, const struct feed_row *row)
{
    const struct feed_tally *tally = &row->tally;
    double calls = row->why_uncounted ? (double)NAN : (double)tally->calls;
    double self_ns = tally->samples ? tally->self_ns : measure_bound(board->frame->ns_per_sample);
    bool has_times = !isnan(board->self_ns);
    return (struct board_line){
        .index = (uint32_t)(row - board->frame->rows.items),
        .row = row,
        .figures = {
            [HEADING_SHARE] = has_times && !tally->samples ? 0 : tally->self_ns / board->self_ns,
            [HEADING_RATE] = calls * NS_PER_SECOND / length_ns(board->frame),
            [HEADING_PER_CALL] = has_times && calls > 0 ? self_ns / calls : (double)NAN,
            [HEADING_ERROR] =
                has_times ? measure_error((struct measure){.samples = (int64_t)tally->samples}) : (double)NAN,
            [HEADING_OVERHEAD] =
                has_times && tally->overhead_ns == 0 ? 0 : tally->overhead_ns / board->self_ns,
        }};
}

/* The largest first, then bounds, then what is unknown. */
static int compare_figures(const struct board_line *a, const struct board_line *b, struct board_order order)
{
    double first = a->figures[order.by], second = b->figures[order.by];
    if (isnan(first) || isnan(second))
        return COMPARE(!!isnan(first), !!isnan(second));
    if (order.by == HEADING_PER_CALL && !a->row->tally.samples != !b->row->tally.samples)
        return a->row->tally.samples ? -1 : 1;
    return order.is_reversed ? COMPARE(first, second) : COMPARE(second, first);
}

static int compare_texts(const struct board_line *a, const struct board_line *b, enum heading by)
{
    return by == HEADING_MODULE ? strcasecmp(a->row->module, b->row->module)
                                : strcasecmp(a->row->name, b->row->name);
}

static int compare_lines(const void *left, const void *right, void *context)
{
    const struct board_line *a = left, *b = right;
    const struct board_order *order = context;
    int result = COMPARE(b->row->was_paused, a->row->was_paused);
    if (!result && order->by < FIGURES)
        result = compare_figures(a, b, *order);
    else if (!result)
        result = order->is_reversed ? compare_texts(b, a, order->by) : compare_texts(a, b, order->by);
    if (!result)
        result = compare_figures(a, b, (struct board_order){.by = HEADING_SHARE});
    if (!result)
        result = compare_figures(a, b, (struct board_order){.by = HEADING_RATE});
    return result ? result : COMPARE(a->index, b->index);
}

static bool is_listed(const struct feed_row *row, const char *search, bool is_kept)
{
    if (*search)
        return strcasestr(row->name, search) || strcasestr(row->module, search);
    return row->tally.calls || row->tally.samples || row->tally.overhead_ns > 0 || row->was_paused || is_kept;
}

void board_fill(struct board *board, const struct feed_frame *frame, struct board_order order,
                const char *search, uint32_t kept)
{
    board->frame = frame;
    board->lines.count = 0;
    add_up(board);
    VEC_EACH (row, &frame->rows)
        if (is_listed(row, search, row - frame->rows.items == kept))
            VEC_PUSH(&board->lines, line_of(board, row));
    if (board->lines.count)
        qsort_r(board->lines.items, board->lines.count, sizeof *board->lines.items, compare_lines, &order);
}

void board_free(struct board *board)
{
    VEC_FREE(&board->lines);
}

static struct figure show_bound(double ns)
{
    struct figure figure;
    snprintf(figure.text, sizeof figure.text, "<%.40s", units_roughly(ns, units_duration).text);
    return figure;
}

struct figure board_cell(const struct board_line *line, enum heading heading)
{
    double value = line->figures[heading];
    if (heading == HEADING_ERROR)
        return units_error(value);
    if (heading == HEADING_RATE && line->row->is_paused)
        return (struct figure){"stopped"};
    if (!isfinite(value))
        return (struct figure){"-"};
    if (heading == HEADING_RATE)
        return units_amount(value);
    if (heading == HEADING_PER_CALL)
        return line->row->tally.samples ? units_duration(value) : show_bound(value);
    return value > 0 ? units_share(value) : (struct figure){""};
}

static char *describe_time(const struct board *board)
{
    const struct feed_frame *frame = board->frame;
    double cpu = (board->self_ns + board->overhead_ns) / length_ns(frame);
    if (has_lost_too_many(frame))
        return text_format(", no times, as %s samples were lost",
                           units_count((int64_t)frame->lost_samples).text);
    if (isnan(cpu))
        return text_copy("");
    const char *mode = frame->lacks_kernel ? " in user mode" : "";
    if (!board->has_counts || board->self_ns == 0)
        return text_format(", %s of a CPU%s", units_share(cpu).text, mode);
    return text_format(", %s of a CPU%s, overhead %s", units_share(cpu).text, mode,
                       units_share(board->overhead_ns / board->self_ns).text);
}

char *board_summary(const struct board *board)
{
    const struct feed_frame *frame = board->frame;
    double rate = board->calls * NS_PER_SECOND / length_ns(frame);
    AUTO_FREE char *calls = text_format(", %s calls/s", units_amount(rate).text);
    AUTO_FREE char *time = describe_time(board);
    return text_format("last %s%s%s", units_duration((double)(frame->end_ns - frame->start_ns)).text,
                       board->has_counts && !isnan(rate) ? calls : "", time);
}

static void row_add(struct feed_row *sum, const struct feed_row *row)
{
    sum->is_paused = row->is_paused;
    sum->was_paused |= row->was_paused;
    if (row->why_uncounted)
        sum->why_uncounted = row->why_uncounted;
    sum->tally.calls += row->tally.calls;
    sum->tally.samples += row->tally.samples;
    sum->tally.self_ns += row->tally.self_ns;
    sum->tally.overhead_ns += row->tally.overhead_ns;
}

void frame_add(struct feed_frame *sum, const struct feed_frame *frame)
{
    if (!sum->end_ns)
        sum->start_ns = frame->start_ns;
    sum->end_ns = frame->end_ns;
    sum->ns_per_sample =
        sum->samples
            ? (sum->ns_per_sample * (double)sum->samples + frame->ns_per_sample * (double)frame->samples) /
                  (double)(sum->samples + frame->samples)
            : frame->ns_per_sample;
    sum->samples += frame->samples;
    sum->lost_samples += frame->lost_samples;
    sum->lacks_kernel = frame->lacks_kernel;
    for (size_t i = 0; i < frame->rows.count; i++) {
        if (i < sum->rows.count)
            row_add(&sum->rows.items[i], &frame->rows.items[i]);
        else
            VEC_PUSH(&sum->rows, frame->rows.items[i]);
    }
}
