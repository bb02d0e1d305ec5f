/* The recorder's containers: address spaces, the timeline and tables of names. */
#include "tests/unit/unit.h"
#include "tracer/front/layout.h"
#include "tracer/front/timeline.h"
#include "tracer/naming/symbols.h"

#define AUTO_SYMBOLS CLEANUP(symbols_free)
#define CELLS 200
#define CELL_BYTES UINT64_C(3000) /* so that ranges straddle the blocks of stubs */

static uint32_t next_random(uint64_t *state)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(*state >> 33);
}

/* A space, and the same in the plainest way. */
struct twin {
    struct layout layout;
    uint64_t mappings[CELLS], stubs[CELLS];
};

static void twin_change(struct twin *twin, uint64_t *random, uint64_t mark)
{
    uint32_t low = next_random(random) % CELLS, high = low + next_random(random) % (CELLS - low + 1) / 2;
    struct region region = {
        .start = RUN_ADDR(low * CELL_BYTES), .end = RUN_ADDR(high * CELL_BYTES), .bias = mark};
    uint32_t action = next_random(random) % 3;
    if (action == 0)
        layout_put_mapping(&twin->layout, region);
    else if (action == 1)
        layout_put_stub(&twin->layout, region);
    else
        layout_remove_stubs(&twin->layout, region.start, region.end);
    for (uint32_t cell = low; cell < high; cell++)
        (action ? twin->stubs : twin->mappings)[cell] = action == 2 ? 0 : mark;
}

static void twin_check(const struct twin *twin)
{
    for (uint64_t edge = 0; edge < 2 * (uint64_t)CELLS; edge++) {
        run_addr address = RUN_ADDR(edge / 2 * CELL_BYTES + edge % 2 * (CELL_BYTES - 1));
        const struct region *mapping = layout_mapping_at(&twin->layout, address);
        const struct region *stub = layout_stub_at(&twin->layout, address);
        assert_int_equal(mapping ? mapping->bias : 0, twin->mappings[edge / 2]);
        assert_int_equal(stub ? stub->bias : 0, twin->stubs[edge / 2]);
    }
}

static void spaces_and_their_clones_agree_with_a_plain_array(UNUSED_STATE)
{
    struct twin twins[2] = {0};
    uint64_t random = 1;
    for (uint64_t step = 1; step < 2000; step++) {
        uint32_t which = next_random(&random) % 2;
        if (step % 50 == 0) {
            layout_free(&twins[which].layout);
            twins[which] = twins[!which];
            twins[which].layout = layout_clone(&twins[!which].layout);
        }
        twin_change(&twins[which], &random, step);
        twin_check(&twins[0]);
        twin_check(&twins[1]);
    }
    layout_free(&twins[0].layout);
    layout_free(&twins[1].layout);
}

static void the_timeline_gives_what_is_due_in_order_and_keeps_the_rest(UNUSED_STATE)
{
    struct timeline timeline = {0};
    uint64_t random = 2, last_ns = 0, last_sequence = 0, count = 0;
    for (uint64_t i = 0; i < 1000; i++) {
        uint64_t time_ns = 1 + next_random(&random) % 100;
        if (i % 2)
            timeline_add_record(
                &timeline,
                &(struct record){.type = RECORD_MAPPING, .time_ns = time_ns, .id = i, .mapping.path = "p"});
        else
            timeline_add_message(&timeline, &(struct message_thread_exit){{sizeof(struct message_thread_exit),
                                                                           MESSAGE_THREAD_EXIT, time_ns},
                                                                          (uint32_t)i}
                                                 .header);
    }
    for (uint64_t tick = 21; tick <= 101; tick += 20) {
        CLEANUP(happenings_free) happening_vec due = timeline_take(&timeline, tick);
        VEC_EACH (happening, &due) {
            uint64_t sequence = happening->message
                                    ? ((struct message_thread_exit *)happening->message)->serial
                                    : happening->record.id;
            assert_in_range(happening->time_ns, tick - 20, tick - 1);
            assert_true(happening->time_ns > last_ns ||
                        (happening->time_ns == last_ns && sequence > last_sequence));
            last_ns = happening->time_ns;
            last_sequence = sequence;
            count++;
        }
    }
    assert_int_equal(count, 1000);
}

static void read_text(struct symbols *symbols, const char *text)
{
    AUTO_FCLOSE FILE *file = fmemopen((char *)text, strlen(text), "r");
    symbols_read_kernel(symbols, file);
}

static const char *name_at(const struct symbols *symbols, uint64_t address)
{
    const struct symbol *symbol = symbols_find(symbols, RUN_ADDR(address));
    return symbol ? symbol->name : "";
}

static void kernel_names_are_found_in_any_order(UNUSED_STATE)
{
    AUTO_SYMBOLS struct symbols symbols = {0};
    read_text(
        &symbols,
        "ffffffffc0000000 t driver_poll\t[driver]\nffffffff81000100 T memcpy\nffffffff81000100 T __memcpy\n"
        "ffffffff81000000 T first\nffffffff81000180 D data\nnonsense\n");
    assert_string_equal(name_at(&symbols, 0xffffffff810000ff), "first");
    assert_string_equal(name_at(&symbols, 0xffffffff81000100), "memcpy");
    assert_string_equal(name_at(&symbols, 0xffffffffc0000010), "driver_poll");
    assert_string_equal(name_at(&symbols, 0xffffffffa0000000), "");
}

static void hidden_kernel_addresses_name_nothing(UNUSED_STATE)
{
    AUTO_SYMBOLS struct symbols symbols = {0};
    read_text(&symbols, "0000000000000000 T first\n0000000000000000 T second\n");
    assert_int_equal(symbols.all.count, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(spaces_and_their_clones_agree_with_a_plain_array),
        cmocka_unit_test(the_timeline_gives_what_is_due_in_order_and_keeps_the_rest),
        cmocka_unit_test(kernel_names_are_found_in_any_order),
        cmocka_unit_test(hidden_kernel_addresses_name_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
