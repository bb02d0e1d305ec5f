/* Uses CPU time in stacks that are known from this text: nested SCENARIO [MILLISECONDS] */
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noinline, used))
#define INLINED static inline __attribute__((always_inline))
/* Keeps the call before it from becoming a jump. */
#define STAY() __asm__ volatile("nop" ::: "memory")
#define PAGE_BYTES 4096
#define PAGES 64

static long budget_ms = 150;
static volatile long sink;

static long cpu_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

APART void leaf(void)
{
    for (long turn = 0; turn < 200000; turn++)
        sink += turn;
}

APART void middle(void)
{
    leaf(); /* middle's call */
    STAY();
}

INLINED void inner_copy(void)
{
    middle(); /* inner_copy's call */
    STAY();
}

INLINED void outer_copy(void)
{
    inner_copy(); /* outer_copy's call */
}

APART void plain(void)
{
    outer_copy(); /* plain's call */
}

APART void recurse(long levels, void (*bottom)(void))
{
    if (levels > 1)
        recurse(levels - 1, bottom);
    else
        bottom();
    STAY();
}

APART void recursion(void)
{
    recurse(20, leaf);
    STAY();
}

APART void long_recursion(void)
{
    const char *depth = getenv("DEPTH");
    recurse(depth ? (int)strtol(depth, NULL, 10) : 1, leaf);
    STAY();
}

APART void realigned(size_t size)
{
    _Alignas(64) volatile char aligned[64] = {0};
    __asm__ volatile("" : : "r"(alloca(size)), "r"(aligned) : "memory");
    leaf();
    STAY();
}

APART void odd_frame(void)
{
    realigned(100 + (size_t)sink % 1000);
    STAY();
}

APART void too_deep(void)
{
    char larger_than_any_copy[100000];
    __asm__ volatile("" : : "r"(larger_than_any_copy) : "memory");
    leaf();
    STAY();
}

APART int compare(const void *left, const void *right)
{
    leaf();
    return *(const int *)left - *(const int *)right;
}

APART void callback(void)
{
    qsort((int[]){2, 1}, 2, sizeof(int), compare);
    STAY();
}

APART void handler(int number)
{
    leaf();
    sink += number;
}

APART void signalled(void)
{
    signal(SIGUSR1, handler);
    raise(SIGUSR1);
    STAY();
}

APART void *in_thread(void *unused)
{
    while (cpu_ms() < budget_ms)
        middle();
    return unused;
}

APART void threaded(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, in_thread, NULL);
    pthread_join(thread, NULL);
}

/* Functions that spend most of their time in a stub: one that pushes, one that reads the flags, and one whose
 * first instruction is a call. */
__asm__(".text\n"
        ".macro function name\n.p2align 4\n.type \\name, @function\n\\name: .cfi_startproc\n.endm\n"
        ".macro end name\n.cfi_endproc\n.size \\name, . - \\name\n.endm\n"
        "function pushes\n"
        "push %rbx\n.cfi_adjust_cfa_offset 8\npush %r12\n.cfi_adjust_cfa_offset 8\npause\n"
        "pop %r12\n.cfi_adjust_cfa_offset -8\npop %rbx\n.cfi_adjust_cfa_offset -8\nret\n"
        "end pushes\n"
        "function reads_flags\nsetc %al\nsetz %al\nret\nend reads_flags\n"
        "function calls_first\ncall pushes\nret\nend calls_first\n");
void reads_flags(void), calls_first(void);

APART void tiny(void)
{
    for (int turn = 0; turn < 10000; turn++) {
        reads_flags();
        calls_first();
    }
    STAY();
}

APART void plt_and_vdso(void)
{
    struct timespec now;
    for (int turn = 0; turn < 10000; turn++)
        clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    STAY();
}

APART void in_kernel(void)
{
    for (int turn = 0; turn < 1000; turn++)
        sink += getppid();
}

APART void touch(volatile char *memory)
{
    for (long page = 0; page < PAGES; page++)
        memory[page * PAGE_BYTES] = 1;
}

APART void faults(void)
{
    budget_ms = 0;
    touch(mmap(NULL, (size_t)PAGES * PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    STAY();
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {{"plain", plain},         {"recursion", recursion},
                     {"odd_frame", odd_frame}, {"too_deep", too_deep},
                     {"callback", callback},   {"signalled", signalled},
                     {"threaded", threaded},   {"tiny", tiny},
                     {"in_kernel", in_kernel}, {"plt_and_vdso", plt_and_vdso},
                     {"faults", faults},       {"long_recursion", long_recursion}};
    budget_ms = cpu_ms() + (argc > 2 ? strtol(argv[2], NULL, 10) : budget_ms);
    for (size_t i = 0; argc > 1 && i < sizeof scenarios / sizeof *scenarios; i++)
        if (strcmp(argv[1], scenarios[i].name) == 0) {
            do
                scenarios[i].run();
            while (cpu_ms() < budget_ms);
            return 0;
        }
    return 2;
}
