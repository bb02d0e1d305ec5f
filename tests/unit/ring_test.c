#include "pmu/record.h"
#include "pmu/ring.h"
#include "tests/unit/unit.h"

#include <sys/sysmacros.h>

#define RING_BYTES 256

struct fake_ring {
    struct perf_event_mmap_page control;
    uint64_t data[RING_BYTES / 8];
    struct ring ring;
};

struct raw_sample {
    struct perf_event_header header;
    uint64_t id, ip;
    uint32_t pid, tid;
    uint64_t time, cpu, period;
};

typedef VEC(struct record) record_vec;

static const struct perf_event_attr with_period = {.sample_type = RECORD_SAMPLE_TYPE | PERF_SAMPLE_PERIOD};

static struct fake_ring *fake_ring_at(uint64_t position)
{
    struct fake_ring *fake = NEW(struct fake_ring);
    fake->control.data_head = fake->control.data_tail = position;
    fake->ring = (struct ring){.control = &fake->control, .data = (uint8_t *)fake->data, .size = RING_BYTES};
    return fake;
}

static void put(struct fake_ring *fake, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        ((uint8_t *)fake->data)[fake->control.data_head++ % RING_BYTES] = ((const uint8_t *)bytes)[i];
}

static struct raw_sample sample_number(uint32_t number)
{
    return (struct raw_sample){
        .header = {PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, sizeof(struct raw_sample)},
        .id = 7,
        .ip = 0x1000 + number,
        .pid = 10,
        .tid = 11,
        .time = number,
        .cpu = 3,
        .period = 500 + number};
}

static void collect(void *context, const struct perf_event_header *raw)
{
    struct record record;
    assert_true(record_decode(raw, &with_period, &record));
    VEC_PUSH((record_vec *)context, record);
}

static void records_come_out_whole_wherever_the_ring_wraps(UNUSED_STATE)
{
    AUTO_FREE struct fake_ring *fake = fake_ring_at(UINT64_MAX - 1023);
    AUTO_VEC record_vec records = {0};
    for (uint32_t i = 0; i < 300; i++) {
        struct raw_sample sample = sample_number(i);
        put(fake, &sample, sizeof sample);
        if (i % 3 == 2)
            ring_drain(&fake->ring, collect, &records);
    }
    assert_int_equal(records.count, 300);
    assert_int_equal(fake->control.data_tail, fake->control.data_head);
    for (size_t i = 0; i < records.count; i++) {
        const struct record *record = &records.items[i];
        assert_int_equal(record->sample.ip.value, 0x1000 + i);
        assert_int_equal(record->sample.period, 500 + i);
        assert_int_equal(record->time_ns, i);
        assert_true(record->pid == 10 && record->tid == 11 && record->cpu == 3 && !record->sample.in_kernel);
    }
}

static void a_damaged_header_does_not_stall_the_ring(UNUSED_STATE)
{
    const uint16_t sizes[] = {0, 12, 4096};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        AUTO_FREE struct fake_ring *fake = fake_ring_at(0);
        AUTO_VEC record_vec records = {0};
        struct raw_sample sample = sample_number(1), damaged = sample;
        damaged.header.size = sizes[i];
        put(fake, &damaged, sizeof damaged);
        ring_drain(&fake->ring, collect, &records);
        put(fake, &sample, sizeof sample);
        ring_drain(&fake->ring, collect, &records);
        assert_int_equal(records.count, 1);
    }
}

static void a_fixed_period_comes_from_the_event(UNUSED_STATE)
{
    const struct perf_event_attr fixed = {.sample_type = RECORD_SAMPLE_TYPE, .sample_period = 42};
    struct raw_sample sample = sample_number(1);
    sample.header.size = offsetof(struct raw_sample, period);
    struct record record;
    assert_true(record_decode(&sample.header, &fixed, &record));
    assert_int_equal(record.sample.period, 42);
    assert_int_equal(record_event_id(&sample.header), 7);
    assert_false(record_decode(&sample.header, &with_period, &record));
}

static void a_mapping_is_decoded_only_if_it_is_whole(UNUSED_STATE)
{
    struct {
        struct perf_event_header header;
        uint32_t pid, tid;
        uint64_t start, size, offset;
        uint32_t major, minor;
        uint64_t inode, generation, protection_and_flags;
        char path[8];
        uint64_t pid_and_tid, time, cpu, id;
    } raw = {{PERF_RECORD_MMAP2, 0, sizeof raw},
             1,
             2,
             0x4000,
             0x2000,
             0x1000,
             259,
             300,
             99,
             5,
             0,
             "/bin/sh",
             0,
             77,
             1,
             8};
    struct record record;
    assert_true(record_decode(&raw.header, &with_period, &record));
    assert_true(record.type == RECORD_MAPPING && record.time_ns == 77 && record.mapping.end.value == 0x6000);
    assert_true(file_id_equal(record.mapping.file, (struct file_id){makedev(259, 300), 99}));
    assert_string_equal(record.mapping.path, "/bin/sh");
    assert_int_equal(record_event_id(&raw.header), 8);
    while (--raw.header.size)
        assert_false(record_decode(&raw.header, &with_period, &record));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(records_come_out_whole_wherever_the_ring_wraps),
        cmocka_unit_test(a_damaged_header_does_not_stall_the_ring),
        cmocka_unit_test(a_fixed_period_comes_from_the_event),
        cmocka_unit_test(a_mapping_is_decoded_only_if_it_is_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
