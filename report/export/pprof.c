/* pprof's profile.proto, gzipped. One file has every figure of the session, each as a sample type.
 *
 * Calls are counted by function or by edge, not by stack, so they are samples of their own, with one frame or
 * two. Nothing is shared out over the sampled stacks. */
#include "report/export/formats.h"
#include "report/export/pprof_fields.h"
#include "report/export/pprof_tables.h"

#include <inttypes.h>
#include <time.h>
#include <zlib.h>

#define NO_COLUMN SIZE_MAX

/* The sample types that one metric fills. */
struct layer {
    struct metric metric;
    size_t count, amount, events; /* columns; the last is for a time event that is no clock */
};

struct pprof {
    struct export *export;
    struct pprof_tables tables;
    VEC(struct layer) layers;
    size_t columns, calls_column;
    uint64_t *values; /* of the next sample */
};

static void pprof_free(struct pprof *pprof)
{
    pprof_tables_free(&pprof->tables);
    VEC_FREE(&pprof->layers);
    free(pprof->values);
}

static void put_type(struct pprof *pprof, unsigned field, const char *name, const char *unit)
{
    AUTO_VEC message type = {0};
    message_put_number(&type, TYPE_NAME, pprof_string(&pprof->tables, name));
    message_put_number(&type, TYPE_UNIT, pprof_string(&pprof->tables, unit));
    message_put_message(&pprof->tables.profile, field, &type);
}

static size_t add_column(struct pprof *pprof, const char *name, const char *unit)
{
    put_type(pprof, PROFILE_SAMPLE_TYPE, name, unit);
    return pprof->columns++;
}

/* "samples" and "cpu" are what Go's own profiles call them, and so what Pyroscope and Parca look for. */
static void add_time_layer(struct pprof *pprof)
{
    const struct export *export = pprof->export;
    const struct profile_event *event = export->metric.event;
    struct layer layer = {export->metric, add_column(pprof, "samples", "count"), NO_COLUMN, NO_COLUMN};
    layer.amount = add_column(pprof, "cpu", "nanoseconds");
    if (!event->is_clock)
        layer.events = add_column(pprof, event->name, "count");
    VEC_PUSH(&pprof->layers, layer);
    put_type(pprof, PROFILE_PERIOD_TYPE, "cpu", "nanoseconds");
    message_put_number(&pprof->tables.profile, PROFILE_PERIOD,
                       (uint64_t)export_whole(profile_ns_per_sample(&export->profile)));
}

static void add_columns(struct pprof *pprof)
{
    const struct profile *profile = &pprof->export->profile;
    struct metric metric = {.profile = profile, .scale = 1, .per = &pprof->export->no_unit};
    if (profile->time_event)
        add_time_layer(pprof);
    pprof->calls_column = profile->session.counted ? add_column(pprof, "calls", "count") : NO_COLUMN;
    VEC_EACH (event, &profile->events) {
        metric.event = event;
        if (!event->is_time_base)
            VEC_PUSH(&pprof->layers,
                     (struct layer){metric, NO_COLUMN,
                                    add_column(pprof, event->name, event->is_clock ? "nanoseconds" : "count"),
                                    NO_COLUMN});
    }
    if (profile->session.has_off_cpu) {
        metric.event = NULL;
        metric.is_off_cpu = true;
        size_t waits = add_column(pprof, "waits", "count");
        VEC_PUSH(&pprof->layers,
                 (struct layer){metric, waits, add_column(pprof, "off_cpu", "nanoseconds"), NO_COLUMN});
    }
    message_put_number(&pprof->tables.profile, PROFILE_DEFAULT_TYPE,
                       pprof_string(&pprof->tables, profile->time_event ? "cpu" : "calls"));
    pprof->values = alloc_zeroed(pprof->columns, sizeof *pprof->values);
}

static void set_value(struct pprof *pprof, size_t column, int64_t value)
{
    if (column != NO_COLUMN)
        pprof->values[column] = (uint64_t)value;
}

/* Takes the values that were set. `labels` are fields of a sample. */
static void put_sample(struct pprof *pprof, const message *locations, const message *labels)
{
    AUTO_VEC message sample = {0}, values = {0};
    for (size_t i = 0; i < pprof->columns; i++)
        message_put_varint(&values, pprof->values[i]);
    memset(pprof->values, 0, pprof->columns * sizeof *pprof->values);
    if (labels->count)
        VEC_CLONE(&sample, labels);
    message_put_message(&sample, SAMPLE_LOCATIONS, locations);
    message_put_message(&sample, SAMPLE_VALUES, &values);
    message_put_message(&pprof->tables.profile, PROFILE_SAMPLE, &sample);
}

static void put_label(struct pprof *pprof, message *labels, const char *key, const char *text)
{
    AUTO_VEC message label = {0};
    message_put_number(&label, LABEL_KEY, pprof_string(&pprof->tables, key));
    message_put_number(&label, LABEL_TEXT, pprof_string(&pprof->tables, text));
    if (*text)
        message_put_message(labels, SAMPLE_LABEL, &label);
}

/* Ids are texts, as pprof would draw numbers as sizes. */
static void label_thread(struct pprof *pprof, const struct owner *thread, message *labels)
{
    AUTO_FREE char *pid = text_format("%" PRId64, thread->pid);
    AUTO_FREE char *tid = text_format("%" PRId64, thread->tid);
    put_label(pprof, labels, "pid", pid);
    put_label(pprof, labels, "tid", tid);
    put_label(pprof, labels, "thread", thread->name);
}

static void put_paths(struct pprof *pprof, const struct layer *layer, const struct paths *paths)
{
    AUTO_FREE uint64_t *known = alloc_zeroed(2 * paths->table.frames.count + 1, sizeof *known);
    AUTO_FREE message *labels = alloc_zeroed(paths->owners.count, sizeof *labels);
    AUTO_VEC message locations = {0};
    VEC_EACH (path, &paths->list) {
        if (path->owner && !labels[path->owner].count)
            label_thread(pprof, &paths->owners.items[path->owner], &labels[path->owner]);
        locations.count = 0;
        pprof_list_locations(&pprof->tables, paths, path, known, &locations);
        set_value(pprof, layer->count, path->weight.count);
        set_value(pprof, layer->amount, export_whole(path->weight.amount));
        set_value(pprof, layer->events, export_whole(path->weight.amount / layer->metric.scale));
        put_sample(pprof, &locations, &labels[path->owner]);
    }
    for (size_t i = 0; i < paths->owners.count; i++)
        VEC_FREE(&labels[i]);
}

static struct error *put_layer(struct pprof *pprof, const struct layer *layer)
{
    CLEANUP(paths_free) struct paths paths = {0};
    enum stack_detail detail = pprof->export->options.without_inlined ? DETAIL_FUNCTIONS : DETAIL_ALL;
    struct error *error = paths_load(pprof->export->store, &layer->metric, detail, SPLIT_BY_THREAD, &paths);
    paths_end_reading(&paths);
    if (!error)
        put_paths(pprof, layer, &paths);
    return error;
}

/* `caller` may be 0. */
static void put_call_sample(struct pprof *pprof, uint64_t callee, uint64_t caller, int64_t calls)
{
    AUTO_VEC message locations = {0};
    message_put_varint(&locations, callee);
    if (caller)
        message_put_varint(&locations, caller);
    set_value(pprof, pprof->calls_column, calls);
    put_sample(pprof, &locations, &(message){0});
}

static struct error *put_calls(struct pprof *pprof)
{
    struct export *export = pprof->export;
    export->metric.event = NULL; /* the graph's time is not needed */
    TRY(export_load_graph(export));
    const struct routine *routines = export->paths.routines.items;
    VEC_EACH (id, &export->graph.entries) {
        int64_t rest = routines[*id].calls_at_least;
        uint64_t callee = rest > 0 ? pprof_location(&pprof->tables, &routines[*id]) : 0;
        VEC_EACH (index, &export->graph.nodes.items[*id].in) {
            const struct arc *arc = &export->graph.arcs.items[*index];
            if (arc->calls > 0 && arc->calls <= rest) {
                put_call_sample(pprof, callee, pprof_location(&pprof->tables, &routines[arc->caller]),
                                arc->calls);
                rest -= arc->calls;
            }
        }
        if (rest > 0)
            put_call_sample(pprof, callee, 0, rest);
    }
    return NULL;
}

static void put_description(struct pprof *pprof)
{
    const struct profile_session *session = &pprof->export->profile.session;
    struct tm start = {0};
    if (strptime(session->started_at, "%Y-%m-%d %H:%M:%S", &start))
        message_put_number(&pprof->tables.profile, PROFILE_TIME, (uint64_t)timegm(&start) * 1000000000);
    message_put_number(&pprof->tables.profile, PROFILE_DURATION, (uint64_t)session->duration_ns);
    VEC_EACH (line, &pprof->export->header) {
        AUTO_FREE char *comment = text_format("%s: %s", line->topic, line->text);
        message_put_number(&pprof->tables.profile, PROFILE_COMMENT, pprof_string(&pprof->tables, comment));
    }
}

static struct error *write_gzipped(const message *content, FILE *out)
{
    const int window_with_gzip_header = 15 + 16, memory_level = 8;
    z_stream stream = {.next_in = content->items, .avail_in = (uInt)content->count};
    if (content->count > INT32_MAX)
        return error_new("the session is too large for pprof, which reads at most 2 GiB");
    if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, window_with_gzip_header, memory_level,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        return error_new("cannot compress the profile: out of memory");
    int status = Z_OK;
    while (status == Z_OK) {
        uint8_t chunk[1 << 16];
        stream.next_out = chunk;
        stream.avail_out = sizeof chunk;
        status = deflate(&stream, Z_FINISH);
        fwrite(chunk, 1, sizeof chunk - stream.avail_out, out);
    }
    deflateEnd(&stream);
    return status == Z_STREAM_END ? NULL : error_new("cannot compress the profile: %s", zError(status));
}

struct error *pprof_write(struct export *export, FILE *out)
{
    CLEANUP(pprof_free) struct pprof pprof = {.export = export, .tables.export = export};
    TRY(export_needs_figures(export));
    export_warn_of_uncounted(export, "among the calls they are missing, or marked" UNKNOWN_CALLS_MARK);
    pprof_string(&pprof.tables, "");
    add_columns(&pprof);
    put_description(&pprof);
    TRY(pprof_put_mappings(&pprof.tables));
    VEC_EACH (layer, &pprof.layers)
        TRY(put_layer(&pprof, layer));
    if (export->profile.session.counted)
        TRY(put_calls(&pprof));
    export_end_reading(export);
    return write_gzipped(&pprof.tables.profile, out);
}
