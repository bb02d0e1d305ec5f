/* Writes a session through the store's own writer, as told on standard input: one order to a line, with tabs
 * between its fields. "-" is NULL. This lets tests make sessions whose every number they chose. */
#include "store/writer.h"

#include <inttypes.h>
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

struct script {
    struct store *store;
    struct writer *writer;
    struct session_progress progress;
    uint64_t now_ns;
    char *fields; /* what is left of the line */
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
    writer_add_thread(script->writer, &(struct thread_row){4242, (pid_t)small(script), "worker", "./app"});
}

static void add_event(struct script *script)
{
    struct event_row row = {.name = text(script)};
    row.is_time_base = number(script);
    row.is_clock = number(script);
    row.frequency = number(script);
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

static void add_calls(struct script *script)
{
    thread_ref thread = {small(script)};
    function_ref function = {small(script)};
    writer_add_calls(script->writer, thread, function, (int64_t)number(script));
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

static void set_progress(struct script *script)
{
    script->progress.duration_ns = number(script);
    script->progress.lost_samples = number(script);
    script->progress.ns_per_unit = strtod(text(script), NULL);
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
    } orders[] = {{"module", add_module},    {"function", add_function},   {"thread", add_thread},
                  {"event", add_event},      {"samples", add_samples},     {"calls", add_calls},
                  {"hit", set_hit},          {"uncounted", set_uncounted}, {"note", add_note},
                  {"progress", set_progress}};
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
    writer_free(script.writer);
    store_close(script.store);
    return error != NULL;
}
