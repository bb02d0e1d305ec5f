/* Built without optimisation, each function has the control flow that its source shows. */
#include <stdlib.h>

static volatile int sink;

static void leaf(void)
{
    sink++;
}

static void before_loop(void)
{
    sink++;
}

static void in_condition(void)
{
    sink++;
}

static int choose(int n)
{
    if (n > 1 && n < 9)
        return 1;
    return n ? 2 : sink;
}

static void nested(int n)
{
    before_loop();
    for (int i = 0; i < n; i++)
        for (int j = 0; j < i; j++)
            leaf();
    while (in_condition(), n--)
        if (n == 1)
            sink--;
}

static void dispatch(int n)
{
    switch (n) {
    case 0:
        sink = 1;
        break;
    case 1:
    case 2:
        sink = 4;
        break;
    case 3:
        sink = 9;
        break;
    case 4:
        sink = 2;
        break;
    case 6:
        sink = 7;
        break;
    default:
        sink = 0;
    }
}

static void give_up(void)
{
    exit(1);
}

static void until_failure(int n)
{
    for (int i = 0; i < n; i++)
        if (sink < -9)
            give_up();
}

int main(int argc, char **argv)
{
    void (*volatile pointer)(int) = dispatch;
    (void)argv;
    pointer(argc);
    nested(choose(argc));
    until_failure(argc);
    return 0;
}
