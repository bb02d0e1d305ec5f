/* Page faults whose instruction and address are known. Each line of input is a command, answered with a line:
 *   in N, out N      N rounds of faults by touch_inside() or touch_outside(), in `wanted` and `other` alike
 *   heap N           by touch_outside(), in fresh anonymous memory
 *   load PATH N      a library's library_run(); answers with its address
 *   close            unloads it
 *   reuse N          faults in anonymous memory where its array was
 *   cover PATH       maps that file over the code of the library that has needed_touch()
 *   fork ...         a child does the rest of the line
 *   exec PATH        runs that program, which goes on reading
 *   cpu N            moves to that CPU
 *   clock N          reads the clock N times
 *   where            the range of `wanted`
 * With -DLIBRARY=name it is such a library, whose function and array are name_touch and name_array.
 * -DSWAPPED exchanges the places of the two functions and of the two arrays. */
#define _GNU_SOURCE 1
#include <dlfcn.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define PAGE ((size_t)4096)
#define PAGES 16
#define BYTES (PAGES * PAGE)
#define JOIN_(a, b) a##_##b
#define JOIN(a, b) JOIN_(a, b)

#define ARRAY(name) __attribute__((aligned(4096))) char name[BYTES]
#define TOUCHER(name)                                                          \
    __attribute__((noinline, aligned(4096))) void name(volatile char *memory); \
    void name(volatile char *memory)                                           \
    {                                                                          \
        for (size_t at = 0; at < BYTES; at += PAGE)                            \
            memory[at] = __LINE__ % 100;                                       \
    }

static void fault(void (*touch)(volatile char *), char *memory, long rounds)
{
    while (rounds-- > 0) {
        madvise(memory, BYTES, MADV_DONTNEED);
        touch(memory);
    }
}

#ifdef LIBRARY

ARRAY(JOIN(LIBRARY, array));
TOUCHER(JOIN(LIBRARY, touch))

char *library_run(long rounds);
char *library_run(long rounds)
{
    fault(JOIN(LIBRARY, touch), JOIN(LIBRARY, array), rounds);
    return JOIN(LIBRARY, array);
}

#else

#ifdef SWAPPED
ARRAY(other);
ARRAY(wanted);
TOUCHER(touch_outside)
TOUCHER(touch_inside)
#else
ARRAY(wanted);
ARRAY(other);
TOUCHER(touch_inside)
TOUCHER(touch_outside)
#endif

__thread int per_thread;
static void *library;
static char *library_array;

static void load(const char *path, long rounds)
{
    library = dlopen(path, RTLD_NOW);
    if (!library)
        abort();
    library_array = ((char *(*)(long))dlsym(library, "library_run"))(rounds);
}

static void fault_anew(char *place, long rounds)
{
    char *memory = mmap(place, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED || (place && memory != place))
        abort();
    fault(touch_outside, memory, rounds);
    munmap(memory, BYTES);
}

static void cover(const char *path)
{
    char *place = dlsym(RTLD_DEFAULT, "needed_touch");
    if (!place ||
        mmap(place, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED, open(path, O_RDONLY), 0) != place)
        abort();
    puts("covered");
    getchar();
    _exit(0); /* without that library's destructors */
}

static void move_to(long cpu)
{
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET((size_t)cpu, &set);
    if (sched_setaffinity(0, sizeof set, &set) != 0)
        abort();
}

static void obey(const char *verb, const char *word, const char *last)
{
    long rounds = strtol(last, NULL, 10);
    if (!strcmp(verb, "in") || !strcmp(verb, "out")) {
        fault(*verb == 'i' ? touch_inside : touch_outside, wanted, rounds);
        fault(*verb == 'i' ? touch_inside : touch_outside, other, rounds);
    } else if (!strcmp(verb, "heap") || !strcmp(verb, "reuse")) {
        fault_anew(*verb == 'r' ? library_array : NULL, rounds);
    } else if (!strcmp(verb, "load")) {
        load(word, rounds);
    } else if (!strcmp(verb, "close")) {
        dlclose(library);
    } else if (!strcmp(verb, "cover")) {
        cover(word);
    } else if (!strcmp(verb, "cpu")) {
        move_to(rounds);
    } else if (!strcmp(verb, "clock")) {
        for (struct timespec now; rounds-- > 0;)
            clock_gettime(CLOCK_MONOTONIC, &now);
    } else if (!strcmp(verb, "exec")) {
        execl(word, word, "answer", (char *)NULL);
        abort();
    }
    if (!strcmp(verb, "load"))
        printf("%p\n", (void *)library_array);
    else
        printf("%p-%p\n", (void *)wanted, (void *)(wanted + BYTES));
}

static void obey_line(char *line)
{
    const char *verb = strtok(line, " \n"), *word = strtok(NULL, " \n"), *last = strtok(NULL, " \n");
    obey(verb ? verb : "", word ? word : "", last ? last : word ? word : "");
}

int main(int argc, char **argv)
{
    (void)argv;
    setvbuf(stdin, NULL, _IONBF, 0);
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (argc > 1)
        puts("started");
    for (char line[4096]; fgets(line, sizeof line, stdin);) {
        if (strncmp(line, "fork ", 5) != 0) {
            obey_line(line);
        } else if (fork() == 0) {
            obey_line(line + 5);
            _exit(0);
        }
        wait(NULL);
    }
    return 0;
}

#endif
