#include "tracer/details/passages.h"

#include "tracer/control/counters.h"
#include "tracer/control/outbox.h"
#include "tracer/control/slabs.h"
#include "tracer/control/thread.h"

#include <unistd.h>

/* Calls come first, so this many more functions can always be counted. */
#define SPARE_SLOTS 16384

uint32_t passages_start(const struct space *space)
{
    return space->passages.count ? (uint32_t)space->passages.items[space->passages.count - 1].offset
                                 : space->journal.header.slab_bytes;
}

static void send_chart(struct controller *controller, struct binary *binary, const struct plan *plan)
{
    if (map_put(&binary->charts_sent, plan->site->at.value)->number++)
        return;
    const struct chart *chart = &plan->replica->chart;
    size_t blocks_size = chart->blocks.count * sizeof *chart->blocks.items;
    size_t edges_size = chart->edges.count * sizeof *chart->edges.items;
    struct message_chart *message =
        OUTBOX_ADD(controller, MESSAGE_CHART, message_chart, blocks_size + edges_size);
    message->binary = binary->serial;
    message->entry = plan->site->function->address;
    message->block_count = (uint32_t)chart->blocks.count;
    message->edge_count = (uint32_t)chart->edges.count;
    memcpy(message->blocks, chart->blocks.items, blocks_size);
    memcpy(message->blocks + chart->blocks.count, chart->edges.items, edges_size);
}

bool passages_place(struct space *space, struct binary *binary, const struct plan *plan, uint32_t *offset)
{
    union map_value *known = map_put(&space->passages_of_site, site_key(binary, plan->site));
    uint64_t size = plan->replica->chart.edges.count * sizeof(uint64_t);
    if (!known->number) {
        if (counters_offset(space, (uint32_t)space->slots.count + SPARE_SLOTS) + size > passages_start(space))
            return false;
        known->number = passages_start(space) - size;
        VEC_PUSH(&space->passages,
                 (struct detail_place){binary->serial, plan->site->function->address, known->number});
    }
    *offset = (uint32_t)known->number;
    send_chart(space->controller, binary, plan);
    return true;
}

/* Any stack pointer is above 1, until a new call raises the mark. */
void passages_set_watermark(struct thread *thread, const struct patch *patch)
{
    const struct slab_pool *pool = space_of(thread)->pool;
    const uint64_t lowest = 1;
    if (thread->counters.has_slab &&
        pwrite(pool->fd, &lowest, sizeof lowest,
               (off_t)(thread->counters.slab * pool->slab_bytes + patch->passages)) < 0)
        outbox_note(controller_of(thread), "block counts include a call that was under way at attach");
}

struct comparison {
    const struct space *space;
    struct counters *counters;
    VEC(struct passage_change) changes;
};

static void compare(void *context, uint64_t offset, uint64_t value)
{
    struct comparison *comparison = context;
    const struct space *space = comparison->space;
    offset += passages_start(space);
    uint64_t *before = &map_put(&comparison->counters->reported_passages, offset)->number;
    if (*before == value)
        return;
    const struct detail_place *place =
        &space->passages.items[VEC_PARTITION_POINT(&space->passages, above, above->offset > offset)];
    uint32_t edge = (uint32_t)((offset - place->offset) / sizeof value);
    if (edge)
        VEC_PUSH(&comparison->changes,
                 (struct passage_change){place->binary, edge, place->entry, value - *before});
    *before = value;
}

void passages_report(const struct space *space, struct counters *counters)
{
    struct comparison comparison = {.space = space, .counters = counters};
    uint32_t start = passages_start(space);
    slabs_each_word(space->pool, counters->slab * space->pool->slab_bytes + start,
                    space->journal.header.slab_bytes - start, compare, &comparison);
    OUTBOX_ADD_CHANGES(space->controller, MESSAGE_PASSAGES, message_passages, &comparison.changes);
    VEC_FREE(&comparison.changes);
}
