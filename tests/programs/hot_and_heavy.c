/* A tiny function that is called all the time, one that is called seldom, and one that is never called.
 *
 * hot_and_heavy MILLISECONDS   uses that much CPU time, and prints how often it called the first two */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define APART __attribute__((noinline, used))

static volatile long sink;

APART void tiny(void)
{
    __asm__ volatile("nopl 0(%rax, %rax, 1)");
}

APART void heavy(void)
{
    for (long i = 0; i < 100000; i++)
        sink = i;
}

APART void idle(void)
{
    sink = 0;
}

int main(int argc, char **argv)
{
    long rounds = 0, ms = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
    do {
        heavy();
        for (long i = 0; i < 100000; i++)
            tiny();
        rounds++;
    } while (clock() < ms * (CLOCKS_PER_SEC / 1000));
    printf("%ld %ld\n", rounds * 100000, rounds);
    return 0;
}
