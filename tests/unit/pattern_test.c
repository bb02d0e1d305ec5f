#include "image/pattern.h"
#include "tests/unit/unit.h"

#include <fcntl.h>

#define PARSED(name, text)                     \
    CLEANUP(pattern_free) struct pattern name; \
    assert_null(pattern_parse(text, &(name)))

static bool picks(const char *text, const char *name)
{
    PARSED(pattern, text);
    return pattern_matches_name(&pattern, name);
}

static bool picks_module(const char *text, const char *path)
{
    PARSED(pattern, text);
    return pattern_matches_module(&pattern, path);
}

static void globs_match_whole_names(UNUSED_STATE)
{
    assert_true(picks("str*", "strlen"));
    assert_true(picks("*alloc", "malloc"));
    assert_true(picks("[cm]alloc", "malloc"));
    assert_true(picks("f[[:digit:]]?", "f1x"));
    assert_true(picks("@libc", "anything"));
    assert_false(picks("[!m]alloc", "malloc"));
    assert_false(picks("alloc", "malloc"));
    assert_false(picks("a\\*", "ab"));
    assert_false(picks("0x1-0x2", "f"));
}

static void every_part_of_a_cxx_name_but_its_scope_may_be_left_out(UNUSED_STATE)
{
    const char *symbol = "_ZNK4shop4CartIiE5totalIcEElT_.isra.0";
    const char *const spellings[] = {symbol,
                                     "_ZNK4shop*",
                                     "long shop::Cart<int>::total<char>(char) const [clone .isra.0]",
                                     "long shop::Cart<int>::total<char>(char) const",
                                     "shop::Cart<int>::total<char>(char) const",
                                     "shop::Cart<int>::total<char>(char)",
                                     "shop::Cart<int>::total<char>",
                                     "shop::Cart<int>::total",
                                     "shop::Cart::total(char)",
                                     "shop::Cart::total",
                                     "shop::*",
                                     "*::total"};
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        if (!picks(spellings[i], symbol))
            fail_msg("%s", spellings[i]);
    assert_false(picks("total", symbol));
    assert_false(picks("shop::Cart::total(int)", symbol));
    assert_false(picks("shop::Cart<long>::total", symbol));
    assert_true(picks("f", "(anonymous namespace)::f[abi:cxx11](int)"));
    assert_true(picks("std::allocator::allocator", "_ZNSaIcEC1Ev"));
}

static void a_return_type_is_no_scope(UNUSED_STATE)
{
    assert_false(picks("shop::*", "shop::Cart make<int>(int)"));
    assert_true(picks("make", "std::pair<int, long> const* make<int>(int)"));
    assert_true(picks("make", "decltype ({parm#1}.x) make<P>(P)"));
}

static void operators_match_as_typed(UNUSED_STATE)
{
    assert_true(picks("V::operator*", "V::operator*(V const&) const"));
    assert_false(picks("V::operator*", "V::operator+(V const&) const"));
    assert_true(picks("V::operator?*", "V::operator+(V const&) const"));
    assert_true(picks("*::operator[]", "V<int>::operator[](int)"));
    assert_true(picks("V::operator()", "V::operator()(int)"));
    assert_true(picks("operator<<", "Out& operator<< <int>(Out&, int)"));
    assert_false(picks("operator<", "Out& operator<< <int>(Out&, int)"));
    assert_true(picks("operator new[]", "_Znam"));
    assert_false(picks("operator new", "_Znam"));
}

static void a_pointer_is_no_wildcard(UNUSED_STATE)
{
    assert_true(picks("f(char*)", "f(char*)"));
    assert_false(picks("f(char*)", "f(char const*)"));
    assert_true(picks("f(*)", "f(char const*)"));
    assert_true(picks("main.(*T).*", "main.(*T).M"));
    assert_false(picks("main.(*T).M", "main.(*BigT).M"));
}

static void go_and_rust_generics_match_with_or_without_arguments(UNUSED_STATE)
{
    assert_true(picks("main.Max[go.shape.int]", "main.Max[go.shape.int]"));
    assert_false(picks("main.Max[go.shape.int]", "main.Maxi"));
    assert_true(picks("main.(*List).Add", "main.(*List[go.shape.int]).Add"));
    assert_true(picks("a::max", "a::max::<fn(u8) -> u8>"));
    assert_true(picks("a::List::add", "<a::List<u8>>::add"));
    assert_true(picks("<[T] as *>::fmt", "<[T] as core::fmt::Debug>::fmt"));
}

static void a_name_picks_its_clones_and_no_go_function(UNUSED_STATE)
{
    assert_true(picks("f", "f.constprop.0.isra.0"));
    assert_true(picks("f.part.0", "f.part.0"));
    assert_false(picks("f.part.0", "f"));
    assert_false(picks("main", "main.part.func1"));
}

static void an_at_sign_may_be_in_a_name_or_a_path(UNUSED_STATE)
{
    assert_true(picks("f@V1", "f@V1"));
    assert_true(picks("f\\@V*", "f@V1"));
    assert_true(picks("f@V1@libx", "f@V1") && picks_module("f@V1@libx", "/lib/libx.so"));
    assert_true(picks_module("f@/app/@scope/x.node", "/app/@scope/x.node"));
}

static void a_module_has_several_names(UNUSED_STATE)
{
    const char *const spellings[] = {"f",      "@libc",           "@libc.so",     "@libc.so.6",
                                     "@lib?*", "@/lib/libc.so.6", "@./libc.so.6", "@/lib/*"};
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        assert_true(picks_module(spellings[i], "/lib/libc.so.6"));
    assert_true(picks_module("@ld", "/lib/ld-linux-x86-64.so.2"));
    assert_true(picks_module("@[vdso]", "[vdso]"));
    assert_false(picks_module("@libc", "/lib/libcrypto.so.3"));
    assert_false(picks_module("@*ssl*", "/opt/openssl/libz.so"));
    assert_false(picks_module("@/libc.so.6", "/lib/libc.so.6"));
}

static void malformed_patterns_say_what_to_write(UNUSED_STATE)
{
    const char *const cases[][2] = {
        {"", "is empty"},
        {" ", "is empty"},
        {"@", "no module"},
        {"f@", "no module"},
        {"0x10", "not an address range"},
        {"0x10-", "not an address range"},
        {"0x10-20@m", "not an address range"},
        {"4096-8192", "not an address range"},
        {"0x1-0x2g", "not an address range"},
        {"0x1-0x10000000000000000", "not an address range"},
        {"0x20-0x10", "above its start"},
        {"0x10-0x10", "above its start"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct pattern pattern;
        AUTO_ERROR struct error *error = pattern_parse(cases[i][0], &pattern);
        assert_true(error && strstr(error->message, cases[i][1]));
    }
}

static void a_range_is_of_run_time_addresses_unless_it_has_a_module(UNUSED_STATE)
{
    AUTO_CLOSE int fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    AUTO_IMAGE struct image *image = NULL;
    assert_null(image_open(fd, "/bin/self", NULL, &image));
    const struct image_function *function = image_function_named(image, "pattern_parse");
    unsigned long entry = function->address.value, bias = 1UL << 40;
    AUTO_FREE char *elf_text = text_format("%#lx-%#lx@self", entry, entry + 1);
    AUTO_FREE char *run_text = text_format("%#lx-%#lx", bias + entry - 1, bias + entry);
    PARSED(elf, elf_text);
    PARSED(run, run_text);
    assert_true(pattern_matches(&elf, image, function, bias));
    assert_true(pattern_matches_image(&elf, image, bias));
    assert_false(pattern_matches(&run, image, function, bias));
    assert_true(pattern_matches(&run, image, function, bias - 1));
    assert_true(pattern_matches_image(&run, image, bias));
    assert_false(pattern_matches_image(&run, image, 0));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(globs_match_whole_names),
        cmocka_unit_test(every_part_of_a_cxx_name_but_its_scope_may_be_left_out),
        cmocka_unit_test(a_return_type_is_no_scope),
        cmocka_unit_test(operators_match_as_typed),
        cmocka_unit_test(a_pointer_is_no_wildcard),
        cmocka_unit_test(go_and_rust_generics_match_with_or_without_arguments),
        cmocka_unit_test(a_name_picks_its_clones_and_no_go_function),
        cmocka_unit_test(an_at_sign_may_be_in_a_name_or_a_path),
        cmocka_unit_test(a_module_has_several_names),
        cmocka_unit_test(malformed_patterns_say_what_to_write),
        cmocka_unit_test(a_range_is_of_run_time_addresses_unless_it_has_a_module),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
