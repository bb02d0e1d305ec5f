/* The frame of a program that acts out one of several scenarios, and knows its own counts.
 *
 * It runs `prepare`, prints "ready" and waits for a line; runs `act`, prints "done" and waits for a line; and
 * runs `afterwards`. A test attaches at the first wait and detaches at the second. The "calls NAME N" lines
 * add up to the calls made so far; all other output is the same in every run. */
#pragma once

#include "acting.h"

#define STEPS 256

struct scenario {
    const char *name;
    void (*prepare)(void), (*act)(void), (*afterwards)(void); /* each may be NULL */
};

/* Children share it. */
static struct tally {
    unsigned long calls[STEPS];
    unsigned next;
} * tally;
static char **arguments;

/* clang-format off */
#define EACH_16(F, n) F(n##0) F(n##1) F(n##2) F(n##3) F(n##4) F(n##5) F(n##6) F(n##7) \
                      F(n##8) F(n##9) F(n##a) F(n##b) F(n##c) F(n##d) F(n##e) F(n##f)
#define EACH_64(F, a, b, c, d) EACH_16(F, a) EACH_16(F, b) EACH_16(F, c) EACH_16(F, d)
#define EACH_STEP(F) EACH_64(F, 0, 1, 2, 3) EACH_64(F, 4, 5, 6, 7) EACH_64(F, 8, 9, a, b) EACH_64(F, c, d, e, f)
#define DEFINE_STEP(n) static void step_##n(void) { __atomic_fetch_add(&tally->calls[0x##n], 1, __ATOMIC_RELAXED); }
#define LIST_STEP(n) step_##n,
EACH_STEP(DEFINE_STEP)
static void (*const volatile steps[STEPS])(void) = {EACH_STEP(LIST_STEP)};
/* clang-format on */

/* Calls a function that has not run yet, as long as there is one. */
static inline void step(void)
{
    steps[__atomic_fetch_add(&tally->next, 1, __ATOMIC_RELAXED) % STEPS]();
}

static inline void step_often(int times)
{
    while (times--)
        step();
}

static inline void print_calls(void)
{
    for (unsigned i = 0; i < STEPS; i++) {
        unsigned long calls = __atomic_exchange_n(&tally->calls[i], 0, __ATOMIC_RELAXED);
        if (calls)
            printf("calls step_%02x %lu\n", i, calls);
    }
}

static inline void checkpoint(const char *name)
{
    print_calls();
    pause_at(name);
}

/* Goes on in a new image, with the `act` of that scenario. */
static inline _Noreturn void exec_scenario(const char *name)
{
    print_calls();
    execl(arguments[0], arguments[0], name, "resumed", NULL);
    give_up("exec");
}

static inline void run_stage(void (*stage)(void))
{
    if (stage)
        stage();
}

static inline int scenario_main(char **argv, const struct scenario *scenarios, size_t count)
{
    static char buffer[BUFSIZ];
    setvbuf(stdout, buffer, _IOLBF, sizeof buffer);
    arguments = argv;
    tally = mmap(NULL, sizeof *tally, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    const struct scenario *scenario = scenarios;
    while (strcmp(scenario->name, argv[1]) != 0)
        MUST(++scenario < scenarios + count);
    if (!argv[2] || strcmp(argv[2], "resumed") != 0) {
        run_stage(scenario->prepare);
        checkpoint("ready");
    }
    run_stage(scenario->act);
    checkpoint("done");
    run_stage(scenario->afterwards);
    print_calls();
    return 0;
}
