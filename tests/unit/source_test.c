/* Names through a made-up /sys, with the PMUs of a hybrid processor and of a server. */
#include "pmu/sysfs.h"
#include "tests/unit/sampling.h"

#include <ftw.h>
#include <sys/stat.h>

#define AUTO_EVENT CLEANUP(event_free)
#define DEVICES "bus/event_source/devices/"

static char root[] = "/tmp/tripline-sysfs-XXXXXX";

static const char *const files[][2] = {
    {DEVICES "cpu_core/type", "4"},
    {DEVICES "cpu_core/cpus", "0-3"},
    {DEVICES "cpu_core/format/event", "config:0-7,32-35"},
    {DEVICES "cpu_core/format/umask", "config:8-15"},
    {DEVICES "cpu_core/format/inv", "config:23"},
    {DEVICES "cpu_core/format/ldlat", "config1:0-15"},
    {DEVICES "cpu_core/format/beyond", "config:63-64"},
    {DEVICES "cpu_core/events/mem-loads", "event=0xcd,umask=0x1,ldlat=3"},
    {DEVICES "cpu_core/events/open", "event=0x11,umask=?"},
    {DEVICES "cpu_atom/type", "10"},
    {DEVICES "cpu_atom/cpus", "4,6-7"},
    {DEVICES "cpu_atom/format/event", "config:0-7"},
    {DEVICES "cpu_atom/format/umask", "config:8-15"},
    {DEVICES "cpu_atom/events/mem-loads", "event=0xd0,umask=0x5"},
    {DEVICES "power/type", "20"},
    {DEVICES "power/cpumask", "0,4"},
    {DEVICES "power/format/event", "config:0-7"},
    {DEVICES "power/events/energy-pkg", "event=0x02"},
    {DEVICES "power/events/energy-pkg.scale", "2.3283064365386962890625e-10"},
    {DEVICES "power/events/energy-pkg.unit", "Joules"},
    {DEVICES "uncore_imc_0/type", "30"},
    {DEVICES "uncore_imc_0/cpumask", "0"},
    {DEVICES "uncore_imc_1/type", "31"},
    {DEVICES "uncore_imc_1/cpumask", "0"},
    {"kernel/tracing/events/sched/sched_switch/id", "316"},
    {"kernel/tracing/events/sched/sched_wakeup/id", "318"},
    {"kernel/tracing/events/sched/enable", "0"},
    {"kernel/tracing/events/syscalls/sys_enter_read/id", "700"},
};

static int make_tree(UNUSED_STATE)
{
    if (!mkdtemp(root))
        return -1;
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        AUTO_FREE char *path = text_format("%s/%s", root, files[i][0]);
        for (char *slash = path + strlen(root) + 1; (slash = strchr(slash, '/')); *slash++ = '/') {
            *slash = '\0';
            mkdir(path, S_IRWXU);
        }
        AUTO_FCLOSE FILE *file = fopen(path, "we");
        if (!file || fprintf(file, "%s\n", files[i][1]) < 0)
            return -1;
    }
    return setenv("TRIPLINE_SYSFS", root, 1);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static int remove_tree(UNUSED_STATE)
{
    return nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static struct event parsed(const char *name)
{
    struct event event;
    must(event_parse(name, "", &event));
    return event;
}

/* All zeroes where the event does not exist. */
static struct perf_event_attr attr_on(const char *name, int cpu)
{
    AUTO_EVENT struct event event = parsed(name);
    struct perf_event_attr attr = event.attr;
    return event_fit_cpu(&event, cpu, &attr) ? attr : (struct perf_event_attr){0};
}

static void assert_refused(const char *name, const char *words)
{
    CLEANUP(events_free) event_vec events = {0};
    AUTO_ERROR struct error *error = events_parse(name, &events);
    if (!error || !strstr(error->message, words))
        fail_msg("%s: wanted '%s' in: %s", name, words, error ? error->message : "no error");
}

static void terms_go_where_the_format_says(UNUSED_STATE)
{
    struct perf_event_attr attr = attr_on("cpu_core/event=0x1c0,umask=1,inv,ldlat=30/upp", 0);
    assert_true(attr.type == 4 && attr.config1 == 30 && attr.exclude_kernel && attr.precise_ip == 2);
    assert_int_equal(attr.config, 0x1008001c0);
    assert_int_equal(attr_on("cpu_atom/config=0x1234/", 4).config, 0x1234);
    assert_int_equal(attr_on("cpu_core/open,umask=2/", 0).config, 0x211);
    assert_refused("cpu_core/open,name=umask=2/", "needs a value for the term umask");
    assert_refused("cpu_core/beyond=2/", "bit 64");
    assert_refused("cpu_core/open/", "value for the term umask");
    assert_refused("cpu_atom/event=0x100/", "does not fit in its 8 bits");
    assert_refused("cpu_atom/event=x/", "takes a number");
    assert_refused("cpu_atom/evnt=1/", "its terms: event, umask");
    assert_refused("gpu/event=1/", "it has cpu_atom, cpu_core, power");
}

static void an_alias_can_be_amended(UNUSED_STATE)
{
    AUTO_EVENT struct event event = parsed("cpu_core/mem-loads,ldlat=64,period=101,name=slow/P");
    assert_string_equal(event.name, "slow");
    assert_true(event.attr.config == 0x1cd && event.attr.config1 == 64 && event.attr.sample_period == 101);
    assert_true(event.has_own_rate && event.is_most_precise && !event.is_machine_wide);
}

static void a_hybrid_event_is_on_each_kind_of_core(UNUSED_STATE)
{
    assert_int_equal(attr_on("instructions", 3).config, UINT64_C(4) << 32 | PERF_COUNT_HW_INSTRUCTIONS);
    assert_int_equal(attr_on("instructions", 6).config, UINT64_C(10) << 32 | PERF_COUNT_HW_INSTRUCTIONS);
    assert_int_equal(attr_on("LLC-loads", 4).config, UINT64_C(10) << 32 | PERF_COUNT_HW_CACHE_LL);
    assert_true(attr_on("r00c0", 0).type == 4 && attr_on("r00c0", 7).type == 10);
    assert_true(attr_on("cpu/event=0xc0/", 0).type == 4 && attr_on("cpu/event=0xc0/", 7).type == 10);
    assert_true(attr_on("mem-loads", 0).config == 0x1cd && attr_on("mem-loads:pp", 4).config == 0x5d0);
    assert_int_equal(attr_on("mem-loads:pp", 4).precise_ip, 2);
    assert_int_equal(attr_on("instructions", 5).size, 0);
    assert_int_equal(attr_on("cpu_atom/instructions/", 0).size, 0);
    assert_int_equal(attr_on("cpu_atom/instructions/", 4).config, attr_on("instructions", 4).config);
    assert_int_equal(attr_on("page-faults", 5).type, PERF_TYPE_SOFTWARE);
    AUTO_EVENT struct event cycles = parsed("cycles");
    assert_true(event_is_cycles(&cycles));
}

static void a_package_event_has_its_unit_and_its_cpus(UNUSED_STATE)
{
    AUTO_EVENT struct event energy = parsed("power/energy-pkg/");
    assert_true(energy.is_machine_wide && energy.variants.items[0].cpus.count == 2);
    assert_string_equal(energy.unit, "J");
    assert_true(energy.scale * 4294967296.0 == 1);
    AUTO_EVENT struct event boxes = parsed("uncore_imc/config=4/");
    assert_true(boxes.variants.count == 2 && boxes.variants.items[1].type == 31);
}

static void tracepoints_are_found_and_globbed(UNUSED_STATE)
{
    CLEANUP(events_free) event_vec events = {0};
    must(events_parse("sched:*:k,syscalls:sys_enter_read/period=4/", &events));
    assert_int_equal(events.count, 3);
    assert_string_equal(events.items[1].name, "sched:sched_wakeup:k");
    assert_true(events.items[0].attr.type == PERF_TYPE_TRACEPOINT && events.items[0].attr.config == 316);
    assert_true(events.items[0].is_kernel_only && !events.items[2].is_kernel_only);
    assert_refused("sched:sched_swich", "did you mean sched:sched_switch?");
    assert_refused("irq:*", "no tracepoint matches");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(terms_go_where_the_format_says),
        cmocka_unit_test(an_alias_can_be_amended),
        cmocka_unit_test(a_hybrid_event_is_on_each_kind_of_core),
        cmocka_unit_test(a_package_event_has_its_unit_and_its_cpus),
        cmocka_unit_test(tracepoints_are_found_and_globbed),
    };
    return cmocka_run_group_tests(tests, make_tree, remove_tree);
}
