// Catches an exception, for the test of finding landing pads.
#include <cstdio>

struct Noisy {
    ~Noisy() { std::puts("gone"); }
};

__attribute__((noinline)) void risky(int number)
{
    if (number)
        throw number;
}

int main(int argc, char **)
{
    try {
        Noisy first;
        risky(argc - 1);
        Noisy second;
        risky(argc);
    } catch (int) {
        return 0;
    }
    return 1;
}
