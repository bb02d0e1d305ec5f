/* The recorder without a controller, on real children: copies of this test. */
#include "tests/unit/recording.h"

#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#define SAMPLES_OF(function) "SELECT sum(samples) FROM profile WHERE function = '" function "'"

__attribute__((noinline)) static void heavy(void)
{
    spin_ms(150);
}

__attribute__((noinline)) static void light(void)
{
    spin_ms(50);
}

static void *name_self_and_work(void *argument)
{
    prctl(PR_SET_NAME, "worker");
    light();
    return argument;
}

static void work_in_a_child_and_a_thread(void)
{
    if (fork() == 0) {
        heavy();
        _exit(0);
    }
    pthread_t thread;
    pthread_create(&thread, NULL, name_self_and_work, NULL);
    pthread_join(thread, NULL);
    wait(NULL);
}

static void exec_self(void)
{
    heavy();
    AUTO_FREE char *path = realpath("/proc/self/exe", NULL);
    execl(path, "app", "work", NULL);
}

static void begin(struct recording *recording, struct child child, bool attached)
{
    recording->options.counting = COUNTING_NONE;
    VEC_PUSH(&recording->options.events, "cpu-clock");
    must(recorder_create(&recording->options, &recording->recorder));
    must(recorder_begin(recording->recorder, recording->store, child.pid, "app work", attached, 0));
}

static void record(struct recording *recording, struct child child)
{
    must(recorder_start_sampling(recording->recorder));
    recorder_open_window(recording->recorder, clock_now_ns());
    child_release(child);
    child_wait(child);
    recording_finish(recording);
}

static struct recording *record_child(void **state, void (*work)(void), bool attached)
{
    needs_perf();
    struct child child = child_start(NULL, work);
    begin(*state, child, attached);
    record(*state, child);
    return *state;
}

static void a_launch_is_sampled_from_its_exec_with_threads_and_children(void **state)
{
    struct recording *recording = record_child(state, exec_self, false);
    uint64_t in_heavy = recording_number(recording, SAMPLES_OF("heavy"));
    uint64_t in_light = recording_number(recording, SAMPLES_OF("light"));
    assert_in_range(100 * in_heavy / (in_heavy + in_light + 1), 65, 83);
    assert_answer(recording, "SELECT name, command FROM threads ORDER BY name",
                  "recorder_perf_t|app work recorder_perf_t|app work worker|app work");
    assert_answer(recording,
                  "SELECT DISTINCT calls, why_uncounted FROM profile WHERE module LIKE 'libc.so%'"
                  " AND address IS NOT NULL",
                  "NULL|--no-count");
    assert_answer(recording, SAMPLES_OF("ask_the_time"), "0");
    assert_answer(recording, "SELECT count(*) FROM samples WHERE module = '[unknown]'", "0");
}

static void an_attached_process_is_known_before_it_is_touched(void **state)
{
    needs_perf();
    struct recording *recording = *state;
    struct child child = child_start(NULL, work_in_a_child_and_a_thread);
    recording->options.children = false;
    begin(recording, child, true);
    assert_true(recording_has_match(recording, "light") && recording_has_match(recording, "malloc@libc"));
    assert_false(recording_has_match(recording, "no_such_function"));
    assert_int_equal(recording_has_match(recording, "@[kernel]"),
                     can_open(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, true));
    record(recording, child);
    assert_answer(recording, SAMPLES_OF("heavy"), "0");
    assert_true(recording_number(recording, SAMPLES_OF("light")) > 20);
    assert_answer(recording, "SELECT count(*) FROM threads", "2");
}

static void read_zeroes(void)
{
    static char buffer[1 << 16];
    AUTO_CLOSE int fd = open("/dev/zero", O_RDONLY);
    for (uint64_t end = thread_cpu_ns() + 50 * NS_PER_MS;
         thread_cpu_ns() < end && read(fd, buffer, sizeof buffer);)
        continue;
}

static void kernel_functions_get_rows_only_for_samples(void **state)
{
    needs_event("kernel samples", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, true);
    recording_add_filter(*state, "@[kernel]");
    struct recording *recording = record_child(state, read_zeroes, true);
    assert_answer(recording, "SELECT DISTINCT module, address < 0 FROM samples", "[kernel]|1");
    assert_answer(recording, "SELECT min(samples) > 0 FROM profile WHERE module = '[kernel]'", "1");
    assert_answer(recording,
                  "SELECT EXISTS (SELECT 1 FROM samples WHERE function <> '[unknown]')"
                  " <> EXISTS (SELECT 1 FROM notes WHERE note LIKE '%kptr_restrict%')",
                  "1");
}

static void ask_the_time(void)
{
    for (uint64_t end = thread_cpu_ns() + 50 * NS_PER_MS; thread_cpu_ns() < end;)
        for (int i = 0; i < 100000; i++)
            clock_gettime(CLOCK_MONOTONIC_COARSE, &(struct timespec){0});
}

static void the_vdso_has_names(void **state)
{
    struct recording *recording = record_child(state, ask_the_time, true);
    assert_true(recording_number(recording, "SELECT count(*) FROM samples WHERE module = '[vdso]'") > 0);
    assert_true(recording_number(recording,
                                 "SELECT count(*) FROM profile WHERE module = '[vdso]'"
                                 " AND function LIKE '%clock_gettime' AND why_uncounted IS NOT NULL") > 0);
}

/* Two copies of a loop that counts its argument down, of which the perf map names the first. */
static void run_generated_code(void)
{
    static const uint8_t loop[] = {0xff, 0xcf, 0x75, 0xfc, 0xc3}; /* dec %edi; jnz .-2; ret */
    uint8_t *code = mmap(NULL, PAGE_BYTES, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, loop, sizeof loop);
    memcpy(code + 64, loop, sizeof loop);
    mprotect(code, PAGE_BYTES, PROT_READ | PROT_EXEC);
    AUTO_FREE char *path = text_format("/tmp/perf-%d.map", getpid());
    AUTO_FCLOSE FILE *map = fopen(path, "w");
    fprintf(map, "%" PRIxPTR " 40 compiled loop\n", (uintptr_t)code);
    for (size_t offset = 0; offset <= 64; offset += 64)
        for (uint64_t end = thread_cpu_ns() + 20 * NS_PER_MS; thread_cpu_ns() < end;)
            ((void (*)(int))(code + offset))(1000000);
}

static void generated_code_is_named_by_the_perf_map(void **state)
{
    struct recording *recording = record_child(state, run_generated_code, true);
    AUTO_FREE char *path =
        text_format("/tmp/perf-%s.map", recording_ask(recording, "SELECT pid FROM sessions"));
    unlink(path);
    assert_answer(recording,
                  "SELECT module, function FROM profile WHERE module IN ('[jit]', '[anon]') ORDER BY 1",
                  "[anon]|[unknown] [jit]|compiled loop");
}

static void exec_self_and_stop(void)
{
    AUTO_FREE char *path = realpath("/proc/self/exe", NULL);
    execl(path, "app", "stop", NULL);
}

static void send_thread(struct recording *recording, uint32_t serial, enum thread_origin origin, pid_t pid)
{
    const struct message_thread message = {.header = {sizeof message, MESSAGE_THREAD, clock_now_ns()},
                                           .serial = serial,
                                           .origin = origin,
                                           .pid = pid,
                                           .tid = pid,
                                           .name = "told"};
    recorder_accept(recording->recorder, &message.header);
}

static void the_controller_s_news_of_an_exec_joins_perf_s(void **state)
{
    needs_perf();
    struct recording *recording = *state;
    struct child child = child_start(NULL, exec_self_and_stop);
    begin(recording, child, false);
    send_thread(recording, 1, THREAD_FOUND, child.pid);
    must(recorder_start_sampling(recording->recorder));
    recorder_open_window(recording->recorder, clock_now_ns());
    child_release(child);
    assert_int_equal(waitpid(child.pid, NULL, WUNTRACED), child.pid);
    assert_true(recording_has_match(recording, "light"));
    must(recorder_commit(recording->recorder, clock_now_ns()));
    send_thread(recording, 2, THREAD_EXECED, child.pid);
    kill(child.pid, SIGCONT);
    child_wait(child);
    recording_finish(recording);
    assert_answer(recording, "SELECT name FROM threads", "told");
    assert_true(recording_number(recording, SAMPLES_OF("light")) > 20);
}

static char program[128];

static void exec_program(void)
{
    execl(program, "app", "work", NULL);
}

static void copy_to_program(const char *from)
{
    AUTO_CLOSE int in = open(from, O_RDONLY);
    AUTO_CLOSE int out = open(program, O_WRONLY | O_CREAT | O_TRUNC, 0700);
    char buffer[1 << 16];
    for (ssize_t size; (size = read(in, buffer, sizeof buffer)) > 0;)
        assert_int_equal(write(out, buffer, (size_t)size), size);
}

static void a_file_rewritten_before_it_is_read_lends_no_wrong_names(void **state)
{
    needs_perf();
    struct recording *recording = *state;
    snprintf(program, sizeof program, "%s/app", recording->folder);
    copy_to_program("/proc/self/exe");
    struct child child = child_start(NULL, exec_program);
    begin(recording, child, false);
    must(recorder_start_sampling(recording->recorder));
    recorder_open_window(recording->recorder, clock_now_ns());
    child_release(child);
    child_wait(child);
    copy_to_program("/bin/sh");
    recording_finish(recording);
    unlink(program);
    assert_answer(recording, "SELECT function, samples > 100 FROM profile WHERE module = 'app'",
                  "[unknown]|1");
    assert_answer(recording, "SELECT count(*) FROM notes WHERE note LIKE '%app have no names%'", "1");
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "work") == 0) {
        work_in_a_child_and_a_thread();
        _exit(0); /* before a leak checker can start a process of its own */
    }
    if (argc > 1 && strcmp(argv[1], "stop") == 0) {
        raise(SIGSTOP);
        light();
        _exit(0);
    }
    unsetenv("TRIPLINE_SAMPLER");
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_launch_is_sampled_from_its_exec_with_threads_and_children,
                                        recording_set_up, recording_tear_down),
        cmocka_unit_test_setup_teardown(an_attached_process_is_known_before_it_is_touched, recording_set_up,
                                        recording_tear_down),
        cmocka_unit_test_setup_teardown(kernel_functions_get_rows_only_for_samples, recording_set_up,
                                        recording_tear_down),
        cmocka_unit_test_setup_teardown(the_vdso_has_names, recording_set_up, recording_tear_down),
        cmocka_unit_test_setup_teardown(generated_code_is_named_by_the_perf_map, recording_set_up,
                                        recording_tear_down),
        cmocka_unit_test_setup_teardown(the_controller_s_news_of_an_exec_joins_perf_s, recording_set_up,
                                        recording_tear_down),
        cmocka_unit_test_setup_teardown(a_file_rewritten_before_it_is_read_lends_no_wrong_names,
                                        recording_set_up, recording_tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
