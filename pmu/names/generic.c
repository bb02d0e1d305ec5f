/* These names are encoded here, because libpfm4 does not know the newest CPUs and takes a while to start. */
#include "pmu/names/names.h"

#include <strings.h>

#define HARDWARE(name) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##name
#define SOFTWARE(name) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##name
#define MAX_SPELLINGS 4
#define MAX_RAW_DIGITS 16

/* In the order in which they are suggested. */
static const struct generic_event {
    const char *name, *alias;
    uint32_t type;
    uint64_t config;
    const char *description;
} generic_events[] = {
    {"cycles", "cpu-cycles", HARDWARE(CPU_CYCLES), "core clock cycles"},
    {"instructions", NULL, HARDWARE(INSTRUCTIONS), "instructions retired"},
    {"cache-misses", NULL, HARDWARE(CACHE_MISSES), "misses, usually of the last cache level"},
    {"branch-misses", NULL, HARDWARE(BRANCH_MISSES), "mispredicted branches"},
    {"cpu-clock", NULL, SOFTWARE(CPU_CLOCK), "CPU time, in nanoseconds"},
    {"page-faults", "faults", SOFTWARE(PAGE_FAULTS), "page faults, with their addresses"},
    {"task-clock", NULL, SOFTWARE(TASK_CLOCK), "CPU time by the scheduler's clock, in nanoseconds"},
    {"minor-faults", NULL, SOFTWARE(PAGE_FAULTS_MIN), "page faults that were served from memory"},
    {"major-faults", NULL, SOFTWARE(PAGE_FAULTS_MAJ), "page faults that waited for a disk"},
    {"context-switches", "cs", SOFTWARE(CONTEXT_SWITCHES), "times that a thread left its CPU"},
    {"cpu-migrations", "migrations", SOFTWARE(CPU_MIGRATIONS), "moves of a thread to another CPU"},
    {"alignment-faults", NULL, SOFTWARE(ALIGNMENT_FAULTS), "unaligned accesses mended by the kernel"},
    {"emulation-faults", NULL, SOFTWARE(EMULATION_FAULTS), "instructions emulated by the kernel"},
    {"cgroup-switches", NULL, SOFTWARE(CGROUP_SWITCHES), "context switches to another cgroup"},
    {"cache-references", NULL, HARDWARE(CACHE_REFERENCES), "accesses, usually of the last cache level"},
    {"branches", "branch-instructions", HARDWARE(BRANCH_INSTRUCTIONS), "branches retired"},
    {"bus-cycles", NULL, HARDWARE(BUS_CYCLES), "bus clock cycles"},
    {"ref-cycles", NULL, HARDWARE(REF_CPU_CYCLES), "cycles at the nominal frequency"},
    {"stalled-cycles-frontend", "idle-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND),
     "cycles in which nothing was issued"},
    {"stalled-cycles-backend", "idle-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND),
     "cycles in which nothing retired"},
};

/* By the kernel's numbers. The first spelling is the usual one. */
typedef const char *const spellings[MAX_SPELLINGS];

static spellings caches[] = {{"L1-dcache", "l1-d", "l1d", "L1-data"},
                             {"L1-icache", "l1-i", "l1i", "L1-instruction"},
                             {"LLC", "L2"},
                             {"dTLB", "d-tlb", "Data-TLB"},
                             {"iTLB", "i-tlb", "Instruction-TLB"},
                             {"branch", "bpu", "btb", "bpc"},
                             {"node"}};
static spellings operations[] = {
    {"loads", "load", "read"}, {"stores", "store", "write"}, {"prefetches", "prefetch"}};
static spellings results[] = {{"refs", "reference", "ops", "access"}, {"misses", "miss"}};

/* Steps over one of the words and the dash after it. Returns its number, or -1. */
static int take_word(const char **text, spellings *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < MAX_SPELLINGS && words[i][j]; j++) {
            size_t length = strlen(words[i][j]);
            if (strncasecmp(*text, words[i][j], length) != 0)
                continue;
            const char *rest = *text + length;
            if (!*rest || (rest[0] == '-' && rest[1])) {
                *text = rest + (*rest != '\0');
                return (int)i;
            }
        }
    return -1;
}

static bool cache_has_operation(size_t cache, size_t operation)
{
    if (cache == PERF_COUNT_HW_CACHE_ITLB || cache == PERF_COUNT_HW_CACHE_BPU)
        return operation == PERF_COUNT_HW_CACHE_OP_READ;
    return cache != PERF_COUNT_HW_CACHE_L1I || operation != PERF_COUNT_HW_CACHE_OP_WRITE;
}

static bool encode_cache(const char *name, struct perf_event_attr *attr)
{
    int cache = take_word(&name, caches, COUNT_OF(caches));
    if (cache < 0 || !*name)
        return false;
    int taken = take_word(&name, operations, COUNT_OF(operations));
    size_t operation = taken < 0 ? PERF_COUNT_HW_CACHE_OP_READ : (size_t)taken;
    bool is_miss = take_word(&name, results, COUNT_OF(results)) == PERF_COUNT_HW_CACHE_RESULT_MISS;
    if (*name || !cache_has_operation((size_t)cache, operation))
        return false;
    attr->type = PERF_TYPE_HW_CACHE;
    attr->config = (unsigned)cache | operation << 8 | (is_miss ? 1U << 16 : 0);
    return true;
}

static bool encode_raw(const char *name, struct perf_event_attr *attr)
{
    if (name[0] != 'r')
        return false;
    const char *number = name + (strncmp(name, "r0x", 3) == 0 ? 3 : 1);
    size_t digits = strspn(number, "0123456789abcdefABCDEF");
    if (!digits || digits > MAX_RAW_DIGITS || number[digits])
        return false;
    attr->type = PERF_TYPE_RAW;
    attr->config = strtoull(number, NULL, 16);
    return true;
}

bool generic_encode(const char *name, struct perf_event_attr *attr)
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
    return encode_cache(name, attr) || encode_raw(name, attr);
}

void generic_list(known_names *names)
{
    for (size_t i = 0; i < COUNT_OF(generic_events); i++) {
        const struct generic_event *generic = &generic_events[i];
        AUTO_FREE char *description =
            text_format("%s%s%s", generic->description, generic->alias ? "; also " : "",
                        generic->alias ? generic->alias : "");
        known_names_add(names, generic->name, generic->type == PERF_TYPE_HARDWARE ? "hardware" : "software",
                        description);
    }
    for (size_t cache = 0; cache < COUNT_OF(caches); cache++)
        for (size_t operation = 0; operation < COUNT_OF(operations); operation++) {
            if (!cache_has_operation(cache, operation))
                continue;
            AUTO_FREE char *accesses = text_format("%s-%s", caches[cache][0], operations[operation][0]);
            AUTO_FREE char *misses = text_format("%s-%s-misses", caches[cache][0], operations[operation][1]);
            known_names_add(names, accesses, "cache", NULL);
            known_names_add(names, misses, "cache", NULL);
        }
}
