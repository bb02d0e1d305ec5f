#include "tracer/front/timeline.h"

#include "base/sort.h"

/* If the commits fall this far behind, the samples are worth more than their stacks. */
#define STACK_BYTES_MAX ((size_t)96 << 20)
#define SHORT_STACK_BYTES 512

static size_t stack_bytes(const struct happening *happening)
{
    return !happening->message && record_has_stack(&happening->record) ? happening->record.sample.stack.size
                                                                       : 0;
}

void timeline_add_record(struct timeline *timeline, const struct record *record)
{
    struct happening happening = {.time_ns = record->time_ns, .record = *record};
    if (timeline->stack_bytes > STACK_BYTES_MAX && stack_bytes(&happening) > SHORT_STACK_BYTES)
        happening.record.sample.stack.size = SHORT_STACK_BYTES;
    timeline->stack_bytes += stack_bytes(&happening);
    happening.storage = record_keep(&happening.record);
    VEC_PUSH(&timeline->waiting, happening);
}

void timeline_add_message(struct timeline *timeline, const struct message *message)
{
    /* The zeroes after it end a text that fills the message, or that was left out. */
    struct message *copy = alloc_zeroed(message->size + sizeof(uint64_t), 1);
    memcpy(copy, message, message->size);
    VEC_PUSH(&timeline->waiting, (struct happening){.time_ns = message->time_ns, .message = copy});
}

static uint64_t time_of(const void *happening)
{
    return ((const struct happening *)happening)->time_ns;
}

happening_vec timeline_take(struct timeline *timeline, uint64_t time_ns)
{
    happening_vec taken = timeline->waiting;
    VEC_SORT_BY(&taken, time_of, NULL);
    size_t due = VEC_PARTITION_POINT(&taken, happening, happening->time_ns < time_ns);
    timeline->waiting = (happening_vec){0};
    timeline->stack_bytes = 0;
    for (size_t i = due; i < taken.count; i++) {
        VEC_PUSH(&timeline->waiting, taken.items[i]);
        timeline->stack_bytes += stack_bytes(&taken.items[i]);
    }
    taken.count = due;
    return taken;
}

void happenings_free(happening_vec *happenings)
{
    VEC_EACH (happening, happenings) {
        free(happening->message);
        free(happening->storage);
    }
    VEC_FREE(happenings);
}
