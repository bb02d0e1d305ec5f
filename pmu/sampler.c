/* An inherited event can only be sampled into a ring if it is tied to a CPU, so each thread that exists at
 * the start gets a stream for each event and CPU. Later threads and processes inherit theirs. Threads are
 * listed again until no new one turns up; overlap.h deals with those that end up with two sets. */
#include "pmu/sampler.h"

#include "base/clock.h"
#include "base/map.h"
#include "pmu/cpu_share.h"
#include "pmu/overlap.h"
#include "pmu/pump.h"
#include "pmu/stream.h"

#include <errno.h>
#include <math.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define BUSY_FREQUENCY 5000
#define MAX_LISTINGS 8

struct sampler {
    const struct choice *choice;
    struct sampler_options options;
    VEC(const struct event *) events;  /* the choice's, and then the one for waits */
    VEC(struct perf_event_attr) attrs; /* by event */
    struct rings rings;
    struct pump *pump; /* or NULL */
    stream_vec streams;
    VEC(struct tally) tallies; /* by event */
    bool only_threads;         /* inherit the events */
    VEC(int) cpu_timers;       /* one for each first thread */
    struct map event_of_id;    /* the kernel's id of a stream -> its event */
    bool may_overlap;
    struct overlap overlap;
    pid_t pid;
    struct cpu_share share;
    struct sampler_totals totals;
    uint64_t lost_by_count; /* includes what was lost last, of which no record could tell */
};

static const struct event switches = {.name = "context-switches",
                                      .attr = {.type = PERF_TYPE_SOFTWARE,
                                               .config = PERF_COUNT_SW_CONTEXT_SWITCHES,
                                               .sample_period = 1,
                                               .context_switch = true}};

bool sampler_can_see_waits(void)
{
    struct perf_event_attr attr = switches.attr;
    attr.disabled = true;
    AUTO_CLOSE int fd = event_open(&attr, 0, -1);
    return fd >= 0;
}

static struct perf_event_attr sampling_attr(const struct event *event, uint64_t read_format)
{
    struct perf_event_attr attr = event->attr;
    /* Given a fixed period and asked to report it, a software event samples every single occurrence. */
    attr.sample_type = RECORD_SAMPLE_TYPE | (attr.freq ? PERF_SAMPLE_PERIOD : 0);
    attr.sample_type |= event_has_data_address(event) ? PERF_SAMPLE_ADDR : 0;
    attr.read_format = read_format;
    attr.sample_id_all = attr.inherit = attr.use_clockid = true;
    attr.clockid = CLOCK_MONOTONIC;
    attr.mmap = attr.mmap2 = attr.comm = attr.comm_exec = attr.task = event->is_time_base;
    return attr;
}

static bool is_busy(const struct event *event)
{
    if (event_is_clock(event))
        return event->attr.sample_period < NS_PER_SECOND / BUSY_FREQUENCY;
    return !event->attr.freq || event->attr.sample_freq > BUSY_FREQUENCY;
}

static void make_attrs(struct sampler *sampler)
{
    uint64_t read_format = stream_read_format();
    sampler->only_threads = sampler->options.no_children && stream_can_leave_out_children();
    VEC_EACH (event, &sampler->events) {
        struct perf_event_attr attr = sampling_attr(*event, read_format);
        attr.mmap_data = attr.mmap && sampler->options.data_mappings;
        if (*event == &switches)
            stacks_request_kernel(&attr);
        stacks_request(&attr, sampler->options.stacks, is_busy(*event) || sampler->options.is_crowded,
                       sampler->rings.all.items[0].size);
        attr.inherit_thread = sampler->only_threads;
        VEC_PUSH(&sampler->attrs, attr);
        VEC_PUSH(&sampler->tallies, (struct tally){0});
    }
}

struct error *sampler_create(const struct choice *choice, struct sampler_options options,
                             struct sampler **sampler)
{
    struct sampler *made = NEW(struct sampler);
    *made = (struct sampler){.choice = choice, .options = options};
    VEC_EACH (event, &choice->events)
        VEC_PUSH(&made->events, event);
    if (options.waits)
        VEC_PUSH(&made->events, &switches);
    bool has_busy = options.is_crowded;
    VEC_EACH (event, &made->events)
        has_busy |= is_busy(*event);
    struct error *error = rings_open(&made->rings, stacks_ring_bytes(options.stacks, has_busy));
    if (!error)
        make_attrs(made);
    if (error)
        sampler_free(made);
    else
        *sampler = made;
    return error;
}

void sampler_free(struct sampler *sampler)
{
    if (!sampler)
        return;
    VEC_EACH (stream, &sampler->streams)
        close(stream->fd);
    VEC_EACH (fd, &sampler->cpu_timers)
        close(*fd);
    pump_free(sampler->pump);
    rings_close(&sampler->rings);
    VEC_FREE(&sampler->events);
    VEC_FREE(&sampler->attrs);
    VEC_FREE(&sampler->streams);
    VEC_FREE(&sampler->tallies);
    VEC_FREE(&sampler->cpu_timers);
    map_free(&sampler->event_of_id);
    overlap_free(&sampler->overlap);
    free(sampler);
}

static struct error *cannot_open(const struct sampler *sampler, const char *name)
{
    int code = errno;
    if (sampler->pid == EVERY_PROCESS)
        return error_coded(code, "cannot sample %s in every process: %s", name, strerror(code));
    if (code == EMFILE)
        return error_coded(code,
                           "cannot sample process %d: each of its threads takes %zu descriptors, and there "
                           "are too few; raise `ulimit -Hn`",
                           sampler->pid, sampler->attrs.count * sampler->rings.all.count + 1);
    if (code == EACCES || code == EPERM)
        return error_coded(code,
                           "cannot sample process %d: it is another user's, or has changed its privileges; "
                           "run tripline as root",
                           sampler->pid);
    if (code == ENOSPC)
        return error_coded(code,
                           "cannot sample %s in process %d: something else has the processor's breakpoints",
                           name, sampler->pid);
    return error_coded(code, "cannot sample %s in process %d: %s", name, sampler->pid, strerror(code));
}

static struct error *open_witness(struct sampler *sampler, uint32_t event, pid_t tid, int cpu, bool at_exec)
{
    const struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE,
                                         .config = PERF_COUNT_SW_DUMMY,
                                         .read_format = TALLY_READ_FORMAT,
                                         .inherit = true,
                                         .inherit_thread = sampler->only_threads,
                                         .exclude_kernel = true,
                                         .disabled = at_exec,
                                         .enable_on_exec = at_exec};
    int fd = event_open(&attr, tid, cpu);
    if (fd < 0)
        return cannot_open(sampler, sampler->events.items[event]->name);
    VEC_PUSH(&sampler->streams, (struct stream){.fd = fd, .event = event, .tid = tid, .is_witness = true});
    return NULL;
}

/* `leader` is -1 before the first of a group. */
static struct error *open_stream(struct sampler *sampler, uint32_t event, pid_t tid, const struct ring *ring,
                                 bool at_exec, int *leader)
{
    struct perf_event_attr attr = sampler->attrs.items[event];
    if (!event_fit_cpu(sampler->events.items[event], ring->cpu, &attr))
        return tid < 0 ? NULL : open_witness(sampler, event, tid, ring->cpu, at_exec);
    attr.disabled = attr.enable_on_exec = at_exec;
    attr.inherit = tid != EVERY_PROCESS;
    attr.inherit_thread &= attr.inherit;
    attr.exclude_idle |= tid == EVERY_PROCESS && event_is_clock(sampler->events.items[event]);
    int fd = event_open_in_group(&attr, tid, ring->cpu, *leader);
    if (fd >= 0)
        VEC_PUSH(&sampler->streams, (struct stream){.fd = fd, .event = event, .tid = tid});
    if (*leader < 0)
        *leader = fd;
    uint64_t id = 0;
    if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) != 0 ||
        ioctl(fd, PERF_EVENT_IOC_ID, &id) != 0)
        return cannot_open(sampler, sampler->events.items[event]->name);
    map_put(&sampler->event_of_id, id)->number = event;
    if (sampler->options.sieve && sampler->events.items[event] != &switches)
        sieve_attach(sampler->options.sieve, fd, sampler->events.items[event]);
    return NULL;
}

/* Opens the groups that have a breakpoint on a name, or else the others. */
static struct error *open_groups(struct sampler *sampler, pid_t tid, bool at_exec, bool with_variables)
{
    const event_vec *chosen = &sampler->choice->events;
    for (uint32_t first = 0, end = 0; first < sampler->events.count; first = end) {
        end = first + (first < chosen->count ? (uint32_t)events_group_size(chosen, first) : 1);
        bool has_variable = false;
        for (uint32_t event = first; event < end; event++)
            has_variable |= sampler->events.items[event]->variable != NULL;
        if (has_variable != with_variables)
            continue;
        VEC_EACH (ring, &sampler->rings.all) {
            int leader = -1;
            for (uint32_t event = first; event < end; event++)
                TRY(open_stream(sampler, event, tid, ring, at_exec, &leader));
        }
    }
    return NULL;
}

static struct error *open_thread(struct sampler *sampler, pid_t tid, bool at_exec)
{
    TRY(open_groups(sampler, tid, at_exec, false));
    if (!at_exec)
        TRY(open_groups(sampler, tid, false, true));
    if (tid == EVERY_PROCESS)
        return NULL;
    /* A clock that only counts does so in both modes, whatever it is told to exclude. */
    const struct perf_event_attr timer = {.type = PERF_TYPE_SOFTWARE,
                                          .config = PERF_COUNT_SW_TASK_CLOCK,
                                          .inherit = true,
                                          .inherit_thread = sampler->only_threads,
                                          .exclude_kernel = true,
                                          .disabled = at_exec,
                                          .enable_on_exec = at_exec};
    int fd = event_open(&timer, tid, -1);
    if (fd < 0)
        return cannot_open(sampler, "task-clock");
    VEC_PUSH(&sampler->cpu_timers, fd);
    return NULL;
}

static struct error *open_new_threads(struct sampler *sampler, struct map *opened, bool at_exec)
{
    AUTO_VEC pid_vec tids = {0};
    error_free(proc_threads(sampler->pid, &tids));
    streams_reserve((opened->count + tids.count) * (sampler->attrs.count * sampler->rings.all.count + 1));
    bool is_late = opened->count > 0;
    VEC_EACH (tid, &tids) {
        if (map_find(opened, (uint64_t)*tid))
            continue;
        map_put(opened, (uint64_t)*tid);
        sampler->may_overlap = is_late;
        struct error *error = open_thread(sampler, *tid, at_exec);
        if (error && error->code != ESRCH)
            return error;
        error_free(error);
    }
    return NULL;
}

struct error *sampler_start(struct sampler *sampler, pid_t pid, bool at_exec)
{
    sampler->pid = pid;
    if (sampler->options.pumped)
        TRY(pump_start(&sampler->rings, &sampler->pump));
    sampler->share = cpu_share_begin(pid);
    if (pid == EVERY_PROCESS) {
        streams_reserve(sampler->attrs.count * sampler->rings.all.count);
        return open_thread(sampler, pid, false);
    }
    CLEANUP(map_free) struct map opened = {0};
    size_t known = SIZE_MAX;
    for (unsigned listing = 0; listing < MAX_LISTINGS && known != opened.count; listing++) {
        known = opened.count;
        TRY(open_new_threads(sampler, &opened, at_exec));
    }
    if (!sampler->cpu_timers.count)
        return error_coded(ESRCH, "cannot sample process %d: it has exited", pid);
    return NULL;
}

struct error *sampler_start_watching(struct sampler *sampler)
{
    return open_groups(sampler, sampler->pid, false, true);
}

void sampler_stop(struct sampler *sampler)
{
    if (sampler->pid == EVERY_PROCESS)
        cpu_share_end(&sampler->share);
    streams_stop(&sampler->streams);
    VEC_EACH (fd, &sampler->cpu_timers)
        ioctl(*fd, PERF_EVENT_IOC_DISABLE, 0);
}

int sampler_poll_fd(const struct sampler *sampler)
{
    if (sampler->options.pumped)
        return sampler->pump ? pump_poll_fd(sampler->pump) : -1;
    return sampler->rings.poll_fd;
}

/* The first thread has one set, and its id passes to whichever thread runs an exec. */
static bool is_echo(struct sampler *sampler, const struct record *record, uint32_t event)
{
    return sampler->may_overlap && record->writer != sampler->pid &&
           overlap_is_echo(&sampler->overlap, record, event);
}

struct drain {
    struct sampler *sampler;
    sampler_visitor *visit;
    void *context;
};

static void take_record(void *context, const struct perf_event_header *raw)
{
    const struct drain *drain = context;
    struct sampler *sampler = drain->sampler;
    const union map_value *known = map_find(&sampler->event_of_id, record_event_id(raw));
    uint32_t event = known ? (uint32_t)known->number : 0;
    struct record record;
    if (!record_decode(raw, &sampler->attrs.items[event], &record))
        return;
    if (record.type == RECORD_LOST) {
        sampler->totals.lost += record.lost;
    } else if (record.type == RECORD_THROTTLE) {
        sampler->totals.throttles++;
    } else if (!is_echo(sampler, &record, event)) {
        if (record.type == RECORD_SAMPLE && sampler->events.items[event] == &switches)
            record.type = RECORD_LEAVING;
        if (record.type == RECORD_SAMPLE)
            record.sample.event = event;
        if (record.type == RECORD_SAMPLE && sampler->events.items[event]->is_time_base)
            sampler->totals.sampled += record.sample.period;
        drain->visit(drain->context, &record);
    }
}

void sampler_drain(struct sampler *sampler, sampler_visitor *visit, void *context)
{
    struct drain drain = {sampler, visit, context};
    if (sampler->pump)
        pump_drain(sampler->pump, take_record, &drain);
    else
        rings_drain(&sampler->rings, take_record, &drain);
    overlap_end_pass(&sampler->overlap);
}

static uint64_t read_timer(int fd)
{
    uint64_t ns = 0;
    return read(fd, &ns, sizeof ns) > 0 ? ns : 0;
}

static bool may_take_turns(const struct sampler *sampler)
{
    VEC_EACH (event, &sampler->choice->events)
        if (event_takes_counter(event))
            return true;
    return !event_is_clock(choice_time_base(sampler->choice));
}

void sampler_measure(struct sampler *sampler, bool is_last)
{
    cpu_share_update(&sampler->share);
    /* Reading takes a system call for every stream, and software events need no scaling meanwhile. */
    if (!is_last && !may_take_turns(sampler))
        return;
    sampler->lost_by_count = streams_read(&sampler->streams, sampler->tallies.items, sampler->tallies.count);
    sampler->totals.counted =
        sampler->tallies.items[choice_time_base(sampler->choice) - sampler->choice->events.items].raw;
    sampler->totals.cpu_ns = 0;
    VEC_EACH (fd, &sampler->cpu_timers)
        sampler->totals.cpu_ns += read_timer(*fd);
    if (sampler->pid == EVERY_PROCESS)
        sampler->totals.cpu_ns = cpu_share_ns(&sampler->share);
}

struct tally sampler_tally(const struct sampler *sampler, size_t event)
{
    return sampler->tallies.items[event];
}

bool sampler_has_totals(const struct sampler *sampler)
{
    return !sampler->may_overlap && sampler->only_threads == sampler->options.no_children;
}

/* `user_ns` is 0 if the ticks do not tell it. */
static double measure_unseen_ns(const struct sampler *sampler, const struct sampler_totals *totals,
                                uint64_t user_ns)
{
    double cpu_ns = (double)totals->cpu_ns;
    if (user_ns)
        return (1 - (double)user_ns / cpu_ns) *
               (sampler->may_overlap ? (double)cpu_share_ns(&sampler->share) : cpu_ns);
    if (!event_is_clock(choice_time_base(sampler->choice)))
        return 0;
    if (sampler->may_overlap || totals->lost || totals->throttles)
        return (double)NAN;
    return fmax(cpu_ns - (double)totals->sampled, 0);
}

struct sampler_totals sampler_totals(const struct sampler *sampler)
{
    const struct event *base = choice_time_base(sampler->choice);
    struct sampler_totals totals = sampler->totals;
    if (totals.lost < sampler->lost_by_count)
        totals.lost = sampler->lost_by_count;
    if (sampler->options.sieve)
        totals.sampled += sieve_totals(sampler->options.sieve).periods;
    uint64_t due_ns =
        base->attr.exclude_kernel ? cpu_share_user_ns(&sampler->share, totals.cpu_ns) : totals.cpu_ns;
    if (base->attr.exclude_kernel)
        totals.unseen_ns = measure_unseen_ns(sampler, &totals, due_ns);
    totals.ns_per_unit = 1;
    if (!event_is_clock(base)) {
        totals.has_kernel_time = !due_ns && totals.cpu_ns;
        totals.ns_per_unit =
            totals.counted ? (double)(due_ns ? due_ns : totals.cpu_ns) / (double)totals.counted : 0;
    }
    /* Some threads are counted twice then, which cancels out above. */
    totals.due_ns = sampler->may_overlap ? 0 : due_ns;
    return totals;
}
