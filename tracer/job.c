#include "tracer/job.h"

#include "base/proc.h"

#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define SIGNALLED_STATUS 128

static bool is_ignored(int number)
{
    struct sigaction action;
    return sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

struct error *job_begin(struct job *job, pid_t target, bool launched)
{
    static const int always[] = {SIGCHLD, SIGINT, SIGTERM, SIGQUIT};
    static const int for_command[] = {SIGUSR1, SIGUSR2, SIGALRM, SIGVTALRM, SIGPROF, SIGIO,
                                      SIGPWR,  SIGTSTP, SIGTTIN, SIGTTOU,   SIGCONT};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < COUNT_OF(always); i++)
        sigaddset(&set, always[i]);
    if (!is_ignored(SIGHUP)) /* by nohup */
        sigaddset(&set, SIGHUP);
    for (size_t i = 0; launched && i < COUNT_OF(for_command); i++)
        sigaddset(&set, for_command[i]);
    for (int number = SIGRTMIN; launched && number <= SIGRTMAX; number++)
        sigaddset(&set, number);
    sigprocmask(SIG_BLOCK, &set, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    *job = (struct job){.target = target,
                        .launched = launched,
                        .signals = signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC),
                        .exit_fd = launched || !target ? -1 : (int)syscall(SYS_pidfd_open, target, 0)};
    return job->signals < 0 ? error_errno("cannot wait for signals") : NULL;
}

/* A shell's SIGCONT has reached the command too, which may look stopped for a moment longer, or be stopping
 * again for a new Ctrl-Z. A SIGCONT of ours would cancel that. */
static bool needs_continuing(pid_t pid)
{
    char state = proc_state(pid);
    siginfo_t news = {0};
    waitid(P_PID, (id_t)pid, &news, WCONTINUED | WSTOPPED | WNOHANG | WNOWAIT);
    return (state == 'T' || state == 't') && (!news.si_pid || news.si_status == SIGSTOP);
}

/* What the terminal sends, the command has had too. */
static void on_signal(struct job *job, const struct signalfd_siginfo *info)
{
    int number = (int)info->ssi_signo;
    if (number == SIGCHLD)
        return;
    if (!job->launched) {
        job->interrupted = true;
        return;
    }
    bool is_from_outside = info->ssi_code <= 0 && (pid_t)info->ssi_pid != job->target;
    bool is_hangup_of_leader = number == SIGHUP && getsid(0) == getpid();
    if (number == SIGCONT && !needs_continuing(job->target))
        return;
    if (!job->has_ended && (is_from_outside || is_hangup_of_leader))
        kill(job->target, number);
}

/* The shell waits for us, not for the command. A stop by SIGSTOP is not the shell's business, and whoever
 * sent it will not think of continuing us. */
static void stop_as_well(int number)
{
    if (number == SIGSTOP)
        return;
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, number);
    raise(number);
    sigprocmask(SIG_UNBLOCK, &one, NULL);
    sigprocmask(SIG_BLOCK, &one, NULL);
}

/* The command is left unreaped, so that its pid stays its own and /proc still tells of it. */
static void look_at_command(struct job *job)
{
    siginfo_t info = {0};
    if (waitid(P_PID, (id_t)job->target, &info, WEXITED | WNOHANG | WNOWAIT) != 0)
        info = (siginfo_t){.si_code = CLD_KILLED, .si_status = SIGKILL}; /* a repair has reaped it */
    if (info.si_code) {
        job->has_ended = true;
        job->killed_by = info.si_code == CLD_EXITED ? 0 : info.si_status;
        job->status = job->killed_by ? SIGNALLED_STATUS + job->killed_by : info.si_status;
    } else if (waitid(P_PID, (id_t)job->target, &info, WSTOPPED | WNOHANG) == 0 && info.si_pid) {
        stop_as_well(info.si_status);
    }
}

void job_update(struct job *job)
{
    struct signalfd_siginfo info;
    while (read(job->signals, &info, sizeof info) == sizeof info)
        on_signal(job, &info);
    if (job->has_ended || !job->target)
        return;
    if (job->launched)
        look_at_command(job);
    else if (job->exit_fd >= 0)
        job->has_ended = poll(&(struct pollfd){.fd = job->exit_fd, .events = POLLIN}, 1, 0) > 0;
    else
        job->has_ended = !proc_live_thread(job->target);
}

bool job_is_told_to_end(void)
{
    sigset_t pending;
    sigpending(&pending);
    return sigismember(&pending, SIGINT) || sigismember(&pending, SIGTERM) || sigismember(&pending, SIGHUP) ||
           sigismember(&pending, SIGQUIT);
}

void job_await(struct job *job)
{
    if (!job->launched)
        return;
    for (job_update(job); !job->has_ended; job_update(job))
        poll(&(struct pollfd){.fd = job->signals, .events = POLLIN}, 1, -1);
    waitpid(job->target, NULL, WNOHANG);
}

void job_free(struct job *job)
{
    cleanup_close(&job->signals);
    cleanup_close(&job->exit_fd);
}
