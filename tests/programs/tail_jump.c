/* With -O2, pass_on() has no return of its own. Both functions are called three times. */
static volatile int sum;

__attribute__((noinline)) void twice(int value)
{
    sum += 2 * value;
}

__attribute__((noinline)) void pass_on(int value)
{
    sum += value;
    twice(sum);
}

int main(void)
{
    for (int i = 0; i < 3; i++)
        pass_on(sum);
    return 0;
}
