/* A frame of the feed as top shows it: figures for each function, in order. */
#pragma once

#include "report/text/units.h"
#include "tracer/feed.h"

enum heading {
    HEADING_SHARE,
    HEADING_RATE,
    HEADING_PER_CALL,
    HEADING_ERROR,
    HEADING_OVERHEAD,
    HEADING_FUNCTION,
    HEADING_MODULE,
    HEADINGS,
};

#define FIGURES HEADING_FUNCTION
#define NO_ROW UINT32_MAX
#define SORT_KEYS "share, calls, per-call, overhead, function or module"

struct board_order {
    enum heading by;
    bool is_reversed;
};

struct board_line {
    uint32_t index; /* of the row */
    const struct feed_row *row;
    double figures[FIGURES]; /* NAN where unknown. Without samples, the time per call is a bound */
};

struct board {
    const struct feed_frame *frame;
    VEC(struct board_line) lines;
    double self_ns, overhead_ns; /* of all rows; NAN if unknown */
    double calls;                /* of those that were counted */
    bool has_counts;
};

/* Lists the rows that were called, sampled or stopped, and `kept`. With a `search` that is not empty, it
 * lists those whose name or module holds that instead. */
void board_fill(struct board *board, const struct feed_frame *frame, struct board_order order,
                const char *search, uint32_t kept);
void board_free(struct board *board);

const char *heading_name(enum heading heading);
bool heading_parse(const char *key, enum heading *heading);
struct figure board_cell(const struct board_line *line, enum heading heading);
/* What the whole program did in the frame. */
char *board_summary(const struct board *board);

/* Makes `sum` cover `frame` too, which follows it. All zeroes is an empty sum. */
void frame_add(struct feed_frame *sum, const struct feed_frame *frame);
