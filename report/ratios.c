#include "report/ratios.h"

#include "base/alloc.h"

#include <string.h>

#define MODIFIERS "ukhIGHpPSDWe"

static const struct {
    const char *numerator, *denominator;
    struct ratio ratio;
} ratios[] = {
    {"instructions", "cycles", {"IPC", "ipc", "instructions per cycle", units_ratio}},
    {"branch-misses", "branches", {"branch miss", "branch_miss_rate", "of branches", units_share}},
    {"cache-misses",
     "cache-references",
     {"cache miss", "cache_miss_rate", "of cache references", units_share}},
    {"L1-dcache-load-misses",
     "L1-dcache-loads",
     {"L1d miss", "l1d_miss_rate", "of L1 data loads", units_share}},
    {"L1-icache-load-misses",
     "L1-icache-loads",
     {"L1i miss", "l1i_miss_rate", "of L1 code loads", units_share}},
    {"LLC-load-misses", "LLC-loads", {"LLC miss", "llc_miss_rate", "of last-level loads", units_share}},
    {"LLC-store-misses",
     "LLC-stores",
     {"LLC store miss", "llc_store_miss_rate", "of last-level stores", units_share}},
    {"dTLB-load-misses", "dTLB-loads", {"dTLB miss", "dtlb_miss_rate", "of data TLB loads", units_share}},
    {"iTLB-load-misses", "iTLB-loads", {"iTLB miss", "itlb_miss_rate", "of code TLB loads", units_share}},
    {"stalled-cycles-frontend", "cycles", {"front stall", "frontend_stall_rate", "of cycles", units_share}},
    {"stalled-cycles-backend", "cycles", {"back stall", "backend_stall_rate", "of cycles", units_share}},
};

static const struct {
    const char *name, *others[7];
} spellings[] = {
    {"cycles",
     {"cpu-cycles", "PERF_COUNT_HW_CPU_CYCLES", "UNHALTED_CORE_CYCLES", "CPU_CLK_UNHALTED:THREAD_P",
      "CPU_CLK_UNHALTED", "CYCLES_NOT_IN_HALT"}},
    {"instructions",
     {"PERF_COUNT_HW_INSTRUCTIONS", "INSTRUCTION_RETIRED", "INSTRUCTIONS_RETIRED", "INST_RETIRED:ANY_P",
      "INST_RETIRED:ANY", "RETIRED_INSTRUCTIONS"}},
    {"branches",
     {"branch-instructions", "PERF_COUNT_HW_BRANCH_INSTRUCTIONS", "BRANCH_INSTRUCTIONS_RETIRED",
      "BR_INST_RETIRED:ALL_BRANCHES", "RETIRED_BRANCH_INSTRUCTIONS"}},
    {"branch-misses",
     {"PERF_COUNT_HW_BRANCH_MISSES", "MISPREDICTED_BRANCH_RETIRED", "BR_MISP_RETIRED:ALL_BRANCHES",
      "RETIRED_BRANCH_INSTRUCTIONS_MISPREDICTED"}},
    {"cache-references", {"PERF_COUNT_HW_CACHE_REFERENCES", "LLC_REFERENCES"}},
    {"cache-misses", {"PERF_COUNT_HW_CACHE_MISSES", "LLC_MISSES"}},
    {"stalled-cycles-frontend", {"idle-cycles-frontend", "PERF_COUNT_HW_STALLED_CYCLES_FRONTEND"}},
    {"stalled-cycles-backend", {"idle-cycles-backend", "PERF_COUNT_HW_STALLED_CYCLES_BACKEND"}},
    {"task-clock", {"PERF_COUNT_SW_TASK_CLOCK"}},
    {"cpu-clock", {"PERF_COUNT_SW_CPU_CLOCK"}},
};

/* An event's name taken apart: PMU/NAME/MODIFIERS, or [PMU::]NAME[:MODIFIERS]... */
struct spelling {
    char pmu[32], name[96];
    bool user, kernel;
};

static bool take_modifiers(struct spelling *spelling, char separator)
{
    char *last = strrchr(spelling->name, separator);
    if (!last || last[1 + strspn(last + 1, MODIFIERS)])
        return false;
    spelling->user |= strchr(last, 'u') != NULL;
    spelling->kernel |= strchr(last, 'k') != NULL;
    *last = '\0';
    return true;
}

static struct spelling take_apart(const char *event)
{
    struct spelling spelling = {0};
    const char *slash = strchr(event, '/'), *colons = strstr(event, "::");
    if (slash)
        snprintf(spelling.pmu, sizeof spelling.pmu, "%.*s", (int)(slash - event), event);
    if (strcmp(spelling.pmu, "cpu") == 0)
        spelling.pmu[0] = '\0';
    snprintf(spelling.name, sizeof spelling.name, "%s", slash ? slash + 1 : colons ? colons + 2 : event);
    while (take_modifiers(&spelling, ':') || take_modifiers(&spelling, '/')) {
    }
    if (!spelling.user && !spelling.kernel)
        spelling.user = spelling.kernel = true;
    return spelling;
}

static bool spells(const struct spelling *spelling, const char *name)
{
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        for (const char *const *other = spellings[i].others; *other; other++)
            if (strcasecmp(spelling->name, *other) == 0)
                return strcmp(spellings[i].name, name) == 0;
    return strcasecmp(spelling->name, name) == 0;
}

bool event_is(const char *event, const char *name)
{
    struct spelling spelling = take_apart(event);
    return spells(&spelling, name);
}

const struct ratio *ratio_of(const char *numerator, const char *denominator)
{
    struct spelling above = take_apart(numerator), below = take_apart(denominator);
    if (strcmp(above.pmu, below.pmu) != 0 || above.user != below.user || above.kernel != below.kernel)
        return NULL;
    for (size_t i = 0; i < COUNT_OF(ratios); i++)
        if (spells(&above, ratios[i].numerator) && spells(&below, ratios[i].denominator))
            return &ratios[i].ratio;
    return NULL;
}
