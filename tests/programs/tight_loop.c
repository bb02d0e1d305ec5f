/* Calls one small function and nothing else: tight_loop THREADS CALLS. Prints the CPU time of a call in ns,
 * and the memory in use while all threads are alive. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define THREADS_MAX 4096
#define SLICES 1000

static long calls;
static pthread_barrier_t all_there;

__attribute__((noinline, aligned(64))) unsigned long step(unsigned long value)
{
    __asm__ volatile("" : "+r"(value));
    return value + 0x1234;
}

static double cpu_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

__attribute__((noinline, aligned(64))) static double time_calls(long count)
{
    unsigned long value = 0;
    double start = cpu_ns();
    for (long left = count; left > 0; left--)
        value = step(value);
    return (cpu_ns() - start) / (double)count;
}

/* The fastest slice is the one that the machine's other work has disturbed least. */
static void *run(void *result)
{
    double *least = result;
    step(0);
    pthread_barrier_wait(&all_there);
    for (int slice = 0; slice < SLICES; slice++) {
        double taken = time_calls(calls / SLICES);
        *least = slice && *least < taken ? *least : taken;
    }
    pthread_barrier_wait(&all_there);
    return NULL;
}

/* Of memory that is in use, in KiB. */
static long resident(void)
{
    char line[256];
    long kib = 0;
    FILE *file = fopen("/proc/self/smaps_rollup", "r");
    while (file && fgets(line, sizeof line, file))
        if (line[0] == 'R' && line[1] == 's' && line[2] == 's')
            kib = strtol(line + 4, NULL, 10);
    if (file)
        fclose(file);
    return kib;
}

int main(int argc, char **argv)
{
    static pthread_t threads[THREADS_MAX];
    static double results[THREADS_MAX];
    long count = argc > 2 ? strtol(argv[1], NULL, 10) : 0;
    if (count < 1 || count > THREADS_MAX)
        return 2;
    calls = strtol(argv[2], NULL, 10);
    pthread_barrier_init(&all_there, NULL, (unsigned)count + 1);
    for (long i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, run, &results[i]);
    pthread_barrier_wait(&all_there);
    long kib = resident();
    pthread_barrier_wait(&all_there);
    double sum = 0;
    for (long i = 0; i < count; i++) {
        pthread_join(threads[i], NULL);
        sum += results[i];
    }
    printf("%f %ld\n", sum / (double)count, kib);
    return 0;
}
