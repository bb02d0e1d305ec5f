#include "pmu/sieve_code.h"

#include "base/proc.h"
#include "pmu/registers.h"

#include <linux/bpf_perf_event.h>
#include <sys/sysmacros.h>

#define WORD ((int)sizeof(uint64_t))

static void write_table(uint64_t *table, const range_vec *ranges)
{
    AUTO_VEC range_vec largest = {0};
    VEC_CLONE(&largest, ranges);
    ranges_keep_largest(&largest, SIEVE_RANGES_MAX);
    memset(table, 0xff, SIEVE_BOUNDS * sizeof *table);
    VEC_EACH (range, &largest) {
        *table++ = range->start;
        *table++ = range->end;
    }
}

void sieve_tables_write(struct sieve_tables *tables, const struct sieve_rule *rule)
{
    write_table(tables->code, &rule->code);
    write_table(tables->data, &rule->data);
}

/* Registers that calls leave alone. */
enum {
    SAMPLE = BPF_REG_6,
    TABLES = BPF_REG_7, /* a slot, or `common` */
    STAMP = BPF_REG_8,
};

/* Leaves the current process's id, as tripline knows it, in register 0, and the thread's in register 2. */
static void emit_ids(const struct sieve_setting *setting, bpf_code *code, struct bpf_label *unknown)
{
    const struct stat *space = &setting->pid_namespace;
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
static void emit_slot(const struct sieve_setting *setting, bpf_code *code, struct bpf_label *has_none)
{
    emit_ids(setting, code, has_none);
    bpf_with_register(code, BPF_MOV, BPF_REG_1, BPF_REG_0);
    bpf_with_number(code, BPF_AND, BPF_REG_1, SIEVE_SLOTS - 1);
    bpf_with_number(code, BPF_MUL, BPF_REG_1, sizeof(struct sieve_slot));
    bpf_set_address(code, TABLES, setting->memory, offsetof(struct sieve_shared, slots));
    bpf_with_register(code, BPF_ADD, TABLES, BPF_REG_1);
    bpf_load(code, BPF_DW, STAMP, TABLES, offsetof(struct sieve_slot, stamp));
    bpf_load(code, BPF_DW, BPF_REG_1, TABLES, offsetof(struct sieve_slot, owner));
    bpf_jump_if(code, BPF_JNE, BPF_REG_0, BPF_REG_1, has_none);
}

/* A binary search for the sample's field at `field`, in the table at `table` from TABLES. */
static void emit_search(bpf_code *code, size_t field, size_t table, struct bpf_label *found)
{
    struct bpf_label is_last_address = {0}; /* which no range holds, though it is not below any bound */
    bpf_load(code, BPF_DW, BPF_REG_1, SAMPLE, (int)field);
    bpf_with_register(code, BPF_MOV, BPF_REG_2, BPF_REG_1);
    bpf_with_number(code, BPF_ADD, BPF_REG_2, 1);
    bpf_jump_if_zero(code, BPF_JEQ, BPF_REG_2, &is_last_address);
    bpf_with_register(code, BPF_MOV, BPF_REG_2, TABLES);
    for (int step = SIEVE_BOUNDS / 2; step > 1; step /= 2) {
        struct bpf_label is_below = {0};
        bpf_load(code, BPF_DW, BPF_REG_3, BPF_REG_2, (int)table + (step - 1) * WORD);
        bpf_jump_if(code, BPF_JLT, BPF_REG_1, BPF_REG_3, &is_below);
        bpf_with_number(code, BPF_ADD, BPF_REG_2, step * WORD);
        bpf_place(code, &is_below);
    }
    bpf_load(code, BPF_DW, BPF_REG_3, BPF_REG_2, (int)table);
    bpf_jump_if(code, BPF_JGE, BPF_REG_1, BPF_REG_3, found);
    bpf_place(code, &is_last_address);
}

static void emit_searches(bpf_code *code, size_t tables, bool has_data, struct bpf_label *found)
{
    emit_search(code, registers_bpf_ip_offset(), tables + offsetof(struct sieve_tables, code), found);
    if (has_data)
        emit_search(code, offsetof(struct bpf_perf_event_data, addr),
                    tables + offsetof(struct sieve_tables, data), found);
}

static void emit_drop(const struct sieve_setting *setting, bpf_code *code, bool is_time_base)
{
    bpf_set_address(code, BPF_REG_1, setting->memory, offsetof(struct sieve_shared, dropped));
    bpf_with_number(code, BPF_MOV, BPF_REG_2, 1);
    bpf_add_atomically(code, BPF_REG_1, offsetof(struct sieve_totals, samples), BPF_REG_2);
    if (is_time_base) {
        bpf_load(code, BPF_DW, BPF_REG_2, SAMPLE, offsetof(struct bpf_perf_event_data, sample_period));
        bpf_add_atomically(code, BPF_REG_1, offsetof(struct sieve_totals, periods), BPF_REG_2);
    }
    bpf_return(code, 0);
}

bpf_code sieve_filter_code(const struct sieve_setting *setting, bool has_data, bool is_time_base)
{
    bpf_code code = {0};
    struct bpf_label pass = {0}, drop = {0}, in_slot = {0};
    bpf_with_register(&code, BPF_MOV, SAMPLE, BPF_REG_1);
    bpf_set_address(&code, TABLES, setting->memory, offsetof(struct sieve_shared, common));
    emit_searches(&code, 0, has_data, &drop);
    /* The kernel touches a new program's data before the exec's tracepoint. */
    bpf_load(&code, BPF_DW, BPF_REG_1, SAMPLE, (int)registers_bpf_ip_offset());
    bpf_jump_if_zero(&code, BPF_JSLT, BPF_REG_1, &pass);
    emit_slot(setting, &code, &pass);
    bpf_jump_if_zero(&code, BPF_JEQ, STAMP, &pass);
    emit_searches(&code, offsetof(struct sieve_slot, tables), has_data, &in_slot);
    bpf_place(&code, &pass);
    bpf_return(&code, 1);

    bpf_place(&code, &in_slot);
    bpf_load(&code, BPF_DW, BPF_REG_1, TABLES, offsetof(struct sieve_slot, stamp));
    bpf_jump_if(&code, BPF_JEQ, BPF_REG_1, STAMP, &drop);
    bpf_return(&code, 1);

    bpf_place(&code, &drop);
    emit_drop(setting, &code, is_time_base);
    return code;
}

bpf_code sieve_guard_code(const struct sieve_setting *setting, bool by_any_thread)
{
    bpf_code code = {0};
    struct bpf_label done = {0};
    emit_slot(setting, &code, &done);
    if (!by_any_thread)
        bpf_jump_if(&code, BPF_JNE, BPF_REG_0, BPF_REG_2, &done);
    bpf_store_zero(&code, TABLES, offsetof(struct sieve_slot, owner));
    bpf_place(&code, &done);
    bpf_return(&code, 0);
    return code;
}
