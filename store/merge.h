/* Gathers the sessions of several files in one, and adds them up. */
#pragma once

#include "base/error.h"
#include "base/vec.h"

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

struct merge_request {
    const char *output;
    char *const *inputs;
    size_t input_count;
    const char *selector; /* of each input: an id, "latest", or all sessions with a label. NULL is all */
    const int64_t *own;   /* instead of inputs: the ids of sessions that the output has */
    size_t own_count;
    bool sum;
    const char *label;                 /* of the sum, which must have one */
    const volatile sig_atomic_t *stop; /* once it is set, the merge fails */
};

struct merged_session {
    const char *input; /* one of the request's */
    int64_t input_id, id;
    bool is_new; /* or the output held it already */
    bool is_recording, is_interrupted;
    bool is_sum;
};

struct merge_result {
    VEC(struct merged_session) sessions;
    int64_t sum_id, part_count;
};

/* After an error the output is as it was. */
struct error *store_merge(const struct merge_request *request, struct merge_result *result) MUST_CHECK;
void merge_result_free(struct merge_result *result);
#define AUTO_MERGE_RESULT CLEANUP(merge_result_free)
