/* Writes the code that counts an edge:
 *
 *             push rax; push rcx                 below the red zone
 *     look:   rax = the key; rcx = its hash
 *             and ecx, gs:[mask]
 *             cmp rax, gs:[table + rcx]
 *             jne miss
 *     hit:    inc qword ptr gs:[table + rcx + 8]
 *             pop rcx; pop rax
 *             ...
 *     miss:   call the routine                   it leaves the entry's offset in rcx
 *             jc look                            or has changed the table
 *             jmp hit
 *
 * Nine edges in ten are where their hash says. Finding those in a shared routine would cost five times as
 * much. */
#include "patcher/x86_64/edge_key.h"
#include "patcher/x86_64/writer.h"

#define HASH_FACTOR 0x61c88647
#define HASH_SHIFT 28
#define MISS_BYTES 17

/* Says that the last instruction has moved the stack pointer down by `bytes`, and saved that many registers
 * more. */
static void mark_step(struct writer *out, enum mark_kind kind, int bytes, int registers)
{
    struct mark next = *last_mark(out);
    next.offset = out->stub->size;
    next.kind = kind;
    next.pushed = (uint8_t)(next.pushed + bytes);
    next.saved = (uint8_t)(next.saved + registers);
    VEC_PUSH(&out->stub->marks, next);
}

/* The two forms differ only in prefixes, so one can be written over the other. */
static void put_look(struct writer *out, struct edge_count *count, uint32_t number)
{
    const struct stub_place *place = out->place;
    uint8_t segment = place->shared ? PREFIX_DS : PREFIX_GS;
    count->look_at = out->stub->size;
    PUT(out, 0x48, 0x8b, 0x84, 0x24); /* mov rax, [rsp+pushed] */
    put_32(out, last_mark(out)->pushed);
    PUT(out, 0x48, 0xc1, 0xe0, EDGE_NUMBER_BITS, 0x48, 0x0d); /* shl rax, bits; or rax, number */
    put_32(out, number);
    PUT(out, 0x48, 0x69, 0xc8); /* imul rcx, rax, factor */
    put_32(out, HASH_FACTOR);
    PUT(out, 0x48, 0xc1, 0xe9, HASH_SHIFT, segment, 0x23, 0x0c, 0x25); /* shr rcx, shift; and ecx, [mask] */
    put_32(out, place->edges.mask);
    PUT(out, segment, 0x48, 0x3b, 0x81); /* cmp rax, [table+rcx] */
    put_32(out, place->edges.table);
    PUT(out, 0x0f, 0x85, 0, 0, 0, 0); /* jne */
    count->hit_at = out->stub->size;
    PUT(out, place->shared ? PREFIX_LOCK : PREFIX_GS, 0x48, 0xff, 0x81); /* inc qword [table+rcx+8] */
    put_32(out, place->edges.table + EDGE_CALLS_AT);
}

void put_count_edge(struct writer *out, uint8_t which, bool keeps_flags)
{
    struct edge_count *count = &out->stub->edge_counts[which];
    out->stub->edge_count = which + 1;
    last_mark(out)->edge = which;
    if (has_red_zone(out)) {
        put_move_stack(out, -RED_ZONE);
        mark_step(out, MARK_UNCOUNTED, RED_ZONE, 0);
    }
    if (keeps_flags) {
        PUT(out, 0x9c); /* pushfq */
        mark_step(out, MARK_UNCOUNTED, WORD, 0);
    }
    PUT(out, 0x50); /* push rax */
    mark_step(out, MARK_UNCOUNTED, WORD, 1);
    PUT(out, 0x51); /* push rcx */
    mark_step(out, MARK_LOOKING, WORD, 1);
    put_look(out, count, out->place->edges.number + which);
    mark_step(out, MARK_COUNTED, 0, 0);
    PUT(out, 0x59); /* pop rcx */
    mark_step(out, MARK_COUNTED, -WORD, -1);
    PUT(out, 0x58); /* pop rax */
    if (keeps_flags) {
        mark_step(out, MARK_COUNTED, -WORD, -1);
        PUT(out, 0x9d); /* popfq */
    }
    if (has_red_zone(out)) {
        mark_step(out, MARK_COUNTED, -WORD, keeps_flags ? 0 : -1);
        put_move_stack(out, RED_ZONE);
    }
    count->end_at = out->stub->size;
}

static void put_miss(struct writer *out, const struct edge_count *count, run_addr routine_field)
{
    struct mark looking = *stub_mark_at(out->stub, count->look_at);
    looking.offset = out->stub->size;
    VEC_PUSH(&out->stub->marks, looking);
    store_offset(out, out->stub->code + count->hit_at - sizeof(int32_t), in_stub(out, count->hit_at),
                 here(out));
    PUT(out, 0xff, 0x15); /* call [rip+offset] */
    put_offset(out, routine_field);
    PUT(out, 0x0f, 0x82); /* jc */
    put_offset(out, in_stub(out, count->look_at));
    put_jump(out, in_stub(out, count->hit_at));
}

void put_edge_misses(struct writer *out)
{
    const struct stub *stub = out->stub;
    if (!stub->edge_count)
        return;
    run_addr routine_field = run_plus(here(out), (uint64_t)stub->edge_count * MISS_BYTES);
    for (size_t i = 0; i < stub->edge_count; i++)
        put_miss(out, &stub->edge_counts[i], routine_field);
    put(out, &out->place->edges.routine.value, sizeof(uint64_t));
}
