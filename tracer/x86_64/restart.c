#include "tracer/x86_64/restart.h"

#include "patcher/x86_64/opcodes.h"
#include "tracer/control/thread.h"

#include <errno.h>
#include <linux/rseq.h>
#include <sys/syscall.h>

/* The kernel's own error numbers, which only a tracer sees. */
enum {
    RESTART_SYS = 512,
    RESTART_NO_INTR = 513,
    RESTART_NO_HANDLER = 514,
    RESTART_BLOCK = 516,
};

enum {
    NUMBER_EPOLL_PWAIT2 = 441,
    GET_RSEQ_CONFIGURATION = 0x420f,
};

bool restart_is_due(const struct user_regs_struct *registers)
{
    uint64_t error = -registers->rax;
    return registers->orig_rax != NOT_IN_SYSCALL &&
           ((error >= RESTART_SYS && error <= RESTART_NO_HANDLER) || error == RESTART_BLOCK);
}

void restart_by_hand(struct user_regs_struct *registers)
{
    if (!restart_is_due(registers))
        return;
    registers->rax = -registers->rax == RESTART_BLOCK ? SYS_restart_syscall : registers->orig_rax;
    registers->rip -= SYSCALL_SIZE;
}

static bool waits_for_ever(const struct user_regs_struct *registers)
{
    switch (registers->orig_rax) {
    case SYS_epoll_wait:
    case SYS_epoll_pwait:
        return (int32_t)registers->r10 < 0;
    case NUMBER_EPOLL_PWAIT2:
    case SYS_semtimedop:
        return !registers->r10;
    case SYS_rt_sigtimedwait:
        return !registers->rdx;
    case SYS_io_getevents:
        return !registers->r8;
    case SYS_semop:
        return true;
    default:
        return false;
    }
}

/* Those on sockets fail so only if they have a timeout. */
static bool is_wait(const struct user_regs_struct *registers)
{
    static const unsigned long long calls[] = {
        SYS_epoll_wait,      SYS_epoll_pwait,  NUMBER_EPOLL_PWAIT2, SYS_semop,  SYS_semtimedop,
        SYS_rt_sigtimedwait, SYS_io_getevents, SYS_io_uring_enter,  SYS_read,   SYS_readv,
        SYS_recvfrom,        SYS_recvmsg,      SYS_recvmmsg,        SYS_write,  SYS_writev,
        SYS_sendto,          SYS_sendmsg,      SYS_sendmmsg,        SYS_accept, SYS_accept4,
        SYS_connect,         SYS_sendfile,     SYS_splice};
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        if (registers->orig_rax == calls[i])
            return true;
    return false;
}

static void restart_if(struct thread *thread, bool (*is_meant)(const struct user_regs_struct *))
{
    struct user_regs_struct *registers = thread_registers(thread);
    if (registers && -registers->rax == EINTR && is_meant(registers)) {
        registers->rax = (uint64_t)-RESTART_NO_HANDLER;
        thread_store_registers(thread);
    }
}

void restart_endless_wait(struct thread *thread)
{
    restart_if(thread, waits_for_ever);
}

void restart_any_wait(struct thread *thread)
{
    restart_if(thread, is_wait);
}

void restart_abort_sequence(struct thread *thread)
{
    struct {
        uint64_t area;
        uint32_t size, signature, flags, padding;
    } configuration = {0};
    struct memory memory = space_of(thread)->memory;
    run_addr descriptor = {0};
    struct rseq_cs sequence;
    if (trace((enum __ptrace_request)GET_RSEQ_CONFIGURATION, thread->tid, sizeof configuration,
              (uintptr_t)&configuration) <= 0 ||
        !configuration.area ||
        !memory_read(memory, RUN_ADDR(configuration.area + offsetof(struct rseq, rseq_cs)), &descriptor,
                     sizeof descriptor) ||
        !descriptor.value || !memory_read(memory, descriptor, &sequence, sizeof sequence))
        return;
    if (thread->registers.rip - sequence.start_ip < sequence.post_commit_offset)
        thread->registers.rip = sequence.abort_ip;
}
