#include "tracer/control/stop.h"

#include "base/clock.h"
#include "base/proc.h"

#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#define SYSCALL_MARK 0x80
#define NAP_NS (5 * NS_PER_MS)

static enum stop_kind kind_of(const siginfo_t *info)
{
    if (info->si_code != CLD_TRAPPED)
        return STOP_GONE;
    int signal = info->si_status & 0xff;
    switch (info->si_status >> 8) {
    case PTRACE_EVENT_EXIT:
        return STOP_EXITING;
    case PTRACE_EVENT_FORK:
    case PTRACE_EVENT_CLONE:
        return STOP_BIRTH;
    case PTRACE_EVENT_VFORK:
        return STOP_VFORK;
    case PTRACE_EVENT_VFORK_DONE:
        return STOP_VFORK_DONE;
    case PTRACE_EVENT_EXEC:
        return STOP_EXEC;
    case PTRACE_EVENT_STOP:
        return signal == SIGTRAP ? STOP_PAUSE : STOP_GROUP;
    default:
        return signal & SYSCALL_MARK ? STOP_SYSCALL : STOP_SIGNAL;
    }
}

/* A tracee's stops are reported without WSTOPPED, which would add those of children that we do not trace. */
bool stop_peek(pid_t tid, struct stop *stop)
{
    siginfo_t info = {0};
    errno = 0;
    if (waitid(tid ? P_PID : P_ALL, (id_t)tid, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) != 0 ||
        !info.si_pid)
        return false;
    *stop = (struct stop){.kind = kind_of(&info), .tid = info.si_pid, .signal = info.si_status & 0xff};
    return true;
}

bool stop_is_ruled_out(pid_t tid)
{
    char state = proc_state(tid);
    return !state || state == 'Z' || state == 'X';
}

bool stop_await(pid_t tid, uint64_t timeout_ns, struct stop *stop)
{
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    for (uint64_t deadline = clock_now_ns() + timeout_ns; !stop_peek(tid, stop);) {
        if (errno == ECHILD || clock_now_ns() > deadline)
            return false;
        if (sigtimedwait(&child, NULL, &(struct timespec){.tv_nsec = NAP_NS}) < 0 && tid &&
            stop_is_ruled_out(tid))
            return stop_peek(tid, stop);
    }
    return true;
}

void stop_collect(const struct stop *stop)
{
    siginfo_t info;
    waitid(P_PID, (id_t)stop->tid, &info, (stop->kind == STOP_GONE ? WEXITED : WSTOPPED) | WNOHANG | __WALL);
}
