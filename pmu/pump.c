#include "pmu/pump.h"

#include "base/task.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define CHUNK_BYTES ((size_t)1 << 20)
/* Beyond this the rings are left to overflow, which the kernel reports. */
#define CHUNKS_MAX 128
#define SPARE_CHUNKS_MAX 8

struct chunk {
    size_t size;
    _Alignas(uint64_t) uint8_t records[CHUNK_BYTES];
};

typedef VEC(struct chunk *) chunk_vec;

struct pump {
    struct rings *rings;
    struct task task;
    int news, end;        /* eventfds */
    pthread_mutex_t lock; /* of the rings and the chunks */
    chunk_vec full, spare;
};

static void hold(void *context, const struct perf_event_header *record)
{
    struct pump *pump = context;
    struct chunk *chunk = pump->full.count ? pump->full.items[pump->full.count - 1] : NULL;
    if (!chunk || chunk->size + record->size > CHUNK_BYTES) {
        chunk = pump->spare.count ? pump->spare.items[--pump->spare.count] : NEW(struct chunk);
        chunk->size = 0;
        VEC_PUSH(&pump->full, chunk);
    }
    memcpy(chunk->records + chunk->size, record, record->size);
    chunk->size += record->size;
}

static void *run(void *context)
{
    struct pump *pump = context;
    struct pollfd fds[] = {{.fd = pump->end, .events = POLLIN},
                           {.fd = pump->rings->poll_fd, .events = POLLIN}};
    while (poll(fds, COUNT_OF(fds), -1) < 0 || !fds[0].revents) {
        pthread_mutex_lock(&pump->lock);
        if (pump->full.count < CHUNKS_MAX)
            rings_drain(pump->rings, hold, pump);
        pthread_mutex_unlock(&pump->lock);
        eventfd_write(pump->news, 1);
    }
    return NULL;
}

struct error *pump_start(struct rings *rings, struct pump **pump)
{
    struct pump *made = NEW(struct pump);
    *made = (struct pump){.rings = rings,
                          .news = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                          .end = eventfd(0, EFD_CLOEXEC),
                          .lock = PTHREAD_MUTEX_INITIALIZER};
    int code = made->news < 0 || made->end < 0 ? errno : task_start(&made->task, run, made);
    if (code) {
        pump_free(made);
        return error_coded(code, "cannot start a thread to read the samples: %s", strerror(code));
    }
    *pump = made;
    return NULL;
}

static void chunks_free(chunk_vec *chunks)
{
    VEC_EACH (chunk, chunks)
        free(*chunk);
    VEC_FREE(chunks);
}

void pump_free(struct pump *pump)
{
    if (!pump)
        return;
    eventfd_write(pump->end, 1);
    task_await(&pump->task);
    cleanup_close(&pump->news);
    cleanup_close(&pump->end);
    chunks_free(&pump->full);
    chunks_free(&pump->spare);
    free(pump);
}

int pump_poll_fd(const struct pump *pump)
{
    return pump->news;
}

static void give_back(struct pump *pump, struct chunk *chunk)
{
    pthread_mutex_lock(&pump->lock);
    if (pump->spare.count < SPARE_CHUNKS_MAX)
        VEC_PUSH(&pump->spare, TAKE(chunk));
    pthread_mutex_unlock(&pump->lock);
    free(chunk);
}

void pump_drain(struct pump *pump, ring_visitor *visit, void *context)
{
    eventfd_read(pump->news, &(eventfd_t){0});
    pthread_mutex_lock(&pump->lock);
    rings_drain(pump->rings, hold, pump);
    AUTO_VEC chunk_vec taken = pump->full;
    pump->full = (chunk_vec){0};
    pthread_mutex_unlock(&pump->lock);
    VEC_EACH (chunk, &taken) {
        for (size_t at = 0; at < (*chunk)->size;) {
            const struct perf_event_header *record = (const void *)((*chunk)->records + at);
            visit(context, record);
            at += record->size;
        }
        give_back(pump, *chunk);
    }
}
