/* Faults in the first instructions of a function, and the ways in which handlers go on from them. */
#include "shapes.h"

#include <setjmp.h>
#include <ucontext.h>

/* In throwing.cc. */
void throw_number(int number);
long call_and_catch(shape *function);

enum reaction {
    RETRY,
    SKIP,
    JUMP,
    THROW
};

static const long FAULTING_SIZE = 3;
static const long readable = 40;
static enum reaction reaction;
static __thread sigjmp_buf escape;
static __thread long fault_ip, fault_address;

static void on_fault(int number, siginfo_t *info, void *context)
{
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    fault_ip = registers[REG_RIP];
    fault_address = number == SIGSEGV ? fault_ip : (long)info->si_addr;
    if (reaction == JUMP)
        siglongjmp(escape, 1);
    if (reaction == THROW)
        throw_number(number);
    registers[REG_RAX] = 100;
    if (reaction == SKIP || number == SIGILL) {
        registers[REG_RIP] += FAULTING_SIZE;
    } else {
        registers[REG_RDI] = (greg_t)&readable;
        registers[REG_RSI] = 5;
    }
}

static long survive(shape *function)
{
    if (sigsetjmp(escape, 1))
        return -1;
    return call_and_catch(function);
}

static void provoke(const char *name, shape *function)
{
    long result = survive(function);
    printf("%s = %ld, fault at +%ld, reported at +%ld\n", name, result, fault_ip - (long)function,
           fault_address - (long)function);
}

#define PROVOKE(function) (TALLY(#function, 1), provoke(#function, function))

static void alone(void)
{
    for (int i = 0; i < 3; i++) {
        PROVOKE(faults_first);
        PROVOKE(faults_second);
        PROVOKE(faults_third);
        PROVOKE(faults_crowded);
        PROVOKE(faults_dividing);
        PROVOKE(faults_illegally);
        SHOW(CALL(faults_first, &readable) + CALL(faults_second, &readable) + CALL(faults_third, &readable));
    }
}

static void *fault_now_and_then(void *unused)
{
    for (int i = 1; i <= 100000; i++) {
        MUST(CALL(faults_first, &readable) + CALL(faults_third, &readable) == 2 * readable + 1);
        if (i % 5000)
            continue;
        TALLY("faults_first", 1);
        TALLY("faults_third", 1);
        MUST(survive(faults_first) + survive(faults_third) == (reaction == SKIP ? 201 : 2 * readable + 1));
    }
    return unused;
}

static void react_in_every_way(void)
{
    for (reaction = RETRY; reaction <= THROW; reaction++)
        alone();
}

static void react_in_threads(void)
{
    for (reaction = RETRY; reaction <= SKIP; reaction++)
        run_in_threads(4, fault_now_and_then);
}

static void in_turn(void)
{
    run_twice(react_in_every_way);
}

static void together(void)
{
    run_twice(react_in_threads);
}

int main(int argc, char **argv)
{
    static const struct routine routines[] = {{"in_turn", in_turn}, {"together", together}};
    handle(SIGSEGV, on_fault, SA_NODEFER);
    handle(SIGFPE, on_fault, SA_NODEFER);
    handle(SIGILL, on_fault, SA_NODEFER);
    return routine_main(argc, argv, routines, COUNT_OF(routines));
}
