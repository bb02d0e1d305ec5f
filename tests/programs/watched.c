/* Touches variables and pages a known number of times. With -DLIBRARY it is a library that has variables of
 * its own, and with -DWITH_LIBRARY it uses that.
 *
 * Its argument says who does the work: main (the default), threads, child or exec. "wait" works once for each
 * line of input, in a thread that was there before. */
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define WRITES 10000
#define PAGES 500
#define PAGE_BYTES 4096UL

#ifdef LIBRARY

volatile int shared_total;
static volatile short library_private;

__attribute__((constructor)) static void prepare(void)
{
    for (short i = 0; i < 7; i++)
        library_private = i;
}

void library_work(void)
{
    for (short i = 0; i < 300; i++) {
        library_private = i;
        shared_total = i;
    }
}

#else

extern volatile int shared_total;
void library_work(void);

volatile long counter;
volatile char one, two, three, four, five, six;
volatile long table[4];
__thread volatile int per_thread;

__attribute__((noinline)) void write_counter(long value)
{
    counter = value;
}

__attribute__((noinline)) void touch_pages(void)
{
    volatile char *pages =
        mmap(NULL, PAGES * PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise((void *)pages, PAGES * PAGE_BYTES, MADV_NOHUGEPAGE);
    for (size_t i = 0; i < PAGES; i++)
        pages[i * PAGE_BYTES] = 1;
}

static void *work(void *unused)
{
    static volatile int in_function;
    volatile char *const bytes[] = {&one, &two, &three, &four, &five, &six};
    for (long i = 0; i < WRITES; i++)
        write_counter(i);
    for (int i = 0; i < 6; i++)
        for (int times = 0; times <= i; times++)
            *bytes[i] = 1;
    for (int i = 0; i < 20; i++)
        table[2] = in_function = per_thread = (unsigned char)one;
    touch_pages();
#ifdef WITH_LIBRARY
    library_work();
    shared_total = 0;
#endif
    return unused;
}

static void *serve(void *unused)
{
    char line[16];
    for (puts("ready"); fflush(stdout) == 0 && fgets(line, sizeof line, stdin); puts("done"))
        work(NULL);
    return unused;
}

int main(int argc, char **argv)
{
    const char *who = argc > 1 ? argv[1] : "main";
    pthread_t thread;
    if (strcmp(who, "wait") == 0)
        return pthread_create(&thread, NULL, serve, NULL) || pthread_join(thread, NULL);
    work(NULL);
    if (strcmp(who, "threads") == 0)
        return pthread_create(&thread, NULL, work, NULL) || pthread_join(thread, NULL);
    if (strcmp(who, "exec") == 0)
        execl(argv[0], argv[0], NULL);
    if (strcmp(who, "child") == 0 && fork() == 0)
        work(NULL);
    wait(NULL);
    return 0;
}

#endif
