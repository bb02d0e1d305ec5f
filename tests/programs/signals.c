/* Uses signals and stacks in the ways that a tracer's int3 could disturb. */
#include "scenario.h"

#include <setjmp.h>
#include <spawn.h>
#include <sys/time.h>
#include <ucontext.h>

static volatile sig_atomic_t handled, last_code, was_on_alternate;
static char alternate[1 << 16];
static sigjmp_buf escape;

static void on_signal(int number, siginfo_t *info, void *context)
{
    (void)number, (void)context;
    char *here = __builtin_frame_address(0);
    step();
    handled++;
    last_code = info->si_code;
    was_on_alternate = here > alternate && here < alternate + sizeof alternate;
}

static void handle(int number, void (*handler)(int, siginfo_t *, void *), unsigned flags)
{
    struct sigaction action = {.sa_sigaction = handler, .sa_flags = (int)(SA_SIGINFO | flags)};
    sigaddset(&action.sa_mask, SIGUSR2);
    MUST(sigaction(number, &action, NULL) == 0);
}

static void mask(int how, int number)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    pthread_sigmask(how, &set, NULL);
}

static void print_state(void)
{
    struct sigaction action;
    sigset_t blocked, pending;
    sigaction(SIGTRAP, NULL, &action);
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    sigpending(&pending);
    const char *other = action.sa_sigaction == on_signal ? "ours" : "another";
    const char *set = action.sa_handler == SIG_IGN ? "ignored" : other;
    printf("handler %s, flags %x, masks %d, blocked %d, pending %d, handled %d, code %d, alternate %d\n",
           action.sa_handler == SIG_DFL ? "default" : set, action.sa_flags,
           sigismember(&action.sa_mask, SIGUSR2), sigismember(&blocked, SIGTRAP),
           sigismember(&pending, SIGTRAP), handled, last_code, was_on_alternate);
}

static void look(void)
{
    step_often(3);
    print_state();
}

static void raise_and_look(void)
{
    look();
    raise(SIGTRAP);
    look();
}

static void kill_and_look(void)
{
    kill(getpid(), SIGTRAP);
    look();
}

static void block(void)
{
    mask(SIG_BLOCK, SIGTRAP);
}

static void ignore(void)
{
    signal(SIGTRAP, SIG_IGN);
}

static void handle_trap(void)
{
    handle(SIGTRAP, on_signal, SA_RESTART);
}

static void handle_once(void)
{
    handle(SIGTRAP, on_signal, SA_RESETHAND);
}

static void handle_and_block(void)
{
    handle_trap();
    block();
}

static void leave_pending(void)
{
    handle_and_block();
    raise(SIGTRAP);
}

static void unblock_and_look(void)
{
    look();
    mask(SIG_UNBLOCK, SIGTRAP);
    look();
}

static void change_often(void)
{
    handle_trap();
    raise_and_look();
    ignore();
    raise_and_look();
    signal(SIGTRAP, SIG_DFL);
    look();
    handle_trap();
}

static void own_int3(void)
{
    print_calls();
    __asm__ volatile("int3");
    look();
}

static void step_then_int3(void)
{
    look();
    own_int3();
}

/* A function that begins with an int3 of its own. */
__asm__(".text; .type starts_with_int3, @function; starts_with_int3: .cfi_startproc; int3; .nops 8; ret;"
        ".cfi_endproc; .size starts_with_int3, . - starts_with_int3");
void starts_with_int3(void);

static void int3_at_entry(void)
{
    starts_with_int3();
    starts_with_int3();
    look();
}

static void exec_and_look(void)
{
    step();
    exec_scenario("untouched");
}

static void look_and_exit(void)
{
    look();
    print_calls();
    exit(0);
}

static void spawn_and_look(void)
{
    char *command[] = {arguments[0], "child", "resumed", NULL};
    pid_t child = 0;
    step();
    MUST(posix_spawn(&child, command[0], NULL, NULL, command, environ) == 0);
    printf("status %x\n", status_of(child));
}

static void fork_and_look(void)
{
    pid_t child = fork();
    if (child == 0) {
        raise_and_look();
        _exit(0);
    }
    printf("status %x\n", status_of(child));
}

static void *step_with_all_blocked(void *is_blocking)
{
    sigset_t set;
    sigfillset(&set);
    pthread_sigmask(is_blocking ? SIG_BLOCK : SIG_UNBLOCK, &set, NULL);
    step_often(50);
    pthread_sigmask(SIG_BLOCK, NULL, &set);
    MUST(sigismember(&set, SIGTRAP) == (is_blocking != NULL));
    return NULL;
}

static void block_in_some_threads(void)
{
    pthread_t threads[4];
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        threads[i] = start_thread(step_with_all_blocked, i % 2 ? threads : NULL);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        pthread_join(threads[i], NULL);
    raise_and_look();
}

static void use_alternate_stack(void)
{
    MUST(sigaltstack(&(stack_t){.ss_sp = alternate, .ss_size = sizeof alternate}, NULL) == 0);
}

static void handle_on_alternate_stack(void)
{
    use_alternate_stack();
    handle(SIGTRAP, on_signal, SA_ONSTACK);
}

static void on_fault(int number, siginfo_t *info, void *context)
{
    on_signal(number, info, context);
    siglongjmp(escape, 1);
}

static void handle_faults(void)
{
    use_alternate_stack();
    handle(SIGSEGV, on_fault, SA_ONSTACK);
}

static void fault(void)
{
    char *page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (volatile int i = 0; i < 20; i++)
        if (!sigsetjmp(escape, 1))
            *(volatile char *)page = 1;
    look();
}

static int recurse(int depth)
{
    volatile int kept = depth;
    return depth < 0 ? 0 : recurse(depth + 1) + kept;
}

static void overflow_stack(void)
{
    if (!sigsetjmp(escape, 1))
        printf("%d\n", recurse(0));
    look();
}

static void jump_back(void)
{
    step();
    siglongjmp(escape, 1);
}

static void long_jumps(void)
{
    for (volatile int i = 0; i < 1000; i++)
        if (!sigsetjmp(escape, 0))
            jump_back();
}

static ucontext_t scheduler, coroutine;

static void run_coroutine(void)
{
    for (;;) {
        step();
        swapcontext(&coroutine, &scheduler);
    }
}

static void make_coroutine(void)
{
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = alternate, .ss_size = sizeof alternate};
    makecontext(&coroutine, run_coroutine, 0);
}

static void switch_contexts(void)
{
    for (int i = 0; i < 300; i++)
        swapcontext(&scheduler, &coroutine);
}

static void clean_up(void *unused)
{
    (void)unused;
    step();
    handled++;
}

static void *wait_for_cancellation(void *barrier)
{
    pthread_cleanup_push(clean_up, NULL);
    pthread_barrier_wait(barrier);
    for (;;)
        pause();
    pthread_cleanup_pop(0);
    return NULL;
}

static void cancel_threads(void)
{
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, 2);
    for (int i = 0; i < 10; i++) {
        void *result = NULL;
        pthread_t thread = start_thread(wait_for_cancellation, &barrier);
        pthread_barrier_wait(&barrier);
        pthread_cancel(thread);
        MUST(pthread_join(thread, &result) == 0 && result == PTHREAD_CANCELED);
    }
    look();
}

static void step_under_alarms(void)
{
    handle(SIGALRM, on_signal, SA_RESTART);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
    for (handled = 0; handled < 50;)
        step();
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
}

static void queue_signals(void)
{
    handle(SIGRTMIN, on_signal, 0);
    mask(SIG_BLOCK, SIGRTMIN);
    for (int i = 0; i < 20; i++)
        sigqueue(getpid(), SIGRTMIN, (union sigval){0});
}

static void take_queued(void)
{
    mask(SIG_UNBLOCK, SIGRTMIN);
    look();
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"untouched", NULL, look, look},
        {"child", NULL, look_and_exit, NULL},
        {"blocked", block, look, look},
        {"ignored", ignore, raise_and_look, raise_and_look},
        {"handled", handle_trap, raise_and_look, raise_and_look},
        {"handled_once", handle_once, raise_and_look, look},
        {"handled_and_blocked", handle_and_block, look, unblock_and_look},
        {"handled_on_alternate_stack", handle_on_alternate_stack, raise_and_look, raise_and_look},
        {"changed_while_recording", NULL, change_often, raise_and_look},
        {"pending_for_thread", leave_pending, look, unblock_and_look},
        {"pending_for_process", handle_and_block, kill_and_look, unblock_and_look},
        {"pending_then_unblocked", leave_pending, unblock_and_look, look},
        {"blocked_in_some_threads", handle_trap, block_in_some_threads, raise_and_look},
        {"ignored_across_exec", ignore, exec_and_look, NULL},
        {"blocked_across_exec", block, exec_and_look, NULL},
        {"handled_across_exec", handle_trap, exec_and_look, NULL},
        {"pending_across_exec", leave_pending, exec_and_look, NULL},
        {"ignored_across_spawn", ignore, spawn_and_look, spawn_and_look},
        {"handled_across_fork", handle_trap, fork_and_look, fork_and_look},
        {"own_int3", handle_trap, step_then_int3, step_then_int3},
        {"own_int3_at_entry", handle_trap, int3_at_entry, int3_at_entry},
        {"fatal_int3", NULL, step_then_int3, NULL},
        {"fatal_int3_though_ignored", ignore, step_then_int3, NULL},
        {"fatal_int3_though_blocked", handle_and_block, step_then_int3, NULL},
        {"fatal_int3_afterwards", NULL, look, own_int3},
        {"segv_handler", handle_faults, fault, fault},
        {"stack_overflow", handle_faults, overflow_stack, look},
        {"longjmp", NULL, long_jumps, long_jumps},
        {"swapcontext", make_coroutine, switch_contexts, switch_contexts},
        {"cancellation", NULL, cancel_threads, cancel_threads},
        {"alarms", NULL, step_under_alarms, NULL},
        {"queued_signals", queue_signals, take_queued, look},
    };
    return argc > 1 ? scenario_main(argv, scenarios, COUNT_OF(scenarios)) : 2;
}
