/* No test can make the kernel throttle without changing a setting, so its record is made up. */
#include "tests/unit/recording.h"
#include "tracer/front/gaps.h"

static void throttling_is_read_and_gets_a_note(void **state)
{
    const struct {
        struct perf_event_header header;
        uint64_t time, id, stream, trailer[4];
    } raw = {.header = {PERF_RECORD_THROTTLE, 0, sizeof raw}};
    struct record record;
    assert_true(
        record_decode(&raw.header, &(struct perf_event_attr){.sample_type = RECORD_SAMPLE_TYPE}, &record));
    assert_int_equal(record.type, RECORD_THROTTLE);

    struct recording *recording = *state;
    struct ledger ledger = {0};
    must(writer_begin(recording->store, &(struct session_row){.command = "busy"}, &ledger.writer));
    gaps_note(&ledger, &(struct choice){0}, (struct sampler_totals){.throttles = 3}, false);
    must(writer_finish(ledger.writer, &(struct session_progress){0}, &(struct session_end){0}, NULL));
    writer_free(ledger.writer);
    map_free(&ledger.notes);
    assert_answer(recording, "SELECT count(*) FROM note WHERE text LIKE '%paused sampling 3 times%'", "1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(throttling_is_read_and_gets_a_note, recording_set_up,
                                        recording_tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
