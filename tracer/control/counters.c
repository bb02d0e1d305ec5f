#include "tracer/control/counters.h"

#include "tracer/control/edges.h"
#include "tracer/control/hits.h"
#include "tracer/control/hooks.h"
#include "tracer/control/outbox.h"
#include "tracer/control/passages.h"
#include "tracer/control/reserve.h"
#include "tracer/control/thread.h"
#include "tracer/control/timing.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define FIRST_WINDOW_SLABS 4
#define SLOTS_PER_READ 4096

bool counters_have_rings(const struct controller *controller)
{
    const struct selection *selection = controller->options->selection;
    return selection->probes.count || selection->hooks.count;
}

static struct error *map_first_window(struct remote *remote, uint64_t their_fd, struct slab_pool *pool)
{
    AUTO_FREE char *name = text_format("fd/%d", (int)their_fd);
    pool->fd = proc_open(remote->thread->tid, name, O_RDWR);
    if (pool->fd < 0)
        return error_errno("cannot share counters with it");
    struct window window = {.slab_count = FIRST_WINDOW_SLABS};
    TRY(REMOTE_CALL(remote, &window.start.value, mmap, 0, window.slab_count * pool->slab_bytes,
                    PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, their_fd, 0));
    VEC_PUSH(&space_of(remote->thread)->windows, window);
    /* A core dump would fill every ring with pages. Later windows inherit this. */
    if (counters_have_rings(controller_of(remote->thread)))
        TRY(REMOTE_CALL(remote, NULL, madvise, window.start.value, window.slab_count * pool->slab_bytes,
                        MADV_DONTDUMP));
    return NULL;
}

struct error *counters_create_pool(struct remote *remote)
{
    static const char name[] = "tripline";
    struct space *space = space_of(remote->thread);
    space->pool = NEW(struct slab_pool);
    *space->pool = (struct slab_pool){.fd = -1, .users = 1, .slab_bytes = space->journal.header.slab_bytes};
    if (counters_have_rings(space->controller))
        space->pool->slab_bytes += RING_HITS + RING_BYTES;
    uint64_t their_fd = 0;
    struct remote_call create = {.name = "memfd_create",
                                 .number = SYS_memfd_create,
                                 .arguments = {0, MFD_CLOEXEC},
                                 .data = name,
                                 .size = sizeof name};
    TRY(remote_run(remote, create, &their_fd));
    struct error *error = map_first_window(remote, their_fd, space->pool);
    error_free(REMOTE_CALL(remote, NULL, close, their_fd));
    return error;
}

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

struct error *counters_take_slab(struct slab_pool *pool, uint32_t *slab)
{
    if (pool->free_slabs.count) {
        *slab = pool->free_slabs.items[--pool->free_slabs.count];
        return NULL;
    }
    if (ftruncate(pool->fd, (off_t)((pool->slab_count + 1) * pool->slab_bytes)) != 0)
        return error_errno("cannot make room for more counters (see ulimit -f)");
    *slab = pool->slab_count++;
    return NULL;
}

static struct error *take_slab(struct space *space, struct counters *counters)
{
    TRY(counters_take_slab(space->pool, &counters->slab));
    counters->has_slab = true;
    edges_begin(space, counters);
    return NULL;
}

/* mremap() from a size of 0 maps the same file again, so the target needs no descriptor for it. */
struct error *counters_slab_address(struct remote *remote, uint32_t slab, run_addr *address)
{
    struct space *space = space_of(remote->thread);
    struct window window = space->windows.items[space->windows.count - 1];
    if (slab >= window.slab_count) {
        window.slab_count = slab * 2;
        TRY(REMOTE_CALL(remote, &window.start.value, mremap, window.start.value, 0,
                        window.slab_count * space->pool->slab_bytes, MREMAP_MAYMOVE));
        VEC_PUSH(&space->windows, window);
        journal_step(&space->journal); /* a child that has just been forked lacks the window */
    }
    *address = run_plus(window.start, slab * space->pool->slab_bytes);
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
    TRY(counters_slab_address(&remote, thread->counters.slab, &slab));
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
    TRY(counters_slab_address(&remote, space->shared.slab, &slab));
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

/* Skips the holes of the file, which are the counters that no thread has come near. */
void counters_each(const struct slab_pool *pool, uint64_t start, uint64_t size,
                   void (*visit)(void *context, uint64_t offset, uint64_t value), void *context)
{
    uint64_t values[SLOTS_PER_READ];
    off_t end = (off_t)(start + size);
    for (off_t at = (off_t)start; at < end && (at = lseek(pool->fd, at, SEEK_DATA)) >= 0 && at < end;) {
        size_t wanted = (size_t)(end - at) < sizeof values ? (size_t)(end - at) : sizeof values;
        if (pread(pool->fd, values, wanted, at) != (ssize_t)wanted)
            break;
        for (size_t i = 0; i < wanted / sizeof *values; i++)
            if (values[i])
                visit(context, (uint64_t)at - start + i * sizeof *values, values[i]);
        at += (off_t)wanted;
    }
}

static void report(struct space *space, struct counters *counters)
{
    if (!counters->has_slab || !counters->serial)
        return;
    edges_report(space, counters);
    passages_report(space, counters);
    hits_report(space, counters, false);
    struct comparison comparison = {.space = space, .counters = counters};
    counters_each(space->pool, counters->slab * space->pool->slab_bytes + counters_offset(space, 0),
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

static bool holds_slabs(const struct mapping *mapping)
{
    return mapping && mapping->shared && !strcmp(mapping->path, COUNTERS_PATH);
}

void counters_clear_gs(struct thread *thread, const struct mappings *mappings)
{
    const struct user_regs_struct *registers = thread_registers(thread);
    run_addr home = home_slab(&space_of(thread)->journal);
    if (registers && registers->gs_base &&
        holds_slabs(mappings_find(mappings, run_plus(home, registers->gs_base))))
        thread_set_gs(thread, 0);
}

struct error *counters_unmap(struct remote *remote)
{
    run_addr home = home_slab(&space_of(remote->thread)->journal);
    AUTO_MAPPINGS struct mappings mappings = {0};
    TRY(mappings_read(remote->thread->tid, &mappings));
    VEC_EACH (mapping, &mappings.all) {
        uint64_t size = mapping->end.value - mapping->start.value;
        if (holds_slabs(mapping) &&
            (mapping->start.value == home.value || hooks_hold(space_of(remote->thread), mapping->start)))
            TRY(REMOTE_CALL(remote, NULL, mmap, mapping->start.value, size, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, UINT64_MAX, 0));
        else if (holds_slabs(mapping))
            TRY(REMOTE_CALL(remote, NULL, munmap, mapping->start.value, size));
    }
    return NULL;
}
