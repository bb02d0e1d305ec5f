#include "base/ranges.h"
#include "tests/unit/unit.h"

#define ADDRESSES 64

/* A random tidy set, and the same as a bit for each address. */
static uint64_t make_set(unsigned *seed, range_vec *ranges)
{
    uint64_t bits = 0;
    for (int count = rand_r(seed) % 10; count--;) {
        uint64_t start = (uint64_t)rand_r(seed) % (ADDRESSES - 8), size = (uint64_t)rand_r(seed) % 9;
        ranges_add(ranges, start, start + size);
        bits |= ((UINT64_C(1) << size) - 1) << start;
    }
    ranges_tidy(ranges);
    return bits;
}

static void assert_set(const range_vec *ranges, uint64_t bits)
{
    for (size_t i = 1; i < ranges->count; i++)
        assert_true(ranges->items[i - 1].end < ranges->items[i].start);
    for (uint64_t address = 0; address < ADDRESSES; address++)
        assert_int_equal(ranges_overlap(ranges, address, address + 1), bits >> address & 1);
}

static void sets_agree_with_bits(UNUSED_STATE)
{
    for (unsigned seed = 1, round = 0; round < 1000; round++) {
        AUTO_VEC range_vec ranges = {0};
        AUTO_VEC range_vec holes = {0};
        uint64_t bits = make_set(&seed, &ranges), hole_bits = make_set(&seed, &holes);
        assert_set(&ranges, bits);
        ranges_subtract(&ranges, &holes);
        assert_set(&ranges, bits & ~hole_bits);
    }
}

static void the_largest_are_kept_in_order(UNUSED_STATE)
{
    AUTO_VEC range_vec ranges = {0};
    ranges_add(&ranges, 0, 2);
    ranges_add(&ranges, 4, 5);
    ranges_add(&ranges, 8, 12);
    ranges_keep_largest(&ranges, 2);
    assert_set(&ranges, 0xf03);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sets_agree_with_bits),
        cmocka_unit_test(the_largest_are_kept_in_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
