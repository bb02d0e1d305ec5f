#include "base/cursor.h"
#include "tests/unit/unit.h"

static void numbers_are_little_endian(UNUSED_STATE)
{
    struct cursor cursor = cursor_over("\1\2\3\4\5\6\7\10\11\12\13\14\15\16\17", 15);
    assert_int_equal(cursor_u8(&cursor), 0x01);
    assert_int_equal(cursor_u16(&cursor), 0x0302);
    assert_int_equal(cursor_u32(&cursor), 0x07060504);
    assert_int_equal(cursor_u64(&cursor), 0x0f0e0d0c0b0a0908);
    assert_false(cursor.failed);
}

static void a_read_past_the_end_gives_zero_and_sticks(UNUSED_STATE)
{
    struct cursor cursor = cursor_over("abc", 3);
    assert_int_equal(cursor_u32(&cursor), 0);
    cursor_seek(&cursor, 0);
    assert_int_equal(cursor_u8(&cursor), 0);
    assert_true(cursor.failed);
}

static void a_split_is_bounded_by_itself_and_by_its_parent(UNUSED_STATE)
{
    struct cursor cursor = cursor_over("abc", 3), part = cursor_split(&cursor, 1);
    assert_int_equal(cursor_u16(&part), 0);
    assert_int_equal(cursor_u8(&cursor), 'b');
    assert_true(cursor_split(&cursor, UINT64_MAX).failed);
}

static void leb128_has_a_sign_and_an_end(UNUSED_STATE)
{
    struct cursor cursor = cursor_over("\xe5\x8e\x26\xc0\xbb\x78\xff", 7);
    assert_int_equal(cursor_uleb(&cursor), 624485);
    assert_true(cursor_sleb(&cursor) == -123456);
    assert_int_equal(cursor_uleb(&cursor), 0);
    assert_true(cursor.failed);
}

static void a_string_must_end_inside(UNUSED_STATE)
{
    struct cursor cursor = cursor_over("ab\0cd", 5);
    assert_string_equal(cursor_string(&cursor), "ab");
    assert_string_equal(cursor_string(&cursor), "");
    assert_true(cursor.failed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_are_little_endian),
        cmocka_unit_test(a_read_past_the_end_gives_zero_and_sticks),
        cmocka_unit_test(a_split_is_bounded_by_itself_and_by_its_parent),
        cmocka_unit_test(leb128_has_a_sign_and_an_end),
        cmocka_unit_test(a_string_must_end_inside),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
