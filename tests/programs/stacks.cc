/* Stands still with a known stack, in the way that it is asked for. Before each call on the way it prints the
 * function and the line, so a test knows what to expect. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define FRAME __attribute__((noipa))
#define THROUGH(call) (printf("%s %d\n", __func__, __LINE__), fflush(stdout), call, finished = 1)

static volatile int finished, received;

static void say_ready()
{
    puts("ready");
    fflush(stdout);
}

extern "C" FRAME void wait_for_input()
{
    char byte;
    say_ready();
    printf("read %zd\n", read(STDIN_FILENO, &byte, 1));
    fflush(stdout);
}

extern "C" FRAME void spin()
{
    for (say_ready();;)
        finished = 0;
}

namespace shop
{
template <typename T> struct Till {
    FRAME static void add(T amount, void (*then)())
    {
        THROUGH((finished = amount, then()));
    }
};
} // namespace shop

extern "C" FRAME void outer(void (*then)())
{
    THROUGH(shop::Till<long>::add(0, then));
}

static void *waiter(void *)
{
    pthread_setname_np(pthread_self(), "idle\033[2J");
    for (;;)
        pause();
}

static void *spinner(void *)
{
    pthread_setname_np(pthread_self(), "busy");
    outer(spin);
    return nullptr;
}

static void start(void *(*routine)(void *))
{
    pthread_t thread;
    pthread_create(&thread, nullptr, routine, nullptr);
}

static void threads()
{
    start(waiter);
    start(waiter);
    start(spinner);
    pthread_exit(nullptr);
}

extern "C" FRAME void on_fault(int)
{
    wait_for_input();
    _exit(0);
}

/* The fault is at its very first byte, where a return address would mean the function before it. */
extern "C" FRAME void faulty()
{
    __builtin_trap();
}

static void handler()
{
    static char other[1 << 16];
    stack_t stack = {other, 0, sizeof other};
    sigaltstack(&stack, nullptr);
    struct sigaction action = {};
    action.sa_handler = on_fault;
    action.sa_flags = SA_ONSTACK;
    sigaction(SIGILL, &action, nullptr);
    faulty();
}

extern "C" FRAME void recurse(int depth)
{
    depth ? recurse(depth - 1) : wait_for_input();
    finished = 1;
}

extern "C" FRAME void smash()
{
    *((void *volatile *)__builtin_frame_address(0) + 1) = getenv("ZERO") ? nullptr : (void *)0x4141414141;
    wait_for_input();
    _exit(0);
}

static void call_generated(const char *code, size_t size)
{
    void *page = mmap(nullptr, size, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(page, code, size);
    printf("generated %p\n", page);
    ((void (*)(void (*)()))page)(wait_for_input);
}

static void generated_with_frame()
{
    call_generated("\x55\x48\x89\xe5\x50\x50\xff\xd7\xc9\xc3", 10); /* enter; push twice; call *rdi; leave */
}

static void generated_without_frame()
{
    call_generated("\x55\x31\xed\xff\xd7\x5d\xc3", 7); /* push rbp; rbp = 0; call *rdi; pop rbp */
}

static void read_clock()
{
    struct timespec now;
    for (say_ready();;)
        clock_gettime(CLOCK_MONOTONIC, &now);
}

/* The parent cannot be stopped until the child is done. */
extern "C" FRAME void in_vfork()
{
    char byte;
    if (vfork() == 0)
        _exit(write(STDOUT_FILENO, "ready\n", 6) != 6 || read(STDIN_FILENO, &byte, 1) != 1);
    puts("resumed");
}

static void count_signals()
{
    signal(SIGRTMIN, [](int) { received = received + 1; });
    signal(SIGRTMIN + 1, [](int) { finished = 2; });
    for (say_ready(); finished != 2;)
        continue;
    printf("received %d\n", received);
}

int main(int, char **argv)
{
    static const struct {
        const char *name;
        void (*run)();
    } ways[] = {{"read", wait_for_input},
                {"spin", spin},
                {"threads", threads},
                {"handler", handler},
                {"deep", [] { recurse(20000); }},
                {"smash", smash},
                {"generated_with_frame", generated_with_frame},
                {"generated_without_frame", generated_without_frame},
                {"clock", read_clock},
                {"vfork", in_vfork},
                {"signals", count_signals}};
    for (const auto &way : ways)
        if (strcmp(way.name, argv[1]) == 0)
            THROUGH(outer(way.run));
    return 0;
}
