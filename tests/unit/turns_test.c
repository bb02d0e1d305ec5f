/* Events that take turns on the counters, with made-up readings: only a real PMU makes them do so. */
#include "pmu/passes.h"
#include "tests/unit/sampling.h"
#include "tracer/front/metering.h"
#include "tracer/stat/totals.h"

#define RUN_NS 1200
#define MAX_EVENTS 16

static struct tally joined(const struct tally *parts, size_t count, size_t with_event)
{
    struct split_tally split = {0};
    for (size_t i = 0; i < count; i++)
        split_tally_add(&split, parts[i], i < with_event);
    return split_tally_total(&split);
}

static void time_on_another_cpu_is_no_turn_missed(UNUSED_STATE)
{
    const struct tally whole[] = {{30, 1002, 300}, {70, 1000, 701}};
    assert_true(joined(whole, 2, 2).raw == 100 && !tally_is_scaled(joined(whole, 2, 2)));
    assert_true(joined(whole, 2, 1).raw == 30 && !tally_is_scaled(joined(whole, 2, 1)));
    const struct tally halved[] = {{30, 1000, 150}, {70, 1000, 350}};
    assert_true(tally_factor(joined(halved, 2, 2)) == 2);
    const struct tally halved_on_one_kind[] = {{30, 1000, 150}, {0, 1000, 700}};
    assert_true(tally_factor(joined(halved_on_one_kind, 2, 1)) == 2);
}

static void totals_are_scaled_and_averaged(UNUSED_STATE)
{
    CLEANUP(totals_free) total_vec totals = {0};
    const struct event event = {.name = "energy", .scale = 0.5};
    totals_add_event(&totals, &event, (struct tally){100, 1000, 250});
    totals_add_event(&totals, &event, (struct tally){0, 1000, 0});
    totals_add_event(&totals, &event, (struct tally){200, 1000, 1000});
    const struct total *total = &totals.items[0];
    assert_true(total->runs == 3 && total->runs_with_value == 2);
    assert_true(total->mean == 150 && total->squares == 5000);
}

static void periods_make_up_for_missed_turns(UNUSED_STATE)
{
    struct choice choice = {0};
    VEC_PUSH(&choice.events, (struct event){.is_time_base = true});
    CLEANUP(metering_free) struct metering metering = {.choice = &choice};
    uint64_t sum = 0;
    for (unsigned i = 0; i < 1000; i++) {
        struct record_sample sample = {.period = 1};
        metering_scale(&metering, (struct tally){1, 500, 400}, &sample);
        sum += sample.period;
    }
    assert_int_equal(sum, 1250);
    assert_true(metering_time_factor(&metering) == 1.25);
    choice_free(&choice);
}

/* A PMU that shares its counters out evenly. Returns how many passes it took. */
static unsigned run_passes(const char *list, unsigned counters, bool *was_scaled)
{
    CLEANUP(events_free) event_vec events = {0};
    must(events_parse(list, &events));
    CLEANUP(passes_free) struct passes passes = passes_begin(&events, true);
    unsigned count = 0, accepted[MAX_EVENTS] = {0};
    do {
        passes_pick(&passes);
        unsigned wanted = 0;
        VEC_EACH (event, &passes.picked)
            wanted += event_takes_counter(event);
        struct tally tallies[MAX_EVENTS];
        for (size_t i = 0; i < passes.picked.count; i++) {
            bool waits = event_takes_counter(&passes.picked.items[i]) && wanted > counters;
            tallies[i] = (struct tally){1, RUN_NS, waits ? RUN_NS * counters / wanted : RUN_NS};
        }
        passes_judge(&passes, tallies);
        for (size_t i = 0; i < passes.picked.count; i++) {
            accepted[passes.origins.items[i]] += passes_accepted(&passes, i);
            *was_scaled |= passes_accepted(&passes, i) && tally_is_scaled(tallies[i]);
        }
        assert_in_range(++count, 1, 2 * MAX_EVENTS);
    } while (!passes_all_done(&passes));
    for (size_t i = 0; i < events.count; i++)
        assert_int_equal(accepted[i], 1);
    return count;
}

static void passes_go_on_until_nothing_is_scaled(UNUSED_STATE)
{
    bool was_scaled = false;
    assert_int_equal(run_passes("r1,r2,r3,r4,faults", 4, &was_scaled), 1);
    assert_int_equal(run_passes("r1,r2,r3,r4,r5,r6,r7,r8,r9,faults", 4, &was_scaled), 1 + 3);
    assert_int_equal(run_passes("{r1,r2,r3},{r4,r5},{r6,faults}", 4, &was_scaled), 1 + 1 + 3);
    assert_false(was_scaled);
}

static void passes_end_when_others_hold_the_counters(UNUSED_STATE)
{
    bool was_scaled = false;
    assert_int_equal(run_passes("r1,r2,r3", 0, &was_scaled), 1 + 3);
    assert_true(was_scaled);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(time_on_another_cpu_is_no_turn_missed),
        cmocka_unit_test(totals_are_scaled_and_averaged),
        cmocka_unit_test(periods_make_up_for_missed_turns),
        cmocka_unit_test(passes_go_on_until_nothing_is_scaled),
        cmocka_unit_test(passes_end_when_others_hold_the_counters),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
