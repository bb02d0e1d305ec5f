/* Keeps starting threads, forking and taking signals, and checks each result, until its input ends. It
 * answers each line with the number of rounds so far. */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define WORKERS 3
#define STEPS 2000

static atomic_long rounds, signals;
static atomic_bool ending;

__attribute__((noinline)) long tiny(long value)
{
    __asm__ volatile("");
    return value + 1;
}

__attribute__((noinline)) long framed(long value)
{
    long next = tiny(value);
    return tiny(next) + value - next;
}

static void check(int holds)
{
    if (!holds)
        abort();
}

static void on_signal(int number)
{
    check(framed(number) == number + 1);
    signals++;
}

static void *work(void *unused)
{
    long value = 0;
    for (int i = 0; i < STEPS; i++)
        value = framed(value);
    check(value == STEPS);
    raise(SIGUSR1);
    return unused;
}

static void fork_one(void)
{
    pid_t child = fork();
    if (child == 0)
        _exit((int)framed(41));
    int status = 0;
    check(waitpid(child, &status, 0) == child && WIFEXITED(status) && WEXITSTATUS(status) == 42);
}

static void *churn(void *unused)
{
    while (!ending) {
        pthread_t workers[WORKERS];
        for (int i = 0; i < WORKERS; i++)
            check(pthread_create(&workers[i], NULL, work, NULL) == 0);
        if (rounds % 16 == 0)
            fork_one();
        for (int i = 0; i < WORKERS; i++)
            pthread_join(workers[i], NULL);
        rounds++;
    }
    return unused;
}

int main(void)
{
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    sigaction(SIGUSR1, &action, NULL);
    sigaction(SIGALRM, &action, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
    pthread_t churner;
    pthread_create(&churner, NULL, churn, NULL);
    setvbuf(stdout, NULL, _IOLBF, 0);
    for (char line[16]; fgets(line, sizeof line, stdin);)
        printf("%ld\n", rounds);
    ending = 1;
    pthread_join(churner, NULL);
    check(signals >= rounds * WORKERS);
    return 0;
}
