/* Sums calls and samples by function, one interval at a time, for a feed. Without one it does nothing. */
#pragma once

#include "tracer/feed.h"
#include "tracer/front/catalog.h"

struct live_function {
    struct function *function;
    struct feed_row row; /* its times are in units of the time base */
    bool wants_pause;
    unsigned pauses; /* in force: one for each of the controller's binaries that is this module */
};

/* All zeroes but for the feed is an empty one. */
struct live {
    struct feed *feed; /* or NULL */
    VEC(struct live_function) functions;
    struct map index_of; /* a function's address in memory -> its index, plus 1 */
    uint64_t samples, units;
    bool lacks_kernel;
    struct session_progress published;
};

void live_free(struct live *live);

void live_add_calls(struct live *live, struct function *function, int64_t calls);
void live_add_sample(struct live *live, struct function *function, uint64_t period, bool is_overhead);
void live_hear_pause(struct live *live, struct function *function, enum pause_news news);
/* Ends the interval. `ns_per_sample` is what to go by if it has no samples. */
void live_publish(struct live *live, const struct session_progress *progress, double ns_per_sample);

/* Adds the orders that stop or resume counting the function of a row. */
void live_toggle(struct live *live, const struct catalog *catalog, uint32_t row, order_vec *orders);
