/* Checks what it is given against what hooked_state.S has set, then changes all that a function may. */
#include "patcher/tripline_hook.h"

#define DIRECTION_FLAG 0x400

static void wreck(void)
{
    volatile char stack[1024];
    for (unsigned i = 0; i < sizeof stack; i++)
        stack[i] = -1;
#ifdef VECTORS
    static const uint32_t rounds_down = 0x3f80;
    __asm__ volatile("vzeroall; fninit; fldpi; fstp %%st(0); ldmxcsr %0" : : "m"(rounds_down));
#endif
    __asm__ volatile(".irp name, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11; or $-1, %%\\name; .endr"
                     :
                     :
                     : "rax", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11", "cc");
}

static void check(struct tripline_point *point, const struct tripline_registers *registers)
{
    const uint64_t *general = (const uint64_t *)registers;
    int is_right = (registers->flags & DIRECTION_FLAG) &&
                   !(__builtin_ia32_readeflags_u64() & DIRECTION_FLAG) &&
                   (uintptr_t)__builtin_frame_address(0) % 16 == 0;
    for (unsigned i = 0; i < 16; i++)
        if (&general[i] == &registers->rsp)
            is_right &= ((const uint64_t *)registers->rsp)[1] == 0x5a5a;
        else if (&general[i] != &registers->rcx || point->kind != TRIPLINE_LOOP)
            is_right &= general[i] == 0x1122334455667700U + i;
    tripline_add(point, is_right ? "right" : "wrong", 1);
    wreck();
}

void tripline_init(struct tripline_point *point)
{
    (void)point;
    wreck();
}

#define CHECKS(routine)                                                                    \
    void routine(struct tripline_point *point, const struct tripline_registers *registers) \
    {                                                                                      \
        check(point, registers);                                                           \
    }
CHECKS(tripline_entry)
#ifndef ENTRY_ONLY
CHECKS(tripline_exit)
CHECKS(tripline_loop)
CHECKS(tripline_call)
#endif
