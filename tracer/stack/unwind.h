/* The stack of one thread that does not run, as run-time addresses. Nothing here names them, stops a thread
 * or writes to it. */
#pragma once

#include "base/proc.h"
#include "tracer/space/memory.h"

#define STACK_DEPTH_MAX 16384

struct stack_frame {
    run_addr address;
    bool is_return;  /* `address` follows a call, and may lie in the next line or function */
    bool is_signal;  /* the code that a signal handler returns to */
    bool is_guessed; /* found by frame pointer, which may have skipped the frame before it */
};

/* Why there is no further frame. */
enum stack_end {
    STACK_WHOLE,
    STACK_TOO_DEEP,
    STACK_NO_RULE,     /* the last frame has neither unwind information nor a frame pointer */
    STACK_UNREADABLE,  /* its rule needs memory or a register that cannot be read */
    STACK_BAD_ADDRESS, /* it returns to no known code: the stack is damaged, or a refresh is due */
};

struct stack {
    VEC(struct stack_frame) frames; /* the innermost first */
    enum stack_end end;
};

/* What is known of one address space. */
struct unwinder;

/* `memory` stays the caller's. Knows no code before the first refresh. */
struct unwinder *unwinder_create(struct memory memory) __attribute__((returns_nonnull));
void unwinder_free(struct unwinder *unwinder);
/* Flushes the cache and reads the mappings anew. Due whenever code has been mapped or unmapped; no thread
 * need be stopped for it. After a failure the unwinder is as it was. */
struct error *unwinder_refresh(struct unwinder *unwinder, pid_t tid) MUST_CHECK;
const struct mappings *unwinder_mappings(const struct unwinder *unwinder);

/* Both replace what `stack` held. This is for a thread in a ptrace stop of the calling thread's. */
void unwind_thread(struct unwinder *unwinder, pid_t tid, struct stack *stack);
/* From these two registers alone, which is enough unless a frame needs its frame pointer. */
void unwind_from(struct unwinder *unwinder, run_addr ip, run_addr sp, struct stack *stack);

/* An address inside the instruction that the frame is at. */
static inline run_addr stack_frame_site(const struct stack_frame *frame)
{
    return RUN_ADDR(frame->address.value - frame->is_return);
}
