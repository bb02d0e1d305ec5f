#include "tracer/control/edges.h"

#include "tracer/control/counters.h"
#include "tracer/control/delivery.h"
#include "tracer/control/module.h"
#include "tracer/control/outbox.h"
#include "tracer/control/thread.h"

#include <fcntl.h>
#include <unistd.h>

#define FIRST_TABLE_BYTES 8192
#define GROWTH 4
/* Under a key that is not ours. A few are possible, from a thread that was in a stub of an earlier recording.
 */
#define IMPOSSIBLE_CALLS (UINT64_C(1) << 32)

struct table_control {
    uint32_t mask;
    int32_t room;
};

struct table_entry {
    uint64_t key, calls;
};

_Static_assert(offsetof(struct table_control, mask) == EDGES_MASK, "runtime.h");
_Static_assert(offsetof(struct table_control, room) == EDGES_ROOM, "runtime.h");

typedef VEC(struct edge_change) edge_change_vec;

static off_t slab_start(const struct space *space, const struct counters *counters)
{
    return (off_t)(counters->slab * space->pool->slab_bytes);
}

/* A table's entries run on past its end, not round to its start. */
static uint32_t largest_table(const struct space *space)
{
    return space->journal.header.edge_bytes - EDGES_TAIL_BYTES;
}

static bool set_size(const struct space *space, struct counters *counters, uint32_t bytes)
{
    uint32_t entries = bytes / sizeof(struct table_entry);
    const struct table_control control = {.mask = bytes - (uint32_t)sizeof(struct table_entry),
                                          .room =
                                              (int32_t)(entries / (bytes < largest_table(space) ? 4 : 2))};
    bool is_set = pwrite(space->pool->fd, &control, sizeof control, slab_start(space, counters)) > 0;
    counters->table_bytes = is_set ? bytes : 0;
    return is_set;
}

void edges_begin(const struct space *space, struct counters *counters)
{
    if (space->controller->options->edges)
        set_size(space, counters, FIRST_TABLE_BYTES);
}

static struct edge_change change_of(struct space *space, uint32_t slot, run_addr back, int64_t calls)
{
    struct slot *callee = &space->slots.items[slot];
    const struct module *caller = module_at(space, RUN_ADDR(back.value - 1));
    callee->recent_calls += calls;
    return (struct edge_change){.binary = callee->binary,
                                .caller_binary = caller ? caller->binary->serial : 0,
                                .entry = callee->entry,
                                .tail = callee->tail,
                                .back = run_to_elf(back, caller ? caller->bias : 0),
                                .calls = calls};
}

static void send(const struct space *space, const struct counters *counters,
                 const struct edge_change *changes, size_t count)
{
    if (!count || !counters->serial)
        return;
    struct message_edges *message =
        OUTBOX_ADD(space->controller, MESSAGE_EDGES, message_edges, count * sizeof *changes);
    message->thread = counters->serial;
    message->pid = space->processes.count ? space->processes.items[0]->pid : 0;
    message->count = (uint32_t)count;
    memcpy(message->changes, changes, count * sizeof *changes);
}

static size_t bytes_in_use(const struct space *space, const struct counters *counters)
{
    size_t most = counters->table_bytes + counters->table_bytes / 2;
    return most < space->journal.header.edge_bytes ? most : space->journal.header.edge_bytes;
}

void edges_report(struct space *space, struct counters *counters)
{
    size_t size = bytes_in_use(space, counters);
    AUTO_FREE struct table_entry *entries = size ? alloc_resize(NULL, size, 1) : NULL;
    if (!size ||
        pread(space->pool->fd, entries, size, slab_start(space, counters) + EDGES_TABLE) != (ssize_t)size)
        return;
    AUTO_VEC edge_change_vec changes = {0};
    for (const struct table_entry *entry = entries; entry < entries + size / sizeof *entry; entry++) {
        uint32_t slot = (uint32_t)(entry->key & EDGE_NUMBER_MAX) - 1;
        if (slot >= space->slots.count && entry->calls > IMPOSSIBLE_CALLS) {
            counters_spoil(space, WHY_SCRIBBLED);
            return;
        }
        uint64_t *before = entry->calls && slot < space->slots.count
                               ? &map_put(&counters->reported_edges, entry->key)->number
                               : NULL;
        if (!before || *before == entry->calls)
            continue;
        VEC_PUSH(&changes, change_of(space, slot, RUN_ADDR(entry->key >> EDGE_NUMBER_BITS),
                                     (int64_t)(entry->calls - *before)));
        *before = entry->calls;
    }
    send(space, counters, changes.items, changes.count);
}

bool edges_make_room(struct thread *thread)
{
    struct space *space = space_of(thread);
    struct counters *counters = counters_of(thread);
    if (!counters->has_slab || !counters->table_bytes)
        return false;
    if (space->shares_counters) {
        space_freeze(space);
        SPACE_EACH_THREAD (other, space)
            delivery_look_again(*other);
    }
    edges_report(space, counters);
    size_t size = bytes_in_use(space, counters);
    AUTO_FREE void *zeroes = alloc_zeroed(size + 1, 1);
    if (pwrite(space->pool->fd, zeroes, size, slab_start(space, counters) + EDGES_TABLE) != (ssize_t)size)
        return false;
    map_free(&counters->reported_edges);
    uint32_t larger = counters->table_bytes * GROWTH;
    return set_size(space, counters, larger < largest_table(space) ? larger : largest_table(space));
}

void edges_correct(struct thread *thread, uint32_t slot, int64_t calls)
{
    struct space *space = space_of(thread);
    uint64_t back = 0;
    memory_read(space->memory, RUN_ADDR(thread->registers.rsp), &back, sizeof back);
    back = back << EDGE_NUMBER_BITS >> EDGE_NUMBER_BITS;
    struct edge_change change = change_of(space, slot, RUN_ADDR(back), calls);
    send(space, counters_of(thread), &change, 1);
}
