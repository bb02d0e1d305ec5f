/* Settings do not tell what works: a seccomp filter, a security module or a sandbox's kernel may refuse
 * anything, and may kill the caller. So each thing is tried, in a child whose death is an answer too. */
#include "tracer/doctor/doctor.h"

#include "base/proc.h"
#include "image/image.h"
#include "pmu/event.h"
#include "pmu/ring.h"
#include "pmu/sieve.h"
#include "tracer/control/privilege.h"
#include "tracer/space/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define PMUS "/sys/bus/event_source/devices/"
#define KALLSYMS_LINES 100 /* the first few may be at 0 for everyone */

static int await_result(pid_t child)
{
    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) != child)
        return errno;
    return WIFEXITED(status) ? WEXITSTATUS(status) : TRIAL_KILLED;
}

/* A filter that kills would otherwise leave a core file. */
static pid_t fork_trial(void)
{
    pid_t child = fork();
    if (child == 0)
        prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
    return child;
}

static int in_child(int (*attempt)(void))
{
    pid_t child = fork_trial();
    if (child == 0)
        _exit(attempt());
    return await_result(child);
}

static int seize(pid_t pid)
{
    bool has_stopped = ptrace(PTRACE_SEIZE, pid, NULL, NULL) == 0 &&
                       ptrace(PTRACE_INTERRUPT, pid, NULL, NULL) == 0 && waitpid(pid, NULL, __WALL) == pid;
    return has_stopped ? 0 : errno;
}

/* Puts back the byte that is there. A fork has our code at our addresses. */
static int seize_and_write(pid_t pid)
{
    int code = seize(pid);
    if (code)
        return code;
    struct memory memory;
    AUTO_ERROR struct error *error = memory_open(pid, &memory);
    if (error)
        return error->code ? error->code : EACCES;
    run_addr address = RUN_ADDR((uintptr_t)seize);
    uint8_t byte = 0;
    return memory_read(memory, address, &byte, 1) && memory_write(memory, address, &byte, 1) ? 0 : EIO;
}

/* It lives until the other end of the channel is closed. */
static _Noreturn void be_tracee(int channel, pid_t tracer)
{
    if (tracer)
        prctl(PR_SET_PTRACER, tracer, 0, 0, 0);
    pid_t pid = getpid();
    _exit(write(channel, &pid, sizeof pid) != sizeof pid || read(channel, &pid, 1) != 0);
}

static _Noreturn void be_tracer(int channel, int (*act)(pid_t))
{
    pid_t pid = 0;
    _exit(read(channel, &pid, sizeof pid) == sizeof pid ? act(pid) : ECHILD);
}

/* The two are siblings, as the controller and a command are. */
static int between_siblings(int (*act)(pid_t), bool is_invited)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0)
        return errno;
    pid_t tracer = fork_trial();
    if (tracer == 0) {
        close(ends[1]);
        be_tracer(ends[0], act);
    }
    close(ends[0]);
    pid_t tracee = tracer < 0 ? -1 : fork();
    if (tracee == 0)
        be_tracee(ends[1], is_invited ? tracer : 0);
    close(ends[1]);
    int result = await_result(tracer);
    await_result(tracee);
    return result;
}

static int share_memory(void)
{
    int fd = memfd_create("tripline", MFD_CLOEXEC);
    bool is_mapped = fd >= 0 && ftruncate(fd, PAGE_BYTES) == 0 &&
                     mmap(NULL, PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0) != MAP_FAILED;
    return is_mapped ? 0 : errno;
}

static int open_event(uint32_t type, uint64_t config, bool with_kernel)
{
    const struct perf_event_attr attr = {.type = type,
                                         .config = config,
                                         .sample_period = 1000000,
                                         .disabled = true,
                                         .exclude_kernel = !with_kernel,
                                         .exclude_hv = !with_kernel};
    return event_open(&attr, 0, -1) >= 0 ? 0 : errno;
}

static int sample_user(void)
{
    return open_event(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, false);
}

static int sample_kernel(void)
{
    return open_event(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, true);
}

static int sample_cycles(void)
{
    return open_event(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, false);
}

static size_t measure_rings(void)
{
    CLEANUP(rings_close) struct rings rings = {.poll_fd = -1};
    AUTO_ERROR struct error *error = rings_open(&rings, USUAL_RING_BYTES);
    return error || !rings.all.count ? 0 : rings.all.items[0].size;
}

/* "2", or "event=0x02". */
static int read_setting(const char *path)
{
    char text[32] = "";
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (read(fd, text, sizeof text - 1) <= 0)
        return SETTING_ABSENT;
    const char *equals = strchr(text, '=');
    return (int)strtol(equals ? equals + 1 : text, NULL, 0);
}

static int count_event(int type, int config, pid_t pid, int cpu)
{
    if (type == SETTING_ABSENT || config == SETTING_ABSENT)
        return ENODEV;
    const struct perf_event_attr attr = {
        .type = (uint32_t)type, .config = (uint32_t)config, .disabled = true};
    return event_open(&attr, pid, cpu) >= 0 ? 0 : errno;
}

static int count_system(void)
{
    return count_event(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, -1, sched_getcpu());
}

static int count_tracepoint(void)
{
    static const char path[] = "/sys/kernel/tracing/events/sched/sched_switch/id";
    if (access(path, R_OK) != 0 && errno != ENOENT)
        return errno;
    return count_event(PERF_TYPE_TRACEPOINT, read_setting(path), 0, -1);
}

static int count_msr(void)
{
    return count_event(read_setting(PMUS "msr/type"), read_setting(PMUS "msr/events/tsc"), 0, -1);
}

static int count_power(void)
{
    int config = read_setting(PMUS "power/events/energy-pkg");
    if (config == SETTING_ABSENT)
        config = read_setting(PMUS "power/events/energy-psys");
    return count_event(read_setting(PMUS "power/type"), config, -1, sched_getcpu());
}

static int load_bpf(void)
{
    struct sieve *sieve = sieve_create();
    int code = sieve ? 0 : errno;
    sieve_free(sieve);
    return code;
}

static bool sees_kernel_symbols(void)
{
    AUTO_FCLOSE FILE *file = fopen("/proc/kallsyms", "re");
    AUTO_FREE char *line = NULL;
    size_t capacity = 0;
    for (int i = 0; file && i < KALLSYMS_LINES && getline(&line, &capacity, file) > 0; i++)
        if (strtoull(line, NULL, 16))
            return true;
    return false;
}

static bool has_libc_symbols(void)
{
    AUTO_MAPPINGS struct mappings mappings = {0};
    AUTO_ERROR struct error *error = mappings_read(getpid(), &mappings);
    const struct mapping *libc = error ? NULL : mappings_find(&mappings, RUN_ADDR((uintptr_t)getpid));
    AUTO_CLOSE int fd = libc ? open(libc->path, O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0)
        return false;
    AUTO_IMAGE struct image *image = NULL;
    error = image_open(fd, libc->path, NULL, &image);
    return !error && image_has_dwarf(image, "debug_info");
}

static struct doctor_trials run_trials(void)
{
    sighandler_t before = signal(SIGCHLD, SIG_DFL); /* if it is ignored, a child leaves no status */
    struct doctor_trials trials = {.trace_launched = between_siblings(seize, true),
                                   .trace_stranger = between_siblings(seize, false),
                                   .write_code = between_siblings(seize_and_write, true),
                                   .share_memory = in_child(share_memory),
                                   .perf_user = in_child(sample_user),
                                   .perf_kernel = in_child(sample_kernel),
                                   .perf_cycles = in_child(sample_cycles),
                                   .perf_system = in_child(count_system),
                                   .bpf = in_child(load_bpf),
                                   .tracepoints = in_child(count_tracepoint),
                                   .msr = in_child(count_msr),
                                   .power = in_child(count_power)};
    signal(SIGCHLD, before);
    return trials;
}

void doctor_examine(struct doctor_facts *facts)
{
    AUTO_FREE char *status = proc_read(getpid(), "status", NULL);
    *facts = (struct doctor_facts){.trials = run_trials(),
                                   .yama_scope = read_setting("/proc/sys/kernel/yama/ptrace_scope"),
                                   .perf_paranoid = read_setting("/proc/sys/kernel/perf_event_paranoid"),
                                   .kptr_restrict = read_setting("/proc/sys/kernel/kptr_restrict"),
                                   .is_root = geteuid() == 0,
                                   .may_trace_anyone = privilege_is_held(),
                                   .has_seccomp = proc_status_number(status, "Seccomp", 10, 0) != 0,
                                   .sees_kernel_symbols = sees_kernel_symbols(),
                                   .has_libc_symbols = has_libc_symbols()};
    if (!facts->trials.perf_user)
        facts->ring_bytes = measure_rings();
}
