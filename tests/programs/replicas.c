/* What --blocks and --time have to survive. A routine says how often its lines ran: "calls line:N COUNT". */
#include "tally.h"

#include <setjmp.h>
#include <stdint.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <time.h>
#include <ucontext.h>

long carries_flags(long, long), reads_the_answer(long), odd_jumps(long *, long),
    loops_to_its_entry(long, long);
long holds_data(void), is_jumped_into(long), jumps_into_another(long), computes_its_jump(long),
    has_no_room(long), passes_on(long, long (*)(long));

#define LINES 400
#define HERE() __atomic_fetch_add(&line_counts[__LINE__], 1, __ATOMIC_RELAXED)
#define HERE_IF(condition) __atomic_fetch_add(&line_counts[__LINE__], condition, __ATOMIC_RELAXED)

static long *line_counts;
static volatile long sink;

static void print_lines(void)
{
    for (int line = 0; line < LINES; line++)
        if (line_counts[line])
            printf("calls line:%d %ld\n", line, __atomic_exchange_n(&line_counts[line], 0, __ATOMIC_RELAXED));
}

static void last_checkpoint(void)
{
    print_lines();
    next_checkpoint();
}

static void recorded(void (*run)(void))
{
    next_checkpoint();
    run();
    last_checkpoint();
}

OPAQUE long leaf(long n)
{
    return n + 1;
}

OPAQUE void branchy(long n)
{
    for (long i = 0; i < n % 4; i++) {
        if ((n + i) % 3) {
            HERE();
            sink = CALL(leaf, i);
        } else {
            HERE();
        }
    }
}

static void by_hand(void)
{
    static const long values[] = {0, 1, 5, -1, INT64_MAX, INT64_MIN, 77};
    long sum = 0, locked = 0;
    for (size_t a = 0; a < COUNT_OF(values); a++) {
        for (size_t b = 0; b < COUNT_OF(values); b++)
            sum = (long)((unsigned long)sum * 31 + (unsigned long)CALL(carries_flags, values[a], values[b]));
        SHOW(CALL(reads_the_answer, values[a]));
        SHOW(CALL(odd_jumps, &locked, values[a]));
        SHOW(CALL(loops_to_its_entry, 8, 0));
        SHOW(CALL(holds_data) + CALL(is_jumped_into, 1) + CALL(jumps_into_another, 1));
        SHOW(CALL(computes_its_jump, values[a]) + CALL(has_no_room, values[a]));
    }
    SHOW(sum);
}

static void hot_trap(void)
{
    for (long i = 0; i < 100000; i++)
        sink = CALL(has_no_room, 0);
}

static void *work(void *unused)
{
    for (long n = 0; n < 100000; n++)
        CALL(branchy, n);
    return unused;
}

static void on_alarm(int number)
{
    CALL(branchy, number);
}

static void crowd(void)
{
    CALL(branchy, 3);
    handle_simply(SIGALRM, on_alarm);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 300}, {0, 300}}, NULL);
    run_in_threads(4, work);
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    handle_simply(SIGALRM, SIG_IGN);
}

static volatile bool is_spinning, stops_spinning;

OPAQUE void spins(bool is_counted)
{
    long rounds = 0;
    do {
        HERE_IF(is_counted);
        is_spinning = true;
    } while (is_counted ? ++rounds < 10 : !stops_spinning);
}

static void *spin(void *unused)
{
    spins(false);
    return unused;
}

/* Its outermost call is under way when the test attaches. */
OPAQUE void descends(int depth, bool is_counted) // NOLINT(misc-no-recursion)
{
    if (!is_counted)
        next_checkpoint();
    for (int i = 0; i < depth; i++) {
        CALL(descends, depth - 1, true);
        HERE_IF(is_counted);
    }
}

static void under_way(void)
{
    pthread_t spinner = start_thread(spin, NULL);
    while (!is_spinning)
        sched_yield();
    descends(3, false);
    CALL(descends, 2, true);
    CALL(spins, true);
    last_checkpoint();
    stops_spinning = true;
    pthread_join(spinner, NULL);
}

OPAQUE long stores(volatile long *place, long n)
{
    if (n % 2)
        sink = leaf(n);
    *place = n; // NOLINT(clang-analyzer-core.NullDereference): one routine is to crash here
    return *place + 1;
}

static void unprotect(int number, siginfo_t *info, void *context)
{
    uintptr_t offset = (uintptr_t)((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP] - (uintptr_t)stores;
    SHOW(number == SIGSEGV && offset < 100);
    mprotect(info->si_addr, PAGE, PROT_READ | PROT_WRITE);
}

static void fault(void)
{
    long *page = map_anywhere(PAGE, PROT_READ);
    handle(SIGSEGV, unprotect, 0);
    for (long n = 0; n < 4; n++) {
        mprotect(page, PAGE, PROT_READ);
        SHOW(CALL(stores, page, n));
    }
}

static void crash(void)
{
    long word = 0;
    CALL(stores, &word, 1);
    TALLY("stores", 1);
    print_tallies();
    stores(NULL, 2);
}

static void reprotect(void)
{
    CALL(branchy, 7);
    MUST(mprotect((char *)branchy - (uintptr_t)branchy % PAGE, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC) ==
         0);
    CALL(branchy, 7);
    SHOW(CALL(loops_to_its_entry, 8, 0));
}

/* Without MAP_FIXED, an address is only a wish. */
static void wishes(void)
{
    CALL(branchy, 7);
    MUST(mmap((char *)branchy - (uintptr_t)branchy % PAGE, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
              0) != MAP_FAILED);
    CALL(branchy, 7);
}

static long now_ns(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

OPAQUE long naps(long ms)
{
    long start = now_ns();
    nanosleep(&(struct timespec){.tv_nsec = ms * 1000000}, NULL);
    return now_ns() - start;
}

/* Prints each call's duration from the inside and from the outside. */
static void two_modes(void)
{
    for (int i = 0; i < 10; i++) {
        long start = now_ns(), inside = naps(i == 6 ? 20 : 1);
        fprintf(stderr, "took %ld %ld\n", inside, now_ns() - start);
    }
}

static jmp_buf escape;

OPAQUE long leaves(long how)
{
    if (how == 1)
        longjmp(escape, 1);
    if (how == 2)
        return leaf(how);
    return how;
}

OPAQUE long recurses(long depth) // NOLINT(misc-no-recursion)
{
    if (depth)
        sink = recurses(depth - 1);
    return depth;
}

OPAQUE pid_t forks(void)
{
    pid_t child = fork();
    sink = child;
    return child;
}

static ucontext_t scheduler, coroutine;

OPAQUE void yields(void)
{
    swapcontext(&coroutine, &scheduler);
    sink++;
}

static void *resume(void *unused)
{
    swapcontext(&scheduler, &coroutine);
    return unused;
}

static void exits(void)
{
    for (volatile long n = 0; n < 30; n++)
        if (!setjmp(escape))
            sink = leaves(n % 3 == 1 ? n % 2 + 1 : 0);
    recurses(9999);
    for (long n = -2; n < 3; n++)
        sink = passes_on(n, labs);
    pid_t child = forks();
    leaves(0);
    if (!child)
        _exit(0);
    waitpid(child, NULL, 0);
    getcontext(&coroutine);
    coroutine.uc_stack =
        (stack_t){.ss_sp = map_anywhere(16 * PAGE, PROT_READ | PROT_WRITE), .ss_size = 16 * PAGE};
    coroutine.uc_link = &scheduler;
    makecontext(&coroutine, yields, 0);
    resume(NULL);
    run_in_threads(1, resume);
}

static void no_clock(void)
{
    sink = CALL(leaf, 1);
    MUST(prctl(PR_SET_TSC, PR_TSC_SIGSEGV) == 0);
    SHOW(CALL(leaf, 2));
    MUST(prctl(PR_SET_TSC, PR_TSC_ENABLE) == 0);
}

#define RECORDED(name)                \
    static void recorded_##name(void) \
    {                                 \
        recorded(name);               \
    }
#define EACH_ROUTINE(F) \
    F(by_hand) F(hot_trap) F(crowd) F(fault) F(crash) F(reprotect) F(wishes) F(two_modes) F(exits) F(no_clock)
#define LISTED(name) {#name, recorded_##name},
EACH_ROUTINE(RECORDED)

int main(int argc, char **argv)
{
    static const struct routine routines[] = {EACH_ROUTINE(LISTED){"under_way", under_way}};
    line_counts = map_anywhere(LINES * sizeof *line_counts, PROT_READ | PROT_WRITE);
    return routine_main(argc, argv, routines, COUNT_OF(routines));
}
