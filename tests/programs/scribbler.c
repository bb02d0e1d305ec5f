/* Writes over all the memory that it shares with tripline, as a wild pointer might. It then calls nothing,
 * for its stubs may rely on that memory: it waits for a line, and exits with 7. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

#define PAGE 4096
#define PAGES_MAX 65536

static volatile long sink;

__attribute__((noinline)) long work(long n)
{
    for (long i = 0; i < n; i++)
        sink += i % 3 ? i : -i;
    return sink;
}

static inline __attribute__((always_inline)) long raw(long number, uintptr_t a, uintptr_t b, uintptr_t c)
{
    __asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c) : "rcx", "r11", "memory");
    return number;
}

/* The arguments are a seed, and a mask for each word. */
int main(int argc, char **argv)
{
    uint64_t state = strtoull(argv[1], NULL, 0), mask = argc > 2 ? strtoull(argv[2], NULL, 0) : UINT64_MAX;
    for (long i = 0; i < 100; i++)
        work(i);
    uintptr_t spans[16][2];
    size_t count = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    for (char line[512], *at; count < 16 && fgets(line, sizeof line, maps);)
        if (strstr(line, "rw-s") && strstr(line, "memfd:tripline")) {
            spans[count][0] = strtoul(line, &at, 16);
            spans[count++][1] = strtoul(at + 1, NULL, 16);
        }
    /* Only the pages in use: the others are vast, and some lie beyond the end of their file. */
    unsigned char is_used[PAGES_MAX];
    long written = 0;
    for (size_t i = 0; i < count; i++) {
        size_t pages =
            (spans[i][1] - spans[i][0]) / PAGE < PAGES_MAX ? (spans[i][1] - spans[i][0]) / PAGE : PAGES_MAX;
        raw(SYS_mincore, spans[i][0], pages * PAGE, (uintptr_t)is_used);
        for (size_t page = 0; page < pages; page++)
            for (size_t word = 0; is_used[page] & 1 && word < PAGE / 8; word++, written++) {
                state = state * 6364136223846793005U + 1442695040888963407U;
                ((volatile uint64_t *)(spans[i][0] + page * PAGE))[word] = (state ^ state >> 32) & mask;
            }
    }
    raw(SYS_write, 1, (uintptr_t)(written ? "done\n" : "none\n"), 5);
    raw(SYS_read, 0, (uintptr_t)is_used, 1);
    raw(SYS_exit_group, 7, 0, 0);
}
