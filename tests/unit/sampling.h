/* What the tests of sampling share. */
#pragma once

#include "base/clock.h"
#include "pmu/event.h"
#include "tests/unit/unit.h"

#include <errno.h>
#include <sys/wait.h>
#include <unistd.h>

static inline void must(struct error *error)
{
    if (error)
        fail_msg("%s", error->message);
}

static inline bool can_open(uint32_t type, uint64_t config, bool with_kernel)
{
    const struct perf_event_attr attr = {.type = type,
                                         .config = config,
                                         .sample_period = 1000000,
                                         .disabled = true,
                                         .exclude_kernel = !with_kernel};
    AUTO_CLOSE int fd = event_open(&attr, 0, -1);
    return fd >= 0;
}

static inline void needs_event(const char *what, uint32_t type, uint64_t config, bool with_kernel)
{
    if (can_open(type, config, with_kernel))
        return;
    print_message("this machine does not give us %s: %s\n", what, strerror(errno));
    skip();
}

static inline void needs_perf(void)
{
    needs_event("perf events", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, false);
}

static inline uint64_t thread_cpu_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

/* Uses that much CPU time, nearly all of it in the calling function. */
static inline __attribute__((always_inline)) void spin_ms(uint64_t ms)
{
    for (uint64_t end = thread_cpu_ns() + ms * NS_PER_MS; thread_cpu_ns() < end;)
        for (volatile unsigned i = 0; i < 100000; i++) {
        }
}

/* A process that runs `before`, waits until it is released, runs `after` and exits. */
struct child {
    pid_t pid;
    int gate;
};

static inline struct child child_start(void (*before)(void), void (*after)(void))
{
    int gate[2], ready[2];
    char byte = 0;
    assert_int_equal(pipe(gate) | pipe(ready), 0);
    pid_t pid = fork();
    assert_true(pid >= 0);
    if (!pid) {
        close(gate[1]);
        if (before)
            before();
        close(ready[1]);
        if (read(gate[0], &byte, 1) == 1)
            after();
        _exit(0);
    }
    close(ready[1]);
    assert_int_equal(read(ready[0], &byte, 1), 0);
    close(ready[0]);
    close(gate[0]);
    return (struct child){.pid = pid, .gate = gate[1]};
}

static inline void child_release(struct child child)
{
    assert_int_equal(write(child.gate, "", 1), 1);
    close(child.gate);
}

static inline void child_wait(struct child child)
{
    int status = -1;
    assert_int_equal(waitpid(child.pid, &status, 0), child.pid);
    assert_int_equal(status, 0);
}
