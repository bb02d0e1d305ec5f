#include "base/sort.h"
#include "base/vec.h"
#include "tests/unit/unit.h"

typedef VEC(int) int_vec;

static int int_compare(const void *a, const void *b)
{
    return COMPARE(*(const int *)a, *(const int *)b);
}

static void growing_keeps_the_items(UNUSED_STATE)
{
    AUTO_VEC int_vec numbers = {0};
    for (int i = 0; i < 10000; i++)
        VEC_PUSH(&numbers, i);
    int expected = 0;
    VEC_EACH (number, &numbers)
        assert_int_equal(*number, expected++);
    assert_int_equal(expected, 10000);
}

static void pushing_an_own_item_survives_the_move(UNUSED_STATE)
{
    AUTO_VEC int_vec numbers = {0};
    VEC_PUSH(&numbers, 7);
    for (size_t i = 0; i < 1000; i++)
        VEC_PUSH(&numbers, numbers.items[i]);
    assert_int_equal(numbers.items[1000], 7);
}

static void insert_and_remove_keep_the_order(UNUSED_STATE)
{
    AUTO_VEC int_vec numbers = {0};
    VEC_INSERT(&numbers, 0, 2);
    VEC_INSERT(&numbers, 0, 1);
    VEC_INSERT(&numbers, 2, 4);
    VEC_INSERT(&numbers, 2, 3);
    VEC_REMOVE(&numbers, 1);
    const int expected[] = {1, 3, 4};
    assert_int_equal(numbers.count, COUNT_OF(expected));
    assert_memory_equal(numbers.items, expected, sizeof expected);
}

static void the_partition_point_is_the_first_item_not_before(UNUSED_STATE)
{
    AUTO_VEC int_vec numbers = {0};
    assert_int_equal(VEC_PARTITION_POINT(&numbers, item, *item < 5), 0);
    for (int i = 0; i < 100; i++)
        VEC_PUSH(&numbers, i * 37 % 100 / 2);
    VEC_SORT(&numbers, int_compare);
    for (int wanted = 0; wanted <= 50; wanted++)
        assert_int_equal(VEC_PARTITION_POINT(&numbers, item, *item < wanted), 2 * wanted);
}

static void a_clone_is_independent(UNUSED_STATE)
{
    AUTO_VEC int_vec original = {0};
    AUTO_VEC int_vec clone = {0};
    VEC_PUSH(&original, 1);
    VEC_CLONE(&clone, &original);
    original.items[0] = 9;
    VEC_PUSH(&clone, 2);
    assert_int_equal(clone.items[0], 1);
    assert_int_equal(original.count, 1);
}

struct pair {
    uint64_t key, order;
};

static uint64_t key_of(const void *pair)
{
    return ((const struct pair *)pair)->key;
}

static void sorting_by_key_keeps_the_order_of_equals(UNUSED_STATE)
{
    AUTO_VEC VEC(struct pair) pairs = {0};
    uint64_t random = 7, sum = 0;
    for (uint64_t i = 0; i < 5000; i++) {
        random = random * UINT64_C(6364136223846793005) + 1;
        VEC_PUSH(&pairs, (struct pair){(random >> 56) << (random >> 32) % 57, i});
        sum += i * pairs.items[i].key;
    }
    VEC_SORT_BY(&pairs, key_of, NULL);
    VEC_EACH (pair, &pairs) {
        assert_true(pair == pairs.items || pair[-1].key < pair->key ||
                    (pair[-1].key == pair->key && pair[-1].order < pair->order));
        sum -= pair->order * pair->key;
    }
    assert_int_equal(sum, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(growing_keeps_the_items),
        cmocka_unit_test(pushing_an_own_item_survives_the_move),
        cmocka_unit_test(insert_and_remove_keep_the_order),
        cmocka_unit_test(the_partition_point_is_the_first_item_not_before),
        cmocka_unit_test(a_clone_is_independent),
        cmocka_unit_test(sorting_by_key_keeps_the_order_of_equals),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
