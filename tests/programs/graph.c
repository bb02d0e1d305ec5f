/* Calls whose edges are known from this text: graph SCENARIO. It prints what the text cannot know. */
#include <asm/prctl.h>
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

#define APART __attribute__((noinline, used))
/* Keeps the call before it from becoming a jump. */
#define STAY() __asm__ volatile("nop" ::: "memory")
#define THREADS 4
#define SIGNALS 300

static volatile long sink;
static volatile sig_atomic_t signals_handled;

APART void shared_leaf(void)
{
    sink = 1;
}

APART void other_leaf(void)
{
    sink = 2;
}

APART void two_sites(void)
{
    for (int i = 0; i < 3; i++)
        shared_leaf();
    other_leaf();
    shared_leaf();
    STAY();
}

APART void through_pointer(void)
{
    static void (*volatile const choices[])(void) = {shared_leaf, other_leaf};
    for (volatile int i = 0; i < 7; i++)
        choices[i % 2]();
    STAY();
}

APART void through_plt(void)
{
    static const char *volatile text = "text";
    for (volatile int i = 0; i < 5; i++)
        sink = getppid() + (long)strlen(text);
}

APART void recursive(long depth)
{
    if (depth > 1)
        recursive(depth - 1);
    STAY();
}

APART void plain(void)
{
    two_sites();
    through_pointer();
    through_plt();
    recursive(10);
    STAY();
}

APART static void jumped_to(void)
{
    sink = 3;
}

APART void second_jumper(void)
{
    sink = 4;
    jumped_to();
}

APART void first_jumper(long really)
{
    if (really)
        second_jumper();
}

APART void forwarder(void)
{
    sink = 5;
    shared_leaf();
}

APART void pointer_jumper(void (*to)(void))
{
    sink = 6;
    to();
}

APART long is_odd(long number);

APART long is_even(long number)
{
    return number ? is_odd(number - 1) : 1;
}

long is_odd(long number)
{
    return number ? is_even(number - 1) : 0;
}

APART void state(long steps);

APART void tails(void)
{
    static void (*volatile const choices[])(void) = {forwarder, shared_leaf, forwarder};
    static void (*volatile const last_choice)(void) = other_leaf;
    for (volatile int i = 0; i < 6; i++) {
        first_jumper(i % 2);
        choices[i % 3]();
        state(i);
        pointer_jumper(last_choice);
        sink = is_even(sink > 0 ? 10 : 0);
    }
}

static void (*volatile const next_state)(long) = state;

APART void other_state(long steps)
{
    next_state(steps - 1);
}

void state(long steps)
{
    if (steps > 0)
        other_state(steps);
}

APART void *worker(void *unused)
{
    for (long i = 0; i < 500000; i++) {
        shared_leaf();
        forwarder();
    }
    return unused;
}

static void run_threads(void *(*body)(void *))
{
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, body, NULL);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

/* More call sites than the largest table has room for. */
__asm__(".text\n.type many_sites, @function\nmany_sites: .cfi_startproc\n"
        "push %rax\n.cfi_adjust_cfa_offset 8\n"
        ".rept 70000\ncall other_leaf\n.endr\n"
        "pop %rax\n.cfi_adjust_cfa_offset -8\nret\n.cfi_endproc\n.size many_sites, . - many_sites\n"
        ".type some_sites, @function\nsome_sites: push %rax\n.rept 200\ncall other_leaf\n.endr\n"
        "pop %rax\nret\n.size some_sites, . - some_sites\n"
        /* Calls its second argument with the stack pointer at its first. */
        ".type on_stack, @function\non_stack: push %rbx\nmov %rsp, %rbx\nmov %rdi, %rsp\ncall *%rsi\n"
        "mov %rbx, %rsp\npop %rbx\nret\n.size on_stack, . - on_stack\n"
        ".type reads_flags, @function\nreads_flags: seto %al\nsetz %al\nret\n"
        ".size reads_flags, . - reads_flags\n");
void many_sites(void), some_sites(void), reads_flags(void), on_stack(void *top, void (*function)(void));

APART void *fills_table(void *unused)
{
    many_sites();
    return unused;
}

APART void handler(int number)
{
    shared_leaf();
    sink = is_even(number);
    signals_handled++;
}

APART void signalled(void)
{
    long rounds = 0;
    signal(SIGALRM, handler);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, NULL);
    for (; signals_handled < SIGNALS; rounds++) {
        shared_leaf();
        sink = is_even(sink > -1 ? 4 : 0);
    }
    signal(SIGALRM, SIG_IGN);
    printf("%ld %d\n", rounds, signals_handled);
}

APART void emptying_handler(int number)
{
    some_sites();
    signals_handled += number == SIGALRM;
}

APART void *interrupted(void *rounds)
{
    sigset_t none;
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, NULL);
    long before = signals_handled;
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {0, 300}}, NULL);
    for (; signals_handled == before; ++*(long *)rounds) {
        shared_leaf();
        reads_flags();
    }
    return NULL;
}

/* A new thread's table is small, so each signal has it emptied, under a count that it may have interrupted.
 */
APART void emptied(void)
{
    long rounds = 0;
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, NULL);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = emptying_handler, .sa_flags = SA_RESTART}, NULL);
    for (int i = 0; i < 200; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, interrupted, &rounds);
        pthread_join(thread, NULL);
    }
    printf("%ld\n", rounds);
}

/* The stack has room for a call, and then less and less for counting it. */
APART void cramped(void)
{
    static char rescue[1 << 16];
    sigaltstack(&(stack_t){.ss_sp = rescue, .ss_size = sizeof rescue}, NULL);
    char *pages = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(pages, 4096, PROT_NONE);
    forwarder();
    for (long room = 200; room >= 8; room -= 8)
        on_stack(pages + 4096 + room, forwarder);
}

APART void reloading(char **libraries)
{
    for (; *libraries; libraries++) {
        void *library = dlopen(*libraries, RTLD_NOW);
        ((void (*)(void (*)(void)))dlsym(library, "calls_back"))(shared_leaf);
        dlclose(library);
    }
    execl("/bin/true", "true", NULL);
}

int main(int argc, char **argv)
{
    const char *scenario = argc > 1 ? argv[1] : "";
    if (strcmp(scenario, "own_gs") == 0)
        syscall(SYS_arch_prctl, ARCH_SET_GS, &sink);
    if (strcmp(scenario, "plain") == 0)
        plain();
    if (strcmp(scenario, "tails") == 0)
        tails();
    if (strcmp(scenario, "threads") == 0)
        run_threads(worker);
    if (strcmp(scenario, "many") == 0 || strcmp(scenario, "own_gs") == 0)
        run_threads(fills_table);
    if (strcmp(scenario, "signalled") == 0)
        signalled();
    if (strcmp(scenario, "emptied") == 0)
        emptied();
    if (strcmp(scenario, "cramped") == 0)
        cramped();
    if (strcmp(scenario, "reloading") == 0)
        reloading(argv + 2);
    return 0;
}
