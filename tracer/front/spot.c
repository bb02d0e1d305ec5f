#include "tracer/front/spot.h"

static const struct symbol *kernel_symbol(struct locator *locator, run_addr address)
{
    const struct symbol *symbol = kernel_find(&locator->kernel, address);
    if (!symbol && !kernel_symbols(&locator->kernel)->all.count)
        ledger_note(locator->catalog->ledger, "kernel functions have no names: /proc/kallsyms hides their "
                                              "addresses (see kernel.kptr_restrict)");
    return symbol;
}

const char *locator_kernel_name(struct locator *locator, run_addr ip)
{
    const struct symbol *symbol = kernel_symbol(locator, ip);
    return symbol ? symbol->name : "";
}

const struct perf_map *locator_perf_map(struct locator *locator, struct process *process)
{
    AUTO_ERROR struct error *error =
        process->has_fresh_jit ? NULL : perf_map_update(&process->jit, process->pid, process->born_ns);
    if (error)
        ledger_note(locator->catalog->ledger, "%s", error->message);
    process->has_fresh_jit = true;
    return &process->jit;
}

static struct spot named_spot(struct locator *locator, enum spot_kind kind, const char *module,
                              const char *name, const elf_addr *entry)
{
    static const char *const why_uncounted[] = {[SPOT_KERNEL] = "in the kernel",
                                                [SPOT_GENERATED] = "generated at run time",
                                                [SPOT_RUNTIME] = "tripline's own code",
                                                [SPOT_NOWHERE] = "not a known function"};
    return (struct spot){.kind = kind,
                         .place.function = module_named_code(catalog_named(locator->catalog, module), name,
                                                             entry, why_uncounted[kind]),
                         .is_overhead = kind == SPOT_RUNTIME};
}

static struct spot spot_at(struct spot spot, run_addr ip, bool is_return)
{
    spot.address = run_to_elf(ip, spot.bias);
    spot.is_return = is_return;
    return spot;
}

struct spot spot_in_kernel(struct locator *locator, run_addr ip, bool is_return)
{
    const struct symbol *symbol = kernel_symbol(locator, RUN_ADDR(ip.value - is_return));
    return spot_at(named_spot(locator, SPOT_KERNEL, MODULE_KERNEL, symbol ? symbol->name : "[unknown]",
                              symbol ? &ELF_ADDR(symbol->start.value) : NULL),
                   ip, is_return);
}

struct spot spot_nowhere(struct locator *locator)
{
    return named_spot(locator, SPOT_NOWHERE, MODULE_UNKNOWN, "[unknown]", NULL);
}

struct spot spot_in_module(struct module *module, elf_addr address, bool is_return)
{
    elf_addr inside = ELF_ADDR(address.value - is_return);
    struct place place = module_place(module, inside);
    const struct cfi_row *row = place.code ? NULL : module_cfi_row(module, inside);
    if (row && row->is_signal)
        place = (struct place){
            .function = module_named_code(module, "[signal handler called]", NULL, "not a function")};
    return (struct spot){
        .kind = SPOT_MODULE, .module = module, .place = place, .address = address, .is_return = is_return};
}

static struct spot fileless_spot(struct locator *locator, struct process *process, run_addr ip,
                                 bool is_mapped)
{
    const struct symbol *symbol = perf_map_find(locator_perf_map(locator, process), ip);
    if (symbol) {
        struct spot spot = named_spot(locator, SPOT_GENERATED, MODULE_JIT, symbol->name, NULL);
        spot.is_python = strncmp(symbol->name, "py::", strlen("py::")) == 0;
        return spot;
    }
    if (is_mapped)
        return named_spot(locator, SPOT_GENERATED, MODULE_ANONYMOUS, "[unknown]", NULL);
    return spot_nowhere(locator);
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

static struct spot stub_spot(struct locator *locator, const struct process *process,
                             const struct region *piece, run_addr ip)
{
    if (!piece->module)
        return spot_at(named_spot(locator, SPOT_RUNTIME, MODULE_TRIPLINE, "[tripline]", NULL), ip, false);
    struct place place = module_place(piece->module, piece->original);
    place.function = module_function(piece->module, piece->entry);
    bool needs_bias = locator->catalog->ledger->filters->count;
    return (struct spot){.kind = SPOT_MODULE,
                         .module = piece->module,
                         .place = place,
                         .address = piece->original,
                         .bias = needs_bias ? bias_near(process, piece->module, ip) : 0,
                         .is_stub = true,
                         .is_overhead = piece->is_overhead,
                         .pushed = piece->pushed};
}

struct spot spot_in_process(struct locator *locator, struct process *process, run_addr ip, bool is_return)
{
    run_addr inside = RUN_ADDR(ip.value - is_return);
    struct region *region = process_mapping_at(process, locator->catalog, inside);
    bool has_file = region && region->module;
    /* The bytes of a call that has moved to a stub may have been given to an island. */
    const struct region *piece = is_return && has_file ? NULL : layout_stub_at(&process->layout, ip);
    if (piece)
        return stub_spot(locator, process, piece, ip);
    if (!has_file)
        return spot_at(fileless_spot(locator, process, inside, region != NULL), ip, is_return);
    region->has_run |= !is_return;
    struct spot spot = spot_in_module(region->module, run_to_elf(ip, region->bias), is_return);
    spot.bias = region->bias;
    return spot;
}
