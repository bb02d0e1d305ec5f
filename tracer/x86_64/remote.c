/* If we die while a thread runs a system call for us, nobody is left to put its registers back. So the thread
 * is sent to a trampoline that does it by itself:
 *
 *     syscall                  <- while we live, we take the thread back right after this
 *     restore the signal mask
 *     mov each register, its saved value
 *     jmp to where the thread was
 *
 * A sigreturn frame would do the same, but it needs room on a stack that may be a goroutine's, resets the
 * vector registers unless we save them too, and makes the kernel forget how to restart a nanosleep. */
#include "tracer/control/remote.h"

#include "tracer/control/seccomp.h"
#include "tracer/control/stop.h"
#include "tracer/control/thread.h"
#include "tracer/x86_64/restart.h"

#include <errno.h>
#include <sys/syscall.h>

#define MASK_AT (REMOTE_CODE_MAX - REMOTE_DATA_MAX - 8)
#define DATA_AT (REMOTE_CODE_MAX - REMOTE_DATA_MAX)
#define ERRNO_MAX 4095

static uint8_t *put(uint8_t *at, const void *bytes, size_t size)
{
    return (uint8_t *)memcpy(at, bytes, size) + size;
}

static void write_trampoline(uint8_t code[DATA_AT], struct user_regs_struct registers, uint64_t mask)
{
    // clang-format off
    static const uint8_t start[] = {
        0x0f, 0x05,                               /* syscall */
        0x48, 0x8d, 0x35, MASK_AT - 9, 0, 0, 0,   /* lea rsi, [mask] */
        0xb8, SYS_rt_sigprocmask, 0, 0, 0,        /* mov eax */
        0xbf, SIG_SETMASK, 0, 0, 0,               /* mov edi */
        0xba, 0, 0, 0, 0,                         /* mov edx */
        0x41, 0xba, 8, 0, 0, 0,                   /* mov r10d */
        0x0f, 0x05,                               /* syscall */
    };
    // clang-format on
    restart_by_hand(&registers);
    const struct {
        uint8_t opcode[2];
        uint64_t value;
    } loads[] = {{{0x48, 0xb8}, registers.rax}, {{0x48, 0xb9}, registers.rcx}, {{0x48, 0xba}, registers.rdx},
                 {{0x48, 0xbe}, registers.rsi}, {{0x48, 0xbf}, registers.rdi}, {{0x49, 0xb8}, registers.r8},
                 {{0x49, 0xb9}, registers.r9},  {{0x49, 0xba}, registers.r10}, {{0x49, 0xbb}, registers.r11}};
    uint8_t *at = put(code, start, sizeof start);
    for (size_t i = 0; i < COUNT_OF(loads); i++)
        at = put(put(at, loads[i].opcode, sizeof loads[i].opcode), &loads[i].value, sizeof loads[i].value);
    at = put(at, (const uint8_t[]){0xff, 0x25, 0, 0, 0, 0}, 6); /* jmp [rip] */
    put(at, &registers.rip, sizeof registers.rip);
    put(code + MASK_AT, &mask, sizeof mask);
}

/* Until the journal is mapped, the trampoline goes in the zeroes that fill the last page of some code. */
static bool borrow_from(struct remote *remote, const struct mapping *mapping)
{
    static const uint8_t zeroes[REMOTE_CODE_MAX + 16];
    uint8_t tail[sizeof zeroes];
    struct memory memory = space_of(remote->thread)->memory;
    if (!mapping->executable || mapping->shared || mapping->writable ||
        !memory_read(memory, RUN_ADDR(mapping->end.value - sizeof tail), tail, sizeof tail) ||
        memcmp(tail, zeroes, sizeof tail) != 0)
        return false;
    remote->code = RUN_ADDR(mapping->end.value - REMOTE_CODE_MAX);
    remote->borrowed = memory_write(memory, remote->code, zeroes, REMOTE_CODE_MAX);
    return remote->borrowed;
}

static struct error *find_room(struct remote *remote)
{
    const struct journal *journal = &space_of(remote->thread)->journal;
    if (journal->start.value) {
        remote->code = run_plus(journal->start, RUNTIME_TRAMPOLINE_AT);
        return NULL;
    }
    AUTO_MAPPINGS struct mappings mappings = {0};
    TRY(mappings_read(remote->thread->tid, &mappings));
    VEC_EACH (mapping, &mappings.all)
        if (!strcmp(mapping->path, "[vdso]") && borrow_from(remote, mapping))
            return NULL;
    VEC_EACH (mapping, &mappings.all)
        if (mapping->file.inode && borrow_from(remote, mapping))
            return NULL;
    return error_new("none of its code can be written to");
}

static struct error *thread_lost(struct remote *remote)
{
    remote->lost = true;
    return error_coded(ESRCH, "thread %d has exited or does not stop", remote->thread->tid);
}

static struct error *begin(struct remote *remote)
{
    struct thread *thread = remote->thread;
    TRY(seccomp_check(thread));
    if (!thread_registers(thread) || !thread_mask(thread, &remote->mask))
        return thread_lost(remote);
    TRY(find_room(remote));
    restart_abort_sequence(thread);
    uint8_t code[DATA_AT] = {0};
    write_trampoline(code, thread->registers, remote->mask);
    if (!memory_write(space_of(thread)->memory, remote->code, code, sizeof code))
        return thread_lost(remote);
    stop_collect(&(struct stop){.kind = STOP_SIGNAL, .tid = thread->tid});
    remote->begun = true;
    return NULL;
}

/* Runs the thread to its next stop of the kind wanted. Only SIGSTOP gets past the mask, and is passed on. A
 * stop that means the thread's end is left for the main loop. */
static bool advance(struct thread *thread, enum __ptrace_request request, bool to_pause)
{
    struct stop stop = {0};
    for (int signal = 0;; signal = stop.kind == STOP_SIGNAL ? stop.signal : 0) {
        if (to_pause)
            thread_interrupt(thread);
        if (trace(request, thread->tid, 0, (uintptr_t)signal) != 0 ||
            !stop_await(thread->tid, STOP_PATIENCE_NS, &stop))
            return false;
        if (stop.kind == STOP_PAUSE || stop.kind == STOP_GROUP)
            thread->group_stopped = stop.kind == STOP_GROUP;
        else if (stop.kind != STOP_SYSCALL && (stop.kind != STOP_SIGNAL || stop.signal != SIGSTOP))
            return false;
        if (stop.kind != STOP_SIGNAL && (stop.kind != STOP_SYSCALL) == to_pause) {
            stop_collect(&stop);
            return true;
        }
    }
}

static struct user_regs_struct registers_for(const struct remote *remote, const struct remote_call *call)
{
    struct user_regs_struct registers = remote->thread->registers;
    registers.rip = remote->code.value;
    registers.orig_rax = NOT_IN_SYSCALL;
    registers.rax = (uint64_t)call->number;
    registers.rdi = call->arguments[0];
    registers.rsi = call->arguments[1];
    registers.rdx = call->arguments[2];
    registers.r10 = call->arguments[3];
    registers.r8 = call->arguments[4];
    registers.r9 = call->arguments[5];
    return registers;
}

struct error *remote_run(struct remote *remote, struct remote_call call, uint64_t *result)
{
    struct thread *thread = remote->thread;
    if (remote->lost)
        return thread_lost(remote);
    if (!remote->begun)
        TRY(begin(remote));
    if (call.size) {
        call.arguments[call.data_argument] = remote->code.value + DATA_AT;
        memory_write(space_of(thread)->memory, run_plus(remote->code, DATA_AT), call.data, call.size);
    }
    struct user_regs_struct registers = registers_for(remote, &call);
    if (trace(PTRACE_SETREGS, thread->tid, 0, (uintptr_t)&registers) != 0 ||
        !thread_set_mask(thread, UINT64_MAX))
        return thread_lost(remote);
    for (int stops = 0; stops < 2; stops++)
        if (!advance(thread, PTRACE_SYSCALL, false))
            return thread_lost(remote);
    if (trace(PTRACE_GETREGS, thread->tid, 0, (uintptr_t)&registers) != 0)
        return thread_lost(remote);
    if (registers.rax >= (uint64_t)-ERRNO_MAX) {
        errno = (int)-registers.rax;
        if (errno == EAGAIN && call.number == SYS_mmap)
            return error_coded(
                errno, "it locks all its memory, and has no room for tripline's; raise its `ulimit -l`");
        return error_errno("%s failed in it", call.name);
    }
    if (result)
        *result = registers.rax;
    return NULL;
}

void remote_end(struct remote *remote)
{
    struct thread *thread = remote->thread;
    if (!remote->begun)
        return;
    remote->begun = false;
    if (remote->lost || !advance(thread, PTRACE_CONT, true)) {
        thread->has_registers = false;
        return;
    }
    thread_set_mask(thread, remote->mask);
    thread_store_registers(thread);
    if (remote->borrowed)
        memory_write(space_of(thread)->memory, remote->code, (const uint8_t[REMOTE_CODE_MAX]){0},
                     REMOTE_CODE_MAX);
}
