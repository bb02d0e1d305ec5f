/* Runs every kind of function that compilers and linkers make, and things that only look like functions.
 * It is linked with kinds_other.c and kinds_by_hand.S. */
#include "tally.h"

#include <execinfo.h>
#include <sched.h>
#include <setjmp.h>
#include <wchar.h>

#define NOT_INLINED __attribute__((noinline))

volatile long sink;
long call_other_twin(long n), sizeless(long n), untyped(long n), before_data(long n), without_fde(long n);
extern const unsigned char typed_table[16], untyped_table[16], mistyped_table[16];

/* Cold parts */

OPAQUE __attribute__((cold)) void complain(long n)
{
    sink += n;
}

OPAQUE long has_cold_part(long n)
{
    if (n % 3 == 0) {
        complain(n);
        complain(sink);
    }
    return sink + n;
}

/* Its cold part starts with the stack as at an entry. */
OPAQUE long has_frameless_cold_part(long n)
{
    if (n % 3 == 0)
        __builtin_trap();
    return n * sink;
}

static sigjmp_buf escape;

static void leave_trap(int number)
{
    (void)number;
    siglongjmp(escape, 1);
}

static void cold_parts(long n)
{
    SHOW(CALL(has_cold_part, n));
    TALLY("complain", n % 3 ? 0 : 2);
    handle_simply(SIGILL, leave_trap);
    if (!sigsetjmp(escape, 1))
        SHOW(CALL(has_frameless_cold_part, n));
}

/* Unwind information that is no entry */

OPAQUE int in_clone(void *argument)
{
    return argument ? 0 : 7;
}

OPAQUE void on_signal(int number)
{
    (void)number;
    void *frames[32];
    sink += backtrace(frames, COUNT_OF(frames));
}

static void false_entries(long n)
{
    static _Alignas(16) char stack[1 << 16];
    SHOW(status_of(CALL(clone, in_clone, stack + sizeof stack, CLONE_VM | SIGCHLD, NULL)));
    TALLY("in_clone", 1);
    handle_simply(SIGUSR1, on_signal);
    raise(SIGUSR1);
    TALLY("on_signal", 1);
    SHOW(sink);
    SHOW(CALL(a64l, "tripline") + n);
}

/* Names */

OPAQUE long allocate(long n)
{
    return n + sink + 9;
}
long __internal_allocate(long n) __attribute__((weak, alias("allocate")));

NOT_INLINED static long twin(long n)
{
    return sink + n;
}

static void names(long n)
{
    SHOW(CALL(allocate, n) + __internal_allocate(n));
    TALLY("allocate", 1);
    SHOW(CALL(twin, n) + call_other_twin(n) + call_other_twin(n + 1));
    TALLY("twin", 2);
}

static void by_hand(long n)
{
    SHOW(CALL(sizeless, n) + CALL(untyped, n) + CALL(before_data, n) + CALL(without_fde, n));
    for (int i = 0; i < 16; i++)
        printf("%02x%02x%02x%c", typed_table[i], untyped_table[i], mistyped_table[i], i < 15 ? ' ' : '\n');
}

/* IFUNCs */

NOT_INLINED static long add_plain(long n)
{
    return n ^ sink;
}

__attribute__((used)) static long (*pick_add(void))(long)
{
    return add_plain;
}
long add(long n) __attribute__((ifunc("pick_add")));

static void indirect(long n)
{
    static const wchar_t *volatile text = L"a needle";
    SHOW(CALL(add, n));
    SHOW(CALL(wcsrchr, text, L'n') - text);
}

/* Control flow */

OPAQUE long leaf(long n)
{
    return n;
}

OPAQUE void nothing(void)
{
}

OPAQUE long tail_caller(long n)
{
    return leaf(n + 1);
}

OPAQUE long tail_caller_by_pointer(long (*function)(long), long n)
{
    return function(n);
}

OPAQUE long fibonacci(long n)
{
    volatile long sum = n < 2 ? n : CALL(fibonacci, n - 1) + CALL(fibonacci, n - 2);
    return sum;
}

OPAQUE void count_down(volatile long *left)
{
    while (--*left)
        continue;
}

OPAQUE long interpret(const volatile char *code)
{
    static void *const labels[] = {&&add, &&stop};
add:
    sink++;
    goto *labels[(int)*code++];
stop:
    return sink;
}

OPAQUE long by_switch(volatile long *state)
{
    for (;;)
        switch ((*state)--) {
        case 0:
            return sink;
        case 1:
            continue;
        case 2:
            sink ^= 7;
            continue;
        case 3:
            sink -= 11;
            continue;
        case 4:
            sink |= 13;
            continue;
        case 5:
            sink /= 3;
        }
}

static void control_flow(long n)
{
    CALL(nothing);
    SHOW(CALL(leaf, n) + CALL(tail_caller, n) + CALL(tail_caller_by_pointer, leaf, n));
    TALLY("leaf", 2);
    SHOW(CALL(fibonacci, n + 5));
    CALL(count_down, &(long){n});
    SHOW(CALL(interpret, "\0\0\0\1"));
    SHOW(CALL(by_switch, &(long){n}));
}

static void all_parts_once(void)
{
    static const struct {
        const char *name;
        void (*run)(long);
    } parts[] = {{"cold", cold_parts}, {"false", false_entries}, {"names", names},
                 {"by hand", by_hand}, {"ifunc", indirect},      {"flow", control_flow}};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        printf("part %s\n", parts[i].name);
        for (long n = 6; n > 0; n--)
            parts[i].run(n);
        print_tallies();
    }
}

static void all_parts(void)
{
    run_twice(all_parts_once);
}

static char **arguments;

/* libc calls these too, but equally often in every run. */
static void strings(void)
{
    size_t (*volatile measure)(const char *) = strlen;
    void *(*volatile copy)(void *, const void *, size_t) = memcpy;
    char text[8];
    for (long left = strtol(arguments[2], NULL, 10); left > 0; left--)
        sink += (long)measure(copy(text, "letters", sizeof text));
}

int main(int argc, char **argv)
{
    static const struct routine routines[] = {{"all", all_parts}, {"strings", strings}};
    arguments = argv;
    return routine_main(argc, argv, routines, COUNT_OF(routines));
}
