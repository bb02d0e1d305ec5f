/* Real perf events on real children. Page faults with a period of 1 give answers that are known exactly. */
#include "base/map.h"
#include "pmu/sampler.h"
#include "tests/unit/sampling.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>

#define PAGES 40
#define THREADS 300
#define FIRST_THREADS 100

struct run {
    struct choice choice;
    struct sampler *sampler;
    uint64_t faults; /* in touch() */
    struct map faults_by_tid;
};

extern const char __start_touching[], __stop_touching[];

/* A sanitizer would add faults of its own. */
__attribute__((noinline, no_sanitize("address"), section("touching"))) static void
touch(volatile char *memory, size_t pages)
{
    for (size_t i = 0; i < pages; i++)
        memory[i * PAGE_BYTES] = 1;
}

static void fault(size_t pages)
{
    char *memory = mmap(NULL, pages * PAGE_BYTES, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, pages * PAGE_BYTES, MADV_NOHUGEPAGE);
    touch(memory, pages);
    munmap(memory, pages * PAGE_BYTES);
}

static void load_touch(void)
{
    fault(1);
}

static void count_fault(void *context, const struct record *record)
{
    struct run *run = context;
    if (record->type != RECORD_SAMPLE || run->choice.events.items[record->sample.event].is_time_base ||
        record->sample.ip.value < (uintptr_t)__start_touching ||
        record->sample.ip.value >= (uintptr_t)__stop_touching)
        return;
    run->faults += record->sample.period;
    map_put(&run->faults_by_tid, (uint64_t)record->tid)->number++;
}

static void run_prepare(struct run *run, const char *list, uint64_t period)
{
    needs_perf();
    must(choice_make(&(struct choice_request){.lists = &list, .list_count = 1, .period = period},
                     &run->choice));
    must(sampler_create(&run->choice, (struct sampler_options){0}, &run->sampler));
}

static void run_to_end(struct run *run, struct child child)
{
    must(sampler_start(run->sampler, child.pid, false));
    child_release(child);
    child_wait(child);
    sampler_drain(run->sampler, count_fault, run);
    sampler_measure(run->sampler, true);
}

static void run_free(struct run *run)
{
    sampler_free(run->sampler);
    choice_free(&run->choice);
    map_free(&run->faults_by_tid);
}

#define AUTO_RUN CLEANUP(run_free)

static void spin_200_ms(void)
{
    spin_ms(200);
}

/* A virtual machine's clock events also count the time that its host takes away, so the upper bound is wide.
 */
static void assert_about_200_ms(const struct run *run)
{
    struct sampler_totals totals = sampler_totals(run->sampler);
    double sampled_ms = (double)totals.sampled * totals.ns_per_unit / (double)NS_PER_MS;
    assert_in_range((uint64_t)sampled_ms, 160, 400);
}

static void clock_periods_add_up_to_the_cpu_time(UNUSED_STATE)
{
    AUTO_RUN struct run run = {0};
    run_prepare(&run, "cpu-clock", 0);
    run_to_end(&run, child_start(NULL, spin_200_ms));
    assert_about_200_ms(&run);
    assert_in_range(sampler_totals(run.sampler).cpu_ns / NS_PER_MS, 195, 1000);
}

static void cycles_are_scaled_to_the_cpu_time(UNUSED_STATE)
{
    needs_event("cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, false);
    AUTO_RUN struct run run = {0};
    run_prepare(&run, "cycles", 0);
    run_to_end(&run, child_start(NULL, spin_200_ms));
    assert_about_200_ms(&run);
}

/* Page faults stand in for cycles, which many machines lack. */
static void run_prepare_by_faults(struct run *run, const char *name)
{
    must(events_parse(name, &run->choice.events));
    run->choice.events.items[0].is_time_base = true;
    run->choice.events.items[0].attr.sample_period = 10;
    must(sampler_create(&run->choice, (struct sampler_options){0}, &run->sampler));
}

static void fault_evenly(void)
{
    for (int i = 0; i < 200; i++) {
        fault(PAGES);
        for (uint64_t end = (uint64_t)(i + 1) * NS_PER_MS; thread_cpu_ns() < end;)
            for (volatile unsigned turn = 0; turn < 10000; turn++) {
            }
    }
}

static void any_time_base_that_is_no_clock_is_scaled_to_the_cpu_time(UNUSED_STATE)
{
    needs_event("kernel samples", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, true);
    AUTO_RUN struct run run = {0};
    run_prepare_by_faults(&run, "page-faults");
    run_to_end(&run, child_start(NULL, fault_evenly));
    assert_about_200_ms(&run);
}

static void spend_most_time_in_the_kernel(void)
{
    static char buffer[1 << 20];
    int fd = open("/dev/zero", O_RDONLY);
    fault_evenly();
    while (thread_cpu_ns() < 600 * NS_PER_MS && read(fd, buffer, sizeof buffer) > 0)
        continue;
}

static void a_time_base_of_user_mode_is_not_charged_with_the_kernel_s_time(UNUSED_STATE)
{
    needs_perf();
    AUTO_RUN struct run run = {0};
    run_prepare_by_faults(&run, "page-faults:u");
    struct child child = child_start(NULL, spend_most_time_in_the_kernel);
    must(sampler_start(run.sampler, child.pid, false));
    child_release(child);
    assert_int_equal(waitid(P_PID, (id_t)child.pid, &(siginfo_t){0}, WEXITED | WNOWAIT), 0);
    sampler_measure(run.sampler, true);
    child_wait(child);
    struct sampler_totals totals = sampler_totals(run.sampler);
    assert_false(totals.has_kernel_time);
    assert_in_range((uint64_t)((double)totals.counted * totals.ns_per_unit), totals.cpu_ns / 20,
                    totals.cpu_ns * 2 / 3);
}

static void fault_1000_pages(void)
{
    fault(1000);
}

static void a_period_thins_out_software_events(UNUSED_STATE)
{
    AUTO_RUN struct run run = {0};
    run_prepare(&run, "page-faults", 10);
    struct child child = child_start(load_touch, fault_1000_pages);
    run_to_end(&run, child);
    assert_in_range(run.faults, 900, 1100);
    assert_int_equal(map_find(&run.faults_by_tid, (uint64_t)child.pid)->number * 10, run.faults);
}

static pthread_barrier_t barrier;
static pthread_t threads[THREADS], starter;

static void *wait_and_fault(void *argument)
{
    pthread_barrier_wait(&barrier);
    fault(PAGES);
    return argument;
}

/* The pauses spread the births over the time that the sampler takes for the first threads. */
static void *start_threads(void *argument)
{
    for (size_t i = FIRST_THREADS; i < THREADS; i++) {
        pthread_create(&threads[i], NULL, wait_and_fault, NULL);
        usleep(20);
    }
    return argument;
}

static void begin_starting_threads(void)
{
    load_touch();
    pthread_barrier_init(&barrier, NULL, THREADS + 1);
    pthread_create(&starter, NULL, start_threads, NULL);
    for (size_t i = 0; i < FIRST_THREADS; i++)
        pthread_create(&threads[i], NULL, wait_and_fault, NULL);
}

static void let_threads_fault(void)
{
    pthread_barrier_wait(&barrier);
    pthread_join(starter, NULL);
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

static void threads_born_during_the_start_are_sampled_once(UNUSED_STATE)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    if (limit.rlim_max < (rlim_t)(2 * sysconf(_SC_NPROCESSORS_ONLN) + 2) * THREADS) {
        print_message("the hard limit on descriptors is too low for %d threads on this many CPUs\n", THREADS);
        skip();
    }
    limit.rlim_cur = 256;
    setrlimit(RLIMIT_NOFILE, &limit);
    for (int round = 0; round < 5; round++) {
        AUTO_RUN struct run run = {0};
        run_prepare(&run, "page-faults", 1);
        run_to_end(&run, child_start(begin_starting_threads, let_threads_fault));
        if (run.faults < (uint64_t)THREADS * PAGES && sampler_totals(run.sampler).lost > 1000) {
            print_message("the rings that we may lock are too small\n");
            skip();
        }
        assert_int_equal(run.faults_by_tid.count, THREADS);
        MAP_EACH (entry, &run.faults_by_tid)
            assert_int_equal(entry->value.number, PAGES);
    }
}

static void *outlive_main(void *main_thread)
{
    pthread_join((pthread_t)main_thread, NULL);
    fault(PAGES);
    _exit(0);
}

static void leave_a_thread_behind(void)
{
    pthread_create(&starter, NULL, outlive_main, (void *)pthread_self());
    pthread_exit(NULL);
}

static void the_rings_outlive_the_first_thread_and_do_not_hang_up(UNUSED_STATE)
{
    AUTO_RUN struct run run = {0};
    run_prepare(&run, "page-faults", 1);
    run_to_end(&run, child_start(load_touch, leave_a_thread_behind));
    assert_int_equal(run.faults, PAGES);
    assert_int_equal(poll(&(struct pollfd){.fd = sampler_poll_fd(run.sampler), .events = POLLIN}, 1, 0), 0);
}

#define FLOOD 200000

static void flood(void)
{
    for (int i = 0; i < FLOOD / 1000; i++)
        fault(1000);
}

static void a_full_ring_wakes_the_reader_and_its_losses_are_counted(UNUSED_STATE)
{
    AUTO_RUN struct run run = {0};
    run_prepare(&run, "page-faults", 1);
    struct child child = child_start(load_touch, flood);
    must(sampler_start(run.sampler, child.pid, false));
    child_release(child);
    assert_int_equal(poll(&(struct pollfd){.fd = sampler_poll_fd(run.sampler), .events = POLLIN}, 1, 60000),
                     1);
    child_wait(child);
    sampler_drain(run.sampler, count_fault, &run);
    sampler_measure(run.sampler, true);
    AUTO_CLOSE int counts_losses = event_open(
        &(struct perf_event_attr){.type = PERF_TYPE_SOFTWARE, .exclude_kernel = true, .read_format = 1 << 4},
        0, -1);
    if (counts_losses < 0) {
        print_message("before Linux 6.0 the last losses are not reported\n");
        skip();
    }
    assert_in_range(run.faults + sampler_totals(run.sampler).lost, FLOOD, FLOOD + FLOOD / 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(clock_periods_add_up_to_the_cpu_time),
        cmocka_unit_test(cycles_are_scaled_to_the_cpu_time),
        cmocka_unit_test(any_time_base_that_is_no_clock_is_scaled_to_the_cpu_time),
        cmocka_unit_test(a_time_base_of_user_mode_is_not_charged_with_the_kernel_s_time),
        cmocka_unit_test(a_period_thins_out_software_events),
        cmocka_unit_test(threads_born_during_the_start_are_sampled_once),
        cmocka_unit_test(the_rings_outlive_the_first_thread_and_do_not_hang_up),
        cmocka_unit_test(a_full_ring_wakes_the_reader_and_its_losses_are_counted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
