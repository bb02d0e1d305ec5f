/* A BPF program on each event looks the sample up in tables that tripline writes.
 *
 * An address means something else after an exec, and tripline hears of that too late. So a second program,
 * on the kernel's tracepoints, takes a process's table from it before it runs on. The same at its exit keeps
 * the table from the next process with that id.
 *
 * The tables are shared memory and no hash map, because the kernel drops every sample of a CPU on which a
 * bpf() call is changing a map, even while that call is preempted. A stamp tells the program that a table
 * was being rewritten as it looked, and then the sample passes. */
#include "pmu/sieve.h"

#include "base/proc.h"
#include "pmu/bpf.h"
#include "pmu/registers.h"

#include <errno.h>
#include <linux/bpf_perf_event.h>
#include <stdatomic.h>
#include <stddef.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#define BOUNDS 256 /* a power of two */
#define RANGES_MAX (BOUNDS / 2 - 1)
#define SLOTS 256 /* a power of two */
#define WORD ((int)sizeof(uint64_t))

/* Each range's start and end, and then UINT64_MAX: an address is dropped if an odd number are not above it.
 */
struct tables {
    uint64_t code[BOUNDS], data[BOUNDS];
};

struct slot {
    _Atomic uint64_t owner; /* a pid, or 0 */
    _Atomic uint64_t stamp; /* 0 while the tables are not to be used; never the same twice */
    struct tables tables;
};

struct shared {
    struct sieve_totals dropped;
    struct tables common;
    struct slot slots[SLOTS]; /* by the low bits of the pid */
};

struct sieve {
    int memory;
    struct shared *shared;
    VEC(int) hooks;
    int programs[2][2]; /* by whether the event has a data address, and is the time base; or -1 */
    struct stat pid_namespace;
    uint64_t stamps;
    bool is_attached;
};

/* Registers that calls leave alone. */
enum {
    SAMPLE = BPF_REG_6,
    TABLES = BPF_REG_7, /* a slot, or `common` */
    STAMP = BPF_REG_8,
};

/* Leaves the current process's id, as tripline knows it, in register 0, and the thread's in register 2. */
static void emit_ids(const struct sieve *sieve, bpf_code *code, struct bpf_label *unknown)
{
    const struct stat *space = &sieve->pid_namespace;
    if (space->st_ino == FIRST_PID_NAMESPACE) {
        bpf_call(code, BPF_FUNC_get_current_pid_tgid);
        bpf_with_register(code, BPF_MOV, BPF_REG_2, BPF_REG_0);
        bpf_with_number(code, BPF_AND, BPF_REG_2, INT32_MAX);
        bpf_with_number(code, BPF_RSH, BPF_REG_0, 32);
        return;
    }
    const int room = sizeof(struct bpf_pidns_info);
    bpf_store_zero(code, BPF_REG_10, -room);
    bpf_set_wide(code, BPF_REG_1, (uint64_t)major(space->st_dev) << 20 | minor(space->st_dev));
    bpf_set_wide(code, BPF_REG_2, space->st_ino);
    bpf_with_register(code, BPF_MOV, BPF_REG_3, BPF_REG_10);
    bpf_with_number(code, BPF_ADD, BPF_REG_3, -room);
    bpf_with_number(code, BPF_MOV, BPF_REG_4, room);
    bpf_call(code, BPF_FUNC_get_ns_current_pid_tgid);
    bpf_jump_if_zero(code, BPF_JNE, BPF_REG_0, unknown);
    bpf_load(code, BPF_W, BPF_REG_0, BPF_REG_10, (int)offsetof(struct bpf_pidns_info, tgid) - room);
    bpf_load(code, BPF_W, BPF_REG_2, BPF_REG_10, (int)offsetof(struct bpf_pidns_info, pid) - room);
}

/* Finds the current process's slot, and reads its stamp before its owner. */
static void emit_slot(const struct sieve *sieve, bpf_code *code, struct bpf_label *has_none)
{
    emit_ids(sieve, code, has_none);
    bpf_with_register(code, BPF_MOV, BPF_REG_1, BPF_REG_0);
    bpf_with_number(code, BPF_AND, BPF_REG_1, SLOTS - 1);
    bpf_with_number(code, BPF_MUL, BPF_REG_1, sizeof(struct slot));
    bpf_set_address(code, TABLES, sieve->memory, offsetof(struct shared, slots));
    bpf_with_register(code, BPF_ADD, TABLES, BPF_REG_1);
    bpf_load(code, BPF_DW, STAMP, TABLES, offsetof(struct slot, stamp));
    bpf_load(code, BPF_DW, BPF_REG_1, TABLES, offsetof(struct slot, owner));
    bpf_jump_if(code, BPF_JNE, BPF_REG_0, BPF_REG_1, has_none);
}

/* A binary search for the sample's field at `field`, in the table at `table` from TABLES. */
static void emit_search(bpf_code *code, size_t field, size_t table, struct bpf_label *found)
{
    bpf_load(code, BPF_DW, BPF_REG_1, SAMPLE, (int)field);
    bpf_with_register(code, BPF_MOV, BPF_REG_2, TABLES);
    for (int step = BOUNDS / 2; step > 1; step /= 2) {
        struct bpf_label is_below = {0};
        bpf_load(code, BPF_DW, BPF_REG_3, BPF_REG_2, (int)table + (step - 1) * WORD);
        bpf_jump_if(code, BPF_JLT, BPF_REG_1, BPF_REG_3, &is_below);
        bpf_with_number(code, BPF_ADD, BPF_REG_2, step * WORD);
        bpf_place(code, &is_below);
    }
    bpf_load(code, BPF_DW, BPF_REG_3, BPF_REG_2, (int)table);
    bpf_jump_if(code, BPF_JGE, BPF_REG_1, BPF_REG_3, found);
}

static void emit_searches(bpf_code *code, size_t tables, bool has_data, struct bpf_label *found)
{
    emit_search(code, registers_bpf_ip_offset(), tables + offsetof(struct tables, code), found);
    if (has_data)
        emit_search(code, offsetof(struct bpf_perf_event_data, addr), tables + offsetof(struct tables, data),
                    found);
}

static void emit_drop(const struct sieve *sieve, bpf_code *code, bool is_time_base)
{
    bpf_set_address(code, BPF_REG_1, sieve->memory, offsetof(struct shared, dropped));
    bpf_with_number(code, BPF_MOV, BPF_REG_2, 1);
    bpf_add_atomically(code, BPF_REG_1, offsetof(struct sieve_totals, samples), BPF_REG_2);
    if (is_time_base) {
        bpf_load(code, BPF_DW, BPF_REG_2, SAMPLE, offsetof(struct bpf_perf_event_data, sample_period));
        bpf_add_atomically(code, BPF_REG_1, offsetof(struct sieve_totals, periods), BPF_REG_2);
    }
    bpf_return(code, 0);
}

static int load_filter(const struct sieve *sieve, bool has_data, bool is_time_base)
{
    AUTO_VEC bpf_code code = {0};
    struct bpf_label pass = {0}, drop = {0}, in_slot = {0};
    bpf_with_register(&code, BPF_MOV, SAMPLE, BPF_REG_1);
    bpf_set_address(&code, TABLES, sieve->memory, offsetof(struct shared, common));
    emit_searches(&code, 0, has_data, &drop);
    /* The kernel touches a new program's data before the exec's tracepoint. */
    bpf_load(&code, BPF_DW, BPF_REG_1, SAMPLE, (int)registers_bpf_ip_offset());
    bpf_jump_if_zero(&code, BPF_JSLT, BPF_REG_1, &pass);
    emit_slot(sieve, &code, &pass);
    bpf_jump_if_zero(&code, BPF_JEQ, STAMP, &pass);
    emit_searches(&code, offsetof(struct slot, tables), has_data, &in_slot);
    bpf_place(&code, &pass);
    bpf_return(&code, 1);

    bpf_place(&code, &in_slot);
    bpf_load(&code, BPF_DW, BPF_REG_1, TABLES, offsetof(struct slot, stamp));
    bpf_jump_if(&code, BPF_JEQ, BPF_REG_1, STAMP, &drop);
    bpf_return(&code, 1);

    bpf_place(&code, &drop);
    emit_drop(sieve, &code, is_time_base);
    return bpf_program_load(BPF_PROG_TYPE_PERF_EVENT, &code);
}

/* Makes the process that passes the tracepoint lose its slot. */
static bool add_guard(struct sieve *sieve, const char *tracepoint, bool by_any_thread)
{
    AUTO_VEC bpf_code code = {0};
    struct bpf_label done = {0};
    emit_slot(sieve, &code, &done);
    if (!by_any_thread)
        bpf_jump_if(&code, BPF_JNE, BPF_REG_0, BPF_REG_2, &done);
    bpf_store_zero(&code, TABLES, offsetof(struct slot, owner));
    bpf_place(&code, &done);
    bpf_return(&code, 0);
    AUTO_CLOSE int program = bpf_program_load(BPF_PROG_TYPE_RAW_TRACEPOINT, &code);
    int hook = program < 0 ? -1 : bpf_program_hook(program, tracepoint);
    if (hook >= 0)
        VEC_PUSH(&sieve->hooks, hook);
    return hook >= 0;
}

static bool set_up(struct sieve *sieve)
{
    if (stat("/proc/self/ns/pid", &sieve->pid_namespace) != 0)
        sieve->pid_namespace.st_ino = FIRST_PID_NAMESPACE;
    sieve->memory = bpf_memory_create(sizeof(struct shared));
    void *shared = sieve->memory < 0 ? MAP_FAILED
                                     : mmap(NULL, sizeof(struct shared), PROT_READ | PROT_WRITE, MAP_SHARED,
                                            sieve->memory, 0);
    if (shared == MAP_FAILED)
        return false;
    sieve->shared = shared;
    sieve_set_common(sieve, &(struct sieve_rule){0});
    for (int has_data = 0; has_data < 2; has_data++)
        for (int is_time_base = 0; is_time_base < 2; is_time_base++)
            if ((sieve->programs[has_data][is_time_base] = load_filter(sieve, has_data, is_time_base)) < 0)
                return false;
    /* Where tracepoints can be preempted, a program is skipped while it is under way on that CPU. Those
     * kernels have this second one. */
    add_guard(sieve, "sched_prepare_exec", true);
    return add_guard(sieve, "sched_process_exec", true) && add_guard(sieve, "sched_process_exit", false);
}

struct sieve *sieve_create(void)
{
    struct sieve *sieve = NEW(struct sieve);
    *sieve = (struct sieve){.memory = -1, .programs = {{-1, -1}, {-1, -1}}};
    if (set_up(sieve))
        return sieve;
    int code = errno;
    sieve_free(sieve);
    errno = code;
    return NULL;
}

void sieve_free(struct sieve *sieve)
{
    if (!sieve)
        return;
    VEC_EACH (hook, &sieve->hooks)
        close(*hook);
    VEC_FREE(&sieve->hooks);
    for (int has_data = 0; has_data < 2; has_data++)
        for (int is_time_base = 0; is_time_base < 2; is_time_base++)
            cleanup_close(&sieve->programs[has_data][is_time_base]);
    if (sieve->shared)
        munmap(sieve->shared, sizeof(struct shared));
    cleanup_close(&sieve->memory);
    free(sieve);
}

/* A tracepoint refuses this kind of program, and its own kind would filter for every tool on the machine. */
bool sieve_attach(struct sieve *sieve, int fd, const struct event *event)
{
    int program = sieve->programs[event_has_data_address(event)][event->is_time_base];
    bool is_attached = ioctl(fd, PERF_EVENT_IOC_SET_BPF, program) == 0;
    sieve->is_attached |= is_attached;
    return is_attached;
}

bool sieve_is_attached(const struct sieve *sieve)
{
    return sieve->is_attached;
}

static void write_table(uint64_t *table, const range_vec *ranges)
{
    AUTO_VEC range_vec largest = {0};
    VEC_CLONE(&largest, ranges);
    ranges_keep_largest(&largest, RANGES_MAX);
    memset(table, 0xff, BOUNDS * sizeof *table);
    VEC_EACH (range, &largest) {
        *table++ = range->start;
        *table++ = range->end;
    }
}

static void write_tables(struct tables *tables, const struct sieve_rule *rule)
{
    write_table(tables->code, &rule->code);
    write_table(tables->data, &rule->data);
}

void sieve_set_common(struct sieve *sieve, const struct sieve_rule *rule)
{
    write_tables(&sieve->shared->common, rule);
}

static struct slot *slot_of(const struct sieve *sieve, pid_t pid)
{
    return &sieve->shared->slots[(unsigned)pid % SLOTS];
}

void sieve_claim(struct sieve *sieve, pid_t pid)
{
    slot_of(sieve, pid)->stamp = 0;
    slot_of(sieve, pid)->owner = (uint64_t)pid;
}

void sieve_set(struct sieve *sieve, pid_t pid, const struct sieve_rule *rule)
{
    write_tables(&slot_of(sieve, pid)->tables, rule);
    slot_of(sieve, pid)->stamp = ++sieve->stamps;
}

void sieve_release(struct sieve *sieve, pid_t pid)
{
    if (slot_of(sieve, pid)->owner == (uint64_t)pid)
        slot_of(sieve, pid)->stamp = 0;
}

struct sieve_totals sieve_totals(const struct sieve *sieve)
{
    const struct sieve_totals *dropped = &sieve->shared->dropped;
    return (struct sieve_totals){.samples = __atomic_load_n(&dropped->samples, __ATOMIC_RELAXED),
                                 .periods = __atomic_load_n(&dropped->periods, __ATOMIC_RELAXED)};
}
