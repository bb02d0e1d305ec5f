/* Puts the kernel's records, which are in order for each CPU only, and the controller's messages in one order
 * of time. Of two at the same time, the one that was added first comes first. */
#pragma once

#include "pmu/record.h"
#include "tracer/message.h"

struct happening {
    uint64_t time_ns;
    struct message *message; /* or NULL, and it is the record */
    struct record record;
    void *storage; /* what the record points to, or NULL */
};

typedef VEC(struct happening) happening_vec;

/* All zeroes is an empty one. */
struct timeline {
    happening_vec waiting; /* in no order */
    size_t stack_bytes;
};

/* Both take a copy. */
void timeline_add_record(struct timeline *timeline, const struct record *record);
void timeline_add_message(struct timeline *timeline, const struct message *message);
/* Moves out, in order, all that happened before `time_ns`. */
happening_vec timeline_take(struct timeline *timeline, uint64_t time_ns);
void happenings_free(happening_vec *happenings);
