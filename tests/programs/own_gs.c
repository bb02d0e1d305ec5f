/* A program that points GS at memory of its own, in the way chosen with -D, before or after the first
 * checkpoint. The memory reaches past any counter's offset, so a stub that still used GS would change it. */
#include "tally.h"

#include <asm/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define AREA_BYTES (16L << 20)

int arch_prctl(int code, void *address);

static long *area;

OPAQUE void set_gs(void *base)
{
#if defined(BY_WRAPPER)
    arch_prctl(ARCH_SET_GS, base);
#elif defined(BY_SYSCALL)
    syscall(SYS_arch_prctl, ARCH_SET_GS, base);
#elif defined(BY_INLINE_SYSCALL)
    long number = SYS_arch_prctl;
    __asm__ volatile("syscall" : "+a"(number) : "D"(ARCH_SET_GS), "S"(base) : "rcx", "r11", "memory");
#elif defined(BY_WRGSBASE)
    __asm__ volatile("wrgsbase %0" : : "r"(base) : "memory");
#endif
}

static long *get_gs(void)
{
    long *base = NULL;
    syscall(SYS_arch_prctl, ARCH_GET_GS, &base);
    return base;
}

OPAQUE long triple(long n)
{
    return n * 3 + 1;
}

static void *work(void *unused)
{
    for (long i = 0; i < 100000; i++)
        MUST(CALL(triple, i) == i * 3 + 1);
    return unused;
}

static void check_area(void)
{
    SHOW(get_gs() == area);
    SHOW(!area[0] && !memcmp(area, area + 1, AREA_BYTES - sizeof *area));
}

static void work_everywhere(void)
{
    run_in_threads(3, work);
    print_tallies();
    fflush(stdout);
    pid_t child = fork();
    if (child == 0) {
        work(NULL);
        check_area();
        print_tallies();
        exit(0);
    }
    int status = 0;
    waitpid(child, &status, 0);
    SHOW(status);
    work(NULL);
    check_area();
}

static void early(void)
{
    set_gs(area);
    run_twice(work_everywhere);
}

static void late(void)
{
    next_checkpoint();
    work(NULL);
    pthread_t bystander;
    pthread_create(&bystander, NULL, work, NULL);
    set_gs(area);
    pthread_join(bystander, NULL);
    work_everywhere();
    next_checkpoint();
    work_everywhere();
}

static void only_asks_once(void)
{
    work(NULL);
    SHOW(get_gs());
    work(NULL);
}

static void only_asks(void)
{
    run_twice(only_asks_once);
}

int main(int argc, char **argv)
{
    static const struct routine routines[] = {{"early", early}, {"late", late}, {"only_asks", only_asks}};
    area = map_anywhere(AREA_BYTES, PROT_READ | PROT_WRITE);
    return routine_main(argc, argv, routines, COUNT_OF(routines));
}
