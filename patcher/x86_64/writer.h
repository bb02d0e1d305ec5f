/* What the files that write stubs share. */
#pragma once

#include "patcher/stub.h"
#include "patcher/x86_64/planner.h"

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
    if (out->stub->size + size > STUB_MAX) {
        out->failed = true;
        return;
    }
    memcpy(out->stub->code + out->stub->size, bytes, size);
    out->stub->size = (uint16_t)(out->stub->size + size);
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

/* Counts an edge into the function, or with `which` above 0 one of its tail jumps. */
void put_count_edge(struct writer *out, uint8_t which, bool keeps_flags);
/* What those counts do out of line. It goes last. */
void put_edge_misses(struct writer *out);
