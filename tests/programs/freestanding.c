/* A little of everything that a session can hold, with no library: build it with -static -nostdlib.
 *
 * freestanding [A [B]]   with one argument it does twice the work; with two it then sleeps until it is killed
 */
#include <sys/syscall.h>

#define APART __attribute__((noipa))

static volatile long sink;
static volatile char pages[32][4096];

static inline __attribute__((always_inline)) long system_call(long number, long first, long second)
{
    __asm__ volatile("syscall" : "+a"(number) : "D"(first), "S"(second) : "rcx", "r11", "memory");
    return number;
}

static inline __attribute__((always_inline)) long mix(long value)
{
    return value * 31 + sink % 7;
}

APART long digest(long rounds)
{
    for (long i = 0; i < rounds; i++)
        sink = mix(i);
    return rounds;
}

APART long tiny(long value)
{
    return value + 1;
}

APART long classify(long kind)
{
    switch (kind % 6) {
    case 0:
        return tiny(kind);
    case 1:
        sink += 3;
        break;
    case 2:
        sink ^= 5;
        break;
    case 3:
        sink *= 7;
        break;
    case 4:
        sink -= tiny(11);
        break;
    }
    return kind;
}

APART long descend(long depth)
{
    long result = depth ? descend(depth - 1) : digest(200000);
    sink++;
    return result;
}

APART void rest(long seconds)
{
    const long time[] = {seconds, 10000000};
    system_call(SYS_nanosleep, (long)time, 0);
}

APART void never_called(void)
{
    sink = 0;
}

APART void serve(long request)
{
    pages[request % 32][0] = 1;
    sink += classify(request) + descend(request % 4) + digest(400000);
    if (request % 8 == 0)
        rest(0);
}

APART __attribute__((used)) void run(long words)
{
    for (long request = 0; request < (words == 2 ? 48 : 24); request++)
        serve(request);
    if (words == 3)
        rest(3600);
    system_call(SYS_exit_group, 0, 0);
}

__asm__(".text\n.globl _start\n.type _start, @function\n_start:\n.cfi_startproc\n.cfi_undefined rip\n"
        "mov (%rsp), %rdi\ncall run\nhlt\n.cfi_endproc\n.size _start, . - _start");
