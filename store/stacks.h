/* A session's stacks and samples, read in bulk. The views would take seconds over a million samples. */
#pragma once

#include "base/vec.h"
#include "store/store.h"

#include <stdbool.h>

struct stored_frame {
    int64_t function_id, address, line;
    const char *inlined, *file; /* or NULL; equal texts are one pointer */
    bool is_overhead;
};

struct frame_span {
    uint32_t start, count; /* in the table's `members` */
};

/* Each part has its innermost frame first. */
struct stored_stack {
    struct frame_span leaf, callers;
    bool is_truncated;
};

/* Beside the recorded stacks, it has a truncated one for each sampled instruction, for samples that have no
 * other. */
struct stack_table {
    int64_t session_id;
    VEC(struct stored_frame) frames;
    VEC(uint32_t) members; /* indexes in `frames` */
    VEC(struct stored_stack) stacks;
    size_t instruction_count; /* the first frames and stacks are those */
    VEC(char *) phrases;
};

enum stack_detail {
    DETAIL_INSTRUCTIONS, /* leaves the recorded stacks out */
    DETAIL_FUNCTIONS,    /* leaves inlined frames out */
    DETAIL_ALL,
};

struct error *stack_table_load(struct store *store, int64_t session_id, enum stack_detail detail,
                               struct stack_table *table) MUST_CHECK;
void stack_table_free(struct stack_table *table);

/* By the views' stack_id. NULL if the table lacks it. */
const struct stored_stack *stack_table_find(const struct stack_table *table, int64_t stack_id);
/* Makes a truncated stack of one frame, which is not added to `stacks`. */
struct stored_stack stack_table_add_frame(struct stack_table *table, struct stored_frame frame);

typedef void sample_visitor(void *context, const struct stored_stack *stack, int64_t thread_id,
                            int64_t period);
/* Visits one event's samples, but for those in counting code. */
struct error *stack_table_visit_samples(struct store *store, const struct stack_table *table,
                                        int64_t event_id, sample_visitor *visit, void *context) MUST_CHECK;
