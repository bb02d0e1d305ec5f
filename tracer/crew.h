/* A recording of several running processes, such as a server's workers. Each has a recorder and a controller
 * of its own, and so a session; the sum of those is added at the end. */
#pragma once

#include "tracer/recording.h"

/* Each takes two processes, and the memory of a whole recording. */
#define CREW_MAX 64

struct crew_result {
    VEC(struct recording_result) parts; /* one for each process; the caller frees their texts */
    char *path;                         /* of the database */
    int64_t sum_id;                     /* or 0, if fewer than two parts were stored */
};

/* Records `options->crew`, and touches none of them unless all may be traced. `armed` is called once, with
 * the number that are being recorded. One that fails does not stop the others; the first failure is returned.
 */
struct error *crew_run(const struct recording_options *options, void (*armed)(size_t count),
                       struct crew_result *result) MUST_CHECK;
void crew_result_free(struct crew_result *result);
