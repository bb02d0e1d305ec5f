/* The interface of tripline's --hook. Define any of the routines below, and build with
 *
 *     cc -O2 -shared -fPIC -ffreestanding -nostdlib -fno-stack-protector -mgeneral-regs-only \
 *         -o hook.so hook.c
 *
 * They run inside the target, on its threads and stacks, possibly many at once and in signal handlers. They
 * have no C library. Their bugs are the target's. */
#ifndef TRIPLINE_HOOK_H
#define TRIPLINE_HOOK_H

#include <stdint.h>

enum tripline_kind {
    TRIPLINE_ENTRY,
    TRIPLINE_EXIT,
    TRIPLINE_LOOP,
    TRIPLINE_CALL,
};

/* As the program has them. At an entry, the arguments are rdi, rsi, rdx, rcx, r8 and r9; at an exit, rax is
 * the result. */
struct tripline_registers {
    uint64_t rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15;
    uint64_t flags;
};

#define TRIPLINE_COUNTERS 63   /* of one hook in one function */
#define TRIPLINE_NAME_BYTES 48 /* a longer name is cut */

/* Only for tripline_add(). */
struct tripline_counters {
    struct {
        const char *key;
        int64_t value;
        char name[TRIPLINE_NAME_BYTES];
    } slots[TRIPLINE_COUNTERS];
    uint64_t overflows;
};

/* A place in a function. All of a function's exits are one. */
struct tripline_point {
    uint64_t state; /* yours; 0 at first */
    const char *function, *module;
    const char *file; /* "" and line 0 without debug information */
    uint32_t line;
    enum tripline_kind kind;
    uint64_t address; /* of the instruction, in the process */
    struct tripline_counters *counters;
};

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* Once for each point, just before another routine first gets it. A child of fork inherits the result. */
void tripline_init(struct tripline_point *point);
/* Once for each call of the function. */
void tripline_entry(struct tripline_point *point, const struct tripline_registers *registers);
/* Before it returns; not if it leaves by a tail jump, an exception or longjmp. */
void tripline_exit(struct tripline_point *point, const struct tripline_registers *registers);
/* Each time that control comes to the head of a loop. */
void tripline_loop(struct tripline_point *point, const struct tripline_registers *registers);
/* Before each call that it makes. */
void tripline_call(struct tripline_point *point, const struct tripline_registers *registers);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

/* Adds to the function's counter of that name, which must be a constant string. Safe in any thread. */
static inline void tripline_add(struct tripline_point *point, const char *name, int64_t amount)
{
    struct tripline_counters *counters = point->counters;
    for (unsigned i = 0; i < TRIPLINE_COUNTERS; i++) {
        const char *key = __atomic_load_n(&counters->slots[i].key, __ATOMIC_RELAXED);
        if (!key)
            __atomic_compare_exchange_n(&counters->slots[i].key, &key, name, 0, __ATOMIC_RELAXED,
                                        __ATOMIC_RELAXED);
        if (key && key != name)
            continue;
        /* Whoever finds the name missing writes it, backwards: its first byte says that it is whole. */
        volatile char *copy = counters->slots[i].name;
        unsigned length = 0;
        while (!copy[0] && length < TRIPLINE_NAME_BYTES - 1 && name[length])
            length++;
        while (length--)
            copy[length] = name[length];
        __atomic_fetch_add(&counters->slots[i].value, amount, __ATOMIC_RELEASE);
        return;
    }
    __atomic_fetch_add(&counters->overflows, 1, __ATOMIC_RELAXED);
}

#endif
