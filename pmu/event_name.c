/* Generic and raw names are encoded here, because libpfm4 does not know the newest CPUs and takes a while to
 * start. It is asked about all the others. */
#include "pmu/event.h"

#include <errno.h>
#include <perfmon/pfmlib_perf_event.h>
#include <strings.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MAX_SUGGESTIONS 6

static const struct generic_event {
    const char *name, *alias;
    uint32_t type;
    uint64_t config;
} generic_events[] = {
    {"cycles", "cpu-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES},
    {"instructions", NULL, PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS},
    {"cache-misses", NULL, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES},
    {"branch-misses", NULL, PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES},
    {"cpu-clock", NULL, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK},
    {"page-faults", "faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS},
    {"task-clock", NULL, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK},
    {"minor-faults", NULL, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MIN},
    {"major-faults", NULL, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MAJ},
    {"context-switches", "cs", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES},
    {"cpu-migrations", "migrations", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS},
    {"alignment-faults", NULL, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_ALIGNMENT_FAULTS},
    {"emulation-faults", NULL, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_EMULATION_FAULTS},
    {"cache-references", NULL, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES},
    {"branches", "branch-instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS},
    {"bus-cycles", NULL, PERF_TYPE_HARDWARE, PERF_COUNT_HW_BUS_CYCLES},
    {"ref-cycles", NULL, PERF_TYPE_HARDWARE, PERF_COUNT_HW_REF_CPU_CYCLES},
    {"stalled-cycles-frontend", NULL, PERF_TYPE_HARDWARE, PERF_COUNT_HW_STALLED_CYCLES_FRONTEND},
    {"stalled-cycles-backend", NULL, PERF_TYPE_HARDWARE, PERF_COUNT_HW_STALLED_CYCLES_BACKEND},
};

static bool encode_generic(const char *name, struct perf_event_attr *attr)
{
    for (size_t i = 0; i < COUNT_OF(generic_events); i++) {
        const struct generic_event *generic = &generic_events[i];
        if (strcasecmp(name, generic->name) == 0 ||
            (generic->alias && strcasecmp(name, generic->alias) == 0)) {
            attr->type = generic->type;
            attr->config = generic->config;
            return true;
        }
    }
    return false;
}

static bool encode_raw(const char *name, struct perf_event_attr *attr)
{
    size_t digits = name[0] == 'r' ? strspn(name + 1, "0123456789abcdefABCDEF") : 0;
    if (!digits || digits > 16 || name[1 + digits])
        return false;
    attr->type = PERF_TYPE_RAW;
    attr->config = strtoull(name + 1, NULL, 16);
    return true;
}

static int encode_with_libpfm(const char *name, struct perf_event_attr *attr)
{
    if (pfm_initialize() != PFM_SUCCESS)
        return PFM_ERR_NOTFOUND;
    pfm_perf_encode_arg_t argument = {.attr = attr, .size = sizeof argument};
    return pfm_get_os_event_encoding(name, PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT, &argument);
}

/* Cuts ":u", ":k" or ":uk" off the name, and returns the letters. */
static const char *cut_modes(char *name)
{
    char *colon = strrchr(name, ':');
    if (!colon || !colon[1] || colon[1 + strspn(colon + 1, "uk")])
        return NULL;
    *colon = '\0';
    return colon + 1;
}

static struct error *unknown_event(const char *name, int status)
{
    AUTO_FREE char *suggestions = event_suggestions();
    if (status == PFM_ERR_NOTFOUND)
        return error_new("unknown event '%s'; try %s", name, suggestions);
    return error_new("unknown event '%s' (libpfm4: %s); try %s", name, pfm_strerror(status), suggestions);
}

struct error *event_parse(const char *name, struct event *event)
{
    AUTO_FREE char *bare = text_copy(name);
    const char *modes = cut_modes(bare);
    struct perf_event_attr attr = {.size = sizeof attr};
    if (!encode_generic(bare, &attr) && !encode_raw(bare, &attr)) {
        int status = encode_with_libpfm(bare, &attr);
        if (status != PFM_SUCCESS)
            return unknown_event(name, status);
    }
    if (modes) {
        attr.exclude_user = !strchr(modes, 'u');
        attr.exclude_kernel = !strchr(modes, 'k');
        attr.exclude_hv = true;
    }
    *event = (struct event){.name = text_copy(name), .attr = attr, .scale = 1};
    event->is_kernel_only =
        attr.type == PERF_TYPE_SOFTWARE &&
        (attr.config == PERF_COUNT_SW_CONTEXT_SWITCHES || attr.config == PERF_COUNT_SW_CPU_MIGRATIONS);
    return NULL;
}

static bool events_have(const event_vec *events, const char *name)
{
    VEC_EACH (event, events)
        if (strcmp(event->name, name) == 0)
            return true;
    return false;
}

struct error *events_parse(const char *list, event_vec *events)
{
    AUTO_FREE char *copy = text_copy(list);
    char *rest = copy;
    for (const char *name; (name = strsep(&rest, ","));) {
        if (!*name)
            return error_new("the event list '%s' has an empty name; write it as in cpu-clock,page-faults",
                             list);
        if (events_have(events, name))
            continue;
        struct event event;
        TRY(event_parse(name, &event));
        VEC_PUSH(events, event);
    }
    return NULL;
}

static bool generic_can_be_sampled(const struct generic_event *generic)
{
    struct event event = {.attr = {.type = generic->type, .config = generic->config, .disabled = true}};
    event.attr.sample_period = 1000000;
    event.attr.exclude_kernel = event.attr.exclude_hv = true;
    AUTO_CLOSE int fd = event_open(&event.attr, 0, -1);
    return fd >= 0;
}

char *event_suggestions(void)
{
    char *list = NULL;
    for (size_t i = 0, found = 0; i < COUNT_OF(generic_events) && found < MAX_SUGGESTIONS; i++) {
        if (!generic_can_be_sampled(&generic_events[i]))
            continue;
        AUTO_FREE char *before = list;
        list = text_format("%s%s%s", found ? before : "", found ? ", " : "", generic_events[i].name);
        found++;
    }
    return list ? list : text_copy("cpu-clock"); /* which the timer sampler stands in for */
}
