/* The thread of top that shows the feed. It alone may block on the terminal or on a reader. */
#pragma once

#include "cli/top/board.h"
#include "cli/top/terminal.h"
#include "report/table/table.h"

#include <signal.h>

#define DEFAULT_ROWS 20

struct viewer {
    struct feed *feed;
    struct terminal terminal; /* for the screen */
    sigset_t signals;         /* likewise */
    pid_t pid;
    char *command;
    struct board_order order;
    uint64_t refreshes; /* or 0 */
    uint64_t rows;      /* of plain text; 0 for all */
    enum table_format format;
    bool quiet;
    /* What it leaves. */
    int write_error;       /* an errno value, or 0 */
    struct feed_frame sum; /* the sum of the screen's frames */
};

/* Each takes a viewer, and runs until the feed ends, or until it has wished for that. */
void *plain_run(void *context);
void *screen_run(void *context);
/* Before that, in the main thread: blocks the signals that the screen will take. */
void screen_claim_signals(sigset_t *signals);

/* One frame, as a table for people. */
void plain_print(const struct viewer *viewer, const struct feed_frame *frame);
