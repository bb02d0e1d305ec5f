/* Keeps reaching functions that it has never called, from several threads, and checks every result. It says
 * "ready", starts at the first line of input, and prints a checksum when all threads are through.
 *
 * usage: new_functions THREADS PAUSE_US [block|handle|ignore|reset]
 * With a third argument, that is what it does about SIGTRAP. `reset` sets the default action, halfway
 * through. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The first instruction of each matters: running on from its second byte gives a wrong sum. */
#define ONE(n)                                                           \
    __attribute__((noinline)) static unsigned long f##n(unsigned long x) \
    {                                                                    \
        return x * 3 + 0x##n;                                            \
    }
#define FOUR(X, n) X(n##0) X(n##1) X(n##2) X(n##3)
#define SIXTEEN(X, n) FOUR(X, n##0) FOUR(X, n##1) FOUR(X, n##2) FOUR(X, n##3)
#define SIXTY_FOUR(X, n) SIXTEEN(X, n##0) SIXTEEN(X, n##1) SIXTEEN(X, n##2) SIXTEEN(X, n##3)
#define QUARTER(X, n) SIXTY_FOUR(X, n##0) SIXTY_FOUR(X, n##1) SIXTY_FOUR(X, n##2) SIXTY_FOUR(X, n##3)
#define ALL(X) QUARTER(X, 0) QUARTER(X, 1) QUARTER(X, 2) QUARTER(X, 3)
#define ADDRESS(n) f##n,

ALL(ONE)
static unsigned long (*const volatile functions[])(unsigned long) = {ALL(ADDRESS)};
#define COUNT (sizeof functions / sizeof functions[0])

static unsigned pause_us;
static int resets_sigtrap;
static volatile sig_atomic_t traps_handled;

static void on_trap(int number)
{
    (void)number;
    traps_handled++;
}

static void *run(void *result)
{
    unsigned long sum = 0;
    for (size_t i = 0; i < COUNT; i++) {
        sum = functions[i / 2](functions[i](sum));
        if (resets_sigtrap && i == COUNT / 2)
            signal(SIGTRAP, SIG_DFL);
        if (pause_us && i % 8 == 0)
            usleep(pause_us);
    }
    *(unsigned long *)result = sum;
    return NULL;
}

static void set_up_sigtrap(const char *how)
{
    sigset_t all;
    sigfillset(&all);
    if (!strcmp(how, "block"))
        sigprocmask(SIG_BLOCK, &all, NULL);
    else if (!strcmp(how, "reset"))
        resets_sigtrap = 1;
    else
        signal(SIGTRAP, !strcmp(how, "handle") ? on_trap : SIG_IGN);
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    long count = strtol(argv[1], NULL, 10) % 16;
    pause_us = (unsigned)strtoul(argv[2], NULL, 10);
    if (argc > 3)
        set_up_sigtrap(argv[3]);
    setvbuf(stdout, NULL, _IOLBF, 0);
    puts("ready");
    char line[16];
    if (!fgets(line, sizeof line, stdin))
        return 2;
    pthread_t threads[16];
    unsigned long sums[16], total = 0;
    for (long i = 1; i < count; i++)
        pthread_create(&threads[i], NULL, run, &sums[i]);
    run(&total);
    for (long i = 1; i < count; i++) {
        pthread_join(threads[i], NULL);
        total += sums[i];
    }
    printf("sum %lx, %d traps handled\n", total, traps_handled);
    return fgets(line, sizeof line, stdin) ? 0 : 3;
}
