#include "tracer/timer/mending.h"

#include "patcher/x86_64/opcodes.h"
#include "tracer/control/thread.h"
#include "tracer/x86_64/restart.h"

#include <limits.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>
#include <unistd.h>

#define MEMORY_DEVICES 1 /* zero, urandom and the like, which give the same if they are read again */

static bool stat_descriptor(const struct thread *thread, uint64_t fd, struct stat *status)
{
    AUTO_FREE char *path = text_format("/proc/%d/fd/%d", thread->tid, (int)fd);
    return stat(path, status) == 0;
}

static bool can_be_repeated(const struct thread *thread, const struct user_regs_struct *call)
{
    struct stat status;
    if (call->orig_rax == SYS_getrandom)
        return call->rax < call->rsi;
    return (call->orig_rax == SYS_read || call->orig_rax == SYS_pread64) && call->rax < call->rdx &&
           stat_descriptor(thread, call->rdi, &status) && S_ISCHR(status.st_mode) &&
           major(status.st_rdev) == MEMORY_DEVICES;
}

/* The first stretch of the buffers that is not yet done. Its length is 0 if there is none. */
static struct iovec find_rest(const struct thread *thread, const struct user_regs_struct *call, uint64_t done)
{
    if (call->orig_rax != SYS_writev)
        return (struct iovec){(void *)(call->rsi + done), done < call->rdx ? call->rdx - done : 0};
    struct iovec pieces[IOV_MAX];
    if (call->rdx > IOV_MAX ||
        !memory_read(space_of(thread)->memory, RUN_ADDR(call->rsi), pieces, call->rdx * sizeof *pieces))
        return (struct iovec){0};
    for (const struct iovec *piece = pieces; piece < pieces + call->rdx; done -= piece++->iov_len)
        if (done < piece->iov_len)
            return (struct iovec){(void *)((uintptr_t)piece->iov_base + done), piece->iov_len - done};
    return (struct iovec){0};
}

/* On a socket of messages, a second call would take the next one. */
static bool is_stream(const struct thread *thread, uint64_t fd)
{
    AUTO_CLOSE int process = (int)syscall(SYS_pidfd_open, thread->process->pid, 0);
    AUTO_CLOSE int copy = (int)syscall(SYS_pidfd_getfd, process, (int)fd, 0);
    int type = 0;
    return copy >= 0 && getsockopt(copy, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type}) == 0 &&
           type == SOCK_STREAM;
}

/* No signal but a fatal one ends a write to a file. */
static bool can_be_continued(const struct thread *thread, const struct user_regs_struct *call)
{
    struct stat status;
    bool wants_all = call->orig_rax == SYS_write || call->orig_rax == SYS_writev ||
                     call->orig_rax == SYS_sendto ||
                     (call->orig_rax == SYS_recvfrom &&
                      (call->r10 & (MSG_WAITALL | MSG_PEEK)) == MSG_WAITALL && is_stream(thread, call->rdi));
    return wants_all && find_rest(thread, call, call->rax).iov_len &&
           stat_descriptor(thread, call->rdi, &status) && !S_ISREG(status.st_mode);
}

static void call_again(struct thread *thread, struct iovec rest)
{
    struct mending *mending = &thread->mending;
    struct user_regs_struct *registers = &thread->registers;
    registers->rip = mending->call.rip - SYSCALL_SIZE;
    registers->rax = mending->call.orig_rax == SYS_writev ? SYS_write : mending->call.orig_rax;
    registers->orig_rax = NOT_IN_SYSCALL;
    if (rest.iov_len) {
        registers->rsi = (uintptr_t)rest.iov_base;
        registers->rdx = rest.iov_len;
    }
    mending->wanted = rest.iov_len;
    mending->stage = thread_store_registers(thread) ? MENDING_DUE : MENDING_NONE;
}

void mending_begin(struct thread *thread)
{
    const struct user_regs_struct *call = thread_registers(thread);
    if (!call || call->orig_rax == NOT_IN_SYSCALL || call->cs != USER_CODE_SEGMENT)
        return;
    restart_any_wait(thread);
    if ((int64_t)call->rax <= 0 || thread->retry.stops_left)
        return;
    thread->mending.call = *call;
    if (can_be_repeated(thread, call))
        call_again(thread, (struct iovec){0});
    else if (can_be_continued(thread, call))
        call_again(thread, find_rest(thread, call, call->rax));
}

static void give_result(struct thread *thread)
{
    const struct user_regs_struct *call = &thread->mending.call;
    struct user_regs_struct *registers = &thread->registers;
    registers->rip = call->rip;
    registers->rax = call->rax;
    registers->orig_rax = call->orig_rax;
    registers->rsi = call->rsi;
    registers->rdx = call->rdx;
    thread_store_registers(thread);
}

bool mending_follow(struct thread *thread, bool is_syscall_stop)
{
    struct mending *mending = &thread->mending;
    enum mending_stage stage = mending->stage;
    mending->stage = stage == MENDING_DUE && is_syscall_stop ? MENDING_ENTERED : MENDING_NONE;
    if (stage == MENDING_NONE || mending->stage == MENDING_ENTERED || !thread_registers(thread))
        return false;
    /* At any other stop a real signal has come first, and the call may as well have ended for that. */
    int64_t result = is_syscall_stop ? (int64_t)thread->registers.rax : 0;
    if (result > 0)
        mending->call.rax = (mending->wanted ? mending->call.rax : 0) + (uint64_t)result;
    struct iovec rest = result > 0 && (uint64_t)result == mending->wanted
                            ? find_rest(thread, &mending->call, mending->call.rax)
                            : (struct iovec){0};
    if (rest.iov_len)
        call_again(thread, rest);
    else
        give_result(thread);
    return is_syscall_stop && !rest.iov_len;
}
