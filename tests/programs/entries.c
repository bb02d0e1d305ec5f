/* Functions of every kind that a compiler makes, for the tests of finding entries. */
#include <stdio.h>
#include <stdlib.h>

#define KEEP __attribute__((noinline))

volatile int sink;
int other_unit(int number);

KEEP __attribute__((cold)) void complain(int number)
{
    fprintf(stderr, "bad number %d\n", number);
}

/* entries_other.c has one of the same name. Both get a cold part from gcc. */
KEEP static int twin(int number)
{
    if (number == 77) {
        complain(number);
        complain(sink);
    }
    return sink + number;
}

/* Its cold part starts with the stack as at an entry. */
KEEP int frameless(int number)
{
    if (number == 78)
        __builtin_trap();
    return number * sink;
}

KEEP static int only_tail_called(int number)
{
    return number * 3 + sink;
}

KEEP int tail_caller(int number)
{
    if (sink > 5)
        return only_tail_called(number);
    return 4;
}

KEEP int allocate(int number)
{
    return number + sink + 9;
}
int __internal_allocate(int number) __attribute__((alias("allocate")));
int allocate_too(int number) __attribute__((weak, alias("allocate")));

KEEP static int add_plain(int number)
{
    return number + 1;
}

KEEP static int add_fancy(int number)
{
    return number + 1 + sink;
}

__attribute__((used)) static int (*pick_add(void))(int)
{
    return sink ? add_fancy : add_plain;
}
int add(int number) __attribute__((ifunc("pick_add")));

KEEP int by_switch(int number)
{
    switch (number) {
    case 0:
        sink += 3; /* fall through */
    case 1:
        sink *= 5; /* fall through */
    case 2:
        sink ^= 7; /* fall through */
    case 3:
        sink -= 11; /* fall through */
    case 4:
        sink |= 13; /* fall through */
    case 5:
        sink <<= 2; /* fall through */
    default:
        return sink;
    }
}

/* Its labels are also reached by falling into them, so only the table tells of the jumps. */
KEEP int by_label(int number)
{
    static void *const labels[] = {&&first, &&second, &&third};
    goto *labels[number % 3];
first:
    sink += 1;
second:
    sink *= 3;
third:
    return sink;
}

KEEP int by_distance(int number)
{
    static const int distances[] = {0, (int)(&&second - &&first), (int)(&&third - &&first)};
    goto *(&&first + distances[number % 3]);
first:
    sink += 2;
second:
    sink *= 7;
third:
    return sink;
}

int main(int argc, char **argv)
{
    (void)argv;
    int sum =
        twin(argc) + other_unit(argc) + frameless(argc) + tail_caller(argc) + allocate(argc) + add(argc);
    for (int i = 0; i < 7; i++)
        sum += by_switch(i) % 5 + by_label(i) % 5 + by_distance(i) % 5;
    printf("%d\n", sum);
    return 0;
}
