/* Each thread that exists gets descriptors of its own, and later ones inherit them. A thread that starts
 * meanwhile has inherited all, some or none, and the kernel does not tell which. So then everything is closed
 * and opened again. */
#include "pmu/meter.h"

#include "base/proc.h"
#include "pmu/sysfs.h"
#include "pmu/trial.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <unistd.h>

#define MAX_ATTEMPTS 20
#define ANY_CPU (-1)
#define EVERY_THREAD (-1)

struct dial {
    int fd;
    size_t event;
    pid_t tid;
    bool is_leader;
    bool is_split;   /* one of a thread's descriptors for each CPU */
    bool is_witness; /* only tells how long the thread was on a CPU that lacks the event */
};

struct meter {
    const event_vec *events;
    struct meter_target target;
    VEC(struct dial) dials;
    bool may_miss_threads;
};

static void close_dials(struct meter *meter)
{
    VEC_EACH (dial, &meter->dials)
        close(dial->fd);
    VEC_FREE(&meter->dials);
}

void meter_free(struct meter *meter)
{
    if (meter)
        close_dials(meter);
    free(meter);
}

static struct error *cannot_open(const struct meter *meter, const struct dial *dial, int code)
{
    const struct event *event = &meter->events->items[dial->event];
    if (code == EMFILE)
        return error_coded(code, "cannot count %s: there are too few descriptors; raise `ulimit -Hn`",
                           event->name);
    if ((code == EACCES || code == EPERM) && dial->tid == EVERY_THREAD)
        return error_coded(code, "cannot count the whole machine: that needs root, or "
                                 "kernel.perf_event_paranoid at 0 or less");
    if (code == EACCES || code == EPERM)
        return error_coded(code,
                           "cannot count in process %d: it is another user's, or has changed its privileges; "
                           "run tripline as root",
                           meter->target.pid);
    if (code == EINVAL && !meter->target.children)
        return error_coded(code, "cannot count %s: --no-children needs Linux 5.13", event->name);
    return code == ESRCH ? error_coded(code, "process %d has exited", meter->target.pid)
                         : trial_explain("count", event, code);
}

/* `leader` is -1 before the first of a group. */
static struct error *open_dial(struct meter *meter, struct dial dial, struct perf_event_attr attr, int cpu,
                               int *leader)
{
    bool follows_thread = dial.tid != EVERY_THREAD;
    dial.is_leader = *leader < 0;
    attr.sample_period = attr.freq = 0;
    attr.read_format = TALLY_READ_FORMAT;
    attr.disabled = dial.is_leader;
    attr.enable_on_exec = dial.is_leader && follows_thread && meter->target.at_exec;
    attr.inherit = follows_thread;
    attr.inherit_thread = follows_thread && !meter->target.children;
    attr.remove_on_exec &= follows_thread;
    dial.fd = event_open_in_group(&attr, dial.tid, cpu, *leader);
    if (dial.fd < 0)
        return cannot_open(meter, &dial, errno);
    VEC_PUSH(&meter->dials, dial);
    if (dial.is_leader)
        *leader = dial.fd;
    return NULL;
}

static struct error *open_group_on(struct meter *meter, size_t first, size_t end, pid_t tid, int cpu)
{
    static const struct perf_event_attr witness = {
        .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY, .exclude_kernel = true};
    int leader = -1;
    for (size_t i = first; i < end; i++) {
        struct perf_event_attr attr = meter->events->items[i].attr;
        struct dial dial = {.event = i,
                            .tid = tid,
                            .is_split = tid != EVERY_THREAD && cpu != ANY_CPU,
                            .is_witness = !event_fit_cpu(&meter->events->items[i], cpu, &attr)};
        if (!dial.is_witness)
            TRY(open_dial(meter, dial, attr, cpu, &leader));
        else if (dial.is_split)
            TRY(open_dial(meter, dial, witness, cpu, &(int){-1}));
    }
    return NULL;
}

static struct error *open_group(struct meter *meter, size_t first, size_t end, pid_t tid,
                                const cpu_list *cpus)
{
    bool by_cpu = tid == EVERY_THREAD;
    for (size_t i = first; i < end; i++)
        by_cpu |= meter->events->items[i].variants.count != 0;
    if (!by_cpu)
        return open_group_on(meter, first, end, tid, ANY_CPU);
    VEC_EACH (cpu, cpus)
        TRY(open_group_on(meter, first, end, tid, *cpu));
    return NULL;
}

/* Several such PMUs may be read through one CPU. */
static struct error *open_machine_wide(struct meter *meter, size_t first, size_t end)
{
    const struct event *events = meter->events->items;
    for (size_t pmu = 0; pmu < events[first].variants.count; pmu++)
        VEC_EACH (cpu, &events[first].variants.items[pmu].cpus) {
            int leader = -1;
            for (size_t i = first; i < end; i++) {
                struct perf_event_attr attr = events[i].attr;
                event_variant_apply(&events[i].variants.items[pmu], &attr);
                TRY(open_dial(meter, (struct dial){.event = i, .tid = EVERY_THREAD}, attr, *cpu, &leader));
            }
        }
    return NULL;
}

static struct error *check_group(const struct event *events, size_t first, size_t end)
{
    for (size_t i = first + 1; i < end; i++)
        if (events[i].is_machine_wide != events[first].is_machine_wide ||
            (events[i].is_machine_wide && events[i].variants.count != events[first].variants.count))
            return error_new("%s and %s cannot be in one group, as their PMUs differ", events[first].name,
                             events[i].name);
    return NULL;
}

static struct error *open_all(struct meter *meter, const pid_vec *tids)
{
    AUTO_VEC cpu_list cpus = cpus_online();
    for (size_t first = 0, end = 0; first < meter->events->count; first = end) {
        end = first + events_group_size(meter->events, first);
        TRY(check_group(meter->events->items, first, end));
        if (meter->events->items[first].is_machine_wide) {
            TRY(open_machine_wide(meter, first, end));
            continue;
        }
        size_t opened = 0;
        VEC_EACH (tid, tids) {
            AUTO_ERROR struct error *error = open_group(meter, first, end, *tid, &cpus);
            opened += !error;
            if (error && (error->code != ESRCH || (!opened && tid == &tids->items[tids->count - 1])))
                return TAKE(error);
        }
    }
    return NULL;
}

static int compare_tids(const void *left, const void *right)
{
    return COMPARE(*(const pid_t *)left, *(const pid_t *)right);
}

static bool has_new_threads(pid_t pid, pid_vec *known)
{
    AUTO_VEC pid_vec now = {0};
    error_free(proc_threads(pid, &now));
    VEC_SORT(known, compare_tids);
    VEC_EACH (tid, &now)
        if (!bsearch(tid, known->items, known->count, sizeof *tid, compare_tids))
            return true;
    return false;
}

static struct error *open_threads(struct meter *meter)
{
    pid_t pid = meter->target.pid;
    for (unsigned attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        close_dials(meter);
        AUTO_VEC pid_vec tids = {0};
        error_free(proc_threads(pid, &tids));
        if (!tids.count)
            return error_coded(ESRCH, "process %d has exited", pid);
        TRY(open_all(meter, &tids));
        if (!has_new_threads(pid, &tids))
            return NULL;
    }
    meter->may_miss_threads = true;
    return NULL;
}

struct error *meter_open(const event_vec *events, struct meter_target target, struct meter **meter)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    struct meter *made = NEW(struct meter);
    *made = (struct meter){.events = events, .target = target};
    pid_t everyone = EVERY_THREAD;
    struct error *error = target.pid ? open_threads(made) : open_all(made, &(pid_vec){&everyone, 1, 1});
    if (error)
        meter_free(made);
    else
        *meter = made;
    return error;
}

void meter_start(const struct meter *meter)
{
    VEC_EACH (dial, &meter->dials)
        if (dial->is_leader && (dial->tid == EVERY_THREAD || !meter->target.at_exec))
            ioctl(dial->fd, PERF_EVENT_IOC_ENABLE, 0);
}

void meter_stop(const struct meter *meter)
{
    for (size_t i = meter->dials.count; i-- > 0;)
        if (meter->dials.items[i].is_leader)
            ioctl(meter->dials.items[i].fd, PERF_EVENT_IOC_DISABLE, 0);
}

struct tally meter_read(const struct meter *meter, size_t event)
{
    struct tally total = {0};
    struct split_tally split = {0};
    pid_t tid = 0;
    VEC_EACH (dial, &meter->dials) {
        if (dial->event != event)
            continue;
        struct tally part = {0};
        /* A pinned event that lost its counter gives nothing. */
        if (read(dial->fd, &part, sizeof part) != sizeof part)
            return TALLY_UNKNOWN;
        if (dial->tid != tid) {
            tally_add(&total, split_tally_total(&split));
            split = (struct split_tally){0};
            tid = dial->tid;
        }
        if (dial->is_split)
            split_tally_add(&split, part, !dial->is_witness);
        else
            tally_add(&total, part);
    }
    tally_add(&total, split_tally_total(&split));
    return total;
}

bool meter_may_miss_threads(const struct meter *meter)
{
    return meter->may_miss_threads;
}
