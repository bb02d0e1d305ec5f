#include "pmu/choice.h"
#include "tests/unit/sampling.h"

#define AUTO_CHOICE CLEANUP(choice_free)

static struct perf_event_attr attr_of(const char *name)
{
    struct event event;
    must(event_parse(name, "", &event));
    assert_string_equal(event.name, name);
    event_free(&event);
    return event.attr;
}

static struct error *choose(const char *list, struct choice_request request, struct choice *choice)
{
    request.lists = &list;
    request.list_count = list != NULL;
    return choice_make(&request, choice);
}

static void assert_refused(const char *list, struct choice_request request, const char *words)
{
    AUTO_CHOICE struct choice choice = {0};
    AUTO_ERROR struct error *error = choose(list, request, &choice);
    if (!error || !strstr(error->message, words))
        fail_msg("%s: wanted '%s' in: %s", list, words, error ? error->message : "no error");
}

static void generic_and_raw_names_are_encoded(UNUSED_STATE)
{
    assert_true(attr_of("cycles").type == PERF_TYPE_HARDWARE);
    assert_int_equal(attr_of("instructions").config, PERF_COUNT_HW_INSTRUCTIONS);
    assert_int_equal(attr_of("cs").config, PERF_COUNT_SW_CONTEXT_SWITCHES);
    assert_int_equal(attr_of("r01c2").type, PERF_TYPE_RAW);
    assert_int_equal(attr_of("r01c2:u").config, 0x1c2);
}

static void a_suffix_picks_the_modes(UNUSED_STATE)
{
    assert_true(attr_of("cycles:u").exclude_kernel && !attr_of("cycles:u").exclude_user);
    assert_true(!attr_of("cycles:k").exclude_kernel && attr_of("cycles:k").exclude_user);
    assert_true(!attr_of("cycles:uk").exclude_kernel && !attr_of("cycles:uk").exclude_user);
    assert_true(!attr_of("cycles").exclude_kernel && !attr_of("cycles").exclude_user);
}

static void vendor_names_are_encoded_by_libpfm(UNUSED_STATE)
{
    struct perf_event_attr attr = attr_of("skl::INST_RETIRED:ANY_P");
    assert_true(attr.type == PERF_TYPE_RAW && !attr.exclude_kernel && !attr.exclude_user);
    assert_int_equal(attr.config & 0xffff, 0x00c0);
    attr = attr_of("skl::MEM_LOAD_RETIRED:L1_MISS:u");
    assert_int_equal(attr.config & 0xffff, 0x08d1);
    assert_true(attr.exclude_kernel);
    assert_int_equal(attr_of("L1-dcache-load-misses").type, PERF_TYPE_HW_CACHE);
}

static void a_bad_name_is_refused_with_some_that_work(UNUSED_STATE)
{
    const char *names[] = {"cyclez", "r", "r12345678901234567", "cycles:", ":u", "skl::INST_RETIRED:NO_SUCH"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        assert_refused(names[i], (struct choice_request){0}, "cpu-clock");
    assert_refused("cpu-clock,,cs", (struct choice_request){0}, "empty name");
}

static void the_default_is_cycles_or_else_a_clock_with_a_notice(UNUSED_STATE)
{
    needs_perf();
    AUTO_CHOICE struct choice choice = {0};
    must(choose(NULL, (struct choice_request){0}, &choice));
    bool has_cycles = can_open(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, false);
    assert_int_equal(choice.events.count, 1);
    assert_string_equal(choice_time_base(&choice)->name, has_cycles ? "cycles" : "cpu-clock");
    assert_int_equal(choice.notice == NULL, has_cycles);
}

static void a_time_base_is_added_and_keeps_its_own_rate(UNUSED_STATE)
{
    needs_perf();
    AUTO_CHOICE struct choice choice = {0};
    must(choose("page-faults,page-faults", (struct choice_request){.period = 1, .frequency = 100}, &choice));
    assert_int_equal(choice.events.count, 2);
    const struct event *base = choice_time_base(&choice), *faults = &choice.events.items[1];
    assert_int_equal(base->attr.sample_period, event_is_clock(base) ? 10 * NS_PER_MS : 100);
    assert_true(!faults->attr.freq && faults->attr.sample_period == 1);
}

static void a_named_clock_is_the_time_base(UNUSED_STATE)
{
    needs_perf();
    AUTO_CHOICE struct choice choice = {0};
    must(choose("task-clock:u", (struct choice_request){.period = 250000}, &choice));
    assert_int_equal(choice.events.count, 1);
    assert_int_equal(choice_time_base(&choice)->attr.sample_period, 250000);
    assert_null(choice.notice);
}

static void what_would_give_wrong_numbers_is_refused(UNUSED_STATE)
{
    needs_perf();
    assert_refused("cs:u", (struct choice_request){0}, "always be 0");
    assert_refused("cpu-clock", (struct choice_request){.period = 1}, "10 microseconds");
    assert_refused("cpu-clock", (struct choice_request){.frequency = UINT64_MAX}, "max_sample_rate");
    assert_refused("page-faults", (struct choice_request){.period = UINT64_MAX}, "too large");
}

static void the_timer_only_stands_in_for_a_clock(UNUSED_STATE)
{
    AUTO_CHOICE struct choice choice = {0};
    must(choose("task-clock", (struct choice_request){.force_timer = true, .frequency = 500}, &choice));
    assert_true(choice.use_timer && choice.notice);
    assert_int_equal(choice_time_base(&choice)->attr.sample_period, 2 * NS_PER_MS);
    assert_refused("page-faults", (struct choice_request){.force_timer = true}, "leave out -e");
}

int main(void)
{
    setenv("LIBPFM_ENCODE_INACTIVE", "1", 1);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(generic_and_raw_names_are_encoded),
        cmocka_unit_test(a_suffix_picks_the_modes),
        cmocka_unit_test(vendor_names_are_encoded_by_libpfm),
        cmocka_unit_test(a_bad_name_is_refused_with_some_that_work),
        cmocka_unit_test(the_default_is_cycles_or_else_a_clock_with_a_notice),
        cmocka_unit_test(a_time_base_is_added_and_keeps_its_own_rate),
        cmocka_unit_test(a_named_clock_is_the_time_base),
        cmocka_unit_test(what_would_give_wrong_numbers_is_refused),
        cmocka_unit_test(the_timer_only_stands_in_for_a_clock),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
