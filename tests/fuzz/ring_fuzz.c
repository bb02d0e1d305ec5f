/* Drains a ring, decodes its records, and walks the stacks of its samples.
 * The input is a `struct preamble`, and then what the kernel wrote. */
#include "pmu/overlap.h"
#include "pmu/ring.h"
#include "pmu/walk.h"
#include "tests/fuzz/fuzz.h"

#define RING_BYTES 2048
#define RULES 3
#define OPS 6
#define STEPS_MAX 64

struct preamble {
    uint8_t fields; /* which of OPTIONAL the samples have */
    uint8_t start;  /* in words before the end of the ring, and before the positions wrap round too */
    uint8_t is_signal, rule_count;
    struct {
        uint8_t kind, target, base;
        int8_t offset;
        uint8_t ops[OPS][2];
    } rules[1 + RULES];
    uint8_t unused[4];
};

static const uint64_t OPTIONAL[] = {PERF_SAMPLE_PERIOD, PERF_SAMPLE_ADDR, PERF_SAMPLE_CALLCHAIN,
                                    PERF_SAMPLE_REGS_USER, PERF_SAMPLE_STACK_USER};

struct trial {
    struct cursor written; /* what has not been visited yet */
    struct perf_event_attr attr;
    struct cfi_row *row;
    Dwarf_Op ops[1 + RULES][OPS];
    struct overlap overlap;
};

static void make_row(struct trial *trial, const struct preamble *preamble)
{
    struct cfi_row *row = trial->row = alloc_zeroed(1, sizeof *row + RULES * sizeof *row->rules);
    row->is_signal = preamble->is_signal & 1;
    row->count = preamble->rule_count % (RULES + 1);
    for (size_t i = 0; i <= RULES; i++) {
        typeof(&preamble->rules[i]) from = &preamble->rules[i];
        struct cfi_rule *rule = i ? &row->rules[i - 1] : &row->cfa;
        *rule = (struct cfi_rule){.kind = from->kind & 3,
                                  .target = from->target % DWARF_REGISTERS,
                                  .base = from->base % DWARF_REGISTERS,
                                  .offset = from->offset};
        if (rule->kind < CFI_EXPRESSION)
            continue;
        rule->ops = trial->ops[i];
        for (; rule->op_count < OPS && from->ops[rule->op_count][0]; rule->op_count++)
            rule->ops[rule->op_count] =
                (Dwarf_Op){.atom = from->ops[rule->op_count][0],
                           .number = (uint64_t)from->ops[rule->op_count][1] - INT8_MAX,
                           .number2 = (uint64_t)from->offset};
    }
}

static bool step(struct walk *walk, const struct cfi_row *row, unsigned way)
{
    return way == 0 ? walk_by_row(walk, row) : way == 1 ? walk_by_frame_pointer(walk) : walk_by_return(walk);
}

static void check_walk(const struct trial *trial, const struct record_stack *stack, unsigned way)
{
    AUTO_FREE uint8_t *bytes = alloc_copy(stack->bytes, stack->size); /* with nothing after it */
    struct walk walk = walk_begin(&stack->registers, bytes, stack->size);
    for (unsigned i = 0; i < STEPS_MAX; i++) {
        struct walk before = walk;
        if (!step(&walk, trial->row, way)) {
            REQUIRE(walk.registers.known == before.registers.known &&
                    memcmp(walk.registers.values, before.registers.values, sizeof walk.registers.values) ==
                        0);
            return;
        }
        if (way == 0) {
            REQUIRE(trial->row->is_signal || walk_sp(&walk).value >= walk_sp(&before).value);
            continue;
        }
        uint64_t above = walk_sp(&walk).value - walk.base.value, ip = walk_ip(&walk).value;
        REQUIRE(above > walk_sp(&before).value - walk.base.value && above <= stack->size);
        REQUIRE(memcmp(bytes + above - sizeof ip, &ip, sizeof ip) == 0);
    }
}

/* A part lies in the record, and its kept copy is equal to it. */
static void check_part(const struct perf_event_header *raw, const void *part, const void *kept, size_t size)
{
    size_t offset = (uintptr_t)part - (uintptr_t)raw;
    REQUIRE(!size || (offset < raw->size && size <= raw->size - offset && kept != part &&
                      memcmp(part, kept, size) == 0));
}

static void check_record(struct trial *trial, const struct perf_event_header *raw,
                         const struct record *record)
{
    REQUIRE(record->id == record_event_id(raw));
    overlap_is_echo(&trial->overlap, record, 0);
    struct record kept = *record;
    AUTO_FREE void *storage = record_keep(&kept);
    REQUIRE(storage || record->type != RECORD_MAPPING);
    if (record->type == RECORD_MAPPING || record->type == RECORD_DATA_MAPPING)
        check_part(raw, record->mapping.path, kept.mapping.path, strlen(record->mapping.path) + 1);
    if (record->type == RECORD_EXEC || record->type == RECORD_RENAME)
        REQUIRE(memchr(record->name, '\0', sizeof record->name));
    if (!record_has_stack(record))
        return;
    const struct record_stack *stack = &record->sample.stack, *copy = &kept.sample.stack;
    check_part(raw, stack->kernel.items, copy->kernel.items, stack->kernel.count * sizeof(run_addr));
    check_part(raw, stack->user.items, copy->user.items, stack->user.count * sizeof(run_addr));
    check_part(raw, stack->bytes, copy->bytes, stack->size);
    for (unsigned way = 0; stack->size && way < 3; way++)
        check_walk(trial, copy, way);
}

static void visit(void *context, const struct perf_event_header *raw)
{
    struct trial *trial = context;
    const uint8_t *expected = cursor_take(&trial->written, raw->size);
    REQUIRE(expected && memcmp(expected, raw, raw->size) == 0);
    AUTO_FREE struct perf_event_header *alone = alloc_copy(raw, raw->size);
    struct record record;
    if (record_decode(alone, &trial->attr, &record))
        check_record(trial, alone, &record);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor input = cursor_over(data, size);
    struct preamble preamble;
    if (!cursor_read(&input, &preamble, sizeof preamble) || cursor_left(&input) > RING_BYTES)
        return 0;
    size_t length = cursor_left(&input) & ~(sizeof(uint64_t) - 1);
    struct trial trial = {.written = cursor_over(input.at, length), .attr.sample_type = RECORD_SAMPLE_TYPE};
    for (size_t i = 0; i < COUNT_OF(OPTIONAL); i++)
        trial.attr.sample_type |= preamble.fields >> i & 1 ? OPTIONAL[i] : 0;
    make_row(&trial, &preamble);

    uint64_t tail = -(preamble.start * sizeof(uint64_t));
    struct perf_event_mmap_page control = {.data_tail = tail, .data_head = tail + length};
    AUTO_FREE uint8_t *memory = alloc_zeroed(RING_BYTES, 1);
    for (size_t i = 0; i < length; i++)
        memory[(tail + i) % RING_BYTES] = input.at[i];
    ring_drain(&(struct ring){.control = &control, .data = memory, .size = RING_BYTES}, visit, &trial);

    /* Only a record with an impossible size ends it early. */
    struct perf_event_header next;
    size_t left = cursor_left(&trial.written);
    REQUIRE(!cursor_read(&trial.written, &next, sizeof next) || !next.size || next.size % sizeof next ||
            next.size > left);
    REQUIRE(control.data_tail == control.data_head);
    overlap_end_pass(&trial.overlap);
    overlap_end_pass(&trial.overlap);
    overlap_free(&trial.overlap);
    free(trial.row);
    return 0;
}
