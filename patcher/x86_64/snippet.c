#include "patcher/x86_64/snippet.h"

#include "patcher/x86_64/histogram.h"

static void put_save_flags(struct writer *out)
{
    if (has_red_zone(out))
        put_skip_red_zone(out);
    put_stack_change(out, 0x50, WORD); /* push rax */
    put_flags_to_rax(out);
}

static void put_restore_flags(struct writer *out)
{
    put_flags_from_rax(out);
    put_stack_change(out, 0x58, -WORD); /* pop rax */
    if (has_red_zone(out))
        put_unskip_red_zone(out);
}

static void put_counter_operand(struct writer *out, uint8_t opcode, uint8_t reg)
{
    PUT(out, out->place->shared ? PREFIX_DS : PREFIX_GS, 0x48, opcode, (uint8_t)(reg << 3 | 4), 0x25);
    put_32(out, out->place->replica.counters);
}

#define JUMP_IF_EQUAL 0x74
#define JUMP_IF_NOT_ABOVE 0x76
#define COUNTER_OPERAND_SIZE 9

/* Falls through if the stack pointer is above a watermark, and otherwise skips that many bytes. The flags are
 * always saved first, so the stack pointer is always off by as much. */
static void put_watermark_test(struct writer *out, uint8_t skipped)
{
    put_counter_operand(out, 0x83, 7); /* cmp qword [watermark], 0 */
    PUT(out, 0, JUMP_IF_EQUAL, (uint8_t)(COUNTER_OPERAND_SIZE + HOP_SIZE + skipped));
    put_counter_operand(out, 0x3b, REGISTER_RSP); /* cmp rsp, [watermark] */
    PUT(out, JUMP_IF_NOT_ABOVE, skipped);
}

/* A call is known by its stack pointer; in Go, by its goroutine and its depth in that one's stack. */
static void put_call_key(struct writer *out)
{
    PUT(out, 0x48, 0x8d, 0x84, 0x24); /* lea rax, [rsp+pushed] */
    put_32(out, last_mark(out)->pushed);
    if (out->plan->replica->moves_stack)
        PUT(out, 0x4c, 0x89, 0xf1, /* mov rcx, r14 */
            0x48, 0xc1, 0xe1, 17,  /* shl rcx, 17 */
            0x49, 0x03, 0x4e, 8,   /* add rcx, [r14+8], the top of its stack */
            0x48, 0x29, 0xc1,      /* sub rcx, rax */
            0x48, 0x89, 0xc8);     /* mov rax, rcx */
}

static void put_timing(struct writer *out, run_addr routine)
{
    bool skips = has_red_zone(out) && !last_mark(out)->pushed;
    if (skips)
        put_skip_red_zone(out);
    put_stack_change(out, 0x50, WORD); /* push rax */
    put_stack_change(out, 0x51, WORD); /* push rcx */
    put_stack_change(out, 0x52, WORD); /* push rdx */
    put_call_key(out);
    uint64_t histogram =
        out->place->replica.histogram | (out->plan->site->function->is_go ? HISTOGRAM_STACK_MAY_MOVE : 0);
    PUT(out, 0x48, 0xb9); /* mov rcx, histogram */
    put(out, &histogram, sizeof histogram);
    PUT(out, 0x48, 0xba); /* mov rdx, routine */
    put(out, &routine.value, sizeof routine.value);
    PUT(out, 0xff, 0xd2);               /* call rdx */
    put_stack_change(out, 0x5a, -WORD); /* pop rdx */
    put_stack_change(out, 0x59, -WORD); /* pop rcx */
    put_stack_change(out, 0x58, -WORD); /* pop rax */
    if (skips) {
        put_unskip_red_zone(out);
        mark_pushed(out, MARK_OVERHEAD, 0);
    }
}

/* A call that leaves by a tail jump passes no exit, which timing, probes and hooks have to own up to. */
static bool counts_edge(const struct plan *plan, uint32_t edge)
{
    return (plan->site->details & DETAIL_BLOCKS) ||
           plan->replica->chart.edges.items[edge].to == CHART_OUTSIDE;
}

static void put_edge_snippets(struct writer *out, struct point point)
{
    if (!counts_edge(out->plan, point.index))
        return;
    mark(out, MARK_PASSING, point.at);
    if (point.needs_flags)
        put_save_flags(out);
    put_increment(out, out->place->replica.counters + point.index * WORD);
    if (point.needs_flags)
        put_restore_flags(out);
}

static void put_call_snippets(struct writer *out, struct point point)
{
    const struct replica_place *place = &out->place->replica;
    bool is_timed = out->plan->replica && (out->plan->site->details & DETAIL_TIME);
    bool raises_watermark = out->plan->replica && point.kind == POINT_ENTRY && place->has_twin;
    if (!is_timed && !raises_watermark)
        return;
    mark(out, MARK_OVERHEAD, point.at);
    if (point.needs_flags || raises_watermark)
        put_save_flags(out);
    if (is_timed)
        put_timing(out, point.kind == POINT_ENTRY ? place->time_entry : place->time_exit);
    if (raises_watermark) {
        put_watermark_test(out, COUNTER_OPERAND_SIZE);
        put_counter_operand(out, 0x89, REGISTER_RSP); /* mov [watermark], rsp */
    }
    if (point.needs_flags || raises_watermark)
        put_restore_flags(out);
}

/* A duration leaves out the probes and hooks of its own entry and exit. */
void put_snippets(struct writer *out, struct point point)
{
    if (point.kind == POINT_EDGE) {
        put_edge_snippets(out, point);
        return;
    }
    if (point.kind == POINT_EXIT)
        put_call_snippets(out, point);
    put_probes(out, point);
    put_hooks(out, point);
    if (point.kind == POINT_ENTRY)
        put_call_snippets(out, point);
}

uint32_t put_twin_test(struct writer *out, elf_addr at)
{
    mark(out, MARK_PASSING, at);
    put_save_flags(out);
    uint8_t pushed = last_mark(out)->pushed;
    put_watermark_test(out, 0);
    uint32_t tested = out->stub->size;
    put_restore_flags(out);
    mark(out, MARK_PASSING, at);
    put_jump(out, here(out));
    uint32_t jump_end = out->stub->size;
    out->stub->code[tested - 1] += (uint8_t)(jump_end - tested);
    out->stub->code[tested - HOP_SIZE - COUNTER_OPERAND_SIZE - 1] += (uint8_t)(jump_end - tested);
    mark_pushed(out, MARK_OVERHEAD, pushed);
    put_restore_flags(out);
    return jump_end;
}
