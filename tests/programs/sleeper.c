/* Blocks in known places, and prints for how long in ns.
 *
 * sleeper          ten sleeps of 20 ms, and five of 10 ms with work between them
 * sleeper attach   a thread is blocked on a lock and one in a long sleep, until a line comes
 * sleeper busy     two threads share one CPU, and never block */
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noinline))

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static long long now_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

APART void work(long long ms)
{
    for (long long end = now_ns(CLOCK_THREAD_CPUTIME_ID) + ms * 1000000;
         now_ns(CLOCK_THREAD_CPUTIME_ID) < end;)
        for (volatile int turn = 0; turn < 10000; turn++) {
        }
}

APART long long nap(void)
{
    long long start = now_ns(CLOCK_MONOTONIC);
    nanosleep(&(struct timespec){.tv_nsec = 20000000}, NULL);
    return now_ns(CLOCK_MONOTONIC) - start;
}

APART long long doze(void)
{
    long long start = now_ns(CLOCK_MONOTONIC);
    select(0, NULL, NULL, NULL, &(struct timeval){.tv_usec = 10000});
    return now_ns(CLOCK_MONOTONIC) - start;
}

APART void rest(void)
{
    long long naps = 0, dozes = 0;
    for (int i = 0; i < 10; i++)
        naps += nap();
    for (int i = 0; i < 5; i++) {
        work(10);
        dozes += doze();
    }
    printf("%lld %lld\n", naps, dozes);
}

APART void *wants_lock(void *unused)
{
    pthread_mutex_lock(&lock);
    return unused;
}

APART void *hibernates(void *unused)
{
    sleep(1000);
    return unused;
}

APART void reads_input(void)
{
    pthread_t thread;
    pthread_mutex_lock(&lock);
    pthread_create(&thread, NULL, wants_lock, NULL);
    pthread_create(&thread, NULL, hibernates, NULL);
    puts("ready");
    fflush(stdout);
    printf("%d\n", getchar());
}

APART void *competes(void *unused)
{
    work(100);
    return unused;
}

static void share_a_cpu(void)
{
    unsigned long cpus[16] = {0};
    unsigned cpu = 0;
    syscall(SYS_getcpu, &cpu, NULL, NULL);
    cpus[cpu / 64] = 1UL << cpu % 64;
    syscall(SYS_sched_setaffinity, 0, sizeof cpus, cpus);
    pthread_t thread;
    pthread_create(&thread, NULL, competes, NULL);
    competes(NULL);
    pthread_join(thread, NULL);
}

int main(int argc, char **argv)
{
    if (argc == 1)
        rest();
    else if (strcmp(argv[1], "attach") == 0)
        reads_input();
    else
        share_a_cpu();
    return 0;
}
