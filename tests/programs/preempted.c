/* Coroutines that a timer preempts while a test is attached, and that are resumed after it has left. */
#include "tally.h"

#include <sys/time.h>
#include <ucontext.h>

#define COROUTINES 40

static ucontext_t scheduler, coroutines[COROUTINES], *current;
static volatile long sink;
static volatile bool is_over;

OPAQUE void leaf(void)
{
    sink++;
}

static void preempt(int number)
{
    (void)number;
    swapcontext(current, &scheduler);
}

static void spin(void)
{
    leaf();
    MUST(setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 500}, NULL) == 0);
    while (!is_over)
        leaf();
}

static void resume_all(void)
{
    for (current = coroutines; current < coroutines + COROUTINES; current++)
        swapcontext(&scheduler, current);
}

static void prepare(ucontext_t *coroutine)
{
    getcontext(coroutine);
    coroutine->uc_stack =
        (stack_t){.ss_sp = map_anywhere(16 * PAGE, PROT_READ | PROT_WRITE), .ss_size = 16 * PAGE};
    coroutine->uc_link = &scheduler;
    makecontext(coroutine, spin, 0);
}

static void preempted(void)
{
    handle_simply(SIGALRM, preempt);
    for (int i = 0; i < COROUTINES; i++)
        prepare(&coroutines[i]);
    next_checkpoint();
    resume_all();
    next_checkpoint();
    is_over = true;
    resume_all();
}

int main(int argc, char **argv)
{
    static const struct routine routines[] = {{"preempted", preempted}};
    return routine_main(argc, argv, routines, COUNT_OF(routines));
}
