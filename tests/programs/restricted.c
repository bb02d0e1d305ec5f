/* Takes things away from itself that a tracer may be counting on. */
#include "scenario.h"

#include <grp.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>

enum {
    NOBODY = 65534,
    SET_MDWE = 65,
    MDWE_REFUSE_EXEC_GAIN = 1,
    UNSUPPORTED = 77
};

static void few_steps(void)
{
    step_often(5);
}

static void *step_in_thread(void *unused)
{
    few_steps();
    return unused;
}

/* All that makes a tracer ask something of its target: first hits, a thread and a child. */
static void be_busy(void)
{
    few_steps();
    pthread_join(start_thread(step_in_thread, NULL), NULL);
    pid_t child = fork();
    if (child == 0) {
        few_steps();
        _exit(7);
    }
    printf("status %x\n", status_of(child));
}

static void install(struct sock_filter *rules, size_t count)
{
    MUST(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    MUST(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0,
                 &(struct sock_fprog){(unsigned short)count, rules}) == 0);
}

static void forbid(unsigned number, unsigned verdict)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, verdict),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    install(rules, COUNT_OF(rules));
}

static void harmless_filter(void)
{
    forbid(SYS_reboot, SECCOMP_RET_KILL_PROCESS);
}

static void kill_on_memfd(void)
{
    forbid(SYS_memfd_create, SECCOMP_RET_KILL_PROCESS);
}

static void trap_on_getpid(void)
{
    forbid(SYS_getpid, SECCOMP_RET_TRAP);
}

static void kill_on_sigreturn(void)
{
    forbid(SYS_rt_sigreturn, SECCOMP_RET_KILL_PROCESS);
}

/* As systemd's MemoryDenyWriteExecute does, but for all executable memory. */
static void refuse_executable_memory(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mmap, 1, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mprotect, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
        BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, PROT_EXEC, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    install(rules, COUNT_OF(rules));
}

static void allow_only_io(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_read, 3, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_write, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    install(rules, COUNT_OF(rules));
}

static void strict_mode(void)
{
    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT, 0, 0, 0) != 0)
        exit(UNSUPPORTED);
}

static void exit_strictly(void)
{
    few_steps();
    print_calls();
    syscall(SYS_exit, 0);
}

static void deny_write_execute(void)
{
    if (prctl(SET_MDWE, MDWE_REFUSE_EXEC_GAIN, 0, 0, 0) != 0)
        exit(UNSUPPORTED);
}

/* Enough for a thread's stack and little more. */
static void limit_address_space(void)
{
    char text[64] = "";
    int fd = open("/proc/self/statm", O_RDONLY);
    MUST(read(fd, text, sizeof text - 1) > 0 && close(fd) == 0);
    rlim_t limit = strtoul(text, NULL, 10) * 4096 + (24 << 20);
    MUST(setrlimit(RLIMIT_AS, &(struct rlimit){limit, limit}) == 0);
}

static void limit_descriptors(void)
{
    MUST(setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, 3}) == 0);
}

/* The scenario's output goes to a pipe, which the limit does not bind. */
static void limit_file_size(void)
{
    MUST(setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, 0}) == 0);
}

static void close_descriptors(void)
{
    for (int fd = STDERR_FILENO; fd < 1024; fd++)
        close(fd);
    printf("next descriptor: %d\n", dup(0));
}

static void drop_privileges(void)
{
    MUST(setgroups(0, NULL) == 0 && setgid(NOBODY) == 0 && setuid(NOBODY) == 0);
}

static void forbid_dumps(void)
{
    MUST(prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) == 0);
}

static void change_root(void)
{
    if (chroot(".") != 0)
        exit(UNSUPPORTED);
}

static void trace_child(void)
{
    few_steps();
    pid_t child = fork();
    if (child == 0) {
        MUST(ptrace(PTRACE_TRACEME, 0, 0, 0) == 0);
        raise(SIGSTOP);
        few_steps();
        _exit(7);
    }
    printf("status %x\n", status_of(child));
    MUST(ptrace(PTRACE_CONT, child, 0, 0) == 0);
    printf("status %x\n", status_of(child));
}

static void seize_child(void)
{
    few_steps();
    pid_t child = fork();
    if (child == 0)
        for (;;)
            pause();
    printf("seize: %ld\n", ptrace(PTRACE_SEIZE, child, 0, 0));
    kill(child, SIGKILL);
    printf("status %x\n", status_of(child));
}

static void exec_other(void)
{
    few_steps();
    print_calls();
    execl("./other", "other", NULL);
    give_up("exec");
}

static void spawn_other(void)
{
    few_steps();
    printf("status %x\n", system("./other")); /* NOLINT: a shell is the usual way there */
}

/* NAME restricts itself before a test attaches, NAME_later while it is recorded. */
#define RESTRICTIONS(F)                           \
    F(harmless_filter, be_busy, be_busy)          \
    F(kill_on_memfd, be_busy, be_busy)            \
    F(trap_on_getpid, be_busy, be_busy)           \
    F(kill_on_sigreturn, be_busy, be_busy)        \
    F(refuse_executable_memory, be_busy, be_busy) \
    F(allow_only_io, few_steps, few_steps)        \
    F(strict_mode, few_steps, exit_strictly)      \
    F(deny_write_execute, be_busy, be_busy)       \
    F(limit_address_space, be_busy, be_busy)      \
    F(limit_descriptors, be_busy, be_busy)        \
    F(limit_file_size, be_busy, be_busy)          \
    F(close_descriptors, be_busy, be_busy)        \
    F(drop_privileges, be_busy, be_busy)          \
    F(forbid_dumps, be_busy, be_busy)             \
    F(change_root, be_busy, be_busy)
#define DEFINE_LATER(restriction, act, afterwards) \
    static void restriction##_later(void)          \
    {                                              \
        few_steps();                               \
        restriction();                             \
        act();                                     \
    }
#define LIST_BOTH(restriction, act, afterwards)   \
    {#restriction, restriction, act, afterwards}, \
        {#restriction "_later", NULL, restriction##_later, afterwards},

RESTRICTIONS(DEFINE_LATER)

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {{"plain", NULL, be_busy, be_busy},
                                                {"traceme", NULL, trace_child, few_steps},
                                                {"seize", NULL, seize_child, few_steps},
                                                {"exec_other", NULL, exec_other, NULL},
                                                {"spawn_other", NULL, spawn_other, few_steps},
                                                RESTRICTIONS(LIST_BOTH)};
    return argc > 1 ? scenario_main(argv, scenarios, COUNT_OF(scenarios)) : 2;
}
