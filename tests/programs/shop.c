/* For the queries in docs/sql.md: two threads serve as many orders as the argument says, and twice as many.
 */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdlib.h>
#include <time.h>

#define KEPT __attribute__((noipa))
#define NS_PER_MS 1000000L

static long orders;
static volatile unsigned long sink;

static inline __attribute__((always_inline)) long cpu_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000 * NS_PER_MS + now.tv_nsec;
}

KEPT static void sign(long ms)
{
    for (long end = cpu_ns() + ms * NS_PER_MS; cpu_ns() < end;)
        __asm__ volatile("mov $500000, %%ecx; 1: dec %%ecx; jnz 1b" ::: "rcx", "cc"); /* the hot line */
}

KEPT static void sign_receipts(void)
{
    sign(60);
    sign(60);
}

KEPT static void sign_log(void)
{
    sign(20);
}

KEPT static void compare(void)
{
    sink++;
}

KEPT static void parse(void)
{
    for (int i = 0; i < 3; i++)
        free(malloc(16));
}

KEPT static void serve(void)
{
    parse();
    for (int i = 0; i < 50; i++)
        compare();
}

KEPT static void nap(void)
{
    nanosleep(&(struct timespec){.tv_nsec = 20 * NS_PER_MS}, NULL);
}

KEPT static void refund(void)
{
    abort();
}

KEPT static void audit(void)
{
    sink++;
}

static void *till(void *is_busy)
{
    pthread_setname_np(pthread_self(), is_busy ? "busy" : "calm");
    for (long i = 0; i < (is_busy ? 2 * orders : orders); i++)
        serve();
    return NULL;
}

int main(int argc, char **argv)
{
    if (argc != 2)
        refund();
    orders = strtol(argv[1], NULL, 10);
    pthread_t threads[2];
    for (int i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, till, i ? &orders : NULL);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    sign_receipts();
    sign_log();
    for (int i = 0; i < 3; i++)
        nap();
    audit();
    return 0;
}
