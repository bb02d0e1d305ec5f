#include "tracer/control/fitness.h"

#include "tracer/control/thread.h"
#include "tracer/x86_64/registers.h"

#include <errno.h>
#include <sys/resource.h>

#define GET_DISPATCH_CONFIGURATION 0x4211 /* since Linux 6.4 */
/* What tripline maps for a few dozen threads. */
#define ADDRESS_SPACE_NEEDED (UINT64_C(128) << 20)

static bool dispatches_syscalls(const struct thread *thread)
{
    struct {
        uint64_t mode, selector, offset, length;
    } configuration = {0};
    trace((enum __ptrace_request)GET_DISPATCH_CONFIGURATION, thread->tid, sizeof configuration,
          (uintptr_t)&configuration);
    return configuration.mode != 0;
}

static bool is_short_of_addresses(pid_t tid)
{
    struct rlimit limit;
    if (prlimit(tid, RLIMIT_AS, NULL, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY)
        return false;
    AUTO_FREE char *status = proc_read(tid, "status", NULL);
    return proc_status_number(status, "VmSize", 10, 0) * 1024 + ADDRESS_SPACE_NEEDED > limit.rlim_cur;
}

struct error *fitness_check(struct thread *thread)
{
    struct space *space = space_of(thread);
    const struct user_regs_struct *registers = thread_registers(thread);
    if (!registers)
        return error_coded(ESRCH, "it has exited");
    if (registers->cs != USER_CODE_SEGMENT)
        return error_new("it is a 32-bit program");
    AUTO_CLOSE int spare = proc_open(thread->tid, "stat", 0);
    if (spare < 0 && errno == EMFILE)
        return error_new("tripline has run out of descriptors; raise `ulimit -Hn`");
    if (space->memory.fd < 0)
        return error_new("its memory is closed to us; its file may be unreadable");
    if (is_short_of_addresses(thread->tid))
        return error_new("tripline's mappings could take it past its `ulimit -v`; raise that by 128 MiB");
    SPACE_EACH_THREAD (each, space)
        if (dispatches_syscalls(*each))
            return error_new(WHY_DISPATCH);
    return NULL;
}
