/* Two functions that split the CPU time 3:1, and one that takes PAGES page faults in each call.
 *
 * time_split ROUNDS        runs, and prints the CPU time of the first two in ns
 * time_split ROUNDS wait   first prints the addresses of heavy() and waits for a line */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>

#define PAGES 16
#define PAGE_BYTES 4096
#define TURNS 1000000

extern const char __start_heavy_code[], __stop_heavy_code[];

static long long cpu_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

/* A chain of multiplications takes the same time wherever it is placed. */
static inline __attribute__((always_inline)) void spin(long turns)
{
    for (unsigned long value = 3; turns--; value *= value)
        __asm__ volatile("" : "+r"(value));
}

__attribute__((noinline, section("heavy_code"))) void heavy(void)
{
    spin(3L * TURNS);
}

__attribute__((noinline)) void light(void)
{
    spin(TURNS);
}

__attribute__((noinline)) void touch(volatile char *memory)
{
    for (long page = 0; page < PAGES; page++)
        memory[page * PAGE_BYTES] = 1;
}

int main(int argc, char **argv)
{
    if (argc > 2) {
        printf("%p-%p\n", (const void *)__start_heavy_code, (const void *)__stop_heavy_code);
        fflush(stdout);
        getchar();
    }
    long long in_heavy = 0, in_light = 0;
    for (long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 0; rounds--;) {
        long long start = cpu_ns();
        heavy();
        long long middle = cpu_ns();
        light();
        in_light += cpu_ns() - middle;
        in_heavy += middle - start;
        char *memory = mmap(NULL, (size_t)PAGES * PAGE_BYTES, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        madvise(memory, (size_t)PAGES * PAGE_BYTES, MADV_NOHUGEPAGE);
        touch(memory);
        munmap(memory, (size_t)PAGES * PAGE_BYTES);
    }
    printf("%lld %lld\n", in_heavy, in_light);
    return 0;
}
