#include "tracer/control/counters.h"
#include "tracer/control/outbox.h"
#include "tracer/control/slabs.h"
#include "tracer/control/thread.h"
#include "tracer/details/hook_memory.h"

#include <sys/mman.h>
#include <sys/syscall.h>

static struct error *map_anew(struct remote *remote, run_addr *start, uint64_t size, int protection)
{
    return REMOTE_CALL(remote, &start->value, mmap, start->value, size, (unsigned)protection,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (start->value ? MAP_FIXED : 0),
                       UINT64_MAX, 0);
}

static struct error *reserve(struct remote *remote, uint64_t size)
{
    struct journal *journal = &space_of(remote->thread)->journal;
    struct arena old = journal->header.hooks, room = old.size >= size ? old : (struct arena){.size = size};
    TRY(map_anew(remote, &room.start, room.size, PROT_NONE));
    journal_set_hooks(journal, room);
    return old.size && old.size < size ? REMOTE_CALL(remote, NULL, munmap, old.start.value, old.size) : NULL;
}

static struct error *load(struct remote *remote, const struct hook *hook, run_addr start)
{
    AUTO_FREE uint8_t *bytes = hook_memory(hook, start);
    VEC_EACH (segment, &hook->segments) {
        run_addr at = run_plus(start, segment->offset);
        TRY(map_anew(remote, &at, segment->size, segment->protection));
        if (!memory_write(space_of(remote->thread)->memory, at, bytes + segment->offset, segment->size))
            return error_errno("cannot write to its memory");
    }
    return NULL;
}

static struct error *map_tables(struct remote *remote, run_addr at)
{
    struct slab_pool *pool = space_of(remote->thread)->pool;
    if (!pool->hook_tables.has_slab)
        TRY(slabs_take(pool, &pool->hook_tables.slab));
    pool->hook_tables.has_slab = true;
    run_addr slab;
    TRY(slabs_address(remote, pool->hook_tables.slab, &slab));
    return REMOTE_CALL(remote, NULL, mremap, slab.value + pool->slab_bytes - RING_BYTES, 0, RING_BYTES,
                       MREMAP_MAYMOVE | MREMAP_FIXED, at.value);
}

static struct error *load_all(struct thread *thread, const hook_vec *hooks)
{
    REMOTE_SCOPE(remote, thread);
    uint64_t points_at = hook_offset(hooks, hooks->count);
    TRY(reserve(&remote, points_at + POINTS_BYTES + RING_BYTES));
    run_addr start = space_of(thread)->journal.header.hooks.start, points = run_plus(start, points_at);
    for (size_t i = 0; i < hooks->count; i++)
        TRY(load(&remote, &hooks->items[i], run_plus(start, hook_offset(hooks, i))));
    TRY(map_anew(&remote, &points, POINTS_BYTES, PROT_READ | PROT_WRITE));
    return map_tables(&remote, run_plus(points, POINTS_BYTES));
}

void hooks_begin(struct thread *thread)
{
    struct space *space = space_of(thread);
    const hook_vec *hooks = &space->controller->options->selection->hooks;
    space->points_used = 0;
    space->why_no_hooks = space->has_strays ? WHY_STRAYS : NULL;
    if (!hooks->count || space->why_no_hooks)
        return;
    AUTO_ERROR struct error *error = load_all(thread, hooks);
    if (!error) {
        outbox_common_code(space, space->journal.header.hooks.start,
                           (uint32_t)hook_offset(hooks, hooks->count));
        return;
    }
    space->why_no_hooks = "the hook could not be loaded into the process";
    if (proc_live_thread(thread->process->pid))
        outbox_note(space->controller, "%s: %s", space->why_no_hooks, error->message);
}
