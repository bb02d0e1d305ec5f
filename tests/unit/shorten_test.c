#include "report/text/shorten.h"
#include "report/text/text.h"
#include "report/text/units.h"
#include "tests/unit/unit.h"

#include <string.h>

static const char method[] = "std::map<int, std::less<int> >::insert(std::pair<int, long> const&)";

static void assert_shortens(const char *name, size_t width, const char *expected)
{
    AUTO_FREE char *text = shorten_name(name, width);
    assert_string_equal(text, expected);
}

static void names_lose_their_least_telling_parts_first(UNUSED_STATE)
{
    assert_shortens(method, 80, method);
    assert_shortens(method, 40, "std::map<int, std::less<…> >::insert(…)");
    assert_shortens(method, 30, "std::map<…>::insert(…)");
    assert_shortens(method, 12, "…insert(…)");
    assert_shortens("Stream::operator<<(unsigned long)", 25, "Stream::operator<<(…)");
    assert_shortens("Task::operator()(unsigned long)", 25, "Task::operator()(…)");
    assert_shortens("<Vec<T, Global> as Drop>::drop", 25, "<Vec<…> as Drop>::drop");
    assert_shortens("libcrypto.so.3+0x1a2b30", 16, "libcr…3+0x1a2b30");
}

static void any_bytes_come_out_harmless_and_within_the_width(UNUSED_STATE)
{
    static const char *const pieces[] = {"<", ">",  "(",       ")",    "::",   "operator",
                                         "a", "関", "e\u0301", "\033", "\xe2", "\n"};
    uint32_t random = 1;
    for (int round = 0; round < 5000; round++) {
        char name[256] = "", *end = name;
        for (int i = 0; i < round % 25; i++) {
            random = random * 1664525 + 1013904223;
            end = stpcpy(end, pieces[(random >> 16) % COUNT_OF(pieces)]);
        }
        size_t width = 1 + (random >> 8) % 30;
        AUTO_FREE char *harmless = text_harmless(name);
        AUTO_FREE char *text = shorten_name(harmless, width);
        AUTO_FREE char *again = text_harmless(text);
        assert_in_range(text_width(text), 0, width);
        assert_string_equal(again, text);
        assert_null(strpbrk(text, "\033\n"));
    }
}

static void figures_keep_three_digits_across_units(UNUSED_STATE)
{
    assert_string_equal(units_duration(0.01234).text, "0.0123 ns");
    assert_string_equal(units_duration(99.96).text, "100 ns");
    assert_string_equal(units_duration(999.6).text, "1.00 µs");
    assert_string_equal(units_duration(7200e9).text, "7200 s");
    assert_string_equal(units_roughly(10.04e6, units_duration).text, "10 ms");
    assert_string_equal(units_roughly(304, units_amount).text, "300");
    assert_string_equal(units_amount(12345).text, "12.3k");
    assert_string_equal(units_count(INT64_MIN).text, "-9,223,372,036,854,775,808");
    assert_string_equal(units_share(1e-6).text, "<0.1%");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_lose_their_least_telling_parts_first),
        cmocka_unit_test(any_bytes_come_out_harmless_and_within_the_width),
        cmocka_unit_test(figures_keep_three_digits_across_units),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
