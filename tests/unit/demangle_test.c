#include "base/vec.h"
#include "image/demangle.h"
#include "image/name.h"
#include "tests/unit/unit.h"

static void assert_demangles(const char *symbol, const char *expected)
{
    AUTO_FREE char *name = demangle(symbol);
    assert_string_equal(name, expected);
    assert_true(demangle_may_change(symbol) || strcmp(symbol, expected) == 0);
}

static void c_and_go_names_stay_as_they_are(UNUSED_STATE)
{
    const char *const names[] = {"",   "f",  "i",     "Ss",       "main",     "main.(*T).M", "f.isra.0",
                                 "_Z", "_R", "_Read", "_RC0",     "__a_MOD_", "__A_MOD_b",   "_MOD_a",
                                 "__", "_",  "_ZN",   "_ZN3a17h", "_Zero",    "__aB_MOD_c"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        assert_demangles(names[i], names[i]);
}

static void cxx_suffixes_stay_readable(UNUSED_STATE)
{
    assert_demangles("_ZN1a1fEi.isra.0", "a::f(int) [clone .isra.0]");
    assert_demangles("_ZN1a1fEi.Odd", "a::f(int) [clone .Odd]");
    assert_demangles("_ZN1a1fEi@@V1.0", "a::f(int)@@V1.0");
}

static void legacy_rust_loses_its_hash_and_escapes(UNUSED_STATE)
{
    assert_demangles("_ZN1a1f17h0123456789abcdefE.llvm.12345", "a::f");
    assert_demangles("_ZN1a1f17h0123456789abcdefE.7", "a::f.7");
    assert_demangles("_ZN36_$LT$$RF$a..T$u20$as$u20$b..Show$GT$6g$uf6$17h0123456789abcdefE",
                     "<&a::T as b::Show>::gö");
    assert_demangles("_ZN1a17h0123456789abcdefEv", "a::h0123456789abcdef()");
}

static void fortran_procedures_show_their_module(UNUSED_STATE)
{
    assert_demangles("__heat_flow_MOD_step", "heat_flow::step");
    assert_demangles("__m_MOD___copy_m_Cell", "m::__copy_m_Cell");
}

static void endless_rust_names_are_refused(UNUSED_STATE)
{
    assert_demangles("_RNvB_1a", "_RNvB_1a");
    AUTO_FREE char *deep = text_format("_RIC1a%0100000duE", 0);
    memset(deep + 6, 'S', 100000);
    assert_demangles(deep, deep);
    /* Each tuple holds the one before it twice. */
    const char *doubling =
        "_RIC1aTuuETB3_B3_ETB7_B7_ETBf_Bf_ETBn_Bn_ETBv_Bv_ETBD_BD_ETBL_BL_ETBT_BT_ETB11_B11_E"
        "TB19_B19_ETB1j_B1j_ETB1t_B1t_ETB1D_B1D_ETB1N_B1N_ETB1X_B1X_ETB27_B27_EE";
    assert_demangles("_RIC1aTuuETB3_B3_EE", "a::<((), ()), (((), ()), ((), ()))>");
    assert_demangles(doubling, doubling);
}

static void damaged_symbols_still_give_a_name(UNUSED_STATE)
{
    const char *const symbols[] = {
        "_RINvNtC3std3mem4swapFG_UKCRL0_hEuDNtB2_4Showp4ItemlEL_Aej4_Kc61_TeEEC1b.llvm.1",
        "_RNCNvMs_Cs1_1aINtB4_1TmEu8gdel_5qa0B4_",
        "_ZN36_$LT$$RF$a..T$u20$as$u20$b..Show$GT$6g$uf6$17h0123456789abcdefE",
        "_ZNK1aIiElsIcEEPFviET_.isra.0",
    };
    unsigned short seed[3] = {4, 5, 6};
    for (size_t round = 0; round < 100000; round++) {
        const char *whole = symbols[round % COUNT_OF(symbols)];
        AUTO_FREE char *symbol = text_copy(whole);
        for (size_t edit = 0; edit <= round % 3; edit++)
            symbol[2 + (size_t)nrand48(seed) % (strlen(whole) - 2)] =
                whole[(size_t)nrand48(seed) % (strlen(whole) + 1)];
        AUTO_FREE char *name = demangle(symbol);
        AUTO_FREE char *shorter = text_copy(name);
        name_without(name, (unsigned)nrand48(seed), shorter);
        assert_true(*name && strlen(shorter) <= strlen(name));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(c_and_go_names_stay_as_they_are),
        cmocka_unit_test(cxx_suffixes_stay_readable),
        cmocka_unit_test(legacy_rust_loses_its_hash_and_escapes),
        cmocka_unit_test(fortran_procedures_show_their_module),
        cmocka_unit_test(endless_rust_names_are_refused),
        cmocka_unit_test(damaged_symbols_still_give_a_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
