/* The recorder, fed by a make-believe controller with the timer sampler. The binary is this test itself. */
#include "tests/unit/recording.h"

#include <fcntl.h>
#include <inttypes.h>
#include <malloc.h>

/* Above any real pid. */
#define ROOT 5000000
#define CHILD 5000001
#define BIAS UINT64_C(0x7000000000)
#define OTHER_BIAS UINT64_C(0x7100000000)
#define STUBS UINT64_C(0x6ff0000000)
#define BINARY 1
#define BOTH "function IN ('alpha', 'beta') ORDER BY function"

static volatile int sink;

__attribute__((noinline, used)) static void alpha(void)
{
    sink += 1;
}

__attribute__((noinline, used)) static void beta(void)
{
    sink *= 3;
}

static struct {
    struct mappings all;
    const struct mapping *text;
    int fd;
    uint64_t bias;
    elf_addr alpha, beta;
    uint64_t now_ns;
} self;

static int look_at_self(UNUSED_STATE)
{
    must(mappings_read(getpid(), &self.all));
    self.text = mappings_find(&self.all, RUN_ADDR((uintptr_t)alpha));
    self.fd = open("/proc/self/exe", O_RDONLY);
    AUTO_IMAGE struct image *image = NULL;
    must(image_open(self.fd, self.text->path, NULL, &image));
    self.alpha = image_function_named(image, "alpha")->address;
    self.bias = (uintptr_t)alpha - self.alpha.value;
    self.beta = run_to_elf(RUN_ADDR((uintptr_t)beta), self.bias);
    return setenv("TRIPLINE_SAMPLER", "timer", 1);
}

static void send_with_tail(struct recording *recording, enum message_type type, const void *body, size_t size,
                           const void *tail, size_t tail_size)
{
    size_t whole = (size + tail_size + 15) / 8 * 8;
    AUTO_FREE struct message *message = alloc_zeroed(whole, 1);
    memcpy(message, body, size);
    memcpy((char *)message + size, tail, tail_size);
    *message = (struct message){.size = (uint32_t)whole, .type = type, .time_ns = ++self.now_ns};
    recorder_accept(recording->recorder, message);
}

#define SEND(type, kind, ...) \
    send_with_tail(recording, type, &(struct kind){__VA_ARGS__}, sizeof(struct kind), "", 0)
#define SEND_WITH(type, kind, member, tail, tail_size, ...)                                           \
    send_with_tail(recording, type, &(struct kind){__VA_ARGS__}, offsetof(struct kind, member), tail, \
                   tail_size)

static void send_thread(struct recording *recording, uint32_t serial, enum thread_origin origin, pid_t pid)
{
    SEND_WITH(MESSAGE_THREAD, message_thread, command, "app -x", 7, .serial = serial, .origin = origin,
              .pid = pid, .tid = pid, .parent_pid = ROOT, .name = "app");
}

static void send_binary(struct recording *recording, uint32_t serial)
{
    SEND_WITH(MESSAGE_BINARY, message_binary, path, self.text->path, strlen(self.text->path),
              .serial = serial, .pid = ROOT, .fd = self.fd, .file = self.text->file);
}

static void send_module(struct recording *recording, pid_t pid, uint64_t bias)
{
    SEND(MESSAGE_MODULE, message_module, .binary = BINARY, .pid = pid, .bias = bias);
}

static void send_mapping(struct recording *recording, pid_t pid, uint64_t bias)
{
    SEND_WITH(MESSAGE_MAPPING, message_mapping, path, self.text->path, strlen(self.text->path), .pid = pid,
              .start = run_plus(self.text->start, bias - self.bias),
              .end = run_plus(self.text->end, bias - self.bias), .offset = self.text->offset,
              .file = self.text->file);
}

static void send_memory(struct recording *recording, uint64_t start, uint64_t size, const char *name)
{
    SEND_WITH(MESSAGE_MAPPING, message_mapping, path, name, strlen(name), .pid = ROOT,
              .start = RUN_ADDR(start), .end = RUN_ADDR(start + size));
}

static void send_sample(struct recording *recording, pid_t pid, uint64_t ip)
{
    SEND(MESSAGE_SAMPLE, message_sample, .pid = pid, .tid = pid, .ip = RUN_ADDR(ip), .period_ns = 1000);
}

static void send_count(struct recording *recording, uint32_t thread, elf_addr entry, int64_t calls)
{
    const struct count_change change = {.binary = BINARY, .entry = entry, .calls = calls};
    SEND_WITH(MESSAGE_COUNTS, message_counts, changes, &change, sizeof change, .thread = thread, .count = 1);
}

/* Eight bytes that count, then eight that stand for alpha's first instruction; inside an area of ours. */
static void send_stubs(struct recording *recording)
{
    const struct stub_span spans[] = {{0, true, 0, self.alpha}, {8, false, 0, self.alpha}};
    SEND(MESSAGE_STUB, message_stub, .pid = ROOT, .start = RUN_ADDR(STUBS - 0x100), .size = 0x100000);
    SEND_WITH(MESSAGE_STUB, message_stub, spans, spans, sizeof spans, .pid = ROOT, .binary = BINARY,
              .entry = self.alpha, .start = RUN_ADDR(STUBS), .size = 16, .count = 2);
}

static void commit(struct recording *recording)
{
    must(recorder_commit(recording->recorder, ++self.now_ns));
}

static struct recording *begin_bare(void **state)
{
    struct recording *recording = *state;
    must(recorder_create(&recording->options, &recording->recorder));
    must(recorder_begin(recording->recorder, recording->store, ROOT, "app", false, getpid()));
    must(recorder_start_sampling(recording->recorder));
    self.now_ns = clock_now_ns() - NS_PER_MS;
    recorder_open_window(recording->recorder, self.now_ns);
    send_thread(recording, 1, THREAD_FOUND, ROOT);
    send_thread(recording, 2, THREAD_EXECED, ROOT);
    return recording;
}

static struct recording *begin(void **state)
{
    struct recording *recording = begin_bare(state);
    send_binary(recording, BINARY);
    send_module(recording, ROOT, BIAS);
    return recording;
}

static void counts_and_samples_meet_in_one_row(void **state)
{
    struct recording *recording = begin(state);
    SEND(MESSAGE_PATCHED, message_patched, .binary = BINARY, .is_hit = true, .method = "jump",
         .entry = self.alpha);
    send_count(recording, 2, self.alpha, 5);
    send_count(recording, 2, self.alpha, -1);
    send_sample(recording, ROOT, BIAS + self.alpha.value);
    recording_finish(recording);
    assert_answer(recording, "SELECT calls, method, first_hit_ns, self_ns FROM profile WHERE " BOTH,
                  "4|jump|5|1000 0|NULL|NULL|0");
    assert_answer(recording, "SELECT DISTINCT file LIKE '%recorder_test.c' AND line > 0 FROM samples", "1");
    assert_answer(recording, "SELECT name, command FROM threads", "app|app -x");
    assert_true(recording->totals.calls == 4 && recording->totals.functions_called == 1);
    assert_int_equal(recording->totals.samples, 1);
}

static void samples_outside_the_window_are_dropped(void **state)
{
    struct recording *recording = begin(state);
    recorder_open_window(recording->recorder, self.now_ns + 2);
    recorder_close_window(recording->recorder, self.now_ns + 3);
    for (int i = 0; i < 4; i++)
        send_sample(recording, ROOT, BIAS + self.alpha.value);
    recording_finish(recording);
    assert_answer(recording, "SELECT time_ns FROM samples ORDER BY 1", "0 1");
}

static void stubs_belong_to_their_function_in_children_too_until_an_exec(void **state)
{
    struct recording *recording = begin(state);
    send_stubs(recording);
    send_memory(recording, STUBS, 0x1000, "");
    send_thread(recording, 3, THREAD_FORKED, CHILD);
    for (uint64_t offset = 0; offset <= 16; offset += 8)
        send_sample(recording, CHILD, STUBS + offset);
    send_thread(recording, 4, THREAD_EXECED, CHILD);
    send_sample(recording, CHILD, STUBS);
    send_sample(recording, ROOT, STUBS + 8);
    recording_finish(recording);
    assert_answer(recording, "SELECT function, is_overhead FROM samples ORDER BY time_ns",
                  "alpha|1 alpha|0 [tripline]|1 [unknown]|0 alpha|0");
    assert_int_equal(recording_number(recording, "SELECT address FROM samples ORDER BY time_ns"),
                     self.alpha.value);
    assert_answer(recording, "SELECT count(DISTINCT thread_id) FROM samples", "3");
}

static void an_address_means_what_it_meant_at_the_time(void **state)
{
    struct recording *recording = begin(state);
    uint64_t ip = OTHER_BIAS + self.alpha.value;
    send_sample(recording, ROOT, ip);
    send_memory(recording, page_floor(ip), 0x1000, "");
    send_sample(recording, ROOT, ip);
    send_module(recording, ROOT, OTHER_BIAS);
    send_sample(recording, ROOT, ip);
    send_module(recording, ROOT, ip - self.beta.value);
    send_sample(recording, ROOT, ip);
    recording_finish(recording);
    assert_answer(recording, "SELECT module, function FROM samples ORDER BY time_ns",
                  "[unknown]|[unknown] [anon]|[unknown] recorder_test|alpha recorder_test|beta");
}

static void text_that_is_moved_to_anonymous_memory_keeps_its_names(void **state)
{
    struct recording *recording = begin(state);
    send_memory(recording, page_floor(BIAS + self.alpha.value), 0x1000, "");
    send_sample(recording, ROOT, BIAS + self.alpha.value);
    recording_finish(recording);
    assert_answer(recording, "SELECT function FROM samples", "alpha");
}

static void a_module_is_uncounted_only_until_it_is_announced(void **state)
{
    struct recording *recording = begin_bare(state);
    send_mapping(recording, ROOT, BIAS);
    send_sample(recording, ROOT, BIAS + self.alpha.value);
    commit(recording);
    assert_answer(recording, "SELECT calls, why_uncounted FROM profile WHERE function = 'alpha'",
                  "NULL|not mapped by the dynamic loader");
    send_binary(recording, BINARY);
    send_module(recording, ROOT, BIAS);
    SEND_WITH(MESSAGE_UNCOUNTED, message_uncounted, entries, &self.beta, sizeof self.beta, .binary = BINARY,
              .count = 1, .why = "too odd");
    recording_finish(recording);
    assert_answer(recording, "SELECT calls, why_uncounted FROM profile WHERE " BOTH, "0|NULL NULL|too odd");
    assert_answer(recording, "SELECT count(*) FROM modules", "1");
}

static void a_second_mapping_spoils_the_counts_unless_it_is_announced(void **state)
{
    struct recording *recording = begin(state);
    const char *alpha_calls = "SELECT calls, calls_at_least FROM profile WHERE function = 'alpha'";
    send_count(recording, 2, self.alpha, 5);
    send_mapping(recording, ROOT, OTHER_BIAS);
    commit(recording);
    assert_answer(recording, alpha_calls, "NULL|5");
    send_module(recording, ROOT, OTHER_BIAS);
    commit(recording);
    assert_answer(recording, alpha_calls, "5|5");
    send_mapping(recording, ROOT, 2 * OTHER_BIAS);
    send_thread(recording, 3, THREAD_EXECED, ROOT);
    send_module(recording, ROOT, 2 * OTHER_BIAS);
    recording_finish(recording);
    assert_answer(recording, alpha_calls, "NULL|5");
}

static void a_process_killed_while_it_loads_a_library_spoils_nothing(void **state)
{
    struct recording *recording = begin(state);
    send_thread(recording, 3, THREAD_EXECED, CHILD);
    send_mapping(recording, CHILD, OTHER_BIAS);
    SEND(MESSAGE_THREAD_EXIT, message_thread_exit, .serial = 3);
    recording_finish(recording);
    assert_answer(recording, "SELECT calls FROM profile WHERE " BOTH, "0 0");
}

static void what_an_unwatched_process_s_child_maps_is_uncounted(void **state)
{
    struct recording *recording = begin_bare(state);
    send_binary(recording, BINARY);
    SEND_WITH(MESSAGE_UNWATCHED, message_unwatched, why, "it got away", 11, .pid = ROOT);
    send_thread(recording, 3, THREAD_FORKED, CHILD);
    send_thread(recording, 4, THREAD_EXECED, CHILD);
    commit(recording);
    assert_answer(recording, "SELECT DISTINCT why_uncounted FROM profile", "NULL");
    send_mapping(recording, CHILD, BIAS);
    recording_finish(recording);
    assert_answer(recording, "SELECT DISTINCT calls, why_uncounted FROM profile", "NULL|it got away");
}

static void counts_are_kept_even_if_the_entry_or_the_file_is_unknown(void **state)
{
    struct recording *recording = begin(state);
    send_count(recording, 2, ELF_ADDR(1), 7);
    SEND_WITH(MESSAGE_BINARY, message_binary, path, "/gone/lib.so", 12, .serial = 2, .pid = ROOT, .fd = -1);
    const struct count_change change = {.binary = 2, .entry = ELF_ADDR(0x20), .calls = 3};
    SEND_WITH(MESSAGE_COUNTS, message_counts, changes, &change, sizeof change, .thread = 99, .count = 1);
    recording_finish(recording);
    assert_answer(recording, "SELECT function, calls FROM profile WHERE calls ORDER BY calls",
                  "lib.so+0x20|3 recorder_test+0x1|7");
    assert_answer(recording, "SELECT count(*) FROM notes WHERE note LIKE '%lib.so have no names%'", "1");
}

static void the_same_build_at_the_same_path_is_one_module(void **state)
{
    struct recording *recording = begin(state);
    send_binary(recording, 2);
    recording_finish(recording);
    assert_answer(recording, "SELECT count(*) = 1 OR build_id IS NULL FROM modules", "1");
}

static void filters_keep_a_function_with_its_stub_and_part_of_another(void **state)
{
    struct recording *recording = *state;
    AUTO_FREE char *range =
        text_format("0x%" PRIx64 "-0x%" PRIx64, BIAS + self.beta.value, BIAS + self.beta.value + 1);
    recording_add_filter(recording, "al*a@recorder_test");
    recording_add_filter(recording, range);
    begin(state);
    assert_true(recording_has_match(recording, range) && recording_has_match(recording, "alpha"));
    assert_false(recording_has_match(recording, "alpha@libc") || recording_has_match(recording, "@[kernel]"));
    send_stubs(recording);
    const uint64_t ips[] = {BIAS + self.alpha.value,    STUBS + 8, STUBS + 16, BIAS + self.beta.value,
                            BIAS + self.beta.value + 1, 0x1234};
    for (size_t i = 0; i < COUNT_OF(ips); i++)
        send_sample(recording, ROOT, ips[i]);
    recording_finish(recording);
    assert_answer(recording, "SELECT function FROM samples ORDER BY time_ns", "alpha alpha beta");
    assert_answer(recording, "SELECT function, self_ns FROM profile WHERE self_ns IS NOT NULL", "alpha|2000");
}

static void other_processes_are_not_sampled_without_children(void **state)
{
    struct recording *recording = *state;
    recording->options.children = false;
    begin(state);
    send_sample(recording, CHILD, BIAS + self.alpha.value);
    send_sample(recording, ROOT, BIAS + self.beta.value);
    recording_finish(recording);
    assert_answer(recording, "SELECT function FROM samples", "beta");
}

/* Less SQLite's, whose cache fills up slowly. */
static int64_t heap_bytes(void)
{
    return (int64_t)(mallinfo2().uordblks + mallinfo2().hblkhd) - sqlite3_memory_used();
}

static void memory_stays_flat_over_thousands_of_processes(void **state)
{
    struct recording *recording = begin(state);
    send_stubs(recording);
    int64_t settled = 0;
    for (uint32_t i = 1; i <= 6000; i++) {
        send_thread(recording, 10 + i, THREAD_FORKED, CHILD + (pid_t)i);
        send_sample(recording, CHILD + (pid_t)i, STUBS);
        SEND(MESSAGE_THREAD_EXIT, message_thread_exit, .serial = 10 + i);
        if (i % 200 == 0)
            commit(recording);
        if (i == 2000)
            settled = heap_bytes();
    }
    assert_true(heap_bytes() < settled + 100000);
    recording_finish(recording);
    assert_answer(recording, "SELECT count(DISTINCT thread_id) FROM samples WHERE function = 'alpha'",
                  "6000");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(counts_and_samples_meet_in_one_row, recording_set_up,
                                        recording_tear_down),
        cmocka_unit_test_setup_teardown(samples_outside_the_window_are_dropped, recording_set_up,
                                        recording_tear_down),
        cmocka_unit_test_setup_teardown(stubs_belong_to_their_function_in_children_too_until_an_exec,
                                        recording_set_up, recording_tear_down),
        cmocka_unit_test_setup_teardown(an_address_means_what_it_meant_at_the_time, recording_set_up,
                                        recording_tear_down),
        cmocka_unit_test_setup_teardown(text_that_is_moved_to_anonymous_memory_keeps_its_names,
                                        recording_set_up, recording_tear_down),
        cmocka_unit_test_setup_teardown(a_module_is_uncounted_only_until_it_is_announced, recording_set_up,
                                        recording_tear_down),
        cmocka_unit_test_setup_teardown(a_second_mapping_spoils_the_counts_unless_it_is_announced,
                                        recording_set_up, recording_tear_down),
        cmocka_unit_test_setup_teardown(a_process_killed_while_it_loads_a_library_spoils_nothing,
                                        recording_set_up, recording_tear_down),
        cmocka_unit_test_setup_teardown(what_an_unwatched_process_s_child_maps_is_uncounted, recording_set_up,
                                        recording_tear_down),
        cmocka_unit_test_setup_teardown(counts_are_kept_even_if_the_entry_or_the_file_is_unknown,
                                        recording_set_up, recording_tear_down),
        cmocka_unit_test_setup_teardown(the_same_build_at_the_same_path_is_one_module, recording_set_up,
                                        recording_tear_down),
        cmocka_unit_test_setup_teardown(filters_keep_a_function_with_its_stub_and_part_of_another,
                                        recording_set_up, recording_tear_down),
        cmocka_unit_test_setup_teardown(other_processes_are_not_sampled_without_children, recording_set_up,
                                        recording_tear_down),
        cmocka_unit_test_setup_teardown(memory_stays_flat_over_thousands_of_processes, recording_set_up,
                                        recording_tear_down),
    };
    return cmocka_run_group_tests(tests, look_at_self, NULL);
}
