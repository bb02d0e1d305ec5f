#include "tracer/front/live.h"

void live_free(struct live *live)
{
    VEC_FREE(&live->functions);
    map_free(&live->index_of);
}

static struct live_function *live_find(struct live *live, struct function *function)
{
    union map_value *index = map_put(&live->index_of, (uintptr_t)function);
    if (!index->number) {
        struct function_identity identity = function_identify(function);
        AUTO_FREE char *name = identity.name;
        VEC_PUSH(&live->functions,
                 (struct live_function){.function = function,
                                        .row = {.name = feed_keep(live->feed, name),
                                                .module = feed_keep(live->feed, module_name(identity.module)),
                                                .has_address = identity.has_address,
                                                .address = identity.address}});
        index->number = live->functions.count;
    }
    return &live->functions.items[index->number - 1];
}

void live_add_calls(struct live *live, struct function *function, int64_t calls)
{
    if (live->feed)
        live_find(live, function)->row.tally.calls += calls;
}

void live_add_sample(struct live *live, struct function *function, uint64_t period, bool is_overhead)
{
    if (!live->feed)
        return;
    struct feed_tally *tally = &live_find(live, function)->row.tally;
    *(is_overhead ? &tally->overhead_ns : &tally->self_ns) += (double)period;
    tally->samples += !is_overhead;
    live->samples++;
    live->units += period;
}

void live_hear_pause(struct live *live, struct function *function, enum pause_news news)
{
    struct live_function *found = live_find(live, function);
    if (news == PAUSE_BEGUN) {
        found->pauses++;
        found->row.was_paused = true;
        function_note_pause(function);
        feed_answer(live->feed, "stopped counting %s", found->row.name);
    } else if (news == PAUSE_ENDED) {
        if (!--found->pauses)
            feed_answer(live->feed, "counting %s again", found->row.name);
    } else {
        found->wants_pause = false;
        feed_answer(live->feed, "%s stays counted, because tripline needs its patch to keep the program safe",
                    found->row.name);
    }
}

static struct feed_row take_row(const struct live *live, struct live_function *from, double ns_per_unit)
{
    struct feed_row row = from->row;
    const char *why = function_why_uncounted(from->function);
    row.why_uncounted = why ? feed_keep(live->feed, why) : row.was_paused ? WHY_PAUSED : NULL;
    row.is_paused = from->row.was_paused = from->pauses > 0;
    row.tally.self_ns *= ns_per_unit;
    row.tally.overhead_ns *= ns_per_unit;
    /* A correction of a call that was already shown waits for the next call. */
    from->row.tally = (struct feed_tally){.calls = row.tally.calls < 0 ? row.tally.calls : 0};
    row.tally.calls -= from->row.tally.calls;
    return row;
}

void live_publish(struct live *live, const struct session_progress *progress, double ns_per_sample)
{
    struct feed_frame frame = {.start_ns = live->published.duration_ns,
                               .end_ns = progress->duration_ns,
                               .samples = live->samples,
                               .lacks_kernel = live->lacks_kernel,
                               .lost_samples = progress->lost_samples - live->published.lost_samples,
                               .ns_per_sample = live->samples ? (double)live->units * progress->ns_per_unit /
                                                                    (double)live->samples
                                                              : ns_per_sample};
    VEC_RESERVE(&frame.rows, live->functions.count);
    VEC_EACH (function, &live->functions)
        VEC_PUSH(&frame.rows, take_row(live, function, progress->ns_per_unit));
    live->published = *progress;
    live->samples = live->units = 0;
    feed_put_frame(live->feed, frame);
}

void live_toggle(struct live *live, const struct catalog *catalog, uint32_t row, order_vec *orders)
{
    struct live_function *found = &live->functions.items[row];
    const char *why = function_why_uncounted(found->function);
    if (why && !found->wants_pause) {
        feed_answer(live->feed, "%s is not counted: %s", found->row.name, why);
        return;
    }
    found->wants_pause = !found->wants_pause;
    struct function_identity identity = function_identify(found->function);
    free(identity.name);
    MAP_EACH (entry, &catalog->by_serial)
        if (entry->value.pointer == identity.module)
            VEC_PUSH(orders, (struct order){found->wants_pause ? ORDER_PAUSE : ORDER_RESUME,
                                            (uint32_t)entry->key, identity.address});
}
