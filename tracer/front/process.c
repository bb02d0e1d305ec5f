/* Calls are counted only where the controller has loaded a module. The same file may be mapped elsewhere too:
 * V8 runs part of node's text at a second address. Its functions' counts are then not whole.
 *
 * But every library looks like that for a moment, because the kernel reports a mapping before the controller
 * hears of it from the dynamic loader, and a process may be killed in that moment. So a mapping that is not
 * announced counts against its module only if it is a second one or a sample fell in it; and it only raises a
 * doubt, which an announcement lifts, until the mapping is gone. */
#include "tracer/front/process.h"

#include "base/clock.h"
#include "tracer/front/data.h"

#include <errno.h>

#define HUGE_PAGE_BYTES (UINT64_C(2) << 20)

struct process *process_new(pid_t pid, const struct process *parent, uint64_t born_ns)
{
    struct process *process = NEW(struct process);
    *process =
        (struct process){.pid = pid, .born_ns = born_ns, .command = text_copy(parent ? parent->command : "")};
    if (!parent)
        return process;
    process->layout = layout_clone(&parent->layout);
    process->parent = parent->pid;
    process->program = parent->program;
    process->unread_program = parent->unread_program;
    if (parent->why_unwatched)
        process->why_unwatched = text_copy(parent->why_unwatched);
    return process;
}

void process_free(struct process *process)
{
    layout_free(&process->layout);
    perf_map_free(&process->jit);
    map_free(&process->threads);
    free(process->command);
    free(process->why_unwatched);
    free(process);
}

void process_set_command(struct process *process, const char *command)
{
    free(process->command);
    process->command = text_copy(command);
}

static bool overlap(const struct region *a, const struct region *b)
{
    return a->start.value < b->end.value && b->start.value < a->end.value;
}

static bool same_load(const struct region *a, const struct region *b)
{
    return a->module == b->module && a->bias == b->bias;
}

/* NULL, or why the calls in this region are missed. */
static const char *why_missed(const struct process *process, const struct region *region)
{
    const struct module *module = region->module;
    if (region->is_announced || !module || !module->image || module->why_uncounted)
        return NULL;
    elf_addr start, end;
    image_load_range(module->image, &start, &end);
    const char *why = region->has_run ? WHY_UNANNOUNCED : NULL;
    VEC_EACH (other, &process->layout.mappings) {
        if (other->module != module || !other->is_announced)
            continue;
        struct region loaded = {.start = elf_to_run(start, other->bias), .end = elf_to_run(end, other->bias)};
        if (overlap(region, &loaded))
            return NULL; /* its data, made executable */
        why = "the program maps its code a second time, where calls are not counted";
    }
    return why;
}

static void judge(const struct process *process, struct region *region, bool is_doubt)
{
    const char *why = why_missed(process, region);
    if (!why)
        return;
    module_set_range_uncounted(region->module, run_to_elf(region->start, region->bias),
                               run_to_elf(region->end, region->bias), why, is_doubt);
    region->doubt_round = region->module->doubt_round;
}

void process_raise_doubts(struct process *process)
{
    VEC_EACH (region, &process->layout.mappings)
        if (region->module && region->doubt_round != region->module->doubt_round)
            judge(process, region, true);
}

void process_drop_code(struct process *process)
{
    VEC_EACH (region, &process->layout.mappings)
        judge(process, region, false);
    layout_free(&process->layout);
    perf_map_free(&process->jit);
    process->program = NULL;
    process->unread_program = NULL;
}

static void process_put(struct process *process, struct region region)
{
    VEC_EACH (old, &process->layout.mappings) {
        if (!overlap(old, &region))
            continue;
        if (same_load(old, &region)) {
            region.is_announced |= old->is_announced;
            region.has_run |= old->has_run;
            region.doubt_round |= old->doubt_round;
        } else if (!region.is_announced || old->is_announced) {
            judge(process, old, false);
        }
    }
    layout_put_mapping(&process->layout, region);
    data_see_code(&process->layout, &region);
    if (!process->program && !process->unread_program)
        process->unread_program = region.unread;
    if (!region.module)
        return;
    if (!process->program && !process->unread_program)
        process->program = region.module;
    if (process->why_unwatched)
        module_set_uncounted(region.module, process->why_unwatched);
    if (!region.module->is_mapped)
        region.module->bias = region.bias;
    region.module->is_mapped = true;
}

static void set_module(struct region *region, struct module *module, const struct record_mapping *mapping)
{
    bool is_code = module && (!module->image ||
                              image_bias(module->image, mapping->start, mapping->offset, &region->bias));
    region->module = is_code ? module : NULL;
}

/* The parent of a process that has gone is likely to see the same files. Calling the file deleted rules out
 * another one at its path. */
static void read_region(struct process *process, struct catalog *catalog, struct region *region)
{
    const struct unread_file *unread = TAKE(region->unread);
    pid_t tid = proc_live_thread(process->pid);
    AUTO_FREE char *path = text_copy(unread->path);
    bool is_deleted = mapping_strip_deleted(path) || !tid;
    AUTO_FREE char *marked = text_format("%s%s", path, is_deleted ? " (deleted)" : "");
    const struct record_mapping mapping = {.start = region->start,
                                           .end = region->end,
                                           .offset = FILE_OFFSET(region->start.value - region->bias),
                                           .file = unread->file,
                                           .generation = unread->generation,
                                           .path = marked};
    set_module(region, catalog_mapped(catalog, tid ? tid : process->parent, &mapping, region->mapped_ns),
               &mapping);
    if (unread == process->unread_program)
        process->program = region->module;
}

struct region *process_mapping_at(struct process *process, struct catalog *catalog, run_addr address)
{
    struct region *region = layout_mapping_at(&process->layout, address);
    if (region && region->unread)
        read_region(process, catalog, region);
    return region;
}

/* Loaders of huge pages put a copy of the text in its place. That looks the same as a JIT compiler's memory
 * where a library was unloaded, so it is believed only of the program itself, which stays, and of whole huge
 * pages. */
static bool is_text_moved(struct process *process, struct catalog *catalog,
                          const struct record_mapping *mapping)
{
    const struct region *old = process_mapping_at(process, catalog, mapping->start);
    if (!old || !old->module)
        return false;
    return old->module == process->program ||
           (mapping->end.value <= old->end.value &&
            (mapping->start.value | mapping->end.value) % HUGE_PAGE_BYTES == 0);
}

static bool can_wait(const struct ledger *ledger, const struct record_mapping *mapping)
{
    return ledger->is_system_wide && mapping->file.inode &&
           !data_filter_concerns(ledger->data_filters, mapping->path);
}

void process_map(struct process *process, struct catalog *catalog, pid_t tid,
                 const struct record_mapping *mapping, uint64_t time_ns)
{
    struct region region = {.start = mapping->start,
                            .end = mapping->end,
                            .bias = mapping->start.value - mapping->offset.value,
                            .mapped_ns = time_ns};
    if (can_wait(catalog->ledger, mapping)) {
        region.unread = catalog_put_off(catalog, mapping);
        process_put(process, region);
        return;
    }
    struct module *module = catalog_mapped(catalog, tid, mapping, time_ns);
    if (!module && is_text_moved(process, catalog, mapping))
        return;
    if (module)
        layout_remove_stubs(&process->layout, region.start, region.end);
    set_module(&region, module, mapping);
    process_put(process, region);
}

bool process_map_current(struct process *process, struct catalog *catalog)
{
    AUTO_MAPPINGS struct mappings mappings = {0};
    pid_t tid = proc_live_thread(process->pid);
    AUTO_ERROR struct error *error = mappings_read(tid, &mappings);
    VEC_EACH (mapping, &mappings.all) {
        if (!mapping->executable)
            continue;
        AUTO_FREE char *path = text_format("%s%s", mapping->path, mapping->deleted ? " (deleted)" : "");
        const struct record_mapping as_record = {.start = mapping->start,
                                                 .end = mapping->end,
                                                 .offset = mapping->offset,
                                                 .file = mapping->file,
                                                 .path = path};
        process_map(process, catalog, tid, &as_record, clock_now_ns());
    }
    return !error || (error->code != EACCES && error->code != EPERM);
}

void process_load(struct process *process, struct module *module, uint64_t bias)
{
    if (!module->image)
        return;
    elf_addr start, end;
    image_code_range(module->image, &start, &end);
    struct region region = {.start = RUN_ADDR(page_floor(elf_to_run(start, bias).value)),
                            .end = RUN_ADDR(page_ceil(elf_to_run(end, bias).value)),
                            .module = module,
                            .bias = bias,
                            .is_announced = true};
    bool was_doubted = false;
    VEC_EACH (old, &process->layout.mappings) {
        was_doubted |= !old->is_announced && same_load(old, &region) && old->doubt_round;
        old->is_announced |= same_load(old, &region);
    }
    if (was_doubted)
        module_lift_doubts(module);
    process_put(process, region);
}

void process_add_stub(struct process *process, struct module *module, const struct message_stub *stub)
{
    struct region piece = {.start = stub->start,
                           .module = module,
                           .entry = stub->entry,
                           .original = stub->entry,
                           .is_overhead = true};
    for (uint32_t i = 0; i < stub->count && stub->spans[i].offset < stub->size; i++) {
        piece.end = run_plus(stub->start, stub->spans[i].offset);
        layout_put_stub(&process->layout, piece);
        piece.start = piece.end;
        piece.original = stub->spans[i].original;
        piece.is_overhead = stub->spans[i].is_overhead;
        piece.pushed = stub->spans[i].pushed;
    }
    piece.end = run_plus(stub->start, stub->size);
    layout_put_stub(&process->layout, piece);
}

void process_set_unwatched(struct process *process, const char *why)
{
    if (!process->why_unwatched)
        process->why_unwatched = text_copy(why);
    VEC_EACH (region, &process->layout.mappings)
        if (region->module)
            module_set_uncounted(region->module, why);
}
