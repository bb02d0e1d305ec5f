#include "tracer/control/counters.h"

#include "tracer/control/edges.h"
#include "tracer/control/outbox.h"
#include "tracer/control/reserve.h"
#include "tracer/control/slabs.h"
#include "tracer/control/thread.h"
#include "tracer/details/hits.h"
#include "tracer/details/hooks.h"
#include "tracer/details/passages.h"
#include "tracer/details/timing.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

void counters_inherit(struct space *child, const struct space *parent)
{
    child->pool = parent->pool;
    child->pool->users++;
    VEC_CLONE(&child->windows, &parent->windows);
    VEC_CLONE(&child->slots, &parent->slots);
    child->slot_of_site = map_clone(&parent->slot_of_site);
    VEC_CLONE(&child->passages, &parent->passages);
    child->passages_of_site = map_clone(&parent->passages_of_site);
    child->interrupted_timings = map_clone(&parent->interrupted_timings);
    child->shares_counters = parent->shares_counters;
}

static struct error *take_slab(struct space *space, struct counters *counters)
{
    TRY(slabs_take(space->pool, &counters->slab));
    counters->has_slab = true;
    edges_begin(space, counters);
    return NULL;
}

struct error *counters_give(struct thread *thread)
{
    struct space *space = space_of(thread);
    if (space->shares_counters)
        return NULL;
    thread_set_gs(thread, 0); /* it has its parent's */
    REMOTE_SCOPE(remote, thread);
    run_addr slab;
    TRY(take_slab(space, &thread->counters));
    TRY(slabs_address(&remote, thread->counters.slab, &slab));
    remote_end(&remote);
    hits_begin(space, &thread->counters, slab);
    thread_set_gs(thread, slab.value - home_slab(&space->journal).value);
    return NULL;
}

struct error *counters_map_shared(struct thread *thread)
{
    struct space *space = space_of(thread);
    REMOTE_SCOPE(remote, thread);
    run_addr slab;
    TRY(take_slab(space, &space->shared));
    TRY(slabs_address(&remote, space->shared.slab, &slab));
    TRY(REMOTE_CALL(&remote, NULL, mremap, slab.value, 0, space->journal.header.slab_bytes,
                    MREMAP_MAYMOVE | MREMAP_FIXED, home_slab(&space->journal).value));
    hits_begin(space, &space->shared, slab);
    const struct process *owner = space->processes.items[0];
    if (!owner->followed)
        return NULL;
    struct message_thread *message =
        OUTBOX_ADD(space->controller, MESSAGE_THREAD, message_thread, strlen(owner->command) + 1);
    message->serial = space->shared.serial = ++space->controller->last_serial;
    message->origin = THREAD_SHARED;
    message->pid = owner->pid;
    strcpy(message->name, "(all threads)");
    memcpy(message->command, owner->command, strlen(owner->command) + 1);
    return NULL;
}

uint32_t counters_offset(const struct space *space, uint32_t slot)
{
    uint32_t table = space->controller->options->edges ? space->journal.header.edge_bytes : 0;
    return EDGES_TABLE + table + slot * (uint32_t)sizeof(uint64_t);
}

struct counters *counters_of(struct thread *thread)
{
    struct space *space = space_of(thread);
    return space->shares_counters ? &space->shared : &thread->counters;
}

bool counters_slot(struct space *space, const struct binary *binary, const struct plan *plan, uint32_t *slot)
{
    const struct site *site = plan->site;
    uint64_t key = site_key(binary, site) | (plan->tail_count > 0);
    const union map_value *known = map_find(&space->slot_of_site, key);
    *slot = (uint32_t)(known ? known->number : space->slots.count);
    uint32_t last = *slot + plan->tail_count;
    if (counters_offset(space, last) >= passages_start(space) ||
        (space->controller->options->edges && last >= EDGE_NUMBER_MAX))
        return false;
    if (known)
        return true;
    map_put(&space->slot_of_site, key)->number = *slot;
    for (size_t i = 0; i <= plan->tail_count; i++)
        VEC_PUSH(&space->slots, (struct slot){.binary = binary->serial,
                                              .entry = site->function->address,
                                              .tail = i ? plan->tails[i - 1] : ELF_ADDR(0)});
    return true;
}

static uint64_t *reported(struct counters *counters, size_t slot)
{
    return &map_put(&counters->reported, slot)->number;
}

void counters_discount(struct thread *thread, uint32_t slot)
{
    if (controller_of(thread)->options->edges)
        edges_correct(thread, slot, -1);
    else
        (*reported(counters_of(thread), slot))++;
}

typedef VEC(struct count_change) change_vec;

struct comparison {
    const struct space *space;
    struct counters *counters;
    change_vec changes;
};

static void compare_slot(void *context, uint64_t offset, uint64_t value)
{
    struct comparison *comparison = context;
    struct slot *slot = &comparison->space->slots.items[offset / sizeof value];
    uint64_t *before = reported(comparison->counters, offset / sizeof value);
    if (*before == value || slot->tail.value)
        return;
    slot->recent_calls += (int64_t)(value - *before);
    VEC_PUSH(&comparison->changes,
             (struct count_change){slot->binary, slot->entry, (int64_t)(value - *before)});
    *before = value;
}

static void report(struct space *space, struct counters *counters)
{
    if (!counters->has_slab || !counters->serial)
        return;
    edges_report(space, counters);
    passages_report(space, counters);
    hits_report(space, counters, false);
    struct comparison comparison = {.space = space, .counters = counters};
    slabs_each_word(space->pool, counters->slab * space->pool->slab_bytes + counters_offset(space, 0),
                    space->slots.count * sizeof(uint64_t), compare_slot, &comparison);
    AUTO_VEC change_vec changes = comparison.changes;
    if (!changes.count)
        return;
    size_t size = changes.count * sizeof *changes.items;
    struct message_counts *message = OUTBOX_ADD(space->controller, MESSAGE_COUNTS, message_counts, size);
    message->thread = counters->serial;
    message->count = (uint32_t)changes.count;
    memcpy(message->changes, changes.items, size);
}

void counters_spoil(struct space *space, const char *why)
{
    if (!space->followed)
        return;
    VEC_EACH (module, &space->modules)
        outbox_uncounted(space->controller, (*module)->binary, why, NULL, 0);
}

static bool is_first_user(const struct space *space)
{
    VEC_EACH (other, &space->controller->spaces)
        if ((*other)->pool == space->pool)
            return *other == space;
    return true;
}

void counters_report(struct space *space)
{
    if (!space->pool)
        return;
    if (is_first_user(space)) {
        timing_report(space);
        hooks_report(space);
    }
    SPACE_EACH_THREAD (thread, space)
        report(space, &(*thread)->counters);
    report(space, &space->shared);
}

static void release(struct space *space, struct counters *counters)
{
    report(space, counters);
    hits_report(space, counters, true);
    struct slab_pool *pool = space->pool;
    if (counters->has_slab &&
        fallocate(pool->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                  (off_t)(counters->slab * pool->slab_bytes), (off_t)pool->slab_bytes) == 0)
        VEC_PUSH(&pool->free_slabs, counters->slab);
    counters->has_slab = false;
    map_free(&counters->reported);
    map_free(&counters->reported_edges);
    map_free(&counters->reported_passages);
}

void counters_take_back(struct thread *thread)
{
    release(space_of(thread), &thread->counters);
}

void counters_free_space(struct space *space)
{
    release(space, &space->shared);
    if (space->pool && --space->pool->users == 0) {
        timing_report(space);
        hooks_report(space);
        hooks_free_tables(&space->pool->hook_tables);
        timing_free(&space->pool->histograms);
        cleanup_close(&space->pool->fd);
        VEC_FREE(&space->pool->free_slabs);
        free(space->pool);
    }
    space->pool = NULL;
    space->shares_counters = false;
    VEC_FREE(&space->windows);
    VEC_FREE(&space->slots);
    map_free(&space->slot_of_site);
    VEC_FREE(&space->passages);
    map_free(&space->passages_of_site);
    map_free(&space->interrupted_timings);
}
