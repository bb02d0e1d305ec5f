/* Keeps a few functions hot until it reads a line, and then does to them what its argument says. It first
 * prints its pid and the addresses of `relayed`, `hot_call` and `hot_jump`. */
#include "tally.h"

#include <fcntl.h>
#include <stdint.h>
#include <sys/time.h>
#include <ucontext.h>

long caller(const long *), relayed(const long *), leaf(const long *);
extern char hot_call[], hot_jump[], __executable_start[];

static const long twenty = 20;
static volatile int is_over;
static long rounds;

static long call(const long *pointer)
{
    long result = caller(pointer);
    __atomic_fetch_add(&rounds, 1, __ATOMIC_RELAXED);
    return result;
}

static void *keep_hot(void *unused)
{
    long done = 0;
    for (long i = 0; !is_over; i++, done++)
        MUST(caller(&i) == 2 * i + 2);
    __atomic_fetch_add(&rounds, done, __ATOMIC_RELAXED);
    return unused;
}

static void *keep_hot_without_signals(void *unused)
{
    sigset_t mask;
    sigfillset(&mask);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    keep_hot(NULL);
    pthread_sigmask(SIG_SETMASK, NULL, &mask);
    SHOW(sigismember(&mask, SIGTRAP));
    return unused;
}

static void heat(size_t count, void (*then)(void))
{
    pthread_t threads[2];
    for (size_t i = 0; i < count; i++)
        threads[i] = start_thread(keep_hot_without_signals, NULL);
    printf("%d %p %p %p\n", getpid(), (void *)relayed, hot_call, hot_jump);
    pause_at("ready");
    if (then)
        then();
    is_over = 1;
    for (size_t i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

static void finish(void)
{
    SHOW(call(&twenty));
    TALLY("caller", rounds);
    TALLY("relayed", rounds);
    TALLY("leaf", rounds);
    TALLY("add_one", rounds);
}

static long signals;

static void on_alarm(int number)
{
    MUST(number == SIGALRM && call(&twenty) == 42);
    __atomic_fetch_add(&signals, 1, __ATOMIC_RELAXED);
}

static void take_more_signals_and_fork(void)
{
    for (long before = signals; __atomic_load_n(&signals, __ATOMIC_RELAXED) < before + 500;)
        usleep(1000);
    pid_t child = fork();
    if (!child) {
        for (int i = 0; i < 1000; i++)
            MUST(caller(&twenty) == 42);
        _exit(0);
    }
    int status = 0;
    MUST(waitpid(child, &status, 0) == child && !status);
    __atomic_fetch_add(&rounds, 1000, __ATOMIC_RELAXED);
}

static void signalled(void)
{
    handle_simply(SIGALRM, on_alarm);
    sigset_t alarm;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    pthread_t threads[2] = {start_thread(keep_hot, NULL), start_thread(keep_hot, NULL)};
    pthread_sigmask(SIG_BLOCK, &alarm, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, NULL);
    heat(0, take_more_signals_and_fork);
    pthread_join(threads[0], NULL);
    pthread_join(threads[1], NULL);
    finish();
}

static char *page_of(void *code)
{
    return (char *)((uintptr_t)code & -PAGE);
}

/* As a mocking library or a hot patcher does. */
static void hook(void)
{
    static const uint8_t gives_seven[] = {0xb8, 7, 0, 0, 0, 0xc3};
    MUST(mprotect(page_of(relayed), PAGE, PROT_READ | PROT_WRITE | PROT_EXEC) == 0);
    memcpy((void *)relayed, gives_seven, sizeof gives_seven);
    finish();
}

static void hooked(void)
{
    heat(2, NULL);
    hook();
}

static void reloaded(void)
{
    heat(1, NULL);
    MUST(mmap(page_of(relayed), PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED,
              open("/proc/self/exe", O_RDONLY), page_of(relayed) - __executable_start) != MAP_FAILED);
    finish();
}

static void discarded(void)
{
    heat(1, NULL);
    MUST(madvise(page_of(relayed), PAGE, MADV_DONTNEED) == 0);
    finish();
}

/* A copy with the patch, but from before the shortcuts, takes the code's place. */
static void stale(void)
{
    call(&twenty);
    void *copy = memcpy(map_anywhere(PAGE, PROT_READ | PROT_WRITE | PROT_EXEC), page_of(relayed), PAGE);
    heat(1, NULL);
    MUST(mremap(copy, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, page_of(relayed)) != MAP_FAILED);
    finish();
}

static void mend_pointer(int number, siginfo_t *info, void *context)
{
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    SHOW(number == SIGSEGV && !info->si_addr);
    SHOW(registers[REG_RIP] - (greg_t)relayed);
    registers[REG_RDI] = (greg_t)&twenty;
}

static void faulting(void)
{
    heat(1, NULL);
    handle(SIGSEGV, mend_pointer, 0);
    SHOW(call(NULL));
    finish();
}

int main(int argc, char **argv)
{
    static const struct routine routines[] = {{"signalled", signalled}, {"hooked", hooked},
                                              {"reloaded", reloaded},   {"discarded", discarded},
                                              {"stale", stale},         {"faulting", faulting}};
    return routine_main(argc, argv, routines, COUNT_OF(routines));
}
