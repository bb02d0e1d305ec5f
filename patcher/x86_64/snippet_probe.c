/* A probe's snippet tests its condition, and only then calls the routine that records a hit:
 *
 *     save rax, rcx, rdx and the flags
 *     for each test: load, compare, branch
 *     push the values, call the routine, drop them
 *     restore */
#include "patcher/x86_64/snippet.h"

enum {
    RAX,
    RCX,
    RDX,
    RBX,
    RSI = 6,
    RDI,
    R8,
    R9,
};

struct probing {
    struct writer *out;
    const struct probe *probe;
    const struct usdt *usdt;
    uint8_t base; /* how far the stack pointer was moved before rax was saved */
};

/* The program's value of a register, into rax or rcx. */
static void put_register(const struct probing *probing, uint8_t into, uint8_t from)
{
    struct writer *out = probing->out;
    uint32_t pushed = last_mark(out)->pushed;
    if (from > RDX && from != REGISTER_RSP) {
        PUT(out, (uint8_t)(0x48 | from >> 3), 0x8b, (uint8_t)(0xc0 | into << 3 | (from & 7)));
        return;
    }
    PUT(out, 0x48, from == REGISTER_RSP ? 0x8d : 0x8b, (uint8_t)(0x84 | into << 3),
        0x24); /* lea or mov [rsp+...] */
    put_32(out, from == REGISTER_RSP ? pushed : pushed - probing->base - (from + 1U) * WORD);
}

static void put_constant(struct writer *out, uint64_t value)
{
    PUT(out, 0x48, 0xb8); /* mov rax, value */
    put(out, &value, sizeof value);
}

/* Widens that many bytes into rax: its own lowest, or with `from_memory` those that it points to. */
static void put_widening(struct writer *out, uint8_t size, bool is_signed, bool from_memory)
{
    uint8_t operand = from_memory ? 0x00 : 0xc0;
    if (size == 1 || size == 2)
        PUT(out, 0x48, 0x0f, (uint8_t)((is_signed ? 0xbe : 0xb6) + size - 1), operand); /* movsx or movzx */
    else if (size == 4 && is_signed)
        PUT(out, 0x48, 0x63, operand); /* movsxd */
    else if (size == 4)
        PUT(out, 0x8b, operand);
    else if (from_memory)
        PUT(out, 0x48, 0x8b, operand);
}

static void put_address(const struct probing *probing, const struct operand *operand)
{
    struct writer *out = probing->out;
    if (operand->base == OPERAND_NO_REGISTER)
        put_constant(out, 0);
    else
        put_register(probing, RAX, operand->base);
    if (operand->index != OPERAND_NO_REGISTER) {
        put_register(probing, RCX, operand->index);
        PUT(out, 0x48, 0x8d, 0x04,
            (uint8_t)(__builtin_ctz(operand->scale | 8U) << 6 | RCX << 3)); /* lea rax, [rax+rcx*scale] */
    }
    PUT(out, 0x48, 0x05); /* add rax, value */
    put_32(out, (uint32_t)operand->value);
}

static uint8_t probe_index(const struct probing *probing)
{
    return (uint8_t)(probing->probe - probing->out->place->probes.all->items);
}

/* The program itself never follows this address, so it may be bad. The mark lets the controller step in. */
static void put_fetch(const struct probing *probing, const struct operand *operand)
{
    struct writer *out = probing->out;
    mark_pushed(out, MARK_OVERHEAD, last_mark(out)->pushed);
    last_mark(out)->reader = probe_index(probing) + 1;
    put_widening(out, operand->size, operand->is_signed, true);
}

static void put_operand(const struct probing *probing, const struct operand *operand)
{
    struct writer *out = probing->out;
    if (operand->kind == OPERAND_REGISTER)
        put_register(probing, RAX, operand->base);
    else if (operand->kind == OPERAND_MEMORY)
        put_address(probing, operand);
    else if (operand->kind == OPERAND_STATIC)
        put_constant(out, loaded(out, ELF_ADDR((uint64_t)operand->value)).value);
    else
        put_constant(out, (uint64_t)operand->value);
    if (operand->is_high_byte)
        PUT(out, 0xc1, 0xe8, 8); /* shr eax, 8 */
    if (operand->kind == OPERAND_MEMORY || operand->kind == OPERAND_STATIC)
        put_fetch(probing, operand);
    else
        put_widening(out, operand->size, operand->is_signed, false);
}

static void put_term(const struct probing *probing, const struct probe_term *term)
{
    static const uint8_t of_c[] = {RDI, RSI, RDX, RCX, R8, R9, [PROBE_RETVAL] = RAX};
    static const uint8_t of_go[] = {RAX, RBX, RCX, RDI, RSI, R8, [PROBE_RETVAL] = RAX};
    if (term->source == PROBE_CONSTANT) {
        put_constant(probing->out, (uint64_t)term->constant);
        return;
    }
    if (probing->usdt)
        put_operand(probing, &probing->usdt->arguments[term->source]);
    else
        put_register(probing, RAX, (probing->out->plan->site->function->is_go ? of_go : of_c)[term->source]);
    put_widening(probing->out, term->size, term->is_signed, false);
}

static bool is_declared_u64(const struct probing *probing, const struct probe_term *term)
{
    if (!probing->usdt || term->source == PROBE_CONSTANT || term->size)
        return false;
    const struct operand *operand = &probing->usdt->arguments[term->source];
    return operand->size == WORD && !operand->is_signed;
}

/* Whoever compares with a negative number means the value as SQL shows it. */
static bool is_unsigned(const struct probing *probing, const struct probe_test *test)
{
    bool is_with_negative = test->right.source == PROBE_CONSTANT && test->right.constant < 0;
    return test->is_unsigned || (!is_with_negative && (is_declared_u64(probing, &test->left) ||
                                                       is_declared_u64(probing, &test->right)));
}

static uint8_t condition_code(const struct probing *probing, const struct probe_test *test)
{
    static const uint8_t codes[][2] = {
        [COMPARE_EQUAL] = {0x4, 0x4},   [COMPARE_UNEQUAL] = {0x5, 0x5}, [COMPARE_LESS] = {0xc, 0x2},
        [COMPARE_AT_MOST] = {0xe, 0x6}, [COMPARE_GREATER] = {0xf, 0x7}, [COMPARE_AT_LEAST] = {0xd, 0x3}};
    return codes[test->comparison][is_unsigned(probing, test)];
}

/* A jump whose offset ends at `end`, to a later test or to one of the two outcomes. */
struct turn {
    uint32_t end;
    uint8_t to;
};

typedef VEC(struct turn) turn_vec;

static void land(struct writer *out, const turn_vec *turns, uint8_t label)
{
    VEC_EACH (turn, turns)
        if (turn->to == label)
            store_offset(out, out->stub->code + turn->end - sizeof(int32_t), in_stub(out, turn->end),
                         here(out));
}

static void put_tests(const struct probing *probing, turn_vec *turns)
{
    struct writer *out = probing->out;
    for (uint8_t i = 0; i < probing->probe->test_count; i++) {
        const struct probe_test *test = &probing->probe->tests[i];
        land(out, turns, i);
        put_term(probing, &test->left);
        PUT(out, 0x48, 0x89, 0xc2); /* mov rdx, rax */
        put_term(probing, &test->right);
        PUT(out, 0x48, 0x39, 0xc2, 0x0f,
            (uint8_t)(0x80 | (condition_code(probing, test) ^ 1))); /* cmp rdx, rax; jump if not */
        put_32(out, 0);
        VEC_PUSH(turns, (struct turn){out->stub->size, test->if_false});
        if (test->if_true != (i + 1 == probing->probe->test_count ? PROBE_ACCEPT : i + 1)) {
            put_jump(out, here(out));
            VEC_PUSH(turns, (struct turn){out->stub->size, test->if_true});
        }
    }
}

static void put_hit(const struct probing *probing)
{
    struct writer *out = probing->out;
    const struct probe_place *place = &out->place->probes;
    uint8_t count = probing->probe->value_count, pushed = last_mark(out)->pushed;
    for (uint8_t i = count; i-- > 0;) {
        put_term(probing, &probing->probe->values[i]);
        put_stack_change(out, 0x50, WORD); /* push rax */
    }
    PUT(out, 0xb8); /* mov eax, id */
    put_32(out, place->slot * PROBES_MAX + probe_index(probing));
    PUT(out, 0xb9, count, 0, 0, 0); /* mov ecx, count */
    put_far_call(out, place->routine);
    PUT(out, 0x48, 0x83, 0xc4, (uint8_t)(count * WORD)); /* add rsp, ... */
    mark_pushed(out, MARK_OVERHEAD, pushed);
}

static void put_probe(struct probing *probing, elf_addr at)
{
    struct writer *out = probing->out;
    mark(out, MARK_OVERHEAD, at);
    if (has_red_zone(out))
        put_skip_red_zone(out);
    probing->base = last_mark(out)->pushed;
    for (int saved = RAX; saved <= RDX; saved++)
        put_stack_change(out, (uint8_t)(0x50 + saved), WORD);
    put_flags_to_rax(out);
    put_stack_change(out, 0x50, WORD);
    AUTO_VEC turn_vec turns = {0};
    put_tests(probing, &turns);
    land(out, &turns, PROBE_ACCEPT);
    put_hit(probing);
    land(out, &turns, PROBE_REJECT);
    last_mark(out)->ends_probe = true;
    put_stack_change(out, 0x58, -WORD);
    put_flags_from_rax(out);
    for (uint8_t saved = RDX + 1; saved-- > RAX;)
        put_stack_change(out, (uint8_t)(0x58 + saved), -WORD);
    if (has_red_zone(out))
        put_unskip_red_zone(out);
}

static bool belongs_at(const struct probe *probe, enum point_kind kind, const struct usdt *usdt)
{
    if (probe->kind == PROBE_USDT)
        return usdt && probe_names_usdt(probe, usdt) && !probe_why_unreadable(probe, usdt);
    return kind == (probe->kind == PROBE_ENTRY ? POINT_ENTRY : POINT_EXIT);
}

void put_probes(struct writer *out, struct point point)
{
    const user_probe_vec *all = out->place->probes.all;
    const struct usdt *usdt =
        point.kind == POINT_USDT ? out->plan->replica->stations.items[point.index].usdt : NULL;
    for (size_t i = 0; all && i < all->count; i++)
        if ((out->plan->site->probes >> i & 1) && belongs_at(&all->items[i], point.kind, usdt))
            put_probe(&(struct probing){.out = out, .probe = &all->items[i], .usdt = usdt}, point.at);
}
