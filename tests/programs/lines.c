/* Functions for the tests of debug information, which find each one's line by its name. */
#include "lines.h"

__attribute__((noinline)) int never_inlined(int value)
{
    return in_header(value) * 3;
}

int inlined_and_kept(int value)
{
    return value + 7;
}

/* GCC makes a clone of this for its constant argument, which is not inlining. */
static __attribute__((noinline)) int only_cloned(int value, int factor)
{
    while (value % factor == 0)
        value /= factor;
    return value;
}

int main(int count, char **arguments)
{
    return never_inlined(count) + inlined_and_kept(count) + only_cloned(count, 3) == arguments[0][0];
}
