/* An assertion's end: a call that does return, and a trap. Prints how many traps were seen where they stand.
 */
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>

#define ROUNDS 5
#define TRAP_AT 4

/* A jump at its entry would cover the first byte of the trap. */
__asm__(".text\n"
        ".globl complains\n.type complains, @function\n"
        "complains: .cfi_startproc\n"
        "push %rax\n.cfi_adjust_cfa_offset 8\n"
        "notrack call *%rdi\n"
        "ud2\n"
        ".cfi_endproc\n.size complains, . - complains\n");
void complains(void (*say)(void));

static sigjmp_buf way_out;

static void on_trap(int number, siginfo_t *info, void *context)
{
    (void)context;
    siglongjmp(way_out, number == SIGILL && info->si_addr == (const char *)complains + TRAP_AT ? 1 : 2);
}

static void say(void)
{
}

int main(void)
{
    const struct sigaction action = {.sa_sigaction = on_trap, .sa_flags = SA_SIGINFO};
    sigaction(SIGILL, &action, NULL);
    sigaction(SIGSEGV, &action, NULL);
    static volatile int rounds, seen;
    if (sigsetjmp(way_out, 1) == 1)
        seen++;
    if (rounds++ < ROUNDS)
        complains(say);
    printf("%d\n", seen);
}
