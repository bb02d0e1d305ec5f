/* What passes between a recording and the thread that shows it live. Neither ever waits for the other: while
 * a frame lies untaken, the recording makes the next one's interval longer. */
#pragma once

#include "base/address.h"
#include "base/error.h"
#include "base/vec.h"

#include <stdbool.h>

struct feed;

struct feed_tally {
    int64_t calls;
    uint64_t samples;
    double self_ns, overhead_ns;
};

/* The texts live as long as the feed. */
struct feed_row {
    const char *name, *module;
    bool has_address;
    elf_addr address;
    bool was_paused, is_paused; /* in the interval; at its end */
    const char *why_uncounted;  /* NULL if it was counted throughout the interval */
    struct feed_tally tally;
};

typedef VEC(struct feed_row) feed_row_vec;

/* One interval. Each frame begins where the one before ended. */
struct feed_frame {
    uint64_t start_ns, end_ns; /* from the start of the window */
    feed_row_vec rows; /* every function that has been called or sampled so far, each at its index for good */
    uint64_t samples, lost_samples;
    double ns_per_sample; /* NAN without sampling */
    bool lacks_kernel;    /* only user mode is sampled */
};

struct feed_news {
    VEC(struct feed_frame) frames;
    VEC(char *) notes;
    char *answer; /* to the last wish, or NULL */
    bool has_ended;
};

/* The wish that is no row's index. */
#define FEED_QUIT UINT32_MAX

struct error *feed_create(struct feed **feed) MUST_CHECK;
void feed_free(struct feed *feed);

/* The recording's side. */
const char *feed_keep(struct feed *feed, const char *text);
bool feed_has_room(struct feed *feed);
/* Takes the rows over. */
void feed_put_frame(struct feed *feed, struct feed_frame frame);
void feed_put_note(struct feed *feed, const char *note);
void feed_answer(struct feed *feed, const char *format, ...) PRINTF_LIKE(2, 3);
void feed_end(struct feed *feed);
int feed_wish_fd(const struct feed *feed);
bool feed_take_wish(const struct feed *feed, uint32_t *wish);

/* The viewer's side. */
int feed_news_fd(const struct feed *feed);
struct feed_news feed_take_news(struct feed *feed);
void feed_news_free(struct feed_news *news);
/* A row's index, to have its counting stopped or resumed; or FEED_QUIT. */
void feed_wish(const struct feed *feed, uint32_t wish);
