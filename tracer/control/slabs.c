#include "tracer/control/slabs.h"

#include "tracer/control/reserve.h"
#include "tracer/control/thread.h"
#include "tracer/details/hooks.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#define POOL_NAME "tripline"
#define FIRST_WINDOW_SLABS 4
#define WORDS_PER_READ 4096

bool slabs_have_rings(const struct controller *controller)
{
    const struct selection *selection = controller->options->selection;
    return selection->probes.count || selection->hooks.count;
}

/* The target decides what its descriptors are, and a seccomp filter can even make up memfd_create's result.
 * Opened as it is, that could be any file which the target can name, and root would write to it. */
struct error *slabs_open(pid_t tid, int their_fd, int *fd)
{
    AUTO_FREE char *name = text_format("fd/%d", their_fd);
    AUTO_CLOSE int handle = proc_open(tid, name, O_PATH);
    struct stat status;
    struct statfs system;
    if (handle < 0 || fstat(handle, &status) != 0 || fstatfs(handle, &system) != 0)
        return error_errno("cannot share counters with it");
    if (!S_ISREG(status.st_mode) || status.st_nlink || status.st_size || system.f_type != TMPFS_MAGIC)
        return error_new("it put another file in the place of its counters");

    AUTO_FREE char *own = text_format("/proc/self/fd/%d", handle);
    *fd = open(own, O_RDWR | O_CLOEXEC);
    return *fd < 0 ? error_errno("cannot share counters with it") : NULL;
}

static struct error *map_first_window(struct remote *remote, uint64_t their_fd, struct slab_pool *pool)
{
    TRY(slabs_open(remote->thread->tid, (int)their_fd, &pool->fd));
    struct window window = {.slab_count = FIRST_WINDOW_SLABS};
    TRY(REMOTE_CALL(remote, &window.start.value, mmap, 0, window.slab_count * pool->slab_bytes,
                    PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, their_fd, 0));
    VEC_PUSH(&space_of(remote->thread)->windows, window);
    /* A core dump would fill every ring with pages. Later windows inherit this. */
    if (slabs_have_rings(controller_of(remote->thread)))
        TRY(REMOTE_CALL(remote, NULL, madvise, window.start.value, window.slab_count * pool->slab_bytes,
                        MADV_DONTDUMP));
    return NULL;
}

struct error *slabs_create_pool(struct remote *remote)
{
    static const char name[] = POOL_NAME;
    struct space *space = space_of(remote->thread);
    space->pool = NEW(struct slab_pool);
    *space->pool = (struct slab_pool){.fd = -1, .users = 1, .slab_bytes = space->journal.header.slab_bytes};
    if (slabs_have_rings(space->controller))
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

struct error *slabs_take(struct slab_pool *pool, uint32_t *slab)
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

/* mremap() from a size of 0 maps the same file again, so the target needs no descriptor for it. */
struct error *slabs_address(struct remote *remote, uint32_t slab, run_addr *address)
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

/* Skips the holes of the file, which are the counters that no thread has come near. */
void slabs_each_word(const struct slab_pool *pool, uint64_t start, uint64_t size,
                     void (*visit)(void *context, uint64_t offset, uint64_t value), void *context)
{
    uint64_t values[WORDS_PER_READ];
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

bool slabs_are_in(const struct mapping *mapping)
{
    return mapping && mapping->shared && !strcmp(mapping->path, "/memfd:" POOL_NAME);
}

struct error *slabs_unmap(struct remote *remote)
{
    run_addr home = home_slab(&space_of(remote->thread)->journal);
    AUTO_MAPPINGS struct mappings mappings = {0};
    TRY(mappings_read(remote->thread->tid, &mappings));
    VEC_EACH (mapping, &mappings.all) {
        uint64_t size = mapping->end.value - mapping->start.value;
        if (slabs_are_in(mapping) &&
            (mapping->start.value == home.value || hooks_hold(space_of(remote->thread), mapping->start)))
            TRY(REMOTE_CALL(remote, NULL, mmap, mapping->start.value, size, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, UINT64_MAX, 0));
        else if (slabs_are_in(mapping))
            TRY(REMOTE_CALL(remote, NULL, munmap, mapping->start.value, size));
    }
    return NULL;
}
