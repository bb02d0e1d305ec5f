/* Two functions that hold the same lines, and each run only some of them. */
static inline __attribute__((always_inline)) int sign(int n)
{
    if (n > 0)
        return 1;
    return -1;
}

static int rises(int n)
{
    return sign(n);
}

static int falls(int n)
{
    return sign(-n);
}

int main(void)
{
    int sum = 0;
    for (int n = 1; n <= 5; n++)
        sum += rises(n);
    for (int n = 1; n <= 3; n++)
        sum += falls(n);
    return sum != 2;
}
