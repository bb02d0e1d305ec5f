/* Turns ranges into the sieve's tables, and runs its BPF in an interpreter: it must drop a sample exactly
 * when a plain search of the ranges says so. The input is a byte of options, and then `struct entry`s. */
#include "base/cursor.h"
#include "base/proc.h"
#include "pmu/registers.h"
#include "pmu/sieve_code.h"
#include "tests/fuzz/fuzz.h"

#include <linux/bpf_perf_event.h>

#define PID 4242
#define PERIOD 1000
#define ENTRIES_MAX 300
#define ENTRIES_TRIED 16 /* at their edges, which takes the time */

enum option {
    HAS_DATA = 1,
    IS_TIME_BASE = 2,
    IS_COMMON = 4, /* the rule is everybody's, and not the process's */
    IN_CONTAINER = 8,
    IS_OTHER_PROCESS = 16, /* with the same slot */
    IS_BEING_WRITTEN = 32,
    HAS_RUN_EXEC = 64,
};

enum role {
    FOR_DATA = 1,
    IS_HOLE = 2,
};

/* The start is `low` from one of a few places, so that ranges often meet each other and the ends of the
 * space. */
struct entry {
    uint8_t role, place;
    int16_t low;
    uint8_t size, shift;
};

typedef VEC(struct entry) entry_vec;

static struct sieve_shared shared;

static struct range range_of(const struct entry *entry)
{
    static const uint64_t places[] = {0, UINT64_C(1) << 32, UINT64_C(1) << 47, UINT64_C(1) << 63};
    uint64_t start = places[entry->place % COUNT_OF(places)] + (uint64_t)entry->low;
    uint64_t size = (uint64_t)entry->size << entry->shift % 64;
    return (struct range){start, size > UINT64_MAX - start ? UINT64_MAX : start + size};
}

static bool is_listed(const entry_vec *entries, unsigned role, uint64_t address)
{
    VEC_EACH (entry, entries)
        if (entry->role % 4 == role && address >= range_of(entry).start && address < range_of(entry).end)
            return true;
    return false;
}

static bool is_unwanted(const entry_vec *entries, unsigned role, uint64_t address)
{
    return is_listed(entries, role, address) && !is_listed(entries, role | IS_HOLE, address);
}

static range_vec ranges_of(const entry_vec *entries, unsigned role)
{
    range_vec ranges = {0};
    VEC_EACH (entry, entries)
        if (entry->role % 4 == role)
            ranges_add(&ranges, range_of(entry).start, range_of(entry).end);
    ranges_tidy(&ranges);
    return ranges;
}

static range_vec unwanted_ranges(const entry_vec *entries, unsigned role)
{
    range_vec ranges = ranges_of(entries, role);
    AUTO_VEC range_vec holes = ranges_of(entries, role | IS_HOLE);
    ranges_subtract(&ranges, &holes);
    return ranges;
}

/* The interpreter */

static uint64_t calculate(uint8_t operation, uint64_t left, uint64_t right)
{
    switch (operation) {
    case BPF_ADD:
        return left + right;
    case BPF_MUL:
        return left * right;
    case BPF_AND:
        return left & right;
    case BPF_RSH:
        return left >> right;
    default:
        REQUIRE(operation == BPF_MOV);
        return right;
    }
}

static bool is_taken(uint8_t condition, uint64_t left, uint64_t right)
{
    switch (condition) {
    case BPF_JEQ:
        return left == right;
    case BPF_JNE:
        return left != right;
    case BPF_JLT:
        return left < right;
    case BPF_JGE:
        return left >= right;
    default:
        REQUIRE(condition == BPF_JSLT);
        return (int64_t)left < (int64_t)right;
    }
}

static void call_helper(int32_t helper, uint64_t *registers, uint32_t pid)
{
    REQUIRE(helper == BPF_FUNC_get_current_pid_tgid || helper == BPF_FUNC_get_ns_current_pid_tgid);
    bool has_namespace = helper == BPF_FUNC_get_ns_current_pid_tgid;
    REQUIRE(!has_namespace || (void *)registers[BPF_REG_3]);
    if (has_namespace)
        *(struct bpf_pidns_info *)registers[BPF_REG_3] = (struct bpf_pidns_info){.pid = pid, .tgid = pid};
    memset(registers, 0xaa, BPF_REG_6 * sizeof *registers);
    registers[BPF_REG_0] = has_namespace ? 0 : (uint64_t)pid << 32 | pid;
}

static void access_memory(const struct bpf_insn *at, uint64_t *registers)
{
    bool loads = BPF_CLASS(at->code) == BPF_LDX;
    uint64_t *place = (uint64_t *)(registers[loads ? at->src_reg : at->dst_reg] + (uint64_t)at->off);
    if (loads)
        registers[at->dst_reg] = BPF_SIZE(at->code) == BPF_W ? *(uint32_t *)place : *place;
    else if (BPF_MODE(at->code) == BPF_XADD)
        *place += registers[at->src_reg];
    else
        *place = (uint64_t)at->imm;
}

static uint64_t run(const bpf_code *code, const void *context, uint32_t pid)
{
    uint64_t stack[4];
    uint64_t registers[MAX_BPF_REG] = {
        [BPF_REG_1] = (uintptr_t)context, [BPF_REG_10] = (uintptr_t)(stack + COUNT_OF(stack))};
    for (const struct bpf_insn *at = code->items;; at++) {
        REQUIRE(at < code->items + code->count);
        uint64_t *to = &registers[at->dst_reg];
        uint64_t operand = BPF_SRC(at->code) == BPF_X ? registers[at->src_reg] : (uint64_t)at->imm;
        if (at->code == (BPF_JMP | BPF_EXIT))
            return registers[BPF_REG_0];
        if (at->code == (BPF_JMP | BPF_CALL)) {
            call_helper(at->imm, registers, pid);
        } else if (BPF_CLASS(at->code) == BPF_JMP) {
            at += is_taken(BPF_OP(at->code), *to, operand) ? at->off : 0;
        } else if (BPF_CLASS(at->code) == BPF_ALU64) {
            *to = calculate(BPF_OP(at->code), *to, operand);
        } else if (BPF_CLASS(at->code) == BPF_LD) {
            uint64_t high = (uint32_t)at[1].imm;
            *to = at->src_reg == BPF_PSEUDO_MAP_VALUE ? (uintptr_t)&shared + high
                                                      : high << 32 | (uint32_t)at->imm;
            at++;
        } else {
            access_memory(at, registers);
        }
    }
}

struct trial {
    unsigned options;
    entry_vec entries;
    bpf_code filter;
    bool is_whole; /* the tables have room for every range */
};

static void check_sample(const struct trial *trial, uint64_t ip, uint64_t address)
{
    unsigned options = trial->options;
    struct bpf_perf_event_data sample = {.sample_period = PERIOD, .addr = address};
    memcpy((char *)&sample + registers_bpf_ip_offset(), &ip, sizeof ip);
    shared.dropped = (struct sieve_totals){0};
    bool is_dropped = !run(&trial->filter, &sample, options & IS_OTHER_PROCESS ? PID + SIEVE_SLOTS : PID);
    bool applies = (options & IS_COMMON) ||
                   (ip <= INT64_MAX && !(options & (IS_OTHER_PROCESS | IS_BEING_WRITTEN | HAS_RUN_EXEC)));
    bool should_drop = applies && (is_unwanted(&trial->entries, 0, ip) ||
                                   ((options & HAS_DATA) && is_unwanted(&trial->entries, FOR_DATA, address)));
    REQUIRE(is_dropped == should_drop || (!is_dropped && !trial->is_whole));
    REQUIRE(shared.dropped.samples == is_dropped);
    REQUIRE(shared.dropped.periods == (is_dropped && (options & IS_TIME_BASE) ? PERIOD : 0));
}

static void set_up(struct trial *trial)
{
    struct sieve_rule rule = {unwanted_ranges(&trial->entries, 0),
                              unwanted_ranges(&trial->entries, FOR_DATA)};
    trial->is_whole = rule.code.count <= SIEVE_RANGES_MAX && rule.data.count <= SIEVE_RANGES_MAX;
    struct sieve_slot *slot = &shared.slots[PID % SIEVE_SLOTS];
    sieve_tables_write(trial->options & IS_COMMON ? &shared.common : &slot->tables, &rule);
    sieve_tables_write(trial->options & IS_COMMON ? &slot->tables : &shared.common, &(struct sieve_rule){0});
    VEC_FREE(&rule.code);
    VEC_FREE(&rule.data);
    slot->owner = PID;
    slot->stamp = !(trial->options & IS_BEING_WRITTEN);
    const struct sieve_setting setting = {.pid_namespace.st_ino =
                                              trial->options & IN_CONTAINER ? 1 : FIRST_PID_NAMESPACE};
    AUTO_VEC bpf_code guard = sieve_guard_code(&setting, false);
    run(&guard, NULL, trial->options & HAS_RUN_EXEC ? PID : PID + SIEVE_SLOTS);
    trial->filter = sieve_filter_code(&setting, trial->options & HAS_DATA, trial->options & IS_TIME_BASE);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor input = cursor_over(data, size);
    struct trial trial = {.options = cursor_u8(&input)};
    for (struct entry entry; trial.entries.count < ENTRIES_MAX && cursor_read(&input, &entry, sizeof entry);)
        VEC_PUSH(&trial.entries, entry);
    set_up(&trial);
    uint64_t ip = 0, address = 0;
    for (size_t index = 0; index < trial.entries.count; index += 1 + trial.entries.count / ENTRIES_TRIED) {
        const struct entry *entry = &trial.entries.items[index];
        struct range range = range_of(entry);
        const uint64_t edges[] = {range.start, range.end - 1, range.end, range.start - 1};
        for (size_t i = 0; i < COUNT_OF(edges); i++) {
            *(entry->role & FOR_DATA ? &address : &ip) = edges[i];
            check_sample(&trial, ip, address);
        }
    }
    VEC_FREE(&trial.entries);
    VEC_FREE(&trial.filter);
    return 0;
}
