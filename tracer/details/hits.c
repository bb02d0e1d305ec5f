/* Pages that have been read are given back, so a ring takes memory only for the hits that wait in it. */
#include "tracer/details/hits.h"

#include "base/clock.h"
#include "tracer/control/outbox.h"
#include "tracer/control/thread.h"
#include "tracer/details/timing.h"

#include <fcntl.h>
#include <unistd.h>

/* The front process keeps hits in memory until it has stored them. */
#define HITS_PER_SECOND 250000
#define HITS_IN_BURST UINT64_C(5000000)
#define NS_PER_HIT (NS_PER_SECOND / HITS_PER_SECOND)
#define OUTBOX_BYTES_MAX ((size_t)256 << 20)
#define CHUNK_BYTES ((size_t)256 << 10)
#define LEAST_HIT_BYTES 32

struct ring_hit {
    uint32_t id, position;
    uint64_t ticks;
    int64_t values[];
};

struct ring_control {
    uint64_t head;
    uint8_t unused[RING_DROPPED - sizeof(uint64_t)];
    uint64_t dropped[PROBES_MAX];
};

_Static_assert(RING_PROBE_MASK == PROBES_MAX - 1, "runtime.h");

struct draining {
    const struct space *space;
    struct counters *counters;
    off_t start; /* of the ring, in the pool */
    uint64_t hit_bytes, head;
    uint32_t value_count;
    struct clock_reading now;
    bool is_last;
};

static uint32_t most_values(const struct selection *selection)
{
    uint32_t most = 0;
    VEC_EACH (probe, &selection->probes)
        most = probe->value_count > most ? probe->value_count : most;
    return most;
}

uint64_t hits_record_bytes(const struct selection *selection)
{
    if (!selection->probes.count)
        return 0;
    return sizeof(struct ring_hit) + most_values(selection) * sizeof(int64_t) <= LEAST_HIT_BYTES
               ? LEAST_HIT_BYTES
               : 2 * LEAST_HIT_BYTES;
}

void hits_begin(const struct space *space, struct counters *counters, run_addr slab)
{
    counters->ring = (struct ring_reader){0};
    run_addr ring = run_plus(slab, space->journal.header.slab_bytes);
    if (space->controller->options->selection->probes.count &&
        pwrite(space->pool->fd, &ring, sizeof ring,
               (off_t)(counters->slab * space->pool->slab_bytes + SLAB_RING)) < 0)
        outbox_note(space->controller, "a thread's probe hits are missing: there was no memory for its ring");
}

static void send_dropped(struct controller *controller, uint32_t probe, uint64_t count)
{
    if (!count || probe >= controller->options->selection->probes.count)
        return;
    struct message_dropped *message = OUTBOX_ADD(controller, MESSAGE_DROPPED, message_dropped, 0);
    message->probe = probe;
    message->count = count;
}

/* The clocks are compared anew each time, so times are kept from going back. */
static uint64_t time_of(const struct draining *draining, uint64_t ticks)
{
    struct ring_reader *reader = &draining->counters->ring;
    uint64_t ticks_ago = ticks < draining->now.ticks ? draining->now.ticks - ticks : 0;
    uint64_t ns = draining->now.ns -
                  (uint64_t)((unsigned __int128)ticks_ago * draining->space->controller->ns_per_tick >> 32);
    return reader->last_ns = ns > reader->last_ns ? ns : reader->last_ns;
}

/* Returns how many bytes it has taken. A hit that is not whole stops it, unless its thread has ended. */
static size_t send_chunk(const struct draining *draining, const uint8_t *chunk, size_t size)
{
    const struct space *space = draining->space;
    size_t stride = sizeof(struct probe_hit) + draining->value_count * sizeof(int64_t), taken = 0;
    AUTO_FREE uint8_t *hits = alloc_resize(NULL, size / draining->hit_bytes, stride);
    uint32_t count = 0;
    for (; taken < size; taken += draining->hit_bytes) {
        const struct ring_hit *hit = (const struct ring_hit *)(chunk + taken);
        uint32_t probe = hit->id % PROBES_MAX, slot = hit->id / PROBES_MAX;
        bool is_whole =
            hit->position ==
            ((uint32_t)((draining->counters->ring.position + taken) / LEAST_HIT_BYTES) | HIT_IS_WHOLE);
        if (!is_whole && !draining->is_last)
            break;
        /* The end found its thread here, so it is no more missing than the next would be. */
        if (!is_whole && draining->counters->ring.position + taken + draining->hit_bytes == draining->head)
            continue;
        if (!is_whole || slot >= space->slots.count ||
            probe >= space->controller->options->selection->probes.count) {
            send_dropped(space->controller, probe, 1);
            continue;
        }
        struct probe_hit *sent = (struct probe_hit *)(hits + count++ * stride);
        *sent = (struct probe_hit){space->slots.items[slot].binary, probe, space->slots.items[slot].entry,
                                   time_of(draining, hit->ticks)};
        memcpy(sent->values, hit->values, draining->value_count * sizeof(int64_t));
    }
    if (count) {
        struct message_hits *message =
            OUTBOX_ADD(space->controller, MESSAGE_HITS, message_hits, count * stride);
        message->thread = draining->counters->serial;
        message->count = count;
        message->value_count = draining->value_count;
        memcpy(message->words, hits, count * stride);
    }
    return taken;
}

static bool may_send(const struct draining *draining)
{
    const struct controller *controller = draining->space->controller;
    return draining->is_last || (controller->hits_paid_ns < draining->now.ns + HITS_IN_BURST * NS_PER_HIT &&
                                 controller->outbox.count < OUTBOX_BYTES_MAX);
}

static void send_up_to_head(const struct draining *draining)
{
    uint64_t head = draining->head;
    struct controller *controller = draining->space->controller;
    struct ring_reader *reader = &draining->counters->ring;
    AUTO_FREE uint8_t *chunk = alloc_resize(NULL, CHUNK_BYTES, 1);
    while (reader->position < head && may_send(draining)) {
        size_t size = CHUNK_BYTES - reader->position % CHUNK_BYTES;
        size = size < head - reader->position ? size : head - reader->position;
        if (pread(draining->space->pool->fd, chunk, size,
                  draining->start + RING_HITS + (off_t)(reader->position % RING_BYTES)) != (ssize_t)size)
            return;
        size_t taken = send_chunk(draining, chunk, size);
        reader->position += taken;
        controller->hits_paid_ns =
            (controller->hits_paid_ns > draining->now.ns ? controller->hits_paid_ns : draining->now.ns) +
            taken / draining->hit_bytes * NS_PER_HIT;
        if (taken < size)
            return;
    }
}

/* The holes come before the tail that lets the thread write there again. */
static void free_pages(const struct draining *draining)
{
    struct ring_reader *reader = &draining->counters->ring;
    int fd = draining->space->pool->fd;
    for (uint64_t end = page_floor(reader->position); reader->freed < end;) {
        uint64_t offset = reader->freed % RING_BYTES, size = end - reader->freed;
        size = size < RING_BYTES - offset ? size : RING_BYTES - offset;
        fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, draining->start + RING_HITS + (off_t)offset,
                  (off_t)size);
        reader->freed += size;
        if (pwrite(fd, &reader->freed, sizeof reader->freed, draining->start + RING_TAIL) < 0)
            return;
    }
}

void hits_report(const struct space *space, struct counters *counters, bool is_last)
{
    const struct selection *selection = space->controller->options->selection;
    if (!counters->has_slab || !counters->serial || !selection->probes.count)
        return;
    struct draining draining = {
        .space = space,
        .counters = counters,
        .start = (off_t)((counters->slab + 1) * space->pool->slab_bytes - RING_BYTES - RING_HITS),
        .hit_bytes = hits_record_bytes(selection),
        .value_count = most_values(selection),
        .is_last = is_last};
    struct ring_control control;
    if (pread(space->pool->fd, &control, sizeof control, draining.start) != sizeof control)
        return;
    for (uint32_t probe = 0; probe < PROBES_MAX; probe++) {
        send_dropped(space->controller, probe, control.dropped[probe] - counters->ring.dropped[probe]);
        counters->ring.dropped[probe] = control.dropped[probe];
    }
    /* The program can write to its ring, so the head is not trusted. */
    uint64_t head = control.head - control.head % draining.hit_bytes;
    if (head == counters->ring.position || head - counters->ring.position > RING_BYTES)
        return;
    draining.now = timing_read_clocks();
    draining.head = head;
    send_up_to_head(&draining);
    free_pages(&draining);
}

void hits_report_all(struct controller *controller)
{
    VEC_EACH (space, &controller->spaces) {
        SPACE_EACH_THREAD (thread, *space)
            hits_report(*space, &(*thread)->counters, false);
        hits_report(*space, &(*space)->shared, false);
    }
}
