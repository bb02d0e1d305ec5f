/* Finds the function behind a sample. Every address gets some name. */
#include "tracer/front/replay.h"

struct site {
    struct place place;
    elf_addr address;
    uint64_t bias;
    bool is_overhead;
};

const struct symbols *replay_kernel_symbols(struct replay *replay)
{
    if (replay->has_read_kernel)
        return &replay->kernel;
    replay->has_read_kernel = true;
    AUTO_FCLOSE FILE *file = fopen("/proc/kallsyms", "re");
    if (file)
        symbols_read_kernel(&replay->kernel, file);
    if (!replay->kernel.all.count)
        ledger_note(&replay->ledger, "kernel functions have no names: /proc/kallsyms hides their addresses "
                                     "(see kernel.kptr_restrict)");
    return &replay->kernel;
}

const struct symbols *replay_jit_symbols(struct process *process)
{
    AUTO_FCLOSE FILE *file = process->has_fresh_jit ? NULL : perf_map_open(process->pid, process->born_ns);
    if (file)
        symbols_read_perf_map(&process->jit, file);
    process->has_fresh_jit = true;
    return &process->jit;
}

/* In a module that is no file, where the run-time address is the only one. */
static struct site named_site(struct replay *replay, const char *module, const char *name,
                              const elf_addr *entry, const char *why, run_addr ip)
{
    struct function *function = module_named_code(catalog_named(&replay->catalog, module), name, entry, why);
    return (struct site){.place.function = function, .address = run_to_elf(ip, 0)};
}

static struct site kernel_site(struct replay *replay, run_addr ip)
{
    const struct symbol *symbol = symbols_find(replay_kernel_symbols(replay), ip);
    return named_site(replay, MODULE_KERNEL, symbol ? symbol->name : "[unknown]",
                      symbol ? &ELF_ADDR(symbol->start.value) : NULL, "in the kernel", ip);
}

static struct site fileless_site(struct replay *replay, struct process *process, run_addr ip, bool is_mapped)
{
    const struct symbol *symbol = symbols_find(replay_jit_symbols(process), ip);
    if (symbol)
        return named_site(replay, MODULE_JIT, symbol->name, NULL, "generated at run time", ip);
    return named_site(replay, is_mapped ? MODULE_ANONYMOUS : MODULE_UNKNOWN, "[unknown]", NULL,
                      is_mapped ? "generated at run time" : "not a known function", ip);
}

/* A stub is near the code that it serves, which tells apart two loads of one module. */
static uint64_t bias_near(const struct process *process, const struct module *module, run_addr ip)
{
    uint64_t bias = module->bias, nearest = UINT64_MAX;
    VEC_EACH (region, &process->layout.mappings) {
        uint64_t start = region->start.value,
                 distance = start > ip.value ? start - ip.value : ip.value - start;
        if (region->module == module && region->is_announced && distance < nearest) {
            nearest = distance;
            bias = region->bias;
        }
    }
    return bias;
}

static struct site stub_site(struct replay *replay, const struct process *process, const struct region *piece,
                             run_addr ip)
{
    if (!piece->module) {
        struct site site = named_site(replay, MODULE_TRIPLINE, "[tripline]", NULL, "tripline's own code", ip);
        site.is_overhead = true;
        return site;
    }
    return (struct site){.place = {.function = module_function(piece->module, piece->entry),
                                   .source = module_place(piece->module, piece->original).source},
                         .address = piece->original,
                         .bias = replay->ledger.filters->count ? bias_near(process, piece->module, ip) : 0,
                         .is_overhead = piece->is_overhead};
}

static struct site user_site(struct replay *replay, struct process *process, run_addr ip)
{
    const struct region *piece = layout_stub_at(&process->layout, ip);
    if (piece)
        return stub_site(replay, process, piece, ip);
    struct region *region = layout_mapping_at(&process->layout, ip);
    if (!region || !region->module)
        return fileless_site(replay, process, ip, region != NULL);
    region->has_run = true;
    elf_addr address = run_to_elf(ip, region->bias);
    return (struct site){
        .place = module_place(region->module, address), .address = address, .bias = region->bias};
}

void replay_sample(struct replay *replay, const struct record *record)
{
    const struct record_sample *sample = &record->sample;
    if (sample->event >= replay->events.count)
        return;
    struct process *process = tasks_process(&replay->tasks, record->pid);
    struct site site =
        sample->in_kernel ? kernel_site(replay, sample->ip) : user_site(replay, process, sample->ip);
    if (!function_keeps_sample(site.place.function, site.address, site.bias))
        return;
    const struct sample_row row = {.time_ns = record->time_ns - replay->window_start_ns,
                                   .thread = tasks_row(&replay->tasks, process, record->tid),
                                   .cpu = record->cpu,
                                   .event = replay->events.items[sample->event],
                                   .period = sample->period,
                                   .function = function_row(site.place.function),
                                   .address = site.address,
                                   .file = site.place.source.file,
                                   .line = site.place.source.line,
                                   .is_overhead = site.is_overhead};
    writer_add_sample(replay->ledger.writer, &row);
    replay->samples++;
}
