/* The kernel is the only exact judge of a filter. So a child of ours installs the filter and tries each call,
 * and it is the child that dies. */
#include "tracer/control/seccomp.h"

#include "tracer/control/counters.h"
#include "tracer/control/slabs.h"
#include "tracer/control/thread.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

struct trial {
    const char *trying; /* NULL once all have worked */
};

#define ATTEMPT(trial, call, ...)                        \
    ({                                                   \
        (trial)->trying = #call;                         \
        long result_ = syscall(SYS_##call, __VA_ARGS__); \
        if (result_ == -1)                               \
            return;                                      \
        result_;                                         \
    })

static void try_calls(volatile struct trial *trial, bool has_rings)
{
    const int private = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    struct kernel_sigaction action = {0};
    uint64_t mask = 0;
    long fd = ATTEMPT(trial, memfd_create, "tripline", MFD_CLOEXEC);
    long window =
        ATTEMPT(trial, mmap, 0, PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, fd, 0);
    ATTEMPT(trial, close, fd);
    if (has_rings)
        ATTEMPT(trial, madvise, window, PAGE_BYTES, MADV_DONTDUMP);
    ATTEMPT(trial, mremap, window, 0, PAGE_BYTES, MREMAP_MAYMOVE);
    ATTEMPT(trial, munmap, window, PAGE_BYTES);
    ATTEMPT(trial, mmap, window, PAGE_BYTES, PROT_READ | PROT_EXEC, private | MAP_FIXED_NOREPLACE, -1, 0);
    ATTEMPT(trial, mmap, window, PAGE_BYTES, PROT_READ | PROT_WRITE, private | MAP_FIXED, -1, 0);
    ATTEMPT(trial, rt_sigaction, SIGTRAP, &action, &action, sizeof mask);
    ATTEMPT(trial, rt_sigprocmask, SIG_SETMASK, &mask, &mask, sizeof mask);
    long pid = ATTEMPT(trial, getpid, 0);
    long tid = ATTEMPT(trial, gettid, 0);
    ATTEMPT(trial, tgkill, pid, tid, NOTICE_SIGNAL);
    trial->trying = NULL;
}

/* With no filter, it tries those that we are under ourselves. */
static struct error *probe(const struct thread *thread, const struct sock_fprog *filter)
{
    struct trial *trial =
        mmap(NULL, sizeof *trial, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (trial == MAP_FAILED)
        return error_errno("cannot test its seccomp filter");
    trial->trying = "a test";
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
        if (!filter || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, filter, 0, 0) == 0)
            try_calls(trial, slabs_have_rings(controller_of(thread)));
        syscall(SYS_exit_group, 0);
        __builtin_trap();
    }
    while (child > 0 && waitpid(child, NULL, 0) < 0 && errno == EINTR)
        continue;
    const char *refused = trial->trying;
    munmap(trial, sizeof *trial);
    return refused ? error_new("its seccomp filter does not allow %s, which counting needs", refused) : NULL;
}

/* Sets `readable` to false if we lack the privilege to see them. */
static struct error *probe_installed(const struct thread *thread, bool *readable)
{
    AUTO_FREE struct sock_filter *code = alloc_zeroed(BPF_MAXINSNS, sizeof *code);
    for (uintptr_t index = 0;; index++) {
        long length = trace(PTRACE_SECCOMP_GET_FILTER, thread->tid, index, (uintptr_t)code);
        if (length < 0) {
            *readable = errno == ENOENT;
            return NULL;
        }
        TRY(probe(thread, &(struct sock_fprog){(unsigned short)length, code}));
    }
}

static uint64_t filter_count(const char *status)
{
    if (proc_status_number(status, "Seccomp", 10, SECCOMP_MODE_DISABLED) == SECCOMP_MODE_DISABLED)
        return 0;
    return proc_status_number(status, "Seccomp_filters", 10, 1);
}

struct error *seccomp_check(struct thread *thread)
{
    AUTO_FREE char *status = proc_read(thread->tid, "status", NULL);
    if (proc_status_number(status, "Seccomp", 10, SECCOMP_MODE_DISABLED) == SECCOMP_MODE_STRICT)
        return error_new("it runs in strict seccomp mode");
    uint64_t filters = filter_count(status);
    if (filters <= thread->process->filters_passed)
        return NULL;
    bool readable = true;
    TRY(probe_installed(thread, &readable));
    if (!readable) {
        /* In a container, it has the filters that we have. */
        AUTO_FREE char *own = proc_read(getpid(), "status", NULL);
        if (filters != filter_count(own))
            return error_new(
                "it has a seccomp filter, and only root can check that counting would not trip it");
        TRY(probe(thread, NULL));
    }
    thread->process->filters_passed = filters;
    return NULL;
}

struct error *seccomp_check_new(struct thread *thread, run_addr program)
{
    struct memory memory = space_of(thread)->memory;
    struct sock_fprog filter;
    AUTO_FREE struct sock_filter *code = alloc_zeroed(BPF_MAXINSNS, sizeof *code);
    if (!program.value || !memory_read(memory, program, &filter, sizeof filter) || !filter.len ||
        filter.len > BPF_MAXINSNS ||
        !memory_read(memory, RUN_ADDR((uintptr_t)filter.filter), code, filter.len * sizeof *code))
        return NULL; /* the kernel will refuse it */
    filter.filter = code;
    TRY(seccomp_check(thread));
    TRY(probe(thread, &filter));
    AUTO_FREE char *status = proc_read(thread->tid, "status", NULL);
    thread->process->filters_passed = filter_count(status) + 1;
    return NULL;
}
