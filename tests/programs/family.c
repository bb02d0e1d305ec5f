/* Starts and ends threads, processes and libraries. It looks for first.so and second.so in its folder. */
#include "scenario.h"

#include <dlfcn.h>
#include <sched.h>
#include <spawn.h>

static volatile bool finished;
static pthread_t workers[3];

static void few_steps(void)
{
    step_often(5);
}

static void *step_once(void *unused)
{
    step();
    return unused;
}

static void in_child(pid_t (*make)(void), int count)
{
    pid_t child = make();
    if (child == 0) {
        step_often(count);
        _exit(7);
    }
    int status = status_of(child);
    if (status != W_EXITCODE(7, 0))
        printf("status %x\n", status);
    MUST(status == W_EXITCODE(7, 0));
}

static void with_fork(void)
{
    step();
    in_child(fork, 2 * STEPS);
    step_often(STEPS);
}

static pid_t raw_fork(void)
{
    return (pid_t)syscall(SYS_fork);
}

static void with_raw_fork(void)
{
    in_child(raw_fork, 10);
    step_often(STEPS);
}

static void with_vfork(void)
{
    pid_t child = vfork(); /* NOLINT: the very thing to be tested */
    if (child == 0) {
        step_often(10); /* NOLINT */
        _exit(7);
    }
    printf("status %x\n", status_of(child));
    step_often(STEPS);
}

static int run_clone(void *unused)
{
    step_once(unused);
    return 7;
}

static void with_shared_memory(void)
{
    static char stack[1 << 16] __attribute__((aligned(16)));
    printf("status %x\n", status_of(clone(run_clone, stack + sizeof stack, CLONE_VM | SIGCHLD, NULL)));
    step_often(STEPS);
}

static void with_spawn(void)
{
    pid_t child = 0;
    char *command[] = {arguments[0], "child", "resumed", NULL};
    MUST(posix_spawn(&child, command[0], NULL, NULL, command, environ) == 0);
    printf("status %x\n", status_of(child));
    printf("missing: %d\n", posix_spawn(&child, "./missing", NULL, NULL, command, environ));
    step();
}

static void be_child(void)
{
    few_steps();
    print_calls();
    exit(7);
}

static void *use_library(const char *path)
{
    void *library = dlopen(path, RTLD_NOW);
    MUST(library);
    int (*run)(void) = (int (*)(void))dlsym(library, "plugin_run");
    MUST(run() == 2);
    MUST(run() == 3);
    MUST(dlclose(library) == 0);
    return (void *)run;
}

static void load_one(void)
{
    use_library("./first.so");
    step();
}

static void load_another_in_its_place(void)
{
    void *first = use_library("./first.so");
    printf("same address: %d\n", first == use_library("./second.so"));
    step();
}

static void load_often(void)
{
    for (int i = 0; i < 100; i++)
        use_library(i % 3 ? "./first.so" : "./second.so");
    step();
}

static void *keep_loading(void *unused)
{
    for (int i = 0; i < 20; i++)
        use_library("./first.so");
    return unused;
}

static void *keep_stepping(void *unused)
{
    for (int i = 0; i < STEPS / 2; i++) {
        step();
        usleep(100);
    }
    return unused;
}

static void *keep_forking(void *unused)
{
    for (int i = 0; i < 30; i++)
        in_child(fork, 3);
    return unused;
}

static void join_workers(void)
{
    finished = true;
    for (size_t i = 0; i < COUNT_OF(workers); i++)
        pthread_join(workers[i], NULL);
}

static void fork_in_a_race(void)
{
    workers[0] = start_thread(keep_loading, NULL);
    workers[1] = start_thread(keep_stepping, NULL);
    workers[2] = start_thread(keep_forking, NULL);
    keep_forking(NULL);
    join_workers();
}

static void *exec_now(void *unused)
{
    step_once(unused);
    exec_scenario("plain");
}

static void exec_from_thread(void)
{
    step();
    pthread_join(start_thread(exec_now, NULL), NULL);
}

static void fail_to_exec(void)
{
    step();
    printf("exec: %d\n", execl("./missing", "missing", NULL));
    step();
}

static pthread_t main_thread;

static void *outlive_main(void *has_to_begin)
{
    pthread_join(main_thread, NULL);
    if (has_to_begin)
        checkpoint("ready");
    few_steps();
    load_one();
    with_fork();
    checkpoint("done");
    few_steps();
    print_calls();
    exit(3);
}

static void end_main_early(void)
{
    main_thread = pthread_self();
    start_thread(outlive_main, &main_thread);
    pthread_exit(NULL);
}

static void end_main(void)
{
    main_thread = pthread_self();
    start_thread(outlive_main, NULL);
    pthread_exit(NULL);
}

static void *do_nothing(void *unused)
{
    return unused;
}

static void *churn(void *unused)
{
    while (!finished)
        pthread_join(start_thread(do_nothing, NULL), NULL);
    return step_once(unused);
}

static void *churn_processes(void *unused)
{
    while (!finished)
        in_child(fork, 0);
    return unused;
}

static void start_churn(void)
{
    workers[0] = start_thread(churn, NULL);
    workers[1] = start_thread(churn, NULL);
    workers[2] = start_thread(churn_processes, NULL);
}

static void start_threads(int rounds)
{
    for (int i = 0; i < rounds; i++) {
        pthread_t threads[20];
        for (size_t k = 0; k < COUNT_OF(threads); k++)
            threads[k] = start_thread(step_once, NULL);
        for (size_t k = 0; k < COUNT_OF(threads); k++)
            pthread_join(threads[k], NULL);
    }
}

static void some_threads(void)
{
    start_threads(2);
}

static void many_threads(void)
{
    start_threads(100);
}

static void many_processes(void)
{
    for (int i = 0; i < 1000; i++)
        in_child(fork, 1);
}

static void start_daemon(void)
{
    few_steps();
    print_calls();
    if (fork() != 0)
        exit(0);
    setsid();
    printf("daemon %d\n", getpid());
}

static void all_steps(void)
{
    step_often(STEPS);
}

static void steps_in_threads(void)
{
    some_threads();
    step_often(100000);
    print_calls();
}

static void crash(void)
{
    steps_in_threads();
    *(volatile char *)mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) = 1;
}

static void call_abort(void)
{
    steps_in_threads();
    abort();
}

static void call_exit(void)
{
    steps_in_threads();
    _exit(5);
}

static void get_killed(void)
{
    steps_in_threads();
    kill(getpid(), SIGKILL);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"plain", NULL, few_steps, all_steps},
        {"child", NULL, be_child, NULL},
        {"fork", NULL, with_fork, with_fork},
        {"raw_fork", NULL, with_raw_fork, NULL},
        {"vfork", NULL, with_vfork, with_vfork},
        {"clone_vm", NULL, with_shared_memory, NULL},
        {"posix_spawn", NULL, with_spawn, NULL},
        {"fork_in_a_race", NULL, fork_in_a_race, few_steps},
        {"exec_from_thread", NULL, exec_from_thread, NULL},
        {"failed_exec", NULL, fail_to_exec, few_steps},
        {"main_exits_early", end_main_early, NULL, NULL},
        {"main_exits", NULL, end_main, NULL},
        {"churn", start_churn, some_threads, join_workers},
        {"many_threads", NULL, many_threads, NULL},
        {"many_processes", NULL, many_processes, NULL},
        {"daemon", NULL, start_daemon, all_steps},
        {"dlopen", NULL, load_one, load_one},
        {"same_address", NULL, load_another_in_its_place, load_one},
        {"dlopen_cycles", NULL, load_often, load_one},
        {"crash", NULL, crash, NULL},
        {"abort", NULL, call_abort, NULL},
        {"_exit", NULL, call_exit, NULL},
        {"sigkill", NULL, get_killed, NULL},
    };
    return argc > 1 ? scenario_main(argv, scenarios, COUNT_OF(scenarios)) : 2;
}
