#include "patcher/probe.h"
#include "tests/unit/unit.h"

#define PARSED(name, text)                         \
    CLEANUP(probes_free) user_probe_vec all = {0}; \
    VEC_PUSH(&all, (struct probe){0});             \
    struct probe *name = all.items;                \
    assert_null(probe_parse(text, name))

static void a_name_keeps_its_own_parentheses(UNUSED_STATE)
{
    const struct {
        const char *text, *pattern;
        enum probe_kind kind;
        uint8_t values, tests;
    } cases[] = {
        {"malloc", "malloc", PROBE_ENTRY, 0, 0},
        {"malloc()", "malloc", PROBE_ENTRY, 0, 0},
        {" malloc@libc ( arg0 , arg1 : i32 )if(arg0>1)", "malloc@libc", PROBE_ENTRY, 2, 1},
        {"f(int) if arg0 > 1", "f(int)", PROBE_ENTRY, 0, 1},
        {"f(Cart*)(arg0)", "f(Cart*)", PROBE_ENTRY, 1, 0},
        {"ns::f(thing)", "ns::f(thing)", PROBE_ENTRY, 0, 0},
        {"ns::f() const:return(retval)", "ns::f() const", PROBE_RETURN, 1, 0},
        {"Less::operator()", "Less::operator()", PROBE_ENTRY, 0, 0},
        {"operator new(arg0)", "operator new", PROBE_ENTRY, 1, 0},
        {"(anonymous namespace)::f(arg0)", "(anonymous namespace)::f", PROBE_ENTRY, 1, 0},
        {"main.(*T).iffy(arg1)", "main.(*T).iffy", PROBE_ENTRY, 1, 0},
        {"f[abi:cxx11](arg0)", "f[abi:cxx11]", PROBE_ENTRY, 1, 0},
        {"ns::entry:return", "ns::entry", PROBE_RETURN, 0, 0},
        {"f<int, arg1>(arg0)", "f<int, arg1>", PROBE_ENTRY, 1, 0},
        {"usdt::find_if:return if retval != 0", "usdt::find_if", PROBE_RETURN, 0, 1},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        PARSED(probe, cases[i].text);
        assert_string_equal(probe->pattern.text, cases[i].pattern);
        assert_int_equal(probe->kind, cases[i].kind);
        assert_int_equal(probe->value_count, cases[i].values);
        assert_int_equal(probe->test_count, cases[i].tests);
    }
}

static void the_caret_is_under_the_mistake(UNUSED_STATE)
{
    /* The text, cut at its mistake. */
    const char *const cases[][2] = {
        {"", ""},
        {"", "(arg0)"},
        {"", "0x2-0x1(arg0)"},
        {"f(", ""},
        {"f(arg0", ""},
        {"größe(", "size)"},
        {"f(", "arg6)"},
        {"f(arg0, ", "arg0)"},
        {"f(arg0:", "int)"},
        {"f(", "retval)"},
        {"f:return(", "arg0)"},
        {"f:return if ", "arg0 > 1"},
        {"f(arg0) ", "when arg0 > 1"},
        {"f if arg0 ", "= 1"},
        {"f if arg0 > ", "4k"},
        {"f if arg0 > ", "0x"},
        {"f if arg0 > ", "18446744073709551616"},
        {"f if arg0 > ", "-9223372036854775809"},
        {"f if ", "arg0:u64 > -1"},
        {"f(arg0:u32) if ", "arg0 == -1"},
        {"f if arg0:i8 == -128 or arg0:u8 == 255 or ", "arg0:i32 != 0xffffffff"},
        {"f(", "*arg0)"},
        {"f if ", "1 < 2"},
        {"f if (arg0 > 1", ""},
        {"f if arg0 > 1", ")"},
        {"f if arg0 > 1 and", ""},
        {"f if ((((((((((((((((((((((((((((((((", "(("},
        {"usdt:python", "(arg0)"},
        {"usdt:python:line", ":return"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *text = text_format("%s%s", cases[i][0], cases[i][1]);
        struct probe probe;
        AUTO_ERROR struct error *error = probe_parse(text, &probe);
        int column = 0;
        for (const char *at = cases[i][0]; *at; at++)
            column += (*at & 0xc0) != 0x80;
        AUTO_FREE char *picture = text_format("\n  %s\n  %*s^", text, column, "");
        assert_string_equal(error ? strchr(error->message, '\n') : "", picture);
    }
}

static void the_habits_of_other_tools_get_the_right_form(UNUSED_STATE)
{
    const char *const cases[][2] = {
        {"f arg0", "write 'f(arg0)'"},
        {"ns::f(int)@app  arg1 arg2 if arg1 > 0", "write 'ns::f(int)@app(arg1)'"},
        {"f:arg0", "write 'f(arg0)'"},
        {"f retval", "write 'f:return(retval)'"},
        {"f:return retval", "write 'f:return(retval)'"},
        {"f:entry", "write 'f'"},
        {"f:entry(arg0)", "write 'f(arg0)'"},
        {"f:exit(retval) if retval < 0", "write 'f:return(retval) if retval < 0'"},
        {"f%return", "write 'f:return'"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct probe probe;
        AUTO_ERROR struct error *error = probe_parse(cases[i][0], &probe);
        if (!error || !strstr(error->message, cases[i][1]))
            fail_msg("%s: %s", cases[i][0], error ? error->message : "no error");
    }
}

static void a_very_long_probe_is_refused_in_few_words(UNUSED_STATE)
{
    AUTO_FREE char *longest = text_format("f%0*d", PROBE_BYTES_MAX - 1, 0);
    AUTO_FREE char *longer = text_format("%s0", longest);
    PARSED(probe, longest);
    AUTO_ERROR struct error *error = probe_parse(longer, &(struct probe){0});
    assert_true(error && strstr(error->message, "at most 65536 bytes") && strlen(error->message) < 200);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_name_keeps_its_own_parentheses),
        cmocka_unit_test(the_caret_is_under_the_mistake),
        cmocka_unit_test(the_habits_of_other_tools_get_the_right_form),
        cmocka_unit_test(a_very_long_probe_is_refused_in_few_words),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
