/* How control reaches the bytes of a module, from one pass over all of its code. Looking at one function is
 * not enough: mempcpy jumps to memmove+3. */
#pragma once

#include "image/image.h"

/* Direct jumps are known this far from each function's entry, and no patch may be wider. */
#define FLOW_REACH 160

struct flow;

/* A direct jump, conditional or not, that lands within FLOW_REACH of an entry. Jumps to byte 0 are listed
 * only if they come from the function itself or from one of its cold parts. */
struct flow_jump {
    elf_addr from, to;
    uint8_t length;      /* of the instruction */
    uint8_t offset_size; /* its last 1 or 4 bytes are the relative offset */
    bool from_inside;    /* the function that it lands in, or a cold part of it */
};

/* No-ops or int3s that nothing runs or jumps to: between functions, or after a ret or jmp inside one. */
struct flow_padding {
    elf_addr start;
    uint32_t size;
    /* It may hold the tail of an instruction, but none may start in it: Go's runtime aborts if a signal finds
     * a thread in the fill after a function, which its tables do not cover. */
    bool may_not_run;
};

/* A five-byte instruction from which control runs straight to a `syscall`: `mov $NUMBER, %eax`, or the load
 * of the sixth argument in libc's syscall(), for which the number is FLOW_ANY_SYSCALL. */
struct flow_syscall {
    elf_addr before;
    int32_t number;
    uint8_t distance; /* from `before` to the `syscall` */
};
#define FLOW_ANY_SYSCALL (-1)

/* Scans on first use. It lives as long as the image. */
const struct flow *image_flow(struct image *image);

/* Each of these gives the items in [start, end), sorted: jumps by `to`, padding by overlap. */
const struct flow_jump *flow_jumps_into(const struct flow *flow, elf_addr start, elf_addr end, size_t *count);
const struct flow_padding *flow_padding_in(const struct flow *flow, elf_addr start, elf_addr end,
                                           size_t *count);
const struct flow_syscall *flow_syscalls(const struct flow *flow, size_t *count);

/* Whether control may arrive at `address`, past an entry, by something that is no direct jump: a call, a jump
 * table, a landing pad, a label with a symbol or with its address taken. When in doubt, true. At an entry
 * itself: whether the function's own jump table leads there. */
bool flow_has_other_arrival(const struct flow *flow, elf_addr address);

/* Whether each of the function's parts is surely one run of instructions, with no data among them. */
bool flow_is_all_code(const struct flow *flow, const struct image_function *function);

/* Whether another function jumps or calls into this one anywhere but at its entry, or it calls into itself.
 */
bool flow_is_intruded(const struct flow *flow, const struct image_function *function);
/* Whether it computes with its labels, or has code that nothing is known to reach. Then an indirect jump of
 * its own may lead to places that are no arrivals. */
bool flow_has_hidden_ways(const struct flow *flow, const struct image_function *function);

/* Whether some function addresses memory through GS, or reads or writes its base. */
bool flow_uses_gs(const struct flow *flow);
