/* Leaves no free address within a jump's reach below its libraries, as a few hundred thread stacks do. */
#include "tally.h"

static void call_library(void)
{
    for (int i = 0; i < 10; i++)
        CALL(getppid);
}

static void hemmed_in(void)
{
    const char *wall = map_anywhere(3L << 30, PROT_NONE);
    while ((char *)map_anywhere(8 * PAGE, PROT_NONE) > wall)
        continue;
    run_twice(call_library);
}

int main(int argc, char **argv)
{
    static const struct routine routines[] = {{"hemmed_in", hemmed_in}};
    return routine_main(argc, argv, routines, COUNT_OF(routines));
}
