#include "pmu/choice.h"
#include "tests/unit/sampling.h"

#include <linux/hw_breakpoint.h>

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
    assert_int_equal((uint32_t)attr_of("instructions").config, PERF_COUNT_HW_INSTRUCTIONS);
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

static void vendor_modifiers_mix_with_perfs(UNUSED_STATE)
{
    /* The counter mask is in bits 24-31, and bit 23 inverts it. */
    struct perf_event_attr attr = attr_of("skl::UOPS_ISSUED:ANY:c=3:i:k:pp");
    assert_int_equal(attr.config & 0xff80ffff, 0x0380010e);
    assert_true(attr.exclude_user && !attr.exclude_kernel && attr.precise_ip == 2);
    assert_int_equal(attr_of("skl::mem_load_retired.l1_miss").config & 0xffff, 0x08d1);
    assert_int_equal(
        attr_of("amd64_fam17h_zen2::RETIRED_SSE_AVX_FLOPS:ADD_SUB_FLOPS:MULT_FLOPS").config & 0xffff, 0x0303);
    assert_int_equal(attr_of("amd64_fam17h_zen2::RETIRED_INSTRUCTIONS").config & 0xffff, 0x00c0);
    assert_int_equal(attr_of("skl::INST_RETIRED:ANY_P/period=77/").sample_period, 77);
}

static void cache_events_have_perfs_spellings(UNUSED_STATE)
{
    const struct {
        const char *name;
        uint64_t config;
    } cases[] = {{"L1-dcache-loads", 0},          {"L1-dcache-load-misses", 0x10000},
                 {"l1d-miss", 0x10000},           {"LLC-store-misses", 0x10102},
                 {"dTLB-prefetches", 0x203},      {"branch-load-misses", 0x10005},
                 {"iTLB-load-misses:u", 0x10004}, {"node-stores", 0x106}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(attr_of(cases[i].name).type, PERF_TYPE_HW_CACHE);
        assert_int_equal((uint32_t)attr_of(cases[i].name).config, cases[i].config);
    }
    assert_int_equal(attr_of("branch-misses").type, PERF_TYPE_HARDWARE);
}

static void other_modifiers_are_taken(UNUSED_STATE)
{
    assert_int_equal(attr_of("cycles:pp").precise_ip, 2);
    assert_true(attr_of("cycles:upp").exclude_kernel && attr_of("cycles:u:p").precise_ip == 1);
    assert_true(attr_of("cycles:h").exclude_user && attr_of("cycles:h").exclude_kernel);
    assert_true(attr_of("cycles:D").pinned && attr_of("cycles:H").exclude_guest);
    assert_true(attr_of("cycles/freq=50/u").freq && attr_of("cycles/freq=50/u").exclude_kernel);
    assert_refused("cycles:pppp", (struct choice_request){0}, ":ppp");
    assert_refused("cycles:z", (struct choice_request){0}, "no modifier z");
    assert_refused("cycles/umask=1/", (struct choice_request){0}, "not 'umask'");
}

static void a_list_has_a_limit(UNUSED_STATE)
{
    char list[3 * EVENTS_MAX + 2] = "{";
    for (size_t i = 0; i < EVENTS_MAX; i++)
        memcpy(list + 1 + 3 * i, i + 1 < EVENTS_MAX ? "cs," : "cs}", sizeof "cs,");
    CLEANUP(events_free) event_vec events = {0};
    must(events_parse(list, &events));
    assert_string_equal(events.items[EVENTS_MAX - 1].name, "cs#4096");
    AUTO_ERROR struct error *error = events_parse("faults", &events);
    assert_true(error && strstr(error->message, "more than 4096 events"));
}

static void breakpoints_are_encoded(UNUSED_STATE)
{
    struct perf_event_attr attr = attr_of("mem:0x1008");
    assert_true(attr.bp_addr == 0x1008 && attr.bp_len == 4 && attr.bp_type == HW_BREAKPOINT_RW);
    attr = attr_of("mem:0x1008/8:w:u");
    assert_true(attr.bp_len == 8 && attr.bp_type == HW_BREAKPOINT_W && attr.exclude_kernel);
    assert_refused("mem:0x1000+0xfffffffffffffff8", (struct choice_request){0}, "not an address");
    assert_int_equal(attr_of("mem:4097:x").bp_len, sizeof(long));
    assert_int_equal(attr_of("mem:0x1000/2:w/period=9/").sample_period, 9);
    CLEANUP(events_free) event_vec events = {0};
    must(events_parse("mem:ns::x,mem:u,mem:ns::k:w,mem:table+8@libz/4:rw:u", &events));
    const char *variables[] = {"ns::x", "u", "ns::k", "table+8@libz/4"};
    for (size_t i = 0; i < COUNT_OF(variables); i++)
        assert_string_equal(events.items[i].variable, variables[i]);
    assert_refused("mem:0x1001", (struct choice_request){0}, "not a multiple");
    assert_refused("mem:0x1000/3", (struct choice_request){0}, "1, 2, 4 or 8");
    assert_refused("mem:0x1000:r", (struct choice_request){0}, "reads alone");
    assert_refused("mem:0xzz", (struct choice_request){0}, "not an address");
    assert_refused("mem:", (struct choice_request){0}, "write mem:ADDRESS");
}

static void groups_share_a_number_and_their_modifiers(UNUSED_STATE)
{
    CLEANUP(events_free) event_vec events = {0};
    must(events_parse("cs,{cycles,instructions:p}:uD, {cycles/period=5,name=c/ ,cs},faults,cs", &events));
    const char *names[] = {"cs", "cycles:uD", "instructions:puD", "c", "cs#2", "faults"};
    assert_int_equal(events.count, COUNT_OF(names));
    for (size_t i = 0; i < COUNT_OF(names); i++)
        assert_string_equal(events.items[i].name, names[i]);
    assert_true(events_group_size(&events, 0) == 1 && events_group_size(&events, 1) == 2 &&
                events_group_size(&events, 3) == 2 && events_group_size(&events, 5) == 1);
    assert_true(events.items[2].attr.exclude_kernel && events.items[2].attr.precise_ip == 1);
    assert_true(events.items[1].attr.pinned && !events.items[2].attr.pinned);
    const char *broken[] = {"{cs", "cs}", "{}", "{cs,{faults}}", "{cs,}", "{cs}{cs}", ""};
    for (size_t i = 0; i < COUNT_OF(broken); i++)
        assert_refused(broken[i], (struct choice_request){0}, "the event list");
}

static void only_some_events_have_a_data_address(UNUSED_STATE)
{
    CLEANUP(events_free) event_vec events = {0};
    must(events_parse("faults,mem:x:w,skl::MEM_INST_RETIRED:ALL_LOADS:pp,cpu-clock,mem:f:x,cycles:pp,r81d0",
                      &events));
    for (size_t i = 0; i < events.count; i++)
        assert_int_equal(event_has_data_address(&events.items[i]), i < 3);
}

static void any_text_is_parsed_or_refused(UNUSED_STATE)
{
    const char *pieces[] = {"mem:",   "cs", "r1",        "0x10", ":", "/",    "+",      "@",
                            "=",      "u",  "w",         "p",    "8", "name", "period", "software",
                            "config", ",",  "L1-dcache", "-",    "'", " "};
    uint64_t seed = 1;
    size_t accepted = 0;
    for (unsigned round = 0; round < 1500; round++) {
        char text[128] = "";
        for (size_t i = 0, used = 0; i <= round % 7; i++) {
            seed = seed * 6364136223846793005U + 1442695040888963407U;
            used += (size_t)snprintf(text + used, sizeof text - used, "%s",
                                     pieces[(seed >> 33) % COUNT_OF(pieces)]);
        }
        CLEANUP(event_free) struct event event = {0};
        AUTO_ERROR struct error *error = event_parse(text, "", &event);
        assert_true(!error == (event.name != NULL));
        accepted += !error;
    }
    assert_in_range(accepted, 10, 1000);
}

static void a_near_spelling_is_offered(UNUSED_STATE)
{
    assert_refused("page-fault", (struct choice_request){0}, "did you mean page-faults?");
    assert_refused("instrutcions:u", (struct choice_request){0}, "did you mean instructions?");
}

static void each_event_has_its_own_rate(UNUSED_STATE)
{
    needs_perf();
    AUTO_CHOICE struct choice choice = {0};
    must(choose("cpu-clock/freq=100/,faults/period=7/,minor-faults,major-faults/freq=5/",
                (struct choice_request){.period = 3}, &choice));
    const uint64_t rates[] = {10 * NS_PER_MS, 7, 3, 5};
    for (size_t i = 0; i < COUNT_OF(rates); i++) {
        assert_int_equal(choice.events.items[i].attr.sample_period, rates[i]);
        assert_int_equal(choice.events.items[i].attr.freq, i == 3);
    }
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
        cmocka_unit_test(vendor_modifiers_mix_with_perfs),
        cmocka_unit_test(cache_events_have_perfs_spellings),
        cmocka_unit_test(other_modifiers_are_taken),
        cmocka_unit_test(a_list_has_a_limit),
        cmocka_unit_test(breakpoints_are_encoded),
        cmocka_unit_test(groups_share_a_number_and_their_modifiers),
        cmocka_unit_test(only_some_events_have_a_data_address),
        cmocka_unit_test(any_text_is_parsed_or_refused),
        cmocka_unit_test(a_near_spelling_is_offered),
        cmocka_unit_test(each_event_has_its_own_rate),
        cmocka_unit_test(a_bad_name_is_refused_with_some_that_work),
        cmocka_unit_test(the_default_is_cycles_or_else_a_clock_with_a_notice),
        cmocka_unit_test(a_time_base_is_added_and_keeps_its_own_rate),
        cmocka_unit_test(a_named_clock_is_the_time_base),
        cmocka_unit_test(what_would_give_wrong_numbers_is_refused),
        cmocka_unit_test(the_timer_only_stands_in_for_a_clock),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
