#include "base/map.h"
#include "tests/unit/unit.h"

#include <stdlib.h>

static void an_empty_map_has_nothing(UNUSED_STATE)
{
    struct map map = {0};
    assert_null(map_find(&map, 0));
    assert_null(map_pointer(&map, 1));
    assert_null(map_next(&map, NULL));
    map_remove(&map, 0);
    struct map clone = map_clone(&map);
    assert_int_equal(map_put(&clone, 0)->number, 0);
    assert_int_equal(clone.count, 1);
    map_free(&clone);
}

static void random_changes_agree_with_an_array(UNUSED_STATE)
{
    enum {
        KEYS = 500
    };
    uint64_t model[KEYS] = {0};
    unsigned short seed[3] = {1, 2, 3};
    struct map map = {0};
    for (uint64_t step = 1; step <= 100000; step++) {
        uint64_t key = (uint64_t)nrand48(seed) % KEYS;
        const union map_value *found = map_find(&map, key << 12);
        assert_int_equal(found ? found->number : 0, model[key]);
        model[key] = nrand48(seed) % 2 ? step : 0;
        if (model[key])
            map_put(&map, key << 12)->number = step;
        else
            map_remove(&map, key << 12);
    }
    size_t visited = 0, expected = 0;
    MAP_EACH (entry, &map) {
        assert_int_equal(entry->value.number, model[entry->key >> 12]);
        visited++;
    }
    for (size_t key = 0; key < KEYS; key++)
        expected += model[key] != 0;
    assert_int_equal(visited, expected);
    assert_int_equal(map.count, expected);
    map_free(&map);
}

static void a_clone_is_independent(UNUSED_STATE)
{
    struct map map = {0};
    map_put(&map, UINT64_MAX)->pointer = &map;
    struct map clone = map_clone(&map);
    map_free(&map);
    assert_ptr_equal(map_pointer(&clone, UINT64_MAX), &map);
    map_free(&clone);
}

static void a_chained_hash_depends_on_where_the_pieces_end(UNUSED_STATE)
{
    assert_int_not_equal(hash_bytes(hash_bytes(0, "ab", 2), "c", 1),
                         hash_bytes(hash_bytes(0, "a", 1), "bc", 2));
    assert_int_not_equal(hash_bytes(0, "\0", 1), hash_bytes(0, "\0", 2));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_empty_map_has_nothing),
        cmocka_unit_test(random_changes_agree_with_an_array),
        cmocka_unit_test(a_clone_is_independent),
        cmocka_unit_test(a_chained_hash_depends_on_where_the_pieces_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
