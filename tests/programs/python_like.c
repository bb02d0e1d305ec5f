/* Calls through generated code, as CPython does with -X perf: main, py::outer, evaluate, py::inner, spin.
 * The first trampoline only aligns the stack, and the second makes a frame. */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noinline))
#define ROOM 16

typedef void trampoline(void (*callee)(void));

static const unsigned char code[][ROOM] = {
    {0x48, 0x83, 0xec, 0x08, 0xff, 0xd7, 0x48, 0x83, 0xc4, 0x08, 0xc3}, /* sub, call *%rdi, add, ret */
    {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3},                   /* push, mov, call *%rdi, pop, ret */
};

static char *generated;
static volatile int turn;

APART void spin(void)
{
    while (clock() < CLOCKS_PER_SEC / 20)
        for (turn = 0; turn < 100000; turn++) {
        }
}

APART void evaluate(void)
{
    ((trampoline *)(generated + ROOM))(spin);
    turn++;
}

int main(void)
{
    generated =
        mmap(NULL, sizeof code, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char path[32];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    if (generated == MAP_FAILED || !map)
        return 1;
    memcpy(generated, code, sizeof code);
    fprintf(map, "%lx b py::outer\n%lx 8 py::inner\n", (long)generated, (long)generated + ROOM);
    fclose(map);
    ((trampoline *)generated)(evaluate);
    puts(path);
    return 0;
}
