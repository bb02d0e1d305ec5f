/* A library that calls into its program, TIMES times. */
#ifndef TIMES
#define TIMES 1
#endif

void calls_back(void (*function)(void))
{
    for (volatile int i = 0; i < TIMES; i++)
        function();
}
