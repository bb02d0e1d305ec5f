#include "tracer/control/clone.h"

#include "tracer/control/thread.h"
#include "tracer/x86_64/registers.h"

#include <linux/sched.h>
#include <sys/syscall.h>

uint64_t clone_flags(struct thread *parent)
{
    enum {
        FORK_32 = 2,
        VFORK_32 = 190
    };
    const struct user_regs_struct *registers = thread_registers(parent);
    if (!registers)
        return 0;
    bool is_64 = registers->cs == USER_CODE_SEGMENT;
    uint64_t flags = is_64 ? registers->rdi : (uint32_t)registers->rbx;
    if (registers->orig_rax == (is_64 ? SYS_fork : FORK_32))
        return 0;
    if (registers->orig_rax == (is_64 ? SYS_vfork : VFORK_32))
        return CLONE_VM | CLONE_VFORK;
    if (registers->orig_rax != SYS_clone3)
        return (uint32_t)flags;
    return memory_read(space_of(parent)->memory, RUN_ADDR(flags), &flags, sizeof flags) ? flags : 0;
}
