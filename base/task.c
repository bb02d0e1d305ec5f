#include "base/task.h"

#include <signal.h>

int task_start(struct task *task, void *(*work)(void *context), void *context)
{
    sigset_t blocked, before;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGBUS); /* see filemap.h */
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    int code = pthread_create(&task->thread, NULL, work, context);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    task->is_running = code == 0;
    return code;
}

void task_await(struct task *task)
{
    if (task->is_running)
        pthread_join(task->thread, NULL);
    task->is_running = false;
}

bool task_await_for(struct task *task, int seconds)
{
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec += seconds;
    if (task->is_running && pthread_timedjoin_np(task->thread, NULL, &until) == 0)
        task->is_running = false;
    return !task->is_running;
}
