/* Threads, signal frames and return addresses that are in a function's first bytes at an awkward moment. */
#include "shapes.h"

#include <execinfo.h>
#include <poll.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <ucontext.h>

#define STACK_BYTES (1L << 20)

static const long readable = 40;

/* A thread that is blocked or spinning at both checkpoints */

static int pipe_ends[2];
static volatile pid_t reader;

static void *read_at_entry(void *is_crowded)
{
    char byte = 0;
    reader = gettid();
    SHOW(is_crowded ? CALL(crowded_syscall, pipe_ends[0], &byte, 1L, SYS_read)
                    : CALL(syscall_second, pipe_ends[0], &byte, 1L, SYS_read));
    SHOW(byte);
    return NULL;
}

static bool is_reading(pid_t tid)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/self/task/%d/syscall", tid);
    FILE *file = fopen(path, "r");
    bool reads = file && fgetc(file) == '0';
    if (file)
        fclose(file);
    return reads;
}

static void block_twice(void *is_crowded)
{
    MUST(pipe(pipe_ends) == 0);
    for (int i = 0; i < 2; i++) {
        pthread_t thread;
        reader = 0;
        pthread_create(&thread, NULL, read_at_entry, is_crowded);
        while (!is_reading(reader))
            usleep(100);
        next_checkpoint();
        MUST(write(pipe_ends[1], "x", 1) == 1);
        pthread_join(thread, NULL);
    }
}

static void blocked(void)
{
    block_twice(NULL);
}

static void blocked_crowded(void)
{
    block_twice("");
}

static volatile char released, is_spinning;

static void *spin(void *unused)
{
    CALL(spin_while_zero, &released, &is_spinning);
    return unused;
}

static void spinning(void)
{
    for (int i = 0; i < 2; i++) {
        pthread_t thread;
        released = is_spinning = 0;
        pthread_create(&thread, NULL, spin, NULL);
        while (!is_spinning)
            usleep(100);
        next_checkpoint();
        released = 1;
        pthread_join(thread, NULL);
    }
}

/* Frames that are waiting at both checkpoints */

static void (*wait_here)(void) = next_checkpoint;
static long turns;

static long wait_on_second_turn(void)
{
    if (++turns % 5 == 2)
        wait_here();
    return turns;
}

static void in_loop(void)
{
    for (int i = 0; i < 2; i++)
        SHOW(CALL(calling_loop, 5L, wait_on_second_turn));
}

static void in_crowded_loop(void)
{
    for (int i = 0; i < 2; i++)
        SHOW(CALL(crowded_calling_loop, 5L, wait_on_second_turn));
}

static void in_call(void)
{
    for (int i = 0; i < 10; i++)
        SHOW(CALL(call_second, wait_on_second_turn));
}

static void wait_and_retry(int number, siginfo_t *info, void *context)
{
    (void)number;
    (void)info;
    wait_here();
    /* So that the patch is in place by the time that the handler returns. */
    SHOW(CALL(faults_third, &readable));
    ((ucontext_t *)context)->uc_mcontext.gregs[REG_RDI] = (greg_t)&readable;
}

static void in_handler(void)
{
    handle(SIGSEGV, wait_and_retry, SA_ONSTACK);
    for (int i = 0; i < 2; i++)
        SHOW(CALL(faults_third, NULL));
}

static void in_handler_on_own_stack(void)
{
    stack_t stack = {.ss_sp = map_anywhere(STACK_BYTES, PROT_READ | PROT_WRITE), .ss_size = STACK_BYTES};
    MUST(sigaltstack(&stack, NULL) == 0);
    in_handler();
}

static void wait_far_down(void)
{
    volatile char room[STACK_BYTES];
    room[0] = 0;
    next_checkpoint();
    room[1] = room[0];
}

static void in_deep_handler(void)
{
    wait_here = wait_far_down;
    in_handler();
}

static void in_deep_loop(void)
{
    wait_here = wait_far_down;
    in_loop();
}

static ucontext_t scheduler, coroutine;

static void yield(void)
{
    swapcontext(&coroutine, &scheduler);
}

static void suspend_at_checkpoints(void (*body)(void))
{
    wait_here = yield;
    getcontext(&coroutine);
    coroutine.uc_stack.ss_sp = map_anywhere(STACK_BYTES, PROT_READ | PROT_WRITE);
    coroutine.uc_stack.ss_size = STACK_BYTES;
    coroutine.uc_link = &scheduler;
    makecontext(&coroutine, body, 0);
    for (int i = 0; i < 2; i++) {
        swapcontext(&scheduler, &coroutine);
        next_checkpoint();
    }
    swapcontext(&scheduler, &coroutine);
}

static void in_suspended_loop(void)
{
    suspend_at_checkpoints(in_loop);
}

/* Signals that come while tiny functions spin */

static long call_tiny_functions(void)
{
    return CALL(short_padded, 1L) + CALL(short_unpadded, 1L) + CALL(faults_third, &readable) +
           CALL(rip_second, 1L) + CALL(jcc_second, 1L) + CALL(short_loop, 3L, 0L) +
           CALL(branch_to_byte_2, 2L) + CALL(crowded_call) + CALL(crowded_loop, 2L, 0L);
}

/* The same with nothing in between, so that most signals find the thread in one of them. */
OPAQUE void spin_in_tiny_functions(const volatile long *left, volatile long *rounds)
{
    for (; *left > 0; ++*rounds) {
        short_padded(1L);
        short_unpadded(1L);
        faults_third(&readable);
        jcc_second(1L);
        crowded_call();
    }
}

static volatile long signals_left, broken_backtraces;
static void *outermost;

static void start_timer(void)
{
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 100}, NULL);
}

static void take_backtrace(int number)
{
    (void)number;
    void *frames[32];
    int count = backtrace(frames, COUNT_OF(frames));
    broken_backtraces += frames[count - 1] != outermost;
    if (--signals_left > 0)
        start_timer();
}

static void backtraces_once(void)
{
    void *frames[32];
    outermost = frames[backtrace(frames, COUNT_OF(frames)) - 1];
    handle_simply(SIGALRM, take_backtrace);
    long rounds = 0;
    signals_left = 300;
    start_timer();
    spin_in_tiny_functions(&signals_left, &rounds);
    TALLY("short_padded", rounds);
    TALLY("short_unpadded", rounds);
    TALLY("faults_third", rounds);
    TALLY("jcc_second", rounds);
    TALLY("crowded_call", rounds);
    SHOW(broken_backtraces);
}

static void backtraces(void)
{
    run_twice(backtraces_once);
}

static long cleanups;

OPAQUE void clean_up(const int *unused)
{
    (void)unused;
    TALLY("clean_up", 1);
    cleanups++;
}

static void *spin_until_cancelled(void *rounds)
{
    static const long for_ever = 1;
    void (*volatile may_unwind)(const volatile long *, volatile long *) = spin_in_tiny_functions;
    __attribute__((cleanup(clean_up))) int guard = 0;
    pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL); // NOLINT(cert-pos47-c)
    may_unwind(&for_ever, rounds);
    return NULL;
}

static void cancellations_once(void)
{
    for (int i = 0; i < 40; i++) {
        pthread_t thread;
        volatile long rounds = 0;
        pthread_create(&thread, NULL, spin_until_cancelled, (void *)&rounds);
        while (rounds < 10)
            usleep(50);
        pthread_cancel(thread);
        pthread_join(thread, NULL);
    }
    SHOW(cleanups);
}

static void cancellations(void)
{
    run_twice(cancellations_once);
}

/* Many threads */

#define RACERS 8
static pthread_barrier_t start_line;

static void *race(void *unused)
{
    for (size_t i = 0; i < COUNT_OF(fresh); i++) {
        pthread_barrier_wait(&start_line);
        for (long n = 0; n < 500; n++)
            MUST(fresh[i](n) == n + 1);
    }
    for (int i = 0; i < 5000; i++)
        call_tiny_functions();
    return unused;
}

static void racing_once(void)
{
    pthread_barrier_init(&start_line, NULL, RACERS);
    run_in_threads(RACERS, race);
}

static void racing(void)
{
    run_twice(racing_once);
}

static void *check_results(void *expected)
{
    while (!released)
        MUST(call_tiny_functions() == *(long *)expected);
    return NULL;
}

static void linger(int number)
{
    (void)number;
    /* The frame under this one stays for a while, wherever the signal came. */
    poll(NULL, 0, 1);
    start_timer();
}

/* Runs flat out until its input ends. */
static void busy(void)
{
    long expected = call_tiny_functions();
    pthread_t threads[3];
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        pthread_create(&threads[i], NULL, check_results, &expected);
    sigset_t alarm;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    pthread_sigmask(SIG_BLOCK, &alarm, NULL);
    handle_simply(SIGALRM, linger);
    start_timer();
    next_checkpoint();
    released = 1;
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        pthread_join(threads[i], NULL);
}

int main(int argc, char **argv)
{
    static const struct routine routines[] = {
        {"blocked", blocked},
        {"blocked_crowded", blocked_crowded},
        {"spinning", spinning},
        {"in_loop", in_loop},
        {"in_crowded_loop", in_crowded_loop},
        {"in_deep_loop", in_deep_loop},
        {"in_suspended_loop", in_suspended_loop},
        {"in_call", in_call},
        {"in_handler", in_handler},
        {"in_handler_on_own_stack", in_handler_on_own_stack},
        {"in_deep_handler", in_deep_handler},
        {"backtraces", backtraces},
        {"cancellations", cancellations},
        {"racing", racing},
        {"busy", busy},
    };
    return routine_main(argc, argv, routines, COUNT_OF(routines));
}
