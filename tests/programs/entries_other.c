/* The second source file of entries.c. */
extern volatile int sink;
__attribute__((cold)) void complain(int number);

__attribute__((noinline)) static int twin(int number)
{
    if (number == 79) {
        complain(sink);
        complain(number + 1);
    }
    return sink - number;
}

int other_unit(int number)
{
    return twin(number) + 1;
}
