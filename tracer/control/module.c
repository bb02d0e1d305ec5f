#include "tracer/control/module.h"

#include "image/flow.h"
#include "tracer/control/binary.h"
#include "tracer/control/choosing.h"
#include "tracer/control/counters.h"
#include "tracer/control/gs.h"
#include "tracer/control/outbox.h"
#include "tracer/control/patch.h"
#include "tracer/control/thread.h"

static size_t first_ending_after(const struct space *space, run_addr address)
{
    return VEC_PARTITION_POINT(&space->modules, module, (*module)->code_end.value <= address.value);
}

struct module *module_at(const struct space *space, run_addr address)
{
    size_t index = first_ending_after(space, address);
    if (index == space->modules.count || space->modules.items[index]->owner.base.value > address.value)
        return NULL;
    return space->modules.items[index];
}

/* A file's code is in its executable mapping, or a huge-page loader has put a copy after its headers. */
static bool may_start_module(const struct mappings *mappings, const struct mapping *mapping)
{
    if (!mapping->file.inode || mapping->shared)
        return false;
    const struct mapping *next = mappings_find(mappings, mapping->end);
    return mapping->executable ||
           (!mapping->offset.value && next && next->executable && !file_id_equal(next->file, mapping->file) &&
            journal_owner_is_mapped((struct journal_owner){next->start, {0}}, mappings));
}

/* Whether a loader has mapped the whole of it, privately. A second mapping of some code is no module. */
static bool is_loaded(const struct module *module, const struct mappings *mappings)
{
    const struct mapping *first = mappings_find(mappings, module->owner.base);
    const struct mapping *last = mappings_find(mappings, RUN_ADDR(module->code_end.value - 1));
    if (!first || !last || !first->executable || !last->executable ||
        !journal_owner_is_mapped(module->owner, mappings) ||
        !journal_owner_is_mapped((struct journal_owner){last->start, module->owner.file}, mappings))
        return false;
    for (const struct mapping *mapping = first; mapping <= last; mapping++)
        if (mapping->shared)
            return false;
    return true;
}

static bool recognise(struct controller *controller, pid_t tid, const struct mappings *mappings,
                      const struct mapping *mapping, struct module *module)
{
    struct binary *binary = may_start_module(mappings, mapping) ? binary_for(controller, tid, mapping) : NULL;
    if (!binary)
        return false;
    *module = (struct module){.binary = binary, .owner.file = mapping->file};
    elf_addr start, end;
    if (mapping->executable) {
        if (!image_bias(binary->image, mapping->start, mapping->offset, &module->bias))
            return false;
    } else {
        image_load_range(binary->image, &start, &end);
        module->bias = mapping->start.value - page_floor(start.value);
    }
    image_code_range(binary->image, &start, &end);
    module->owner.base = elf_to_run(start, module->bias);
    module->code_end = elf_to_run(end, module->bias);
    return start.value < end.value && end.value - start.value < INT32_MAX && is_loaded(module, mappings) &&
           binary_analyse(controller, tid, mappings, binary, module->bias);
}

static void plan_ahead(const struct controller_options *options, const struct binary *binary)
{
    bool is_eager = options->counting == COUNTING_EAGER;
    unsigned limits = (is_eager ? LIMIT_UNATTENDED : 0) | (options->edges ? LIMIT_EDGES : 0);
    VEC_EACH (site, &binary->sites)
        if (!site->function->is_go && (is_eager || site->watch || site->loops || site->cannot_wait))
            planner_plan(binary->planner, site, limits);
}

static void unshare_code(struct memory memory, const struct module *module)
{
    uint64_t last_page = 0;
    VEC_EACH (site, &module->binary->sites) {
        if (!site->counts || page_floor(site->at.value) == last_page)
            continue;
        last_page = page_floor(site->at.value);
        memory_unshare(memory, elf_to_run(site->at, module->bias), site->first_byte);
    }
}

void modules_prepare(struct controller *controller, pid_t tid, bool may_touch)
{
    AUTO_MAPPINGS struct mappings mappings = {0};
    error_free(mappings_read(tid, &mappings));
    CLEANUP(memory_close) struct memory memory = {.fd = -1};
    if (may_touch)
        error_free(memory_open(tid, &memory));
    struct module module;
    VEC_EACH (mapping, &mappings.all)
        if (recognise(controller, tid, &mappings, mapping, &module)) {
            plan_ahead(controller->options, module.binary);
            if (may_touch)
                unshare_code(memory, &module);
        }
}

static void module_free(struct module *module)
{
    free(module->states);
    VEC_FREE(&module->patches);
    map_free(&module->detours);
    VEC_FREE(&module->shortcuts.waiting);
    VEC_FREE(&module->shortcuts.made);
    free(module);
}

static void drop_unmapped(struct space *space, const struct mappings *mappings)
{
    for (size_t i = space->modules.count; i-- > 0;) {
        struct module *module = space->modules.items[i];
        if (journal_owner_is_mapped(module->owner, mappings))
            continue;
        if (space->controller->options->edges)
            counters_report(space); /* while its return addresses still mean something */
        journal_retire(&space->journal, module->owner.base);
        VEC_REMOVE(&space->modules, i);
        module_free(module);
    }
}

static void announce(struct thread *thread, const struct module *module)
{
    binary_announce(controller_of(thread), module->binary, thread->tid);
    VEC_EACH (process, &space_of(thread)->processes) {
        struct message_module *message = OUTBOX_ADD(controller_of(thread), MESSAGE_MODULE, message_module, 0);
        message->binary = module->binary->serial;
        message->pid = (*process)->pid;
        message->bias = module->bias;
    }
}

static void add(struct thread *thread, const struct module *found, const resume_vec *points)
{
    struct space *space = space_of(thread);
    size_t index = first_ending_after(space, found->owner.base);
    if (index < space->modules.count && space->modules.items[index]->owner.base.value < found->code_end.value)
        return;
    struct module *module = alloc_copy(found, sizeof *found);
    module->states = alloc_zeroed(module->binary->sites.count, sizeof *module->states);
    VEC_INSERT(&space->modules, index, module);
    announce(thread, module);
    if (flow_uses_gs(image_flow(module->binary->image)))
        gs_give_up(thread);
    patches_arm(thread, module, points);
}

void modules_update(struct thread *thread, const struct mappings *mappings, const resume_vec *points)
{
    struct space *space = space_of(thread);
    journal_step(&space->journal);
    drop_unmapped(space, mappings);
    size_t known = space->modules.count;
    struct module found;
    VEC_EACH (mapping, &mappings->all) {
        size_t next = first_ending_after(space, mapping->start);
        bool is_known = next < space->modules.count &&
                        space->modules.items[next]->owner.base.value <= mapping->end.value &&
                        file_id_equal(space->modules.items[next]->owner.file, mapping->file);
        if (!is_known && recognise(space->controller, thread->tid, mappings, mapping, &found))
            add(thread, &found, points);
    }
    journal_step(&space->journal);
    if (space->modules.count > known)
        choosing_note_growth(space->controller, thread->tid, mappings);
}

void modules_clone(struct space *child, const struct space *parent)
{
    VEC_EACH (original, &parent->modules) {
        struct module *module = alloc_copy(*original, sizeof **original);
        module->states = alloc_copy(module->states, module->binary->sites.count * sizeof *module->states);
        VEC_CLONE(&module->patches, &(*original)->patches);
        module->detours = map_clone(&module->detours);
        VEC_CLONE(&module->shortcuts.waiting, &(*original)->shortcuts.waiting);
        VEC_CLONE(&module->shortcuts.made, &(*original)->shortcuts.made);
        VEC_PUSH(&child->modules, module);
    }
}

void modules_free(struct space *space)
{
    VEC_EACH (module, &space->modules)
        module_free(*module);
    VEC_FREE(&space->modules);
}

bool modules_may_grow(const struct space *space)
{
    static const char *const ways[] = {"dlopen",  "dlmopen", "execve",      "execv",       "execvp",
                                       "execvpe", "execl",   "execlp",      "execle",      "fexecve",
                                       "system",  "popen",   "posix_spawn", "posix_spawnp"};
    VEC_EACH (module, &space->modules) {
        const struct image *image = (*module)->binary->image;
        size_t count = 0;
        const struct image_function *functions = image_functions(image, &count);
        if (count && functions[count / 2].is_go)
            return true;
        for (size_t i = 0; i < COUNT_OF(ways); i++)
            if (image_imports(image, ways[i]) ||
                (space->modules.count == 1 && image_function_named(image, ways[i])))
                return true;
    }
    return false;
}
