#include "tracer/wait_reason.h"

#include "base/alloc.h"

#include <stdbool.h>
#include <string.h>
#include <sys/syscall.h>

// clang-format off
#define CALL(name) [SYS_##name] = #name
/* Those that block often. */
static const char *const syscall_names[] = {
    CALL(accept), CALL(accept4), CALL(access), CALL(brk), CALL(clock_nanosleep), CALL(clone), CALL(clone3),
    CALL(close), CALL(connect), CALL(copy_file_range), CALL(epoll_pwait), CALL(epoll_pwait2), CALL(epoll_wait),
    CALL(execve), CALL(execveat), CALL(exit), CALL(exit_group), CALL(fallocate), CALL(fcntl), CALL(fdatasync),
    CALL(flock), CALL(fork), CALL(fstat), CALL(fsync), CALL(ftruncate), CALL(futex), CALL(getdents64),
    CALL(getrandom), CALL(io_getevents), CALL(io_pgetevents), CALL(io_submit), CALL(io_uring_enter), CALL(ioctl),
    CALL(lstat), CALL(madvise), CALL(membarrier), CALL(mkdir), CALL(mmap), CALL(mprotect), CALL(mq_timedreceive),
    CALL(mq_timedsend), CALL(mremap), CALL(msgrcv), CALL(msgsnd), CALL(msync), CALL(munmap), CALL(nanosleep),
    CALL(newfstatat), CALL(open), CALL(openat), CALL(pause), CALL(poll), CALL(ppoll), CALL(pread64), CALL(preadv),
    CALL(preadv2), CALL(pselect6), CALL(pwrite64), CALL(pwritev), CALL(pwritev2), CALL(read), CALL(readv),
    CALL(recvfrom), CALL(recvmmsg), CALL(recvmsg), CALL(rename), CALL(renameat), CALL(renameat2),
    CALL(restart_syscall), CALL(rmdir), CALL(rt_sigsuspend), CALL(rt_sigtimedwait), CALL(select), CALL(semop),
    CALL(semtimedop), CALL(sendfile), CALL(sendmmsg), CALL(sendmsg), CALL(sendto), CALL(splice), CALL(stat),
    CALL(statx), CALL(sync), CALL(sync_file_range), CALL(syncfs), CALL(tee), CALL(unlink), CALL(unlinkat),
    CALL(vfork), CALL(vmsplice), CALL(wait4), CALL(waitid), CALL(write), CALL(writev),
};
// clang-format on

/* A timed wait that a stop has interrupted, such as ours at attach, goes on as restart_syscall. */
static const char *restarted_call(const char *kernel_function)
{
    if (strstr(kernel_function, "nanosleep"))
        return "clock_nanosleep";
    if (strstr(kernel_function, "futex"))
        return "futex";
    return strstr(kernel_function, "poll") ? "poll" : NULL;
}

/* A system call's outer functions often end with a jump, and are then not on the stack. */
static const char *call_of_function(const char *name)
{
    static const char *const prefixes[] = {"__x64_sys_", "__ia32_sys_", "__se_sys_",
                                           "__do_sys_",  "ksys_",       "__sys_"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0)
            return name + strlen(prefixes[i]);
    return strcmp(name, "do_fsync") == 0 ? "fsync" : NULL;
}

static bool is_scheduler(const char *name)
{
    return strstr(name, "schedule") || strstr(name, "perf_") || strstr(name, "task_switch");
}

const char *wait_reason_of_frames(const char *const *names, size_t count)
{
    const char *call = NULL, *restarted = NULL, *sleeper = NULL;
    bool is_restart = false;
    for (size_t i = 0; i < count; i++) {
        if (strstr(names[i], "ptrace_stop") || strstr(names[i], "do_signal_stop"))
            return NULL;
        is_restart |= strstr(names[i], "restart") != NULL;
        call = call_of_function(names[i]) ? call_of_function(names[i]) : call;
        restarted = restarted ? restarted : restarted_call(names[i]);
        sleeper = sleeper || is_scheduler(names[i]) ? sleeper : names[i];
    }
    if (restarted && (is_restart || !call))
        return restarted;
    if (call)
        return call;
    return sleeper && *sleeper ? sleeper : "[unknown]";
}

void wait_reason_of_syscall(long number, const char *channel, char reason[WAIT_REASON_MAX])
{
    const char *name = number >= 0 && (size_t)number < COUNT_OF(syscall_names) ? syscall_names[number] : NULL;
    bool has_channel = *channel && strcmp(channel, "0") != 0;
    /* The channel leaves out the functions of a plain sleep, which is the only other call that restarts so.
     */
    if (number == SYS_restart_syscall && has_channel)
        name = restarted_call(channel) ? restarted_call(channel) : "clock_nanosleep";
    if (!name && has_channel)
        name = channel;
    if (name || number < 0)
        snprintf(reason, WAIT_REASON_MAX, "%s", name ? name : "[unknown]");
    else
        snprintf(reason, WAIT_REASON_MAX, "system call %ld", number);
}
