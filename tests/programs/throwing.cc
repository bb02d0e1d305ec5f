// Lets moved_faults.c throw from a signal handler.
extern "C" void throw_number(int number)
{
    throw number;
}

extern "C" long call_and_catch(long (*function)(void *, long))
{
    try {
        return function(nullptr, 0);
    } catch (int number) {
        return -number;
    }
}
