/* crowd N: starts N threads. After a line, each calls `work` once; after another, all end. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#define STACK_BYTES 65536

static pthread_barrier_t gate;

__attribute__((noinline)) static void work(void)
{
    __asm__ volatile("nop; nop; nop; nop; nop");
}

static void *worker(void *unused)
{
    pthread_barrier_wait(&gate);
    work();
    pthread_barrier_wait(&gate);
    pthread_barrier_wait(&gate);
    return unused;
}

static void say_and_wait(const char *word)
{
    puts(word);
    fflush(stdout);
    getchar();
}

int main(int argc, char **argv)
{
    unsigned count = argc > 1 ? (unsigned)strtoul(argv[1], NULL, 10) : 1;
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, STACK_BYTES);
    pthread_barrier_init(&gate, NULL, count + 1);
    pthread_t thread;
    for (unsigned i = 0; i < count; i++)
        if (pthread_create(&thread, &small, worker, NULL) != 0)
            return 1;

    say_and_wait("ready");
    pthread_barrier_wait(&gate);
    pthread_barrier_wait(&gate);
    say_and_wait("done");
    pthread_barrier_wait(&gate);
    return 0;
}
