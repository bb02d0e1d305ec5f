#include "tests/unit/unit.h"
#include "tracer/naming/perf_map.h"

#include <sys/mman.h>
#include <unistd.h>

#define AUTO_PERF_MAP CLEANUP(perf_map_free)

static void read_text(struct perf_map *map, const char *text, size_t size)
{
    AUTO_CLOSE int fd = memfd_create("map", MFD_CLOEXEC);
    assert_int_equal(write(fd, text, size), size);
    assert_null(perf_map_read(map, fd));
}

#define READ(map, text) read_text(map, text, sizeof(text) - 1)

static const char *name_at(const struct perf_map *map, uint64_t address)
{
    const struct symbol *symbol = perf_map_find(map, RUN_ADDR(address));
    return symbol ? symbol->name : "";
}

#define FIRST_LINES \
    "1000 100 JS:*old app.js:1\nbad line\nffffffffffffff00 200 wraps\n-1 1 minus\n0x2000 0x10 half"

static void it_is_read_as_it_grows(UNUSED_STATE)
{
    AUTO_PERF_MAP struct perf_map map = {0};
    READ(&map, FIRST_LINES);
    assert_string_equal(name_at(&map, 0x10ff), "JS:*old app.js:1");
    assert_int_equal(map.count, 1);
    READ(&map, FIRST_LINES " written\n1080 10 new\n");
    assert_string_equal(name_at(&map, 0x2000), "half written");
    assert_string_equal(name_at(&map, 0x1080), "new");
    assert_string_equal(name_at(&map, 0x1000), "");
    assert_string_equal(name_at(&map, UINT64_MAX), "");
}

static void one_that_is_written_anew_is_read_anew_even_if_it_is_longer(UNUSED_STATE)
{
    AUTO_PERF_MAP struct perf_map map = {0};
    READ(&map, "1000 10 old\n");
    READ(&map, "1000 10 replaced\n2000 10 more\n");
    assert_string_equal(name_at(&map, 0x1000), "replaced");
}

static void a_nul_in_a_name_hides_no_later_line(UNUSED_STATE)
{
    AUTO_PERF_MAP struct perf_map map = {0};
    READ(&map, "1000 10 RegExp:a\0b\n2000 10 later\n");
    assert_string_equal(name_at(&map, 0x1000), "RegExp:a");
    assert_string_equal(name_at(&map, 0x2000), "later");
}

static void a_long_name_is_cut_and_its_rest_is_no_line(UNUSED_STATE)
{
    AUTO_PERF_MAP struct perf_map map = {0};
    AUTO_FREE char *text =
        text_format("1000 10 x%*s3000 10 rest\n2000 10 later\n", PERF_MAP_LINE_BYTES - 9, "");
    read_text(&map, text, strlen(text));
    assert_int_equal(strlen(name_at(&map, 0x1000)), PERF_MAP_LINE_BYTES - 8);
    assert_string_equal(name_at(&map, 0x2000), "later");
    assert_int_equal(map.count, 2);
}

static void one_that_outgrows_the_limit_names_nothing(UNUSED_STATE)
{
    AUTO_PERF_MAP struct perf_map map = {0};
    READ(&map, "1000 10 stale\n");
    AUTO_CLOSE int fd = memfd_create("map", MFD_CLOEXEC);
    assert_int_equal(ftruncate(fd, PERF_MAP_MAX_BYTES + 1), 0);
    AUTO_ERROR struct error *error = perf_map_read(&map, fd);
    assert_non_null(error);
    assert_string_equal(name_at(&map, 0x1000), "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_is_read_as_it_grows),
        cmocka_unit_test(one_that_is_written_anew_is_read_anew_even_if_it_is_longer),
        cmocka_unit_test(a_nul_in_a_name_hides_no_later_line),
        cmocka_unit_test(a_long_name_is_cut_and_its_rest_is_no_line),
        cmocka_unit_test(one_that_outgrows_the_limit_names_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
