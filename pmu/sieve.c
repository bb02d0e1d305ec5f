/* A BPF program on each event looks the sample up in tables that tripline writes.
 *
 * An address means something else after an exec, and tripline hears of that too late. So a second program,
 * on the kernel's tracepoints, takes a process's table from it before it runs on. The same at its exit keeps
 * the table from the next process with that id.
 *
 * The tables are shared memory and no hash map, because the kernel drops every sample of a CPU on which a
 * bpf() call is changing a map, even while that call is preempted. A stamp tells the program that a table
 * was being rewritten as it looked, and then the sample passes. */
#include "pmu/sieve.h"

#include "base/proc.h"
#include "pmu/sieve_code.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

struct sieve {
    struct sieve_setting setting;
    struct sieve_shared *shared;
    VEC(int) hooks;
    int programs[2][2]; /* by whether the event has a data address, and is the time base; or -1 */
    uint64_t stamps;
    bool is_attached;
};

static int load_filter(const struct sieve *sieve, bool has_data, bool is_time_base)
{
    AUTO_VEC bpf_code code = sieve_filter_code(&sieve->setting, has_data, is_time_base);
    return bpf_program_load(BPF_PROG_TYPE_PERF_EVENT, &code);
}

static bool add_guard(struct sieve *sieve, const char *tracepoint, bool by_any_thread)
{
    AUTO_VEC bpf_code code = sieve_guard_code(&sieve->setting, by_any_thread);
    AUTO_CLOSE int program = bpf_program_load(BPF_PROG_TYPE_RAW_TRACEPOINT, &code);
    int hook = program < 0 ? -1 : bpf_program_hook(program, tracepoint);
    if (hook >= 0)
        VEC_PUSH(&sieve->hooks, hook);
    return hook >= 0;
}

static bool set_up(struct sieve *sieve)
{
    if (stat("/proc/self/ns/pid", &sieve->setting.pid_namespace) != 0)
        sieve->setting.pid_namespace.st_ino = FIRST_PID_NAMESPACE;
    sieve->setting.memory = bpf_memory_create(sizeof(struct sieve_shared));
    void *shared = sieve->setting.memory < 0 ? MAP_FAILED
                                             : mmap(NULL, sizeof(struct sieve_shared), PROT_READ | PROT_WRITE,
                                                    MAP_SHARED, sieve->setting.memory, 0);
    if (shared == MAP_FAILED)
        return false;
    sieve->shared = shared;
    sieve_set_common(sieve, &(struct sieve_rule){0});
    for (int has_data = 0; has_data < 2; has_data++)
        for (int is_time_base = 0; is_time_base < 2; is_time_base++)
            if ((sieve->programs[has_data][is_time_base] = load_filter(sieve, has_data, is_time_base)) < 0)
                return false;
    /* Where tracepoints can be preempted, a program is skipped while it is under way on that CPU. Those
     * kernels have this second one. */
    add_guard(sieve, "sched_prepare_exec", true);
    return add_guard(sieve, "sched_process_exec", true) && add_guard(sieve, "sched_process_exit", false);
}

struct sieve *sieve_create(void)
{
    struct sieve *sieve = NEW(struct sieve);
    *sieve = (struct sieve){.setting.memory = -1, .programs = {{-1, -1}, {-1, -1}}};
    if (set_up(sieve))
        return sieve;
    int code = errno;
    sieve_free(sieve);
    errno = code;
    return NULL;
}

void sieve_free(struct sieve *sieve)
{
    if (!sieve)
        return;
    VEC_EACH (hook, &sieve->hooks)
        close(*hook);
    VEC_FREE(&sieve->hooks);
    for (int has_data = 0; has_data < 2; has_data++)
        for (int is_time_base = 0; is_time_base < 2; is_time_base++)
            cleanup_close(&sieve->programs[has_data][is_time_base]);
    if (sieve->shared)
        munmap(sieve->shared, sizeof(struct sieve_shared));
    cleanup_close(&sieve->setting.memory);
    free(sieve);
}

/* A tracepoint refuses this kind of program, and its own kind would filter for every tool on the machine. */
bool sieve_attach(struct sieve *sieve, int fd, const struct event *event)
{
    int program = sieve->programs[event_has_data_address(event)][event->is_time_base];
    bool is_attached = ioctl(fd, PERF_EVENT_IOC_SET_BPF, program) == 0;
    sieve->is_attached |= is_attached;
    return is_attached;
}

bool sieve_is_attached(const struct sieve *sieve)
{
    return sieve->is_attached;
}

void sieve_set_common(struct sieve *sieve, const struct sieve_rule *rule)
{
    sieve_tables_write(&sieve->shared->common, rule);
}

static struct sieve_slot *slot_of(const struct sieve *sieve, pid_t pid)
{
    return &sieve->shared->slots[(unsigned)pid % SIEVE_SLOTS];
}

void sieve_claim(struct sieve *sieve, pid_t pid)
{
    slot_of(sieve, pid)->stamp = 0;
    slot_of(sieve, pid)->owner = (uint64_t)pid;
}

void sieve_set(struct sieve *sieve, pid_t pid, const struct sieve_rule *rule)
{
    sieve_tables_write(&slot_of(sieve, pid)->tables, rule);
    slot_of(sieve, pid)->stamp = ++sieve->stamps;
}

void sieve_release(struct sieve *sieve, pid_t pid)
{
    if (slot_of(sieve, pid)->owner == (uint64_t)pid)
        slot_of(sieve, pid)->stamp = 0;
}

struct sieve_totals sieve_totals(const struct sieve *sieve)
{
    const struct sieve_totals *dropped = &sieve->shared->dropped;
    return (struct sieve_totals){.samples = __atomic_load_n(&dropped->samples, __ATOMIC_RELAXED),
                                 .periods = __atomic_load_n(&dropped->periods, __ATOMIC_RELAXED)};
}
