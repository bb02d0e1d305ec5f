#include "base/guess.h"
#include "tests/unit/unit.h"

#include <string.h>

static void assert_advice(const char *typed, const char *expected)
{
    static const char *const names[] = {"top", "stat", "stack", "malloc", "calloc", "sqlite3_prepare_v2", ""};
    AUTO_GUESS struct guess guess = {.typed = typed};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        guess_offer(&guess, names[i], strlen(names[i]));
    AUTO_FREE char *advice = guess_advice(&guess, "none");
    assert_string_equal(advice, expected);
}

static void each_kind_of_mistake_counts_once(UNUSED_STATE)
{
    const char *const typed[] = {"tpo", "otp", "tip", "toop", "TOP"};
    for (size_t i = 0; i < COUNT_OF(typed); i++)
        assert_advice(typed[i], "did you mean top?");
    assert_advice("sac", "none");
    assert_advice("sack", "did you mean stack?");
}

static void the_nearest_wins_and_then_the_first(UNUSED_STATE)
{
    assert_advice("callocc", "did you mean calloc?");
    assert_advice("xalloc", "did you mean malloc?");
}

static void a_long_name_may_have_three_mistakes(UNUSED_STATE)
{
    assert_advice("sqlite3_prepare", "did you mean sqlite3_prepare_v2?");
    assert_advice("sqlite_prepare", "none");
}

static void nothing_is_made_of_odd_input(UNUSED_STATE)
{
    assert_advice(NULL, "none");
    assert_advice("", "none");
    assert_advice("top", "none");
    AUTO_FREE char *typed = text_format("%5000s", "a"), *name = text_format("%5000s", "b");
    AUTO_GUESS struct guess guess = {.typed = typed};
    guess_offer(&guess, name, strlen(name));
    assert_null(guess.name);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_kind_of_mistake_counts_once),
        cmocka_unit_test(the_nearest_wins_and_then_the_first),
        cmocka_unit_test(a_long_name_may_have_three_mistakes),
        cmocka_unit_test(nothing_is_made_of_odd_input),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
