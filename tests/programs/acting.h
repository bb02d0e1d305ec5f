/* What scenario.h and tally.h share. */
#pragma once

#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define MUST(condition) ((condition) ? (void)0 : give_up(#condition))

static inline _Noreturn void give_up(const char *condition)
{
    printf("failed: %s (%s)\n", condition, strerror(errno));
    _exit(99);
}

/* Says where the program is, and waits for a line. */
static inline void pause_at(const char *name)
{
    puts(name);
    for (char byte = 0; byte != '\n' && read(STDIN_FILENO, &byte, 1) == 1;)
        continue;
}

static inline pthread_t start_thread(void *(*routine)(void *), void *argument)
{
    pthread_t thread;
    MUST(pthread_create(&thread, NULL, routine, argument) == 0);
    return thread;
}

static inline int status_of(pid_t child)
{
    int status = 0;
    MUST(child > 0 && waitpid(child, &status, 0) == child);
    return status;
}
