/* Two releases of one program. With -DSECOND, parse() is called eight times as often, checksum() takes eight
 * times as long, legacy() has made way for audit(), and render() is as it was.
 *
 * releases REQUESTS */
#include <stdlib.h>

#define APART __attribute__((noipa))
#define TURNS 20000

#ifdef SECOND
#define GROWTH 8
#define BOOKKEEPING audit
#else
#define GROWTH 1
#define BOOKKEEPING legacy
#endif

/* A chain of multiplications takes the same time wherever it is placed. */
static inline __attribute__((always_inline)) void spin(long turns)
{
    for (unsigned long value = 3; turns--; value *= value)
        __asm__ volatile("" : "+r"(value));
}

APART void BOOKKEEPING(void)
{
    spin(1);
}

APART void parse(void)
{
    spin(TURNS);
}

APART void checksum(void)
{
    spin((long)GROWTH * TURNS);
}

APART void render(void)
{
    spin(TURNS);
}

APART void serve(void)
{
    for (int i = 0; i < GROWTH; i++)
        parse();
    checksum();
    render();
    BOOKKEEPING();
    spin(1);
}

int main(int argc, char **argv)
{
    for (long requests = argc > 1 ? strtol(argv[1], NULL, 10) : 0; requests--;)
        serve();
    return 0;
}
