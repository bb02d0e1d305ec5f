/* Programs that deserve advice, and one that does not.
 *
 * wasteful search N   looks each of N keys up by comparing it with all before it
 * wasteful halve N    does so by bisection
 * wasteful sleep N    sleeps N times for 10 ms
 * wasteful work N     does N pieces of honest work */
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define APART __attribute__((noipa))

static inline __attribute__((always_inline)) void spin(long turns)
{
    for (unsigned long value = 3; turns--; value *= value)
        __asm__ volatile("" : "+r"(value));
}

APART int is_below(long key, long other)
{
    spin(4);
    return key < other;
}

APART void search(long key)
{
    for (long at = 0; is_below(at, key);)
        at++;
}

APART void halve(long key)
{
    for (long low = 0, high = 2 * key; low < high;) {
        long middle = (low + high) / 2;
        if (is_below(middle, key))
            low = middle + 1;
        else
            high = middle;
    }
}

APART void nap(long unused)
{
    (void)unused;
    nanosleep(&(struct timespec){.tv_nsec = 10000000}, NULL);
}

APART void work(long unused)
{
    (void)unused;
    spin(1000000);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    void (*step)(long) = !strcmp(argv[1], "search")  ? search
                         : !strcmp(argv[1], "halve") ? halve
                         : !strcmp(argv[1], "sleep") ? nap
                                                     : work;
    for (long i = 0, count = strtol(argv[2], NULL, 10); i < count; i++)
        step(i);
    return 0;
}
