/* A sampler's descriptors, each for one event, thread and CPU. */
#pragma once

#include "pmu/event.h"
#include "pmu/tally.h"

struct stream {
    int fd;
    uint32_t event;
    pid_t tid;       /* or -1 for every thread */
    bool is_witness; /* only tells how long the thread was on a CPU that lacks the event */
};

/* Those of a thread are together. */
typedef VEC(struct stream) stream_vec;

/* What a stream's read_format must be. */
uint64_t stream_read_format(void);
/* Whether an event can be inherited by threads alone, as it can since Linux 5.13. */
bool stream_can_leave_out_children(void);

void streams_stop(const stream_vec *streams);
/* Fills in a tally for each event, and returns how many records were lost, if the kernel says. */
uint64_t streams_read(const stream_vec *streams, struct tally *tallies, size_t event_count);
/* Raises the limit on descriptors for so many streams, as far as it may. */
void streams_reserve(size_t wanted);
