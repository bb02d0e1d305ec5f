/* The second source file of kinds.c. */
extern volatile long sink;

__attribute__((noinline)) static long twin(long n)
{
    return sink - n;
}

long call_other_twin(long n)
{
    return twin(n) + 1;
}
