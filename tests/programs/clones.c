/* Functions of which gcc -O2 makes .part, .isra and .constprop clones. The counts are the clones'. */
#include "tally.h"

static volatile long sink;

struct pair {
    long used, unused[8];
};

__attribute__((noinline)) static long by_field(const struct pair *pair)
{
    return pair->used * sink;
}

__attribute__((noinline)) static long by_constant(long n, long factor)
{
    return n * factor + sink;
}

static long mostly_quick(long n)
{
    if (__builtin_expect(n % 4 != 0, 1))
        return n;
    printf("%ld %ld\n", n, sink);
    printf("%ld %ld\n", n + 1, sink);
    printf("%ld %ld\n", n + 2, sink);
    printf("%ld %ld\n", n + 3, sink);
    return sink;
}

OPAQUE long use_all(long n)
{
    struct pair pair = {.used = n};
    TALLY("by_field.isra.0", 1);
    TALLY("by_constant.constprop.0", 1);
    TALLY("mostly_quick.part.0", (n % 4 == 0) + (3 * n % 4 == 0) + ((n + 5) % 4 == 0));
    return by_field(&pair) + by_constant(n, 12) + mostly_quick(n) + mostly_quick(3 * n) + mostly_quick(n + 5);
}

static void clones_once(void)
{
    for (long n = 0; n < 9; n++)
        SHOW(CALL(use_all, n));
}

static void clones(void)
{
    run_twice(clones_once);
}

int main(int argc, char **argv)
{
    return routine_main(argc, argv, &(struct routine){"clones", clones}, 1);
}
