/* Work that goes on in a thread of its own. All zeroes is one that is not running. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

struct task {
    pthread_t thread;
    bool is_running;
};

/* Returns 0 or an errno value. The thread takes no signal but a fault. No process may be forked meanwhile. */
int task_start(struct task *task, void *(*work)(void *context), void *context);
/* Returns once it is not running. */
void task_await(struct task *task);
/* False if it is still running by then. */
bool task_await_for(struct task *task, int seconds);
