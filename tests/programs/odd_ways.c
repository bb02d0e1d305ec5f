/* Some compiler options lead into these functions where no instruction of theirs points. */
#include <stdio.h>

static volatile long total;

__attribute__((noinline)) static long descends(int n) // NOLINT(misc-no-recursion)
{
    volatile char room[3000];
    room[n] = (char)n;
    return n ? descends(n - 1) + room[n] : 0;
}

__attribute__((noinline)) static void adds_to_a_label(int n)
{
    static const long offsets[] = {0, &&second - &&first, &&third - &&first};
    goto *(&&first + offsets[n % 3]);
first:
    total += 1;
second:
    total += 2;
third:
    total += 3;
}

int main(void)
{
    for (int n = 0; n < 30; n++)
        adds_to_a_label(n);
    printf("%ld %ld\n", total, descends(500));
    return 0;
}
