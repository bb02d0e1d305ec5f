/* Waits in the system call that it is asked for, until a byte arrives or SIGUSR1 comes. */
#include "scenario.h"

#include <linux/futex.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <time.h>

#define LONG_MS 600000

static int word;

static void on_signal(int number)
{
    (void)number;
}

static void print_result(long result)
{
    printf("returned %ld, errno %d\n", result, result < 0 ? errno : 0);
    step();
}

static void in_read(void)
{
    char text[8] = "";
    print_result(read(STDIN_FILENO, text, 3));
    printf("%s", text);
}

static void in_poll(void)
{
    print_result(poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, LONG_MS));
}

static void in_select(void)
{
    fd_set set;
    FD_ZERO(&set);
    FD_SET(STDIN_FILENO, &set);
    print_result(select(1, &set, NULL, NULL, &(struct timeval){.tv_sec = LONG_MS / 1000}));
}

static void wait_in_epoll(int timeout)
{
    struct epoll_event event = {.events = EPOLLIN};
    int epoll = epoll_create1(0);
    epoll_ctl(epoll, EPOLL_CTL_ADD, STDIN_FILENO, &event);
    print_result(epoll_wait(epoll, &event, 1, timeout));
}

static void in_epoll_wait(void)
{
    wait_in_epoll(-1);
}

static void in_timed_epoll_wait(void)
{
    wait_in_epoll(LONG_MS);
}

static void *wake_on_input(void *unused)
{
    poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, -1);
    __atomic_store_n(&word, 1, __ATOMIC_SEQ_CST);
    syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, 1);
    return unused;
}

static void in_futex(void)
{
    pthread_t waker = start_thread(wake_on_input, NULL);
    long result =
        syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, &(struct timespec){.tv_sec = LONG_MS / 1000});
    print_result(result < 0 && errno == EAGAIN ? 0 : result); /* the waker may come before the restart */
    pthread_join(waker, NULL);
}

static void in_waitpid(void)
{
    pid_t child = fork();
    if (child == 0)
        _exit(poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, -1));
    print_result(status_of(child));
}

static sigset_t block_user_signal(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    signal(SIGUSR1, on_signal);
    sigprocmask(SIG_BLOCK, &set, NULL);
    return set;
}

static void in_sigsuspend(void)
{
    sigset_t set = block_user_signal();
    sigfillset(&set);
    sigdelset(&set, SIGUSR1);
    print_result(sigsuspend(&set));
    sigprocmask(SIG_BLOCK, NULL, &set);
    printf("blocked: %d %d %d\n", sigismember(&set, SIGUSR1), sigismember(&set, SIGUSR2),
           sigismember(&set, SIGTRAP));
}

static void in_sigwaitinfo(void)
{
    sigset_t set = block_user_signal();
    print_result(sigwaitinfo(&set, NULL));
}

static void in_nanosleep(void)
{
    struct timespec left = {0};
    signal(SIGUSR1, on_signal);
    print_result(nanosleep(&(struct timespec){.tv_sec = LONG_MS / 1000}, &left));
    printf("slept %ld ms\n", LONG_MS - left.tv_sec * 1000 - left.tv_nsec / 1000000);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"read", NULL, in_read, step},
        {"poll", NULL, in_poll, step},
        {"select", NULL, in_select, step},
        {"epoll_wait", NULL, in_epoll_wait, step},
        {"timed_epoll_wait", NULL, in_timed_epoll_wait, step},
        {"futex", NULL, in_futex, step},
        {"waitpid", NULL, in_waitpid, step},
        {"sigsuspend", NULL, in_sigsuspend, step},
        {"sigwaitinfo", NULL, in_sigwaitinfo, step},
        {"nanosleep", NULL, in_nanosleep, step},
    };
    return argc > 1 ? scenario_main(argv, scenarios, COUNT_OF(scenarios)) : 2;
}
