/* Calls with known arguments, for probes: probed SCENARIO. */
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define OPAQUE __attribute__((noipa))

/* The note of <sys/sdt.h>, whose addresses are all `stale` bytes too low, as if the file had been moved. */
#define NOTE(name, semaphore, arguments, stale)                                  \
    "990: nop\n"                                                                 \
    ".pushsection .note.stapsdt,\"\",@note\n.balign 4\n.4byte 8, 992f-991f, 3\n" \
    ".asciz \"stapsdt\"\n"                                                       \
    "991: .8byte 990b-" stale ", sdt_base-" stale ", " semaphore "\n"            \
    ".asciz \"probed\", \"" name "\", \"" arguments "\"\n992: .balign 4\n.popsection\n"

__asm__(".pushsection .stapsdt.base,\"a\"\nsdt_base: .byte 0\n.popsection");

volatile unsigned short is_watched __attribute__((section(".probes")));
int table[4] = {10, -20, 30, -40};

OPAQUE long take(long a, long b, long c, long d, long e, long f)
{
    return a ^ b ^ c ^ d ^ e ^ f;
}

OPAQUE long note(long value)
{
    return value * 3;
}

static bool read_line(long *numbers, int count)
{
    char line[256], *at = fgets(line, sizeof line, stdin);
    for (int i = 0; at && i < count; i++)
        numbers[i] = strtol(at, &at, 10);
    return at != NULL;
}

static void *allocate(void *first)
{
    long *sum = first;
    for (long i = 0, base = *sum; i < 5000; i++) {
        void *volatile block = malloc((size_t)(base + i % 777));
        free(block);
        *sum = (i ? *sum : 0) + base + i % 777;
    }
    return NULL;
}

static void threads(void)
{
    pthread_t ids[4];
    long sums[4] = {5000, 6000, 7000, 8000};
    for (int i = 0; i < 4; i++)
        pthread_create(&ids[i], NULL, allocate, &sums[i]);
    for (int i = 0; i < 4; i++) {
        pthread_join(ids[i], NULL);
        printf("%ld\n", sums[i]);
    }
}

/* Six numbers a line. */
static void lines(void)
{
    for (long v[6]; read_line(v, 6);)
        printf("%ld\n", take(v[0], v[1], v[2], v[3], v[4], v[5]));
}

static jmp_buf way_out;

OPAQUE int leaves(long how)
{
    if (how == 1)
        longjmp(way_out, 1);
    if (how == 2)
        return -7;
    return (int)note(how) + 1;
}

OPAQUE long jumps(long value)
{
    return value ? note(value) : -1;
}

static void exits(void)
{
    for (volatile long how = 0; how < 4; how++)
        if (!setjmp(way_out))
            leaves(how);
    jumps(0);
    jumps(5);
}

static volatile sig_atomic_t alarms;

static void on_alarm(int number)
{
    (void)number;
    note(-++alarms);
}

static void signals(void)
{
    long calls = 0;
    note(0);
    signal(SIGALRM, on_alarm);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 100}, {0, 100}}, NULL);
    while (!alarms || calls < 100000)
        note(++calls);
    signal(SIGALRM, SIG_IGN);
    printf("%ld %d\n", calls, (int)alarms);
}

static void forks(void)
{
    note(1);
    pid_t child = fork();
    note(child ? 2 : 3);
    if (!child)
        raise(SIGKILL);
    waitpid(child, NULL, 0);
    printf("%d %d\n", getpid(), child);
}

/* For each line, that many calls. */
static void bursts(void)
{
    for (long count; read_line(&count, 1); puts("done"))
        for (long i = 0; i < count; i++)
            note(i);
}

OPAQUE void marks(long index)
{
    __asm__ volatile(NOTE("registers", "0", "-1@%%ah 1@%%al -2@%%cx 4@%%edx -4@%%edx 8@%%rcx", "0")
                     :
                     : "a"(0xfe81), "c"(0x1ffff), "d"(-5));
    __asm__ volatile(
        NOTE("memory", "0",
             "-4@4(%%rax) -4@(%%rax, %%rcx, 4) -4@8+table(%%rip) -4@table+12(%%rip) -4@$-3 1@$-1", "64")
        :
        : "a"(table), "c"(index)
        : "memory");
    __asm__ volatile(NOTE("odd", "0", "8f@%%xmm0 4@%%fs:16 4@missing(%%rip) 8@$9", "0") : :);
    if (is_watched)
        __asm__ volatile(NOTE("guarded", "is_watched", "-8@%0", "0") : : "nor"(index));
}

static void statics(void)
{
    for (long index; read_line(&index, 1); printf("%d\n", is_watched))
        marks(index);
}

/* The probe is in a loop that never returns. */
OPAQUE static void serves(void)
{
    for (long value; read_line(&value, 1); puts("done"))
        __asm__ volatile(NOTE("request", "0", "-8@%0", "0") : : "nor"(value));
}

static int *guarded;

/* Its first instruction writes. */
void store(int *at);
__asm__(".text\n.type store, @function\nstore: movl $1, (%rdi)\nret\n.size store, . - store");

static void on_fault(int number)
{
    (void)number;
    mprotect(guarded, 1, PROT_WRITE);
}

OPAQUE void points(const long *at)
{
    __asm__ volatile(NOTE("pointer", "0", "8@(%%rax) -4@$7", "0") : : "a"(at) : "memory");
}

static void faults(void)
{
    const long values[] = {5, -1};
    points(&values[0]);
    points(NULL);
    points(&values[1]);
    guarded = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = on_fault}, NULL);
    store(guarded);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {{"threads", threads}, {"lines", lines},   {"exits", exits},
                     {"signals", signals}, {"forks", forks},   {"bursts", bursts},
                     {"statics", statics}, {"serves", serves}, {"faults", faults}};
    setvbuf(stdout, NULL, _IOLBF, 0);
    for (size_t i = 0; argc > 1 && i < sizeof scenarios / sizeof *scenarios; i++)
        if (strcmp(argv[1], scenarios[i].name) == 0) {
            scenarios[i].run();
            return 0;
        }
    return 2;
}
