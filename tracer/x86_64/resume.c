#include "tracer/control/resume.h"

#include "patcher/x86_64/opcodes.h"
#include "tracer/control/thread.h"
#include "tracer/x86_64/restart.h"

#include <sys/ucontext.h>

/* A stack's end is not known where it is a part of the heap, as in Go. */
#define HEAP_STACK_SCANNED (UINT64_C(256) << 10)
#define OWN_STACK_SCANNED (UINT64_C(16) << 20)
#define GUARD_MOST (UINT64_C(1) << 20)
#define STACKS_PER_THREAD 4
#define FRAME_WORDS (offsetof(ucontext_t, uc_sigmask) / sizeof(uint64_t))
#define WORD(field) (offsetof(ucontext_t, field) / sizeof(uint64_t))

struct scan {
    const struct mappings *mappings;
    resume_vec *points;
    struct thread *thread;
    uint64_t lowest_code, highest_code;
};

static void add(const struct scan *scan, uint64_t address, enum resume_kind kind, uint64_t stored_at)
{
    if (address < scan->lowest_code || address >= scan->highest_code)
        return;
    const struct mapping *mapping = mappings_find(scan->mappings, RUN_ADDR(address));
    if (mapping && mapping->executable)
        VEC_PUSH(scan->points,
                 (struct resume_point){RUN_ADDR(address), kind, scan->thread, RUN_ADDR(stored_at)});
}

/* The kernel's ucontext has no link, our code segment, and its vector registers right above it. */
static bool is_signal_frame(const uint64_t *words, uint64_t address)
{
    return (words[WORD(uc_mcontext.gregs[REG_CSGSFS])] & 0xffff) == USER_CODE_SEGMENT &&
           !words[WORD(uc_link)] && words[WORD(uc_mcontext.fpregs)] - address < PAGE_BYTES;
}

/* The main thread's, or one with a guard page. */
static bool is_only_a_stack(const struct mappings *mappings, const struct mapping *mapping)
{
    const struct mapping *below = mappings_find(mappings, RUN_ADDR(mapping->start.value - 1));
    return !strcmp(mapping->path, "[stack]") ||
           (below && !below->readable && below->end.value - below->start.value <= GUARD_MOST);
}

/* Returns the stack pointer of an interrupted context on another stack, or 0. */
static uint64_t scan_stack(const struct scan *scan, uint64_t sp)
{
    sp &= ~(uint64_t)7;
    const struct mapping *stack = mappings_find(scan->mappings, RUN_ADDR(sp));
    if (!stack)
        return 0;
    uint64_t most = is_only_a_stack(scan->mappings, stack) ? OWN_STACK_SCANNED : HEAP_STACK_SCANNED;
    uint64_t size = stack->end.value - sp < most ? stack->end.value - sp : most;
    AUTO_FREE uint64_t *copy = alloc_resize(NULL, size, 1);
    size_t count = memory_read_some(space_of(scan->thread)->memory, RUN_ADDR(sp), copy, size) / 8;
    uint64_t other_stack = 0;
    for (size_t i = 0; i < count; i++) {
        const uint64_t *words = copy + i;
        add(scan, *words, RESUME_MAYBE, 0);
        if (i + FRAME_WORDS > count || !is_signal_frame(words, sp + i * 8))
            continue;
        size_t ip = WORD(uc_mcontext.gregs[REG_RIP]);
        add(scan, words[ip], RESUME_SIGNAL_FRAME, sp + (i + ip) * 8);
        uint64_t interrupted = words[WORD(uc_mcontext.gregs[REG_RSP])];
        if (!other_stack && interrupted - sp >= size)
            other_stack = interrupted;
    }
    return other_stack;
}

static void scan_thread(const struct scan *scan)
{
    const struct user_regs_struct *registers = thread_registers(scan->thread);
    if (!registers)
        return;
    if (restart_is_due(registers))
        add(scan, registers->rip - SYSCALL_SIZE, RESUME_SYSCALL, 0);
    else
        add(scan, registers->rip, RESUME_REGISTER, 0);
    uint64_t sp = registers->rsp;
    for (int i = 0; sp && i < STACKS_PER_THREAD; i++)
        sp = scan_stack(scan, sp);
}

static int compare_points(const void *left, const void *right)
{
    const struct resume_point *a = left, *b = right;
    return COMPARE(a->address.value, b->address.value);
}

void resume_points_find(const struct space *space, const struct mappings *mappings, resume_vec *points)
{
    struct scan scan = {.mappings = mappings, .points = points};
    VEC_EACH (mapping, &mappings->all) {
        if (mapping->executable && !scan.lowest_code)
            scan.lowest_code = mapping->start.value;
        if (mapping->executable)
            scan.highest_code = mapping->end.value;
    }
    SPACE_EACH_THREAD (thread, space) {
        scan.thread = *thread;
        if ((*thread)->stopped || (*thread)->has_registers)
            scan_thread(&scan);
    }
    VEC_SORT(points, compare_points);
}

void resume_point_move(const struct resume_point *point, run_addr to)
{
    struct user_regs_struct *registers = thread_registers(point->thread);
    if (point->kind == RESUME_SIGNAL_FRAME) {
        memory_write(space_of(point->thread)->memory, point->stored_at, &to.value, sizeof to.value);
    } else if (point->kind != RESUME_MAYBE && registers) {
        registers->rip = to.value + (point->kind == RESUME_SYSCALL ? SYSCALL_SIZE : 0);
        thread_store_registers(point->thread);
    }
}
