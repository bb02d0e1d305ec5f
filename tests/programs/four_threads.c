/* Four threads call one function two million times each. A function that is never called stands by. */
#include <pthread.h>
#include <stdio.h>

#define THREADS 4
#define CALLS 2000000

static pthread_barrier_t start;

__attribute__((noinline)) long work(long value)
{
    __asm__ volatile("");
    return value + 1;
}

__attribute__((noinline)) long never_called(long value)
{
    return printf("%ld\n", value);
}

static void *run(void *total)
{
    pthread_barrier_wait(&start);
    long value = 0;
    for (int i = 0; i < CALLS; i++)
        value = work(value);
    *(long *)total = value;
    return NULL;
}

int main(void)
{
    pthread_t threads[THREADS];
    long totals[THREADS], sum = 0;
    pthread_barrier_init(&start, NULL, THREADS);
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, run, &totals[i]);
    for (int i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
        sum += totals[i];
    }
    printf("%ld\n", sum);
    return 0;
}
