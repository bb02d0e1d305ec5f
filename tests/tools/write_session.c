/* Writes a session through the store's own writer, as told on standard input: one order to a line, with tabs
 * between its fields. "-" is NULL. This lets tests make sessions whose every number they chose. */
#include "base/map.h"
#include "base/vec.h"
#include "store/writer_details.h"
#include "store/writer_hooks.h"
#include "store/writer_probes.h"

#include <inttypes.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#define NFS_MAGIC 0x6969

/* Stands in for libc's, so that a test can have the store believe that it is on NFS. */
int pretend_statfs(const char *path, struct statfs *system) __asm__("statfs");
int pretend_statfs(const char *path, struct statfs *system)
{
    int result = (int)syscall(SYS_statfs, path, system);
    if (getenv("PRETEND_NFS"))
        system->f_type = NFS_MAGIC;
    return result;
}

/* What a sample in the frame says of its place. */
struct place {
    function_ref function;
    elf_addr address;
    char *file;
    uint32_t line;
};

typedef VEC(frame_ref) frame_list;

struct script {
    struct store *store;
    struct writer *writer;
    struct session_progress progress;
    uint64_t now_ns;
    VEC(struct place) places; /* of the frames */
    char *fields;             /* what is left of the line */
};

static const char *text(struct script *script)
{
    const char *field = strsep(&script->fields, "\t");
    return field && strcmp(field, "-") != 0 ? field : NULL;
}

static uint64_t number(struct script *script)
{
    const char *field = text(script);
    return field ? strtoull(field, NULL, 0) : 0;
}

static double real(struct script *script)
{
    const char *field = text(script);
    return field ? strtod(field, NULL) : (double)NAN;
}

static uint32_t small(struct script *script)
{
    return (uint32_t)number(script);
}

static struct error *begin(struct script *script)
{
    struct session_row row = {.pid = 4242};
    row.label = text(script);
    row.command = text(script);
    row.counting = small(script);
    row.sampling = small(script);
    row.selection = text(script);
    row.filter = text(script);
    row.stacks = small(script);
    row.off_cpu = small(script);
    row.data_filter = text(script);
    row.system_wide = number(script);
    row.is_stat = number(script);
    row.has_edges = number(script);
    row.is_first_hit = number(script);
    row.attached = number(script);
    return writer_begin(script->store, &row, &script->writer);
}

static void add_module(struct script *script)
{
    const char *path = text(script);
    writer_add_module(script->writer, &(struct module_row){basename(path), path, "abcd"});
}

static void add_function(struct script *script)
{
    struct function_row row = {.has_address = true};
    row.module.value = small(script);
    row.name = text(script);
    row.symbol = text(script);
    row.address.value = number(script);
    row.file = text(script);
    row.line = small(script);
    row.also_inlined = number(script);
    row.filtered_out = number(script);
    row.why_uncounted = text(script);
    writer_add_function(script->writer, &row);
}

static void add_thread(struct script *script)
{
    struct thread_row row = {4242, (pid_t)small(script), "worker", "./app"};
    if (script->fields) {
        row.pid = (pid_t)small(script);
        row.name = text(script);
        row.command = text(script);
    }
    writer_add_thread(script->writer, &row);
}

static void add_event(struct script *script)
{
    struct event_row row = {.name = text(script)};
    row.is_time_base = number(script);
    row.is_clock = number(script);
    row.frequency = number(script);
    row.is_data_filtered = number(script);
    row.period = number(script);
    writer_add_event(script->writer, &row);
}

static void add_samples(struct script *script)
{
    struct sample_row row = {.thread = {1}, .cpu = -1, .file = "app.c", .line = 7};
    row.function.value = small(script);
    row.event.value = small(script);
    row.period = number(script);
    row.is_overhead = number(script);
    row.address.value = number(script);
    for (uint64_t left = number(script); left > 0; left--) {
        row.time_ns = script->now_ns += 1000000;
        writer_add_sample(script->writer, &row);
    }
}

static void add_frame(struct script *script)
{
    struct frame_row row = {.function = {small(script)}};
    row.address.value = number(script);
    AUTO_VEC VEC(struct scope_row) scopes = {0};
    do {
        struct scope_row scope = {.inlined = text(script)};
        scope.file = text(script);
        scope.line = small(script);
        VEC_PUSH(&scopes, scope);
    } while (script->fields);
    row.scopes = scopes.items;
    row.scope_count = scopes.count;
    writer_add_frame(script->writer, &row);
    const char *file = scopes.items[0].file;
    VEC_PUSH(&script->places,
             (struct place){row.function, row.address, file ? text_copy(file) : NULL, scopes.items[0].line});
}

/* The rest of the line, the leaf first. */
static frame_list read_frames(struct script *script)
{
    frame_list frames = {0};
    do
        VEC_PUSH(&frames, (frame_ref){small(script)});
    while (script->fields);
    return frames;
}

static void add_sample_in(struct script *script, struct sample_row row, const frame_list *frames,
                          bool is_truncated)
{
    const struct place *leaf = &script->places.items[frames->items[0].value - 1];
    row.time_ns = script->now_ns += 1000000;
    row.function = leaf->function;
    row.address = leaf->address;
    row.file = leaf->file;
    row.line = leaf->line;
    row.stack = writer_add_stack(script->writer, frames->items, frames->count, is_truncated);
    writer_add_sample(script->writer, &row);
}

static void add_stack_samples(struct script *script)
{
    struct sample_row row = {.thread = {small(script)}, .cpu = -1};
    row.event.value = small(script);
    row.period = number(script);
    row.is_overhead = number(script);
    uint64_t count = number(script);
    bool is_truncated = number(script);
    AUTO_VEC frame_list frames = read_frames(script);
    for (; count > 0; count--)
        add_sample_in(script, row, &frames, is_truncated);
}

/* Samples of a millisecond in stacks of one depth. Their outer frames are the first ones, in order, and as
 * many inner ones as asked for are drawn from all. */
static void add_random_samples(struct script *script)
{
    uint64_t count = number(script);
    uint32_t depth = small(script), drawn = small(script);
    AUTO_VEC frame_list frames = {0};
    do
        VEC_PUSH(&frames, (frame_ref){depth - (uint32_t)frames.count});
    while (frames.count < depth);
    for (; count > 0; count--) {
        for (uint32_t i = 0; i < drawn && i < depth; i++)
            frames.items[i].value =
                1 + (uint32_t)(hash_bytes(i, &script->now_ns, sizeof script->now_ns) % script->places.count);
        add_sample_in(script, (struct sample_row){.thread = {1}, .event = {1}, .period = 1000000}, &frames,
                      false);
    }
}

static void add_wait(struct script *script)
{
    struct wait_row row = {.thread = {small(script)}};
    row.function.value = small(script);
    row.reason = text(script);
    row.piece_ns = number(script);
    row.so_far_ns = number(script);
    row.is_first_piece = row.piece_ns == row.so_far_ns;
    if (script->fields) {
        AUTO_VEC frame_list frames = read_frames(script);
        row.stack = writer_add_stack(script->writer, frames.items, frames.count, false);
    }
    writer_add_wait(script->writer, &row);
}

static void set_counter(struct script *script)
{
    struct counter_row row = {.event = text(script)};
    row.unit = text(script);
    row.value = real(script);
    row.has_value = !isnan(row.value);
    row.raw_value = number(script);
    row.enabled_ns = number(script);
    row.running_ns = number(script);
    row.runs = small(script);
    row.deviation = real(script);
    writer_set_counter(script->writer, &row);
}

static void set_filtered_in_kernel(struct script *script)
{
    writer_set_filtered_in_kernel(script->writer);
}

static void add_calls(struct script *script)
{
    thread_ref thread = {small(script)};
    function_ref function = {small(script)};
    writer_add_calls(script->writer, thread, function, (int64_t)number(script));
}

static void add_edge(struct script *script)
{
    struct edge_row row = {.caller = {small(script)}};
    row.site.value = number(script);
    row.has_site = row.site.value != 0;
    row.callee.value = small(script);
    row.kind = small(script);
    row.is_from_afar = number(script);
    row.calls = (int64_t)number(script);
    edge_ref replaced = {small(script)};
    writer_set_edge(script->writer, &replaced, &row);
}

/* A function of one block, which calls, branches and loops that many times, and takes as many nanoseconds. */
static void add_details(struct script *script)
{
    struct code_place place = {
        .function = {small(script)}, .address = ELF_ADDR(0x1000), .file = "one.c", .line = 1};
    uint64_t count = number(script);
    writer_set_detail(script->writer,
                      &(struct detail_row){place.function, .has_blocks = true, .is_timed = true});
    writer_set_block(script->writer, place, 8, 2, count);
    writer_set_way(script->writer, place, WAY_TAKEN, place.address, count);
    writer_set_way(script->writer, place, WAY_CALL, ELF_ADDR(0), count);
    writer_set_loop(script->writer, place, 1, count);
    writer_set_line(script->writer, place, count);
    writer_add_duration(script->writer,
                        &(struct duration_row){place.function, count, count + 1, 1, count, count});
}

static void add_hook_count(struct script *script)
{
    function_ref function = {small(script)};
    const char *hook = text(script), *counter = text(script);
    writer_add_hook_count(script->writer, function, hook, counter, (int64_t)number(script));
    writer_set_hooked(script->writer, function, hook, text(script));
}

/* A session's only probe, with one hit of that value in the first thread, and as many dropped. */
static void add_probe(struct script *script)
{
    function_ref function = {small(script)};
    uint64_t value = number(script);
    probe_ref probe = writer_add_probe(script->writer, "*(arg1)");
    struct hit_row hit = {.site = {1}, .time_ns = 7, .present = 2, .values[1] = (int64_t)value};
    writer_set_probe_site(script->writer, hit.site, probe, function, NULL);
    AUTO_VEC struct hit_pack pack = {0};
    hit_pack_add(&pack, &hit);
    writer_add_hits(script->writer, (struct hit_run){pack.bytes.items, pack.bytes.count, 1, {1}, 0});
    writer_add_dropped(script->writer, probe, value);
}

static void set_hit(struct script *script)
{
    function_ref function = {small(script)};
    writer_set_method(script->writer, function, text(script));
    writer_set_first_hit(script->writer, function, number(script));
}

static void set_uncounted(struct script *script)
{
    function_ref function = {small(script)};
    writer_set_uncounted(script->writer, function, text(script));
}

static void add_note(struct script *script)
{
    writer_add_note(script->writer, text(script));
}

static void add_warning(struct script *script)
{
    writer_add_warning(script->writer, text(script));
}

static void set_progress(struct script *script)
{
    script->progress.duration_ns = number(script);
    script->progress.lost_samples = number(script);
    script->progress.ns_per_unit = real(script);
}

static void say_waiting(void)
{
    puts("waiting");
}

static struct error *commit(struct script *script)
{
    TRY(writer_commit(script->writer, &script->progress));
    printf("committed %" PRId64 "\n", writer_session_id(script->writer));
    return NULL;
}

static struct error *finish(struct script *script)
{
    struct session_end end = {.interrupted = number(script), .has_exit_code = true};
    return writer_finish(script->writer, &script->progress, &end, say_waiting);
}

static struct error *obey(struct script *script, const char *order)
{
    static const struct {
        const char *name;
        void (*run)(struct script *);
    } orders[] = {{"module", add_module},
                  {"function", add_function},
                  {"thread", add_thread},
                  {"event", add_event},
                  {"samples", add_samples},
                  {"calls", add_calls},
                  {"edge", add_edge},
                  {"details", add_details},
                  {"hook", add_hook_count},
                  {"probe", add_probe},
                  {"hit", set_hit},
                  {"uncounted", set_uncounted},
                  {"note", add_note},
                  {"warning", add_warning},
                  {"progress", set_progress},
                  {"frame", add_frame},
                  {"stack", add_stack_samples},
                  {"random", add_random_samples},
                  {"wait", add_wait},
                  {"counter", set_counter},
                  {"in_kernel", set_filtered_in_kernel}};
    for (size_t i = 0; i < COUNT_OF(orders); i++) {
        if (strcmp(order, orders[i].name) == 0) {
            orders[i].run(script);
            return NULL;
        }
    }
    if (strcmp(order, "begin") == 0)
        return begin(script);
    if (strcmp(order, "commit") == 0)
        return commit(script);
    return strcmp(order, "finish") == 0 ? finish(script) : writer_discard(script->writer);
}

static struct error *run(struct script *script, const char *path)
{
    TRY(store_open(path, STORE_CREATE, &script->store));
    AUTO_FREE char *line = NULL;
    size_t size = 0;
    while (getline(&line, &size, stdin) > 0) {
        line[strcspn(line, "\n")] = '\0';
        script->fields = line;
        TRY(obey(script, strsep(&script->fields, "\t")));
    }
    return NULL;
}

int main(int argc, char **argv)
{
    signal(SIGXFSZ, SIG_IGN);
    setlinebuf(stdout);
    struct script script = {.progress = {.duration_ns = 1000000000, .ns_per_unit = 1}};
    AUTO_ERROR struct error *error = run(&script, argv[argc - 1]);
    if (error)
        fprintf(stderr, "%s\n", error->message);
    VEC_EACH (place, &script.places)
        free(place->file);
    VEC_FREE(&script.places);
    writer_free(script.writer);
    store_close(script.store);
    return error != NULL;
}
