#include "pmu/record.h"

#include "base/cursor.h"

#include <sys/mman.h>
#include <sys/sysmacros.h>

/* What RECORD_SAMPLE_TYPE puts at the end of every record but a sample. */
struct trailer {
    pid_t pid, tid;
    uint64_t time_ns;
    int32_t cpu, reserved;
    uint64_t id;
};

static struct cursor body_of(const struct perf_event_header *raw)
{
    struct cursor cursor = cursor_over(raw, raw->size);
    cursor_skip(&cursor, sizeof *raw);
    return cursor;
}

static pid_t take_pid(struct cursor *cursor)
{
    return (pid_t)cursor_u32(cursor);
}

uint64_t record_event_id(const struct perf_event_header *raw)
{
    struct cursor cursor = body_of(raw);
    if (raw->type != PERF_RECORD_SAMPLE)
        cursor_skip(&cursor, cursor_left(&cursor) - sizeof(uint64_t));
    return cursor_u64(&cursor);
}

/* A marker comes before each mode's addresses. */
static void decode_chains(struct cursor *body, struct record_stack *stack)
{
    uint64_t count = cursor_u64(body);
    struct record_chain *chain = NULL;
    for (uint64_t i = 0; i < count && !body->failed; i++) {
        uint64_t entry = cursor_u64(body);
        if (entry < (uint64_t)PERF_CONTEXT_MAX) {
            if (chain)
                chain->count++;
            continue;
        }
        chain = entry == (uint64_t)PERF_CONTEXT_KERNEL ? &stack->kernel
                : entry == (uint64_t)PERF_CONTEXT_USER ? &stack->user
                                                       : NULL;
        if (chain)
            *chain = (struct record_chain){.items = (const void *)body->at};
    }
}

static void decode_stack(struct cursor *body, uint64_t type, struct record_stack *stack)
{
    if (type & PERF_SAMPLE_CALLCHAIN)
        decode_chains(body, stack);
    uint64_t abi = type & PERF_SAMPLE_REGS_USER ? cursor_u64(body) : PERF_SAMPLE_REGS_ABI_NONE;
    stack->has_user_mode = abi != PERF_SAMPLE_REGS_ABI_NONE;
    if (stack->has_user_mode)
        stack->registers = registers_from_perf(body);
    if (abi != PERF_SAMPLE_REGS_ABI_64)
        stack->registers.known = 0;
    uint64_t room = type & PERF_SAMPLE_STACK_USER ? cursor_u64(body) : 0;
    if (!room)
        return;
    stack->bytes = cursor_take(body, room);
    uint64_t copied = cursor_u64(body);
    stack->size = (uint32_t)(copied < room ? copied : room);
}

static void decode_sample(struct cursor *body, uint16_t misc, const struct perf_event_attr *attr,
                          struct record *record)
{
    record->type = RECORD_SAMPLE;
    record->id = cursor_u64(body);
    record->sample.ip = RUN_ADDR(cursor_u64(body));
    record->pid = take_pid(body);
    record->writer = record->tid = take_pid(body);
    record->time_ns = cursor_u64(body);
    record->sample.has_data_address = attr->sample_type & PERF_SAMPLE_ADDR;
    record->sample.data_address = RUN_ADDR(record->sample.has_data_address ? cursor_u64(body) : 0);
    record->cpu = (int32_t)cursor_u32(body);
    cursor_skip(body, sizeof(uint32_t));
    record->sample.period = attr->sample_type & PERF_SAMPLE_PERIOD ? cursor_u64(body) : attr->sample_period;
    record->sample.in_kernel = (misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
    decode_stack(body, attr->sample_type, &record->sample.stack);
}

static void decode_mapping(struct cursor *body, uint16_t misc, struct record *record)
{
    struct record_mapping *mapping = &record->mapping;
    record->type = misc & PERF_RECORD_MISC_MMAP_DATA ? RECORD_DATA_MAPPING : RECORD_MAPPING;
    record->pid = take_pid(body);
    record->tid = take_pid(body);
    mapping->start = RUN_ADDR(cursor_u64(body));
    mapping->end = run_plus(mapping->start, cursor_u64(body));
    mapping->offset = FILE_OFFSET(cursor_u64(body));
    uint32_t major = cursor_u32(body);
    mapping->file.device = makedev(major, cursor_u32(body));
    mapping->file.inode = cursor_u64(body);
    mapping->generation = cursor_u64(body);
    mapping->is_writable = cursor_u32(body) & PROT_WRITE;
    cursor_skip(body, sizeof(uint32_t)); /* flags */
    mapping->path = cursor_string(body);
}

static void decode_name(struct cursor *body, uint16_t misc, struct record *record)
{
    record->type = misc & PERF_RECORD_MISC_COMM_EXEC ? RECORD_EXEC : RECORD_RENAME;
    record->pid = take_pid(body);
    record->tid = take_pid(body);
    snprintf(record->name, sizeof record->name, "%s", cursor_string(body));
}

static void decode_task(struct cursor *body, enum record_type type, struct record *record)
{
    record->type = type;
    record->pid = take_pid(body);
    record->parent.pid = take_pid(body);
    record->tid = take_pid(body);
    record->parent.tid = take_pid(body);
}

static enum record_type switch_type(uint16_t misc)
{
    if (!(misc & PERF_RECORD_MISC_SWITCH_OUT))
        return RECORD_RESUMED;
    return misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? RECORD_PREEMPTED : RECORD_BLOCKED;
}

static bool decode_other(struct cursor *body, const struct perf_event_header *raw, struct record *record)
{
    switch (raw->type) {
    case PERF_RECORD_MMAP2:
        decode_mapping(body, raw->misc, record);
        return true;
    case PERF_RECORD_COMM:
        decode_name(body, raw->misc, record);
        return true;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        decode_task(body, raw->type == PERF_RECORD_FORK ? RECORD_FORK : RECORD_EXIT, record);
        return true;
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
        record->type = switch_type(raw->misc);
        return true;
    case PERF_RECORD_LOST:
        cursor_skip(body, sizeof(uint64_t)); /* the event's id */
        /* fall through */
    case PERF_RECORD_LOST_SAMPLES:
        record->type = RECORD_LOST;
        record->lost = cursor_u64(body);
        return true;
    case PERF_RECORD_THROTTLE:
        record->type = RECORD_THROTTLE;
        return true;
    default:
        return false;
    }
}

bool record_decode(const struct perf_event_header *raw, const struct perf_event_attr *attr,
                   struct record *record)
{
    struct cursor rest = body_of(raw);
    *record = (struct record){0};
    if (raw->type == PERF_RECORD_SAMPLE) {
        decode_sample(&rest, raw->misc, attr, record);
        return !rest.failed;
    }
    struct trailer trailer;
    struct cursor body = cursor_split(&rest, cursor_left(&rest) - sizeof trailer);
    if (!cursor_read(&rest, &trailer, sizeof trailer))
        return false;
    record->pid = trailer.pid;
    record->writer = record->tid = trailer.tid;
    record->time_ns = trailer.time_ns;
    record->cpu = trailer.cpu;
    record->id = trailer.id;
    return decode_other(&body, raw, record) && !body.failed;
}

static const void *move_to(uint8_t **room, const void *bytes, size_t size)
{
    const void *moved = size ? memcpy(*room, bytes, size) : NULL;
    *room += size;
    return moved;
}

void *record_keep(struct record *record)
{
    if (record->type == RECORD_MAPPING || record->type == RECORD_DATA_MAPPING) {
        char *path = text_copy(record->mapping.path);
        record->mapping.path = path;
        return path;
    }
    struct record_stack *stack = &record->sample.stack;
    size_t size = record_has_stack(record)
                      ? (stack->kernel.count + stack->user.count) * sizeof(run_addr) + stack->size
                      : 0;
    if (!size)
        return NULL;
    uint8_t *storage = alloc_resize(NULL, size, 1), *room = storage;
    stack->kernel.items = move_to(&room, stack->kernel.items, stack->kernel.count * sizeof(run_addr));
    stack->user.items = move_to(&room, stack->user.items, stack->user.count * sizeof(run_addr));
    stack->bytes = move_to(&room, stack->bytes, stack->size);
    return storage;
}
