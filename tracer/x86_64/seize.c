/* The kernel restarts an interrupted PTRACE_SEIZE whatever the handler's flags are. So the handler itself
 * steps over the `syscall` instruction that the kernel has backed up to. */
#include "tracer/control/seize.h"

#include "patcher/x86_64/opcodes.h"
#include "tracer/control/thread.h"

#include <errno.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/ucontext.h>

#define WAIT_US 20000

static void on_alarm(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    const uint8_t *code = NULL;
    memcpy((void *)&code, &registers[REG_RIP], sizeof code);
    if (registers[REG_RAX] == SYS_ptrace && registers[REG_RDI] == PTRACE_SEIZE && code[0] == 0x0f &&
        code[1] == 0x05) {
        registers[REG_RAX] = -EINTR;
        registers[REG_RIP] += SYSCALL_SIZE;
    }
}

int seize_briefly(pid_t tid, uintptr_t options)
{
    struct sigaction usual_action;
    sigset_t alarm, usual_mask;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    sigaction(SIGALRM, &(struct sigaction){.sa_sigaction = on_alarm, .sa_flags = SA_SIGINFO}, &usual_action);
    sigprocmask(SIG_UNBLOCK, &alarm, &usual_mask);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, WAIT_US}, {0, WAIT_US}}, NULL);
    int code = trace(PTRACE_SEIZE, tid, 0, options) == 0 ? 0 : errno;
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    sigprocmask(SIG_SETMASK, &usual_mask, NULL);
    sigaction(SIGALRM, &usual_action, NULL);
    return code;
}
