/* Turns a sample into its row: whose it is, whether the filters keep it, and its stack. */
#include "tracer/front/data.h"
#include "tracer/front/filter.h"
#include "tracer/front/replay.h"

struct finding {
    struct spot spot; /* what the sample is charged to */
    struct climber climber;
    bool has_climber;
};

static bool is_in_trap(struct replay *replay, const struct record_stack *stack)
{
    if (replay->ledger.why_no_counts || !stack->kernel.count)
        return false;
    const char *way_in = locator_kernel_name(&replay->locator, stack->kernel.items[stack->kernel.count - 1]);
    return strcmp(way_in, "asm_exc_int3") == 0 || strcmp(way_in, "int3") == 0;
}

static void find(struct replay *replay, struct process *process, const struct record_sample *sample,
                 struct finding *finding)
{
    bool in_trap = is_in_trap(replay, &sample->stack);
    finding->spot = sample->in_kernel ? spot_in_kernel(&replay->locator, sample->ip, false)
                                      : spot_in_process(&replay->locator, process, sample->ip, false);
    finding->has_climber =
        climber_begin(&finding->climber, &replay->locator, process, &sample->stack, in_trap);
    /* What the kernel or a routine of ours does for a patch is part of the cost of counting that function. */
    bool is_for_us =
        sample->in_kernel ? in_trap || finding->climber.spot.is_overhead : finding->spot.kind == SPOT_RUNTIME;
    if (finding->has_climber && is_for_us) {
        finding->spot = finding->climber.spot;
        finding->spot.is_overhead = true;
    }
}

/* The access is the program's, even where the next instruction is a stub's. After a jump or a call through
 * the variable, the instruction before is some other function's, and only the destination is known. */
static void blame_access(struct spot *spot)
{
    if (spot->kind != SPOT_MODULE)
        return;
    spot->is_overhead = false;
    struct place before = module_place(spot->module, ELF_ADDR(spot->address.value - 1));
    if (before.function == spot->place.function) {
        spot->place = before;
        spot->is_return = true;
    }
}

static stack_ref write_stack(struct replay *replay, const struct record_stack *stack, struct finding *finding)
{
    struct framer *framer = &replay->framer;
    if (replay->stacks == STACKS_NONE || finding->spot.kind == SPOT_RUNTIME)
        return (stack_ref){0};
    AUTO_VEC struct frames frames = {.is_truncated = true};
    frames_add(framer, &finding->spot, &frames);
    if (finding->spot.kind == SPOT_KERNEL) {
        frames_add_kernel(framer, stack, 1, &frames);
        frames_add_user(framer, finding->has_climber ? &finding->climber : NULL, stack, &frames);
    } else if (finding->has_climber) {
        frames_add_callers(framer, &finding->climber, stack, &frames);
    }
    return frames_write(framer, &frames);
}

/* In the whole system, finding a sample's function may mean reading a file. */
static bool is_plainly_unwanted(const struct ledger *ledger, const struct process *process,
                                const struct record_sample *sample)
{
    if (!ledger->is_system_wide)
        return false;
    if (!data_filter_keeps(ledger->data_filters, &process->layout, sample))
        return true;
    const struct region *region = layout_mapping_at(&process->layout, sample->ip);
    if (!sample->in_kernel && (!region || !region->unread))
        return false;
    AUTO_FREE char *path = text_copy(sample->in_kernel ? MODULE_KERNEL : region->unread->path);
    mapping_strip_deleted(path);
    /* A file such as a memfd may turn out to hold generated code. */
    return !filter_may_keep_in(ledger->filters, path, sample->ip) &&
           !filter_may_keep_in(ledger->filters, MODULE_JIT, sample->ip) &&
           !filter_may_keep_in(ledger->filters, MODULE_ANONYMOUS, sample->ip);
}

void replay_sample(struct replay *replay, const struct record *record)
{
    const struct record_sample *sample = &record->sample;
    if (sample->event >= replay->events.count)
        return;
    struct process *process = tasks_process(&replay->tasks, record->pid);
    if (is_plainly_unwanted(&replay->ledger, process, sample))
        return;
    struct finding finding;
    find(replay, process, sample, &finding);
    if (replay->are_watches.items[sample->event])
        blame_access(&finding.spot);
    const struct spot *spot = &finding.spot;
    if (!data_filter_keeps(replay->ledger.data_filters, &process->layout, sample) ||
        !function_keeps_sample(spot->place.function, spot->address, spot->bias))
        return;
    const struct sample_row row = {.time_ns = record->time_ns - replay->window_start_ns,
                                   .thread = tasks_row(&replay->tasks, process, record->tid),
                                   .cpu = record->cpu,
                                   .event = replay->events.items[sample->event],
                                   .period = sample->period,
                                   .function = function_row(spot->place.function),
                                   .address = spot->address,
                                   .file = spot->place.source.file,
                                   .line = spot->place.source.line,
                                   .is_overhead = spot->is_overhead,
                                   .has_data_address = sample->data_address.value != 0,
                                   .data_address = sample->data_address,
                                   .stack = write_stack(replay, &sample->stack, &finding)};
    writer_add_sample(replay->ledger.writer, &row);
    if (!spot->is_overhead)
        function_keep_code(spot->place.function, KEEP_SURELY);
    live_add_sample(&replay->live, spot->place.function, sample->period, spot->is_overhead);
    replay->samples++;
}
