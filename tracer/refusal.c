#include "tracer/refusal.h"

#include "base/proc.h"
#include "tracer/control/privilege.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#define STAT_FLAGS 9
#define KERNEL_THREAD_FLAG 0x00200000

unsigned refusal_yama_scope(void)
{
    AUTO_FCLOSE FILE *file = fopen("/proc/sys/kernel/yama/ptrace_scope", "re");
    int digit = file ? fgetc(file) : EOF;
    return digit >= '0' && digit <= '9' ? (unsigned)(digit - '0') : 0;
}

static struct error *check_alive(pid_t pid)
{
    AUTO_FREE char *stat = proc_read(pid, "stat", NULL);
    const char *flags = proc_stat_field(stat, STAT_FLAGS);
    if (!flags)
        return error_coded(ESRCH, "there is no process %d; 'ps -e' or 'pgrep NAME' lists the ones that run",
                           pid);
    if (strtoull(flags, NULL, 10) & KERNEL_THREAD_FLAG)
        return error_new("process %d is a kernel thread, which has no user code; give the pid of a program",
                         pid);
    if (!proc_live_thread(pid))
        return error_coded(ESRCH, "process %d has exited and is a zombie; give the pid of a running program",
                           pid);
    if (pid == getpid())
        return error_new("process %d is tripline itself; give the pid of another program", pid);
    return NULL;
}

static struct error *check_untraced(pid_t pid, const char *status)
{
    pid_t tracer = (pid_t)proc_status_number(status, "TracerPid", 10, 0);
    if (!tracer || tracer == getpid())
        return NULL;
    AUTO_FREE char *name = proc_thread_name(tracer);
    return error_coded(
        EPERM, "process %d is already traced by %s (pid %d), and can have only one tracer; detach that first",
        pid, name, tracer);
}

static struct error *check_owner(pid_t pid, pid_t tid, const char *status)
{
    if (privilege_is_held())
        return NULL;
    uid_t owner = (uid_t)proc_status_number(status, "Uid", 10, geteuid());
    const struct passwd *user = getpwuid(owner);
    if (owner != geteuid()) {
        AUTO_FREE char *name = user ? text_copy(user->pw_name) : text_format("user %u", owner);
        return error_coded(EPERM, "no permission to trace process %d, which belongs to %s; %s", pid, name,
                           geteuid()
                               ? "run tripline as that user, or with sudo"
                               : "run tripline as that user, or give the container --cap-add SYS_PTRACE");
    }
    AUTO_CLOSE int maps = proc_open(tid, "maps", O_RDONLY);
    if (maps < 0 && errno == EACCES)
        return error_coded(
            EPERM,
            "no permission to trace process %d, which is privileged or not dumpable; run tripline with sudo",
            pid);
    return NULL;
}

static struct error *check_machine(pid_t pid, pid_t tid)
{
    AUTO_CLOSE int program = proc_open(tid, "exe", O_RDONLY);
    unsigned char identity[EI_NIDENT];
    if (read(program, identity, sizeof identity) == sizeof identity && identity[EI_CLASS] == ELFCLASS32)
        return error_new("process %d is a 32-bit program; tripline needs an x86-64 build of it", pid);
    return NULL;
}

struct error *refusal_check(pid_t *pid, bool will_trace)
{
    AUTO_FREE char *given = proc_read(*pid, "status", NULL);
    *pid = (pid_t)proc_status_number(given, "Tgid", 10, (uint64_t)*pid);
    TRY(check_alive(*pid));
    pid_t tid = proc_live_thread(*pid);
    AUTO_FREE char *status = proc_read(tid, "status", NULL);
    if (will_trace)
        TRY(check_untraced(*pid, status));
    TRY(check_owner(*pid, tid, status));
    return check_machine(*pid, tid);
}

struct error *refusal_explain(pid_t pid, int code)
{
    TRY(refusal_check(&pid, true));
    if (code == ESRCH)
        return error_coded(ESRCH, "process %d has exited", pid);
    unsigned scope = refusal_yama_scope();
    if (scope == 3)
        return error_coded(EPERM, "ptrace is turned off until the next boot (kernel.yama.ptrace_scope is 3); "
                                  "--no-count samples without it");
    if (scope == 2 && !privilege_is_held())
        return error_coded(
            EPERM, "only root may use ptrace here (kernel.yama.ptrace_scope is 2); run tripline with sudo");
    if (scope == 1 && !privilege_is_held())
        return error_coded(
            EPERM,
            "no permission to attach to process %d (kernel.yama.ptrace_scope is 1); use sudo, start the "
            "program under 'tripline record --', or run 'sudo sysctl kernel.yama.ptrace_scope=0'",
            pid);
    return error_coded(code,
                       "ptrace of process %d is refused (%s), by a seccomp filter or a security module; in a "
                       "container add --cap-add SYS_PTRACE, and see 'tripline doctor'",
                       pid, strerror(code));
}
