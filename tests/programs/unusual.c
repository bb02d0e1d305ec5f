/* Things that few programs do: unusual SCENARIO. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define SET_DISPATCH 59
#define TRAP_FLAG "0x100"

static volatile long sink;
static volatile char dispatch_selector;

__attribute__((noinline, aligned(16))) void work(void)
{
    sink = sink * 3 + 1;
}

static void await_line(void)
{
    char line[16];
    if (read(0, line, sizeof line) < 0)
        exit(1);
}

static void dispatch(void)
{
    if (prctl(SET_DISPATCH, 1, 0, 0, &dispatch_selector) != 0)
        exit(77);
}

/* Until the file "flag" begins with a 1. */
static void work_without_syscalls(void)
{
    const volatile char *flag = mmap(NULL, 1, PROT_READ, MAP_SHARED, open("flag", O_RDONLY), 0);
    dispatch_selector = 1;
    do
        work();
    while (*flag != '1');
    dispatch_selector = 0;
    await_line();
}

static void on_step(int number)
{
    sink += number;
}

static void step_through_work(void)
{
    signal(SIGTRAP, on_step);
    work();
    __asm__ volatile("pushf; orq $" TRAP_FLAG ", (%rsp); popf");
    work();
    __asm__ volatile("pushf; andq $~" TRAP_FLAG ", (%rsp); popf");
}

static void hook_work(void)
{
    static const unsigned char just_return[] = {0xe9, 0, 0, 0, 0, 0xc3};
    static void (*volatile const hooked)(void) = work;
    work();
    mprotect((void *)((uintptr_t)hooked & ~(uintptr_t)4095), 8192, PROT_READ | PROT_WRITE | PROT_EXEC);
    memcpy((void *)hooked, just_return, sizeof just_return);
    work();
}

static void *open_fifo_later(void *unused)
{
    await_line();
    close(open("fifo", O_WRONLY));
    return unused;
}

/* The child cannot exec until the other thread has run. */
static void spawn_slowly(void)
{
    pthread_t thread;
    posix_spawn_file_actions_t actions;
    pid_t child = 0;
    mkfifo("fifo", 0600);
    pthread_create(&thread, NULL, open_fifo_later, NULL);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, 0, "fifo", O_RDONLY, 0);
    posix_spawn(&child, "/bin/true", &actions, NULL, (char *[]){"true", NULL}, NULL);
    waitpid(child, NULL, 0);
    puts("spawned");
    await_line();
}

int main(int argc, char **argv)
{
    const char *scenario = argc > 1 ? argv[1] : "";
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (strcmp(scenario, "dispatch") == 0)
        dispatch();
    puts("ready");
    if (strcmp(scenario, "spawn") == 0)
        spawn_slowly();
    else if (strcmp(scenario, "dispatch") == 0)
        work_without_syscalls();
    else if (strcmp(scenario, "step") == 0)
        step_through_work();
    else if (strcmp(scenario, "hook") == 0)
        hook_work();
    else if (mmap(NULL, 40 << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED)
        return 1;
    puts("done");
    return 0;
}
