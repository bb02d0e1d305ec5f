#include "tracer/details/timing.h"

#include "base/clock.h"
#include "tracer/control/counters.h"
#include "tracer/control/outbox.h"
#include "tracer/control/slabs.h"
#include "tracer/control/thread.h"
#include "tracer/details/hits.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <x86intrin.h>

#define STARTS_BYTES (STARTS_COUNT * sizeof(uint64_t))
#define CALIBRATION_NS (2 * NS_PER_MS)
#define CALIBRATION_TRIES 16
#define BUCKETS_PER_OCTAVE 8
#define SIGNAL_FRAME_MAX (4 * PAGE_BYTES)
#define WHY_NO_CLOCK "the program forbade reading the time stamp counter"

/* The one that was least disturbed. */
struct clock_reading timing_read_clocks(void)
{
    struct clock_reading best = {0};
    uint64_t least = UINT64_MAX;
    for (int i = 0; i < CALIBRATION_TRIES; i++) {
        uint64_t before = __rdtsc(), ns = clock_now_ns(), after = __rdtsc();
        if (after - before < least) {
            least = after - before;
            best = (struct clock_reading){ns, before + least / 2};
        }
    }
    return best;
}

static uint64_t measure_ns_per_tick(void)
{
    struct clock_reading first = timing_read_clocks(), last = first;
    while (last.ns - first.ns < CALIBRATION_NS)
        last = timing_read_clocks();
    return (uint64_t)((double)(last.ns - first.ns) / (double)(last.ticks - first.ticks) *
                      (double)(UINT64_C(1) << 32));
}

struct error *timing_begin(struct remote *remote)
{
    struct space *space = space_of(remote->thread);
    struct controller *controller = space->controller;
    const struct selection *selection = controller->options->selection;
    if (!selection->timed.count && !selection->probes.count)
        return NULL;
    if (!controller->ns_per_tick)
        controller->ns_per_tick = measure_ns_per_tick();
    struct journal_timing timing = space->journal.header.timing;
    timing.ns_per_tick = controller->ns_per_tick;
    timing.hit_bytes = hits_record_bytes(selection);
    if (selection->timed.count)
        TRY(REMOTE_CALL(remote, &timing.starts.value, mmap, timing.starts.value, STARTS_BYTES,
                        PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (timing.starts.value ? MAP_FIXED : 0),
                        UINT64_MAX, 0));
    journal_set_timing(&space->journal, timing);
    return NULL;
}

static struct error *find_histogram(struct slab_pool *pool, const struct binary *binary,
                                    const struct site *site, uint64_t *offset)
{
    struct histograms *histograms = &pool->histograms;
    const union map_value *known = map_find(&histograms->by_site, site_key(binary, site));
    if (known) {
        *offset = known->number;
        return NULL;
    }
    if (histograms->next + HISTOGRAM_BYTES > histograms->end) {
        uint32_t slab = 0;
        TRY(slabs_take(pool, &slab));
        histograms->next = slab * pool->slab_bytes;
        histograms->end = histograms->next + pool->slab_bytes;
    }
    *offset = map_put(&histograms->by_site, site_key(binary, site))->number = histograms->next;
    VEC_PUSH(&histograms->places, (struct detail_place){binary->serial, site->function->address, *offset});
    histograms->next += HISTOGRAM_BYTES;
    return NULL;
}

struct error *timing_place(struct thread *thread, const struct binary *binary, const struct site *site,
                           uint64_t *offset)
{
    struct space *space = space_of(thread);
    struct journal_timing timing = space->journal.header.timing;
    if (!timing.ns_per_tick)
        return error_new(WHY_NO_CLOCK);
    TRY(find_histogram(space->pool, binary, site, offset));
    REMOTE_SCOPE(remote, thread);
    run_addr slab;
    TRY(slabs_address(&remote, (uint32_t)(*offset / space->pool->slab_bytes), &slab));
    timing.histograms = space->windows.items[space->windows.count - 1].start;
    if (timing.histograms.value != space->journal.header.timing.histograms.value)
        journal_set_timing(&space->journal, timing);
    return NULL;
}

struct comparison {
    struct histograms *histograms;
    const struct detail_place *place;
    VEC(struct duration_change) changes;
};

static uint64_t bucket_low(uint64_t bucket)
{
    return bucket < BUCKETS_PER_OCTAVE
               ? bucket
               : (BUCKETS_PER_OCTAVE + bucket % BUCKETS_PER_OCTAVE) << (bucket / BUCKETS_PER_OCTAVE - 1);
}

static struct duration_change *change_for(struct comparison *comparison, uint64_t bucket)
{
    const struct detail_place *place = comparison->place;
    struct duration_change *last =
        comparison->changes.count ? &comparison->changes.items[comparison->changes.count - 1] : NULL;
    if (last && last->binary == place->binary && last->entry.value == place->entry.value &&
        last->low_ns == bucket_low(bucket))
        return last;
    VEC_PUSH(&comparison->changes, (struct duration_change){.binary = place->binary,
                                                            .is_lost = bucket == BUCKET_LOST,
                                                            .entry = place->entry,
                                                            .low_ns = bucket_low(bucket),
                                                            .high_ns = bucket_low(bucket + 1)});
    return &comparison->changes.items[comparison->changes.count - 1];
}

static void compare(void *context, uint64_t offset, uint64_t value)
{
    struct comparison *comparison = context;
    uint64_t *before =
        &map_put(&comparison->histograms->reported, comparison->place->offset + offset)->number;
    if (*before == value)
        return;
    struct duration_change *change = change_for(comparison, offset % HISTOGRAM_SHARD_BYTES / BUCKET_BYTES);
    if (offset % BUCKET_BYTES == BUCKET_CALLS)
        change->calls += value - *before;
    else if (offset % BUCKET_BYTES == BUCKET_TOTAL)
        change->total_ns += value - *before;
    else if (value > change->max_ns)
        change->max_ns = value;
    *before = value;
}

void timing_report(const struct space *space)
{
    struct comparison comparison = {.histograms = &space->pool->histograms};
    VEC_EACH (place, &comparison.histograms->places) {
        comparison.place = place;
        slabs_each_word(space->pool, place->offset, HISTOGRAM_BYTES, compare, &comparison);
    }
    OUTBOX_ADD_CHANGES(space->controller, MESSAGE_DURATIONS, message_durations, &comparison.changes);
    VEC_FREE(&comparison.changes);
}

void timing_free(struct histograms *histograms)
{
    VEC_FREE(&histograms->places);
    map_free(&histograms->by_site);
    map_free(&histograms->reported);
}

static bool is_in_routine(const struct journal *journal, run_addr address)
{
    return address.value >= journal_routine(journal, runtime_timing).value &&
           address.value < journal_routine(journal, runtime_timing_end).value;
}

static void turn_off(struct journal *journal)
{
    journal_set_timing(journal, (struct journal_timing){.starts = journal->header.timing.starts});
}

/* prctl(PR_SET_TSC) makes the instruction fault. Nothing else in the routine can. */
bool timing_rescue(struct thread *thread)
{
    struct space *space = space_of(thread);
    if (!space->journal.start.value || !is_in_routine(&space->journal, RUN_ADDR(thread->registers.rip)))
        return false;
    turn_off(&space->journal);
    thread_set_ip(thread, journal_routine(&space->journal, runtime_timing_end));
    VEC_EACH (module, &space->modules)
        VEC_EACH (patch, &(*module)->patches)
            if ((patch->plan->site->details & DETAIL_TIME) || patch->plan->site->probes)
                outbox_refusal(space->controller, (*module)->binary,
                               (struct wanted_function){.entry = patch->plan->site->function->address,
                                                        .details = patch->plan->site->details & DETAIL_TIME,
                                                        .probes = patch->plan->site->probes},
                               WHY_NO_CLOCK);
    return true;
}

void timing_note_signal(struct thread *thread)
{
    struct space *space = space_of(thread);
    if (timing_is_on(space) && is_in_routine(&space->journal, RUN_ADDR(thread->registers.rip)))
        map_put(&space->interrupted_timings, thread->registers.rsp);
}

/* The frame lies right below `sp`, and holds that and the instruction pointer side by side. If its handler
 * has returned, changing it does nothing. */
static void mend_signal_frame(const struct space *space, uint64_t sp)
{
    uint64_t words[SIGNAL_FRAME_MAX / sizeof(uint64_t)] = {0};
    uint64_t end = sp & ~(sizeof *words - 1), start = end - sizeof words;
    while (start < end && !memory_read(space->memory, RUN_ADDR(start), words, end - start))
        start = page_floor(start) + PAGE_BYTES;
    run_addr way_out = journal_routine(&space->journal, runtime_timing_end);
    for (size_t i = 1; start + i * sizeof *words < end; i++)
        if (words[i - 1] == sp && is_in_routine(&space->journal, RUN_ADDR(words[i])))
            memory_write(space->memory, RUN_ADDR(start + i * sizeof *words), &way_out.value, sizeof *words);
}

void timing_stop(struct space *space, const resume_vec *points)
{
    if (!timing_is_on(space))
        return;
    turn_off(&space->journal);
    VEC_EACH (point, points)
        if (is_in_routine(&space->journal, point->address))
            resume_point_move(point, journal_routine(&space->journal, runtime_timing_end));
    MAP_EACH (entry, &space->interrupted_timings)
        mend_signal_frame(space, entry->key);
}

struct error *timing_unmap(struct remote *remote)
{
    struct journal *journal = &space_of(remote->thread)->journal;
    run_addr starts = journal->header.timing.starts;
    if (!starts.value)
        return NULL;
    /* First, so that nobody takes the address to be ours once it is free. */
    journal_set_timing(journal, (struct journal_timing){0});
    return REMOTE_CALL(remote, NULL, munmap, starts.value, STARTS_BYTES);
}
