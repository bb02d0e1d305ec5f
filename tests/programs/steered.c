/* Does what each line of its input says, and answers "ok":
 *
 *   work N      it and each of its helpers call `work` N times, and `other` once
 *   fork, exec  starts a helper
 *   hook        writes other code over `other`
 *   settle      starts two threads, which stay in the first bytes of `spinner` and `reader`
 *   cycle       has each return and call its function again */
#include "tally.h"

#include <fcntl.h>
#include <stdint.h>
#include <sys/mman.h>

void spinner(volatile long *turns, volatile char *is_over);
long reader(int fd, void *bytes, size_t size);

static FILE *orders[8], *answers[8];
static size_t helpers;

static volatile long turns;
static volatile char is_over;
static volatile pid_t reading;
static int wake[2];

OPAQUE long work(long number)
{
    return number * 3 + 1;
}

OPAQUE long other(long number)
{
    return number * 5 + 1;
}

static void *keep_spinning(void *unused)
{
    for (;; turns = 0, is_over = 0)
        spinner(&turns, &is_over);
    return unused;
}

static void *keep_reading(void *unused)
{
    for (char byte; (reading = gettid());)
        MUST(reader(wake[0], &byte, 1) == 1);
    return unused;
}

static bool is_asleep(pid_t tid)
{
    char text[512] = "";
    snprintf(text, sizeof text, "/proc/self/task/%d/stat", tid);
    int fd = open(text, O_RDONLY);
    MUST(read(fd, text, sizeof text - 1) > 0 && close(fd) == 0);
    return strstr(text, ") S ");
}

static void wait_until_settled(void)
{
    while (is_over || !turns || !reading || !is_asleep(reading))
        usleep(100);
}

static void serve(void);

static void start_helper(bool execs)
{
    int down[2], up[2];
    MUST(pipe2(down, O_CLOEXEC) == 0 && pipe2(up, O_CLOEXEC) == 0);
    if (!fork()) {
        MUST(dup2(down[0], 0) == 0 && dup2(up[1], 1) == 1);
        closefrom(3);
        helpers = 0;
        if (execs)
            execl("/proc/self/exe", "steered", NULL);
        serve();
        _exit(0);
    }
    MUST(close(down[0]) == 0 && close(up[1]) == 0);
    orders[helpers] = fdopen(down[1], "w");
    answers[helpers++] = fdopen(up[0], "r");
}

static void work_everywhere(const char *line)
{
    char answer[8];
    for (long i = 0, count = strtol(line + strlen("work"), NULL, 10); i < count; i++)
        MUST(work(i) == i * 3 + 1);
    MUST(other(1) == 6);
    for (size_t i = 0; i < helpers; i++)
        MUST(fputs(line, orders[i]) >= 0 && fflush(orders[i]) == 0 &&
             fgets(answer, sizeof answer, answers[i]));
}

static void hook(void)
{
    static const unsigned char return_6[] = {0xb8, 6, 0, 0, 0, 0xc3};
    static long (*volatile const hooked)(long) = other;
    void *page = (void *)((uintptr_t)hooked & ~(uintptr_t)4095);
    MUST(mprotect(page, 8192, PROT_READ | PROT_WRITE | PROT_EXEC) == 0);
    memcpy((void *)hooked, return_6, sizeof return_6);
}

static void serve(void)
{
    for (char line[64]; fgets(line, sizeof line, stdin); puts("ok"), fflush(stdout)) {
        if (!strncmp(line, "work", 4)) {
            work_everywhere(line);
        } else if (!strcmp(line, "fork\n") || !strcmp(line, "exec\n")) {
            start_helper(*line == 'e');
        } else if (!strcmp(line, "hook\n")) {
            hook();
        } else if (!strcmp(line, "settle\n")) {
            MUST(pipe(wake) == 0);
            start_thread(keep_spinning, NULL);
            start_thread(keep_reading, NULL);
            wait_until_settled();
        } else if (!strcmp(line, "cycle\n")) {
            reading = 0;
            is_over = 1;
            MUST(write(wake[1], "", 1) == 1);
            wait_until_settled();
        }
    }
}

int main(void)
{
    serve();
    return 0;
}
