/* C's statements, for comparison with gcov. */
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>

static long total;
static jmp_buf escape;

static void bump(void)
{
    total++;
}

static void wrapper(void)
{
    bump();
}

static void twice(void)
{
    bump();
    wrapper();
}

static void add(int n)
{
    total += n;
}

static void add_seven(void)
{
    add(7);
}

static int classify(int n)
{
    if (n % 15 == 0)
        return 3;
    if (n % 5 == 0) {
        return 2;
    } else if (n % 3 == 0) { // NOLINT(readability-else-after-return)
        total += 2;
        return 1;
    }
    return 0;
}

static void choose(int n)
{
    switch (n % 9) {
    case 0:
        total += 1;
        break;
    case 1:
    case 2:
        total += 20;
        /* fall through */
    case 3:
        bump();
        break;
    case 4:
        return;
    case 5:
        total -= 7;
        break;
    case 6:
        twice();
        break;
    default:
        break;
    }
    total *= 1;
}

static long loops(int n)
{
    long sum = 0;
    for (int i = 0; i < n; i++) {
        if (i == 40)
            break;
        if (i % 4 == 1)
            continue;
        for (int j = 0; j < 3; j++)
            sum += j;
    }
    int k = n;
    while (k > 1)
        k = k % 2 ? 3 * k + 1 : k / 2;
    do {
        sum++;
    } while (++k < 4);
    /* clang-format off */
    for (int i = 0; i < 5; i++) sum += i;
    /* clang-format on */
    return sum;
}

static int conditions(int a, int b)
{
    int found = 0;
    if (a > 3 && b > 3)
        found++;
    if (a == 1 || b == 2 || classify(a + b))
        found++;
again:
    if (--a > 0)
        goto again;
    return found;
}

static long fibonacci(int n) // NOLINT(misc-no-recursion)
{
    if (n < 2)
        return n;
    return fibonacci(n - 1) + fibonacci(n - 2);
}

/* clang-format off */
static long spreads_over_lines(int n)
{
    long sum = fibonacci(n % 2) +
               fibonacci(1) *
               fibonacci(2);
    sum += fibonacci(
        (int)fibonacci(n % 3));
    return sum;
}
/* clang-format on */

static void may_escape(int n)
{
    if (n % 3 == 0)
        longjmp(escape, 1);
    total++;
}

static void calls_what_may_escape(int n)
{
    may_escape(n);
    total++;
}

static void attempt(int n)
{
    if (setjmp(escape) == 0)
        calls_what_may_escape(n);
    else
        total--;
}

int never_called(int n)
{
    if (n)
        total++;
    return n;
}

static void finish(void)
{
    printf("%ld\n", total);
    exit(0);
}

int main(void)
{
    for (int n = 0; n < 100; n++) {
        total += classify(n);
        choose(n);
        total += loops(n);
        total += conditions(n % 7, n % 5);
        total += spreads_over_lines(n);
        attempt(n);
    }
    total += fibonacci(12);
    add_seven();
    finish();
    return 1;
}
