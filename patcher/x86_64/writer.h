/* What the files that write stubs share. */
#pragma once

#include "patcher/stub.h"
#include "patcher/x86_64/planner.h"

#define WORD 8

struct writer {
    struct planner *planner;
    const struct plan *plan;
    const struct stub_place *place;
    const struct stub *layout;
    struct stub *stub;
    bool failed;
};

static inline void put(struct writer *out, const void *bytes, size_t size)
{
    struct stub *stub = out->stub;
    if (stub->size + size > stub->capacity)
        stub->code = vec_grow(stub->code, &stub->capacity, stub->size + size + STUB_MAX / 8, 1);
    memcpy(stub->code + stub->size, bytes, size);
    stub->size += (uint32_t)size;
}

#define PUT(out, ...) put(out, (const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__}))

static inline void put_32(struct writer *out, uint32_t value)
{
    put(out, &value, sizeof value);
}

static inline void mark(struct writer *out, enum mark_kind kind, elf_addr original)
{
    VEC_PUSH(&out->stub->marks, (struct mark){.offset = out->stub->size, .kind = kind, .original = original});
}

static inline struct mark *last_mark(const struct writer *out)
{
    return &out->stub->marks.items[out->stub->marks.count - 1];
}

/* For unwinders: the same place in the program, with the stack pointer moved. */
static inline void mark_pushed(struct writer *out, enum mark_kind kind, uint8_t pushed)
{
    mark(out, kind, last_mark(out)->original);
    last_mark(out)->pushed = pushed;
}

static inline run_addr in_stub(const struct writer *out, uint64_t offset)
{
    return run_plus(out->place->start, offset);
}

static inline run_addr here(const struct writer *out)
{
    return in_stub(out, out->stub->size);
}

static inline run_addr loaded(const struct writer *out, elf_addr address)
{
    return elf_to_run(address, out->place->bias);
}

static inline void store_offset(struct writer *out, uint8_t *field, run_addr origin, run_addr target)
{
    int64_t distance = (int64_t)(target.value - origin.value);
    int32_t offset = (int32_t)distance;
    out->failed |= offset != distance;
    memcpy(field, &offset, sizeof offset);
}

static inline void put_offset(struct writer *out, run_addr target)
{
    uint8_t field[4];
    store_offset(out, field, run_plus(here(out), sizeof field), target);
    put(out, field, sizeof field);
}

static inline void put_jump(struct writer *out, run_addr target)
{
    PUT(out, OP_JUMP);
    put_offset(out, target);
}

static inline void put_leave(struct writer *out, elf_addr to)
{
    mark(out, MARK_LEAVING, to);
    put_jump(out, loaded(out, to));
}

/* Adds one to the counter at this address from the GS base, and changes the flags. */
static inline void put_increment(struct writer *out, uint32_t counter)
{
    PUT(out, out->place->shared ? PREFIX_LOCK : PREFIX_GS, 0x48, 0xff, 0x04, 0x25); /* inc qword [counter] */
    put_32(out, counter);
}

/* lea rsp, [rsp+bytes], which leaves the flags alone. */
static inline void put_move_stack(struct writer *out, int32_t bytes)
{
    if (bytes == (int8_t)bytes) {
        PUT(out, 0x48, 0x8d, 0x64, 0x24, (uint8_t)bytes);
    } else {
        PUT(out, 0x48, 0x8d, 0xa4, 0x24);
        put_32(out, (uint32_t)bytes);
    }
}

/* Go has no red zone, and little room below its stack pointer. */
static inline bool has_red_zone(const struct writer *out)
{
    return !out->plan->site->function->is_go;
}

static inline void put_skip_red_zone(struct writer *out)
{
    put_move_stack(out, -RED_ZONE);
    mark_pushed(out, MARK_OVERHEAD, RED_ZONE);
}

static inline void put_unskip_red_zone(struct writer *out)
{
    put_move_stack(out, RED_ZONE);
}

/* Counts a call of the function. */
void put_count(struct writer *out);

/* A copy of the instruction that does the same where it is now. A jump leads to `target`, and its offset is
 * the last four bytes. */
void put_moved(struct writer *out, const struct instruction *instruction, run_addr target);

/* Makes the instruction at `at` lead to `target`. An `opcode` of 0 keeps the one that is there. */
void edit_jump(struct writer *out, uint8_t phase, elf_addr at, uint8_t length, uint8_t opcode,
               run_addr target);
/* The same with a one-byte offset. */
void edit_hop(struct writer *out, uint8_t phase, elf_addr at, uint8_t length, uint8_t opcode,
              elf_addr island);
void edit_trap(struct writer *out, uint8_t phase, elf_addr at);

/* The whole stub of a plan that has a replica, and its edits. */
void put_replica(struct writer *out);

/* Counts an edge into the function, or with `which` above 0 one of its tail jumps. */
void put_count_edge(struct writer *out, uint8_t which, bool keeps_flags);
/* What those counts do out of line. It goes last. */
void put_edge_misses(struct writer *out);
