/* Is in the middle of something whenever a tracer comes, goes or dies. Most scenarios print "busy" and keep
 * at it until there is input. */
#include "scenario.h"

#include <dlfcn.h>
#include <linux/io_uring.h>
#include <linux/sched.h>
#include <poll.h>
#include <sched.h>
#include <spawn.h>

enum {
    UNSUPPORTED = 77
};

static bool has_input(void)
{
    return poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, 0) > 0;
}

static void repeat(void (*action)(void))
{
    if (!arguments[2])
        puts("busy");
    while (!has_input())
        action();
}

static void few_steps(void)
{
    step_often(5);
}

static void *exec_self(void *unused)
{
    execl(arguments[0], arguments[0], arguments[1], "again", NULL);
    give_up("exec");
    return unused;
}

static void exec_from_main(void)
{
    exec_self(NULL);
}

static void exec_from_thread(void)
{
    pthread_join(start_thread(exec_self, NULL), NULL);
}

static void use_libm(void *library)
{
    MUST(library);
    double (*root)(double) = (double (*)(double))dlsym(library, "cbrt");
    MUST(root(8) == 2 && dlclose(library) == 0);
}

static void load(void)
{
    use_libm(dlopen("libm.so.6", RTLD_NOW));
}

static void spawn(void)
{
    pid_t child = 0;
    MUST(posix_spawnp(&child, "true", NULL, NULL, (char *[]){"true", NULL}, environ) == 0);
    MUST(status_of(child) == 0);
}

#define KEEP(action)                \
    static void keep_##action(void) \
    {                               \
        repeat(action);             \
    }
KEEP(exec_from_main)
KEEP(exec_from_thread)
KEEP(load)
KEEP(spawn)

/* It gets a libc of its own. */
static void load_apart(void)
{
    use_libm(dlmopen(LM_ID_NEWLM, "libm.so.6", RTLD_NOW));
}

/* The kernel adds a thread for each, which never runs the program's code. */
static void start_rings(void)
{
    for (int i = 0; i < 10; i++)
        if (syscall(SYS_io_uring_setup, 1, &(struct io_uring_params){.flags = IORING_SETUP_SQPOLL}) < 0)
            exit(UNSUPPORTED);
}

static void start_rings_and_step(void)
{
    start_rings();
    few_steps();
}

static void *step_for_ever(void *unused)
{
    for (;;)
        step();
    return unused;
}

static void start_stepping(void)
{
    for (int i = 0; i < 3; i++)
        start_thread(step_for_ever, NULL);
    while (__atomic_load_n(&tally->next, __ATOMIC_RELAXED) < STEPS / 4)
        sched_yield();
}

static void exit_amid_steps(void)
{
    start_stepping();
    _exit(5);
}

static void exec_amid_steps(void)
{
    start_stepping();
    execlp("echo", "echo", "replaced", NULL);
}

static volatile bool finished;

static void *keep_forking(void *unused)
{
    sigset_t blocked;
    while (!finished) {
        pid_t child = fork();
        if (child == 0) {
            steps[STEPS - 1]();
            pthread_sigmask(SIG_BLOCK, NULL, &blocked);
            _exit(sigismember(&blocked, SIGTRAP));
        }
        MUST(status_of(child) == 0);
    }
    return unused;
}

/* Each of this thread's traps costs the process its handler for a moment, and a fork copies that. */
static void fork_amid_blocked_traps(void)
{
    pthread_t threads[] = {start_thread(keep_forking, NULL), start_thread(keep_forking, NULL)};
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    for (int i = 0; i < STEPS - 1; i++) {
        step();
        usleep(200);
    }
    finished = true;
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        pthread_join(threads[i], NULL);
}

static void on_trap(int number)
{
    (void)number;
}

static void clone_without_handlers(void)
{
    struct sigaction action;
    signal(SIGTRAP, on_trap);
    struct clone_args how = {.flags = CLONE_CLEAR_SIGHAND, .exit_signal = SIGCHLD};
    long child = syscall(SYS_clone3, &how, sizeof how);
    if (child < 0)
        exit(UNSUPPORTED);
    few_steps();
    sigaction(SIGTRAP, NULL, &action);
    if (child == 0)
        _exit(action.sa_handler != SIG_DFL);
    MUST(status_of((pid_t)child) == 0 && action.sa_handler == on_trap);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"exec", keep_exec_from_main, few_steps, NULL},
        {"exec_from_thread", keep_exec_from_thread, few_steps, NULL},
        {"dlopen", keep_load, few_steps, load},
        {"spawn", keep_spawn, few_steps, spawn},
        {"dlmopen", NULL, load_apart, load_apart},
        {"rings", start_rings, few_steps, few_steps},
        {"rings_later", NULL, start_rings_and_step, few_steps},
        {"fork_amid_blocked_traps", NULL, fork_amid_blocked_traps, NULL},
        {"clone_without_handlers", NULL, clone_without_handlers, NULL},
        {"exit_amid_steps", NULL, exit_amid_steps, NULL},
        {"exec_amid_steps", NULL, exec_amid_steps, NULL},
    };
    return argc > 1 ? scenario_main(argv, scenarios, COUNT_OF(scenarios)) : 2;
}
