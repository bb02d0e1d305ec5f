/* Things to hook. */
#include "tally.h"

#include <stdint.h>
#include <sys/time.h>

static volatile long sink;

OPAQUE long leaf(long value)
{
    sink = value;
    return value + 1;
}

OPAQUE long adds_up(long count) /* ENTRY */
{
    long sum = 0;
    do
        sum += leaf(count); /* CALL */
    while (--count > 0);
    return sum;
}

static void work(void)
{
    for (int i = 0; i < 5000; i++) {
        TALLY("leaf", 3);
        MUST(CALL(adds_up, 3) == 9);
    }
}

static void *work_in_thread(void *unused)
{
    work();
    return unused;
}

static void on_alarm(int number)
{
    CALL(leaf, number);
}

static void crowd_once(void)
{
    handle_simply(SIGALRM, on_alarm);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
    run_in_threads(4, work_in_thread);
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    handle_simply(SIGALRM, SIG_IGN);
}

/* The first child makes the first calls. The second has its parent's points. */
static void family_once(void)
{
    for (int i = 0; i < 2; i++) {
        print_tallies();
        pid_t child = fork();
        work();
        if (child == 0) {
            print_tallies();
            _exit(0);
        }
        int status = 0;
        MUST(waitpid(child, &status, 0) == child && status == 0);
    }
}

uint64_t vectors_before[64], vectors_after[64], general_after[16], red_zone_after[14], floats_after[3],
    flags_after;
void run_with_state(uint64_t flags);

static void show_words(const char *name, const uint64_t *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        printf("%s[%zu] = %lx\n", name, i, words[i]);
}
#define SHOW_WORDS(array) show_words(#array, array, COUNT_OF(array))

static void state_once(void)
{
    static const uint64_t FLAGS[] = {0xcd5, 0x400, 0x441}; /* all with the direction flag */
    for (size_t i = 0; i < COUNT_OF(vectors_before); i++)
        vectors_before[i] = ~i;
    for (size_t i = 0; i < COUNT_OF(FLAGS); i++) {
        TALLY("keeps", 1);
        run_with_state(FLAGS[i]);
        SHOW(flags_after);
        SHOW_WORDS(general_after);
        SHOW_WORDS(red_zone_after);
        SHOW_WORDS(vectors_after);
        SHOW_WORDS(floats_after);
    }
}

static void crowd(void)
{
    run_twice(crowd_once);
}

static void family(void)
{
    run_twice(family_once);
}

static void state(void)
{
    run_twice(state_once);
}

static void once(void)
{
    printf("%ld\n", (long)adds_up);
    work();
}

static void crash(void)
{
    work();
    raise(SIGKILL);
}

static void sizes(void)
{
    for (long size = 1; size <= 100; size++)
        leaf(size * size * 10);
    for (long i = 0; i < 100; i++)
        leaf(7);
}

static volatile long rounds;

static void *spin(void *unused)
{
    for (;; rounds++)
        MUST(adds_up(3) == 9);
    return unused;
}

/* Answers each line once its threads have come further. */
static void hot(void)
{
    start_thread(spin, NULL);
    start_thread(spin, NULL);
    for (char line[8]; fgets(line, sizeof line, stdin); puts("alive"))
        for (long before = rounds; rounds < before + 100;)
            sched_yield();
}

int main(int argc, char **argv)
{
    static const struct routine routines[] = {{"crowd", crowd}, {"family", family}, {"state", state},
                                              {"once", once},   {"crash", crash},   {"sizes", sizes},
                                              {"hot", hot}};
    return routine_main(argc, argv, routines, COUNT_OF(routines));
}
