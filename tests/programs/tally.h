/* The frame of a program that counts functions by name. It speaks as scenario.h does, but may reach its two
 * checkpoints from anywhere: a signal handler, a coroutine, the middle of a loop. tests/harness/tallies.py
 * checks it. */
#pragma once

#include "acting.h"

#define PAGE 4096L
#define TALLIES 128

/* Every call to such a function is a real one, whatever the optimizer knows. */
#ifdef __clang__
#define OPAQUE __attribute__((noinline, weak))
#else
#define OPAQUE __attribute__((noipa))
#endif

#define TALLY(name, more)                                  \
    ({                                                     \
        static long *calls;                                \
        if (!calls)                                        \
            calls = tally_for(name);                       \
        __atomic_fetch_add(calls, more, __ATOMIC_RELAXED); \
    })
#define CALL(function, ...) (TALLY(#function, 1), function(__VA_ARGS__))
#define SHOW(value) printf("%s = %ld\n", #value, (long)(value))

struct routine {
    const char *name;
    void (*run)(void);
};

static struct {
    const char *name;
    long calls;
} tallies[TALLIES];

static inline long *tally_for(const char *name)
{
    for (size_t i = 0;; i++) {
        const char *found = NULL;
        MUST(i < TALLIES);
        if (__atomic_compare_exchange_n(&tallies[i].name, &found, name, false, __ATOMIC_SEQ_CST,
                                        __ATOMIC_SEQ_CST) ||
            strcmp(found, name) == 0)
            return &tallies[i].calls;
    }
}

static inline void print_tallies(void)
{
    for (size_t i = 0; i < TALLIES && tallies[i].name; i++) {
        long calls = __atomic_exchange_n(&tallies[i].calls, 0, __ATOMIC_RELAXED);
        if (calls)
            printf("calls %s %ld\n", tallies[i].name, calls);
    }
}

static inline void next_checkpoint(void)
{
    static int passed;
    print_tallies();
    pause_at(passed++ ? "done" : "ready");
}

/* Once while a test is attached, and once after it has left. */
static inline void run_twice(void (*run)(void))
{
    for (int i = 0; i < 2; i++) {
        next_checkpoint();
        run();
    }
}

static inline void run_in_threads(size_t count, void *(*routine)(void *))
{
    pthread_t threads[16];
    for (size_t i = 0; i < count; i++)
        threads[i] = start_thread(routine, NULL);
    for (size_t i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

static inline void handle(int number, void (*handler)(int, siginfo_t *, void *), int flags)
{
    struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | SA_RESTART | flags};
    MUST(sigaction(number, &action, NULL) == 0);
}

static inline void handle_simply(int number, void (*handler)(int))
{
    MUST(sigaction(number, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_RESTART}, NULL) == 0);
}

static inline void *map_anywhere(size_t size, int access)
{
    void *memory = mmap(NULL, size, access, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    MUST(memory != MAP_FAILED);
    return memory;
}

/* Runs the routine that the first argument names, which passes both checkpoints. */
static inline int routine_main(int argc, char **argv, const struct routine *routines, size_t count)
{
    static char buffer[BUFSIZ];
    MUST(argc > 1);
    setvbuf(stdout, buffer, _IOLBF, sizeof buffer);
    const struct routine *routine = routines;
    while (strcmp(routine->name, argv[1]) != 0)
        MUST(++routine < routines + count);
    routine->run();
    print_tallies();
    return 0;
}
