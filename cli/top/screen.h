/* The state of top on a terminal. screen.c keeps it up to date, keys.c changes it and paint.c shows it. */
#pragma once

#include "cli/top/viewer.h"

#define SEARCH_MAX 256

struct screen_state {
    struct viewer *viewer;
    struct feed_frame latest, sum; /* as shown; the viewer's sum goes on while it is frozen */
    struct board board;
    bool shows_sum, shows_help, is_frozen, is_searching, wants_end;
    char search[SEARCH_MAX];
    uint32_t chosen;      /* the row that the cursor follows, or NO_ROW while it stays at the top */
    size_t cursor, first; /* lines of the board: the selected one, and the first in view */
    size_t page;          /* how many are in view */
    VEC(char *) notes;
    char *message; /* or NULL */
    uint64_t message_until_ns;
};

/* Makes the board anew, and finds the cursor in it. */
void screen_arrange(struct screen_state *state);
void screen_say(struct screen_state *state, const char *text);
void screen_paint(struct screen_state *state);
/* Acts on all keys that have been typed. */
void screen_read_keys(struct screen_state *state);
