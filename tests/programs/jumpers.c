/* All of its time is in a function that is reached by tail jumps: nine tenths by way of `dear`, in a tenth of
 * the calls. jumpers MILLISECONDS uses that much CPU time, and prints its rounds. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define APART __attribute__((noinline, used))

static volatile long sink;

APART static void burn(long turns)
{
    while (turns--)
        sink = turns;
}

APART static void dear(void)
{
    burn(sink + 810000);
}

APART static void cheap(void)
{
    burn(sink + 10000);
}

int main(int argc, char **argv)
{
    long rounds = 0, ms = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
    do {
        dear();
        for (int i = 0; i < 9; i++)
            cheap();
        rounds++;
    } while (clock() < ms * (CLOCKS_PER_SEC / 1000));
    printf("%ld\n", rounds);
    return 0;
}
