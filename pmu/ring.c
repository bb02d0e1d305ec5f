/* A ring belongs to one event, and others send their records to it. The obvious owner, an event of the
 * target's first thread, reports POLLHUP for ever once that thread has exited. So each ring belongs to an
 * idle event on tripline itself: the kernel only asks that the CPU and the clock be the same. That also lets
 * the rings be made before the target is stopped. */
#include "pmu/ring.h"

#include "base/address.h"
#include "pmu/sysfs.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define MIN_RING_BYTES (2 * PAGE_BYTES)

static struct error *ring_open(struct rings *rings, int cpu, size_t size)
{
    const struct perf_event_attr owner = {.type = PERF_TYPE_SOFTWARE,
                                          .config = PERF_COUNT_SW_DUMMY,
                                          .disabled = true,
                                          .exclude_kernel = true,
                                          .exclude_hv = true,
                                          .use_clockid = true,
                                          .clockid = CLOCK_MONOTONIC,
                                          .watermark = true,
                                          .wakeup_watermark = (uint32_t)(size / 4)};
    AUTO_CLOSE int fd = event_open(&owner, 0, cpu);
    struct epoll_event readable = {.events = EPOLLIN};
    if (fd < 0 || epoll_ctl(rings->poll_fd, EPOLL_CTL_ADD, fd, &readable) != 0)
        return error_errno("cannot open a perf event on CPU %d", cpu);
    uint8_t *memory = mmap(NULL, PAGE_BYTES + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (memory == MAP_FAILED)
        return error_coded(ENOMEM,
                           "cannot lock memory for the samples; end other profilers, or raise `ulimit -l` "
                           "or kernel.perf_event_mlock_kb");
    VEC_PUSH(&rings->all, (struct ring){.cpu = cpu,
                                        .fd = fd,
                                        .control = (struct perf_event_mmap_page *)memory,
                                        .data = memory + PAGE_BYTES,
                                        .size = size});
    fd = -1;
    return NULL;
}

static struct error *rings_open_exactly(struct rings *rings, const cpu_list *cpus, size_t size)
{
    *rings = (struct rings){.poll_fd = epoll_create1(EPOLL_CLOEXEC)};
    if (rings->poll_fd < 0)
        return error_errno("cannot watch the sample buffers");
    VEC_EACH (cpu, cpus)
        TRY(ring_open(rings, *cpu, size));
    return NULL;
}

struct error *rings_open(struct rings *rings, size_t size)
{
    AUTO_VEC cpu_list cpus = cpus_online();
    for (;; size /= 2) {
        struct error *error = rings_open_exactly(rings, &cpus, size);
        if (!error || error->code != ENOMEM || size <= MIN_RING_BYTES)
            return error;
        error_free(error);
        rings_close(rings);
    }
}

void rings_close(struct rings *rings)
{
    VEC_EACH (ring, &rings->all) {
        munmap(ring->control, PAGE_BYTES + ring->size);
        close(ring->fd);
    }
    VEC_FREE(&rings->all);
    cleanup_close(&rings->poll_fd);
    rings->poll_fd = -1;
}

static void visit_wrapped(const struct ring *ring, size_t at, size_t size, ring_visitor *visit, void *context)
{
    AUTO_FREE uint8_t *whole = alloc_zeroed(size, 1);
    size_t first = ring->size - at;
    memcpy(whole, ring->data + at, first);
    memcpy(whole + first, ring->data, size - first);
    visit(context, (const struct perf_event_header *)whole);
}

void ring_drain(struct ring *ring, ring_visitor *visit, void *context)
{
    uint64_t head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
    for (uint64_t tail = ring->control->data_tail; tail != head;) {
        /* Sizes are multiples of 8, so a header is never split. */
        size_t at = tail & (ring->size - 1);
        const struct perf_event_header *record = (const struct perf_event_header *)(ring->data + at);
        size_t size = record->size;
        if (!size || size % sizeof *record || size > head - tail || size > ring->size)
            break;
        if (at + size <= ring->size)
            visit(context, record);
        else
            visit_wrapped(ring, at, size, visit, context);
        tail += size;
    }
    __atomic_store_n(&ring->control->data_tail, head, __ATOMIC_RELEASE);
}

void rings_drain(struct rings *rings, ring_visitor *visit, void *context)
{
    VEC_EACH (ring, &rings->all)
        ring_drain(ring, visit, context);
}
