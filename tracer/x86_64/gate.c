/* The place to stop is where glibc's loader tells debuggers that it is done, which is before any constructor.
 * Other loaders leave the constructors until after the program's entry, so there it is that.
 *
 * An int3 would reset a SIGTRAP that the command has inherited as ignored or blocked. So the place gets a
 * jump to itself, and the command is interrupted until it is found there. Should we die meanwhile, it is
 * killed, having run nothing of its own. */
#include "tracer/gate.h"

#include "base/proc.h"
#include "image/variable.h"

#include <errno.h>
#include <link.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#define JUMP_TO_ITSELF 0xfeebL
#define JUMP_MASK 0xffffL
#define SYSCALL_STOP (SIGTRAP | 0x80)
#define LOOK_EVERY_US 200

struct held {
    const struct launch *launch;
    pid_t pid;
    int signal; /* to pass on when it goes on */
};

struct loader {
    run_addr state, notice; /* r_debug's r_state, and the function that debuggers watch; or 0 */
    uint64_t base;
    elf_addr end;
};

/* Sets `event` to a PTRACE_EVENT, or to 0 for a signal or a system call. */
static struct error *await_stop(struct held *held, int *event)
{
    siginfo_t info = {0};
    if (waitid(P_PID, (id_t)held->pid, &info, WEXITED | WSTOPPED | WNOWAIT) != 0 ||
        info.si_code != CLD_TRAPPED)
        return error_coded(info.si_status == -LAUNCH_NOT_FOUND ? LAUNCH_NOT_FOUND : LAUNCH_CANNOT_RUN,
                           "%s ended before its libraries were loaded", held->launch->path);
    waitid(P_PID, (id_t)held->pid, &(siginfo_t){0}, WSTOPPED | WNOHANG);
    *event = info.si_status >> 8;
    held->signal = *event || info.si_status == SYSCALL_STOP ? 0 : info.si_status;
    return NULL;
}

static void resume(struct held *held, enum __ptrace_request how)
{
    ptrace(how, held->pid, 0, (long)held->signal);
    held->signal = 0;
}

static struct error *interrupt(struct held *held)
{
    int event = 0;
    ptrace(PTRACE_INTERRUPT, held->pid, 0, 0);
    for (;; resume(held, PTRACE_CONT)) {
        TRY(await_stop(held, &event));
        if (event == PTRACE_EVENT_STOP)
            return NULL;
        ptrace(PTRACE_INTERRUPT, held->pid, 0, 0);
    }
}

/* A signal would stop it while launch_release() waits for it, so they are put off until the exec. */
static struct error *run_to_exec(struct held *held, struct launch *launch)
{
    uint64_t mask = 0, all = UINT64_MAX;
    TRY(interrupt(held));
    ptrace(PTRACE_GETSIGMASK, held->pid, sizeof mask, &mask);
    ptrace(PTRACE_SETSIGMASK, held->pid, sizeof all, &all);
    resume(held, PTRACE_CONT);
    TRY(launch_release(launch));
    for (int event = 0;; resume(held, PTRACE_CONT)) {
        TRY(await_stop(held, &event));
        if (event == PTRACE_EVENT_EXEC)
            break;
    }
    ptrace(PTRACE_SETSIGMASK, held->pid, sizeof mask, &mask);
    return NULL;
}

static struct loader find_loader(pid_t pid, uint64_t base)
{
    AUTO_MAPPINGS struct mappings mappings = {0};
    AUTO_ERROR struct error *error = mappings_read(pid, &mappings);
    const struct mapping *mapping = mappings_find(&mappings, RUN_ADDR(base));
    AUTO_CLOSE int fd = -1;
    AUTO_IMAGE struct image *image = NULL;
    if (error || !mapping || (error = mapping_open(pid, mapping, &fd)) ||
        (error = image_open(fd, mapping->path, NULL, &image)))
        return (struct loader){0};
    const struct image_function *notice = image_function_named(image, "_dl_debug_state");
    AUTO_VEC image_variable_vec found = {0};
    image_find_variables(image, "_r_debug", &found);
    if (!notice || found.count != 1)
        return (struct loader){0};
    elf_addr start, end;
    image_code_range(image, &start, &end);
    return (struct loader){
        run_plus(elf_to_run(found.items[0].address, base), offsetof(struct r_debug, r_state)),
        elf_to_run(notice->address, base), base, end};
}

static uint64_t instruction_pointer(pid_t pid)
{
    return (uint64_t)ptrace(PTRACE_PEEKUSER, pid, offsetof(struct user_regs_struct, rip), 0);
}

/* The loader gives notice twice. Between the two it makes system calls, and its state says that it adds. A
 * call from outside the loader means that the moment was missed. */
static struct error *run_past_first_notice(struct held *held, struct loader loader, bool *is_adding)
{
    int event = 0;
    do {
        resume(held, PTRACE_SYSCALL);
        TRY(await_stop(held, &event));
        *is_adding = (int)ptrace(PTRACE_PEEKDATA, held->pid, loader.state.value, 0) == RT_ADD;
    } while (!*is_adding &&
             run_to_elf(RUN_ADDR(instruction_pointer(held->pid)), loader.base).value < loader.end.value);
    return NULL;
}

static struct error *run_to(struct held *held, run_addr place)
{
    errno = 0;
    long word = ptrace(PTRACE_PEEKTEXT, held->pid, place.value, 0);
    if (errno || ptrace(PTRACE_POKETEXT, held->pid, place.value, (word & ~JUMP_MASK) | JUMP_TO_ITSELF) != 0)
        return error_errno("cannot stop %s at its start", held->launch->path);
    do {
        resume(held, PTRACE_CONT);
        usleep(LOOK_EVERY_US);
        TRY(interrupt(held));
    } while (instruction_pointer(held->pid) != place.value);
    if (ptrace(PTRACE_POKETEXT, held->pid, place.value, word) != 0)
        return error_errno("cannot let %s go on", held->launch->path);
    return NULL;
}

static struct error *hold(struct held *held, struct launch *launch)
{
    TRY(run_to_exec(held, launch));
    uint64_t base = proc_auxv(held->pid, AT_BASE);
    if (!base)
        return NULL;
    struct loader loader = find_loader(held->pid, base);
    bool is_adding = false;
    if (!loader.notice.value)
        return run_to(held, RUN_ADDR(proc_auxv(held->pid, AT_ENTRY)));
    TRY(run_past_first_notice(held, loader, &is_adding));
    return is_adding ? run_to(held, loader.notice)
                     : error_new("cannot stop %s at its start, as it loads no library; link it with -static",
                                 launch->path);
}

struct error *gate_release_and_hold(struct launch *launch)
{
    long options = PTRACE_O_TRACEEXEC | PTRACE_O_TRACESYSGOOD | PTRACE_O_EXITKILL;
    struct error *error =
        ptrace(PTRACE_SEIZE, launch->pid, 0, options) == 0
            ? hold(&(struct held){.launch = launch, .pid = launch->pid}, launch)
            : error_errno("a breakpoint on a name needs ptrace, to stop %s at its start", launch->path);
    if (error)
        kill(launch->pid, SIGKILL);
    return error;
}

void gate_open(pid_t pid)
{
    ptrace(PTRACE_DETACH, pid, 0, 0);
}
