#include "tracer/control/counters.h"

#include "tracer/control/edges.h"
#include "tracer/control/outbox.h"
#include "tracer/control/reserve.h"
#include "tracer/control/thread.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define FIRST_WINDOW_SLABS 4
#define SLOTS_PER_READ 4096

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
    return NULL;
}

struct error *counters_create_pool(struct remote *remote)
{
    static const char name[] = "tripline";
    struct space *space = space_of(remote->thread);
    space->pool = NEW(struct slab_pool);
    *space->pool = (struct slab_pool){.fd = -1, .users = 1, .slab_bytes = space->journal.header.slab_bytes};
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
    child->shares_counters = parent->shares_counters;
}

static struct error *take_slab(struct space *space, struct counters *counters)
{
    struct slab_pool *pool = space->pool;
    if (pool->free_slabs.count) {
        counters->slab = pool->free_slabs.items[--pool->free_slabs.count];
    } else {
        if (ftruncate(pool->fd, (off_t)((pool->slab_count + 1) * pool->slab_bytes)) != 0)
            return error_errno("cannot make room for a thread's counters (see ulimit -f)");
        counters->slab = pool->slab_count++;
    }
    counters->has_slab = true;
    edges_begin(space, counters);
    return NULL;
}

/* mremap() from a size of 0 maps the same file again, so the target needs no descriptor for it. */
static struct error *slab_address(struct remote *remote, uint32_t slab, run_addr *address)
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
    TRY(slab_address(&remote, thread->counters.slab, &slab));
    remote_end(&remote);
    thread_set_gs(thread, slab.value - home_slab(&space->journal).value);
    return NULL;
}

struct error *counters_map_shared(struct thread *thread)
{
    struct space *space = space_of(thread);
    REMOTE_SCOPE(remote, thread);
    run_addr slab;
    TRY(take_slab(space, &space->shared));
    TRY(slab_address(&remote, space->shared.slab, &slab));
    TRY(REMOTE_CALL(&remote, NULL, mremap, slab.value, 0, space->pool->slab_bytes,
                    MREMAP_MAYMOVE | MREMAP_FIXED, home_slab(&space->journal).value));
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
    uint64_t key =
        (uint64_t)binary->serial << 32 | (uint64_t)(site - binary->sites.items) << 1 | (plan->tail_count > 0);
    const union map_value *known = map_find(&space->slot_of_site, key);
    *slot = (uint32_t)(known ? known->number : space->slots.count);
    uint32_t last = *slot + plan->tail_count;
    if (counters_offset(space, last) >= space->journal.header.slab_bytes ||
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

static void compare_slots(const struct space *space, struct counters *counters, size_t first,
                          const uint64_t *values, size_t count, change_vec *changes)
{
    for (size_t i = 0; i < count; i++) {
        uint64_t *before = values[i] ? reported(counters, first + i) : NULL;
        if (before && *before != values[i] && !space->slots.items[first + i].tail.value) {
            struct slot *slot = &space->slots.items[first + i];
            slot->recent_calls += (int64_t)(values[i] - *before);
            VEC_PUSH(changes,
                     (struct count_change){slot->binary, slot->entry, (int64_t)(values[i] - *before)});
            *before = values[i];
        }
    }
}

/* Skips the holes of the file, which are the counters of functions that the thread has never come near. */
static void report(struct space *space, struct counters *counters)
{
    if (!counters->has_slab || !counters->serial)
        return;
    edges_report(space, counters);
    AUTO_VEC change_vec changes = {0};
    uint64_t values[SLOTS_PER_READ];
    off_t start = (off_t)(counters->slab * space->pool->slab_bytes + counters_offset(space, 0));
    off_t end = start + (off_t)(space->slots.count * sizeof *values);
    for (off_t at = start; at < end && (at = lseek(space->pool->fd, at, SEEK_DATA)) >= 0 && at < end;) {
        size_t wanted = (size_t)(end - at) < sizeof values ? (size_t)(end - at) : sizeof values;
        if (pread(space->pool->fd, values, wanted, at) != (ssize_t)wanted)
            break;
        compare_slots(space, counters, (size_t)(at - start) / sizeof *values, values, wanted / sizeof *values,
                      &changes);
        at += (off_t)wanted;
    }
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

void counters_report(struct space *space)
{
    if (!space->pool)
        return;
    SPACE_EACH_THREAD (thread, space)
        report(space, &(*thread)->counters);
    report(space, &space->shared);
}

static void release(struct space *space, struct counters *counters)
{
    report(space, counters);
    struct slab_pool *pool = space->pool;
    if (counters->has_slab &&
        fallocate(pool->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                  (off_t)(counters->slab * pool->slab_bytes), (off_t)pool->slab_bytes) == 0)
        VEC_PUSH(&pool->free_slabs, counters->slab);
    counters->has_slab = false;
    map_free(&counters->reported);
    map_free(&counters->reported_edges);
}

void counters_take_back(struct thread *thread)
{
    release(space_of(thread), &thread->counters);
}

void counters_free_space(struct space *space)
{
    release(space, &space->shared);
    if (space->pool && --space->pool->users == 0) {
        cleanup_close(&space->pool->fd);
        VEC_FREE(&space->pool->free_slabs);
        free(space->pool);
    }
    space->pool = NULL;
    space->shares_counters = false;
    VEC_FREE(&space->windows);
    VEC_FREE(&space->slots);
    map_free(&space->slot_of_site);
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
        if (holds_slabs(mapping) && mapping->start.value == home.value)
            TRY(REMOTE_CALL(remote, NULL, mmap, home.value, size, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, UINT64_MAX, 0));
        else if (holds_slabs(mapping))
            TRY(REMOTE_CALL(remote, NULL, munmap, mapping->start.value, size));
    }
    return NULL;
}
