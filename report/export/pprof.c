/* pprof's profile.proto, gzipped. One file has every figure of the session, each as a sample type.
 *
 * Calls are counted by function or by edge, not by stack, so they are samples of their own, with one frame or
 * two. Nothing is shared out over the sampled stacks. */
#include "report/export/formats.h"
#include "report/export/module.h"
#include "report/export/protobuf.h"
#include "report/text/text.h"
#include "store/intern.h"

#include <time.h>
#include <zlib.h>

/* The numbers of the fields. */
enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE = 2,
    PROFILE_MAPPING = 3,
    PROFILE_LOCATION = 4,
    PROFILE_FUNCTION = 5,
    PROFILE_STRING = 6,
    PROFILE_TIME = 9,
    PROFILE_DURATION = 10,
    PROFILE_PERIOD_TYPE = 11,
    PROFILE_PERIOD = 12,
    PROFILE_COMMENT = 13,
    PROFILE_DEFAULT_TYPE = 14,
};
enum {
    FIELD_ID = 1
}; /* of a mapping, a location or a function */
enum {
    TYPE_NAME = 1,
    TYPE_UNIT
};
enum {
    SAMPLE_LOCATIONS = 1,
    SAMPLE_VALUES,
    SAMPLE_LABEL
};
enum {
    LABEL_KEY = 1,
    LABEL_TEXT
};
enum {
    MAPPING_START = 2,
    MAPPING_LIMIT,
    MAPPING_FILE = 5,
    MAPPING_BUILD_ID,
    MAPPING_HAS_FUNCTIONS,
    MAPPING_HAS_INLINES = 10
};
enum {
    LOCATION_MAPPING = 2,
    LOCATION_ADDRESS,
    LOCATION_LINE
};
enum {
    LINE_FUNCTION = 1,
    LINE_NUMBER
};
enum {
    FUNCTION_NAME = 2,
    FUNCTION_SYMBOL,
    FUNCTION_FILE,
    FUNCTION_START_LINE
};

#define NO_COLUMN SIZE_MAX
#define MAPPING_SIZE ((uint64_t)1 << 47) /* beyond any address in a process */

/* The sample types that one metric fills. */
struct layer {
    struct metric metric;
    size_t count, amount, events; /* columns; the last is for a time event that is no clock */
};

struct pprof {
    struct export *export;
    message profile; /* fields may come in any order, so each is added when it is first needed */
    struct intern_table strings, functions, locations;
    struct map mapping_by_module; /* its id */
    uint64_t kernel_mapping;
    VEC(struct layer) layers;
    size_t columns, calls_column;
    uint64_t *values; /* of the next sample */
};

static void pprof_free(struct pprof *pprof)
{
    VEC_FREE(&pprof->profile);
    intern_free(&pprof->strings);
    intern_free(&pprof->functions);
    intern_free(&pprof->locations);
    map_free(&pprof->mapping_by_module);
    VEC_FREE(&pprof->layers);
    free(pprof->values);
}

/* NULL is the empty string. */
static uint64_t string_of(struct pprof *pprof, const char *text)
{
    AUTO_FREE char *harmless = text_harmless(text ? text : "");
    bool is_new = false;
    uint32_t number = intern_bytes(&pprof->strings, harmless, strlen(harmless) + 1, &is_new);
    if (is_new)
        message_put_bytes(&pprof->profile, PROFILE_STRING, harmless, strlen(harmless));
    return number - 1;
}

/* The id of a function or a location, which `body` still lacks. */
static uint64_t id_of(struct pprof *pprof, struct intern_table *known, unsigned field, message *body)
{
    bool is_new = false;
    uint32_t id = intern_bytes(known, body->count ? (void *)body->items : "", body->count, &is_new);
    if (is_new) {
        message_put_number(body, FIELD_ID, id);
        message_put_message(&pprof->profile, field, body);
    }
    return id;
}

static void put_type(struct pprof *pprof, unsigned field, const char *name, const char *unit)
{
    AUTO_VEC message type = {0};
    message_put_number(&type, TYPE_NAME, string_of(pprof, name));
    message_put_number(&type, TYPE_UNIT, string_of(pprof, unit));
    message_put_message(&pprof->profile, field, &type);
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
    message_put_number(&pprof->profile, PROFILE_PERIOD,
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
    message_put_number(&pprof->profile, PROFILE_DEFAULT_TYPE,
                       string_of(pprof, profile->time_event ? "cpu" : "calls"));
    pprof->values = alloc_zeroed(pprof->columns, sizeof *pprof->values);
}

/* -disasm picks samples by their address alone, so each module gets a range of its own. The program's, the
 * first, and the kernel's span everything, which tells pprof that their addresses need no adjusting. */
static uint64_t mapping_start(const struct pprof *pprof, uint64_t id)
{
    return id <= 1 || id == pprof->kernel_mapping ? 0 : id * MAPPING_SIZE;
}

static struct error *put_mappings(struct pprof *pprof)
{
    AUTO_MODULES export_modules modules = {0};
    TRY(export_modules_load(pprof->export, &modules));
    VEC_EACH (module, &modules) {
        AUTO_VEC message mapping = {0};
        uint64_t id = (uint64_t)(module - modules.items) + 1;
        map_put(&pprof->mapping_by_module, (uint64_t)module->id)->number = id;
        message_put_number(&mapping, FIELD_ID, id);
        if (strcmp(module->name, "[kernel]") == 0)
            pprof->kernel_mapping = id;
        uint64_t start = mapping_start(pprof, id);
        message_put_number(&mapping, MAPPING_START, start);
        message_put_number(&mapping, MAPPING_LIMIT, start ? start + MAPPING_SIZE : UINT64_MAX);
        message_put_number(&mapping, MAPPING_FILE,
                           string_of(pprof, *module->path ? module->path : module->name));
        message_put_number(&mapping, MAPPING_BUILD_ID, string_of(pprof, module->build_id));
        for (unsigned field = MAPPING_HAS_FUNCTIONS; field <= MAPPING_HAS_INLINES; field++)
            message_put_number(&mapping, field, true);
        message_put_message(&pprof->profile, PROFILE_MAPPING, &mapping);
    }
    return NULL;
}

/* pprof strips brackets from a name that equals its symbol, taking it for one that is still to be tidied. */
static void put_line(struct pprof *pprof, message *location, const struct routine *routine, const char *mark,
                     const char *file, int64_t line)
{
    const struct profile_function *source =
        routine->kind == ROUTINE_FUNCTION
            ? profile_function_with(&pprof->export->profile, routine->function_id)
            : NULL;
    AUTO_FREE char *plain = export_name(pprof->export, routine);
    AUTO_FREE char *name = routine->kind == ROUTINE_REASON ? text_format("[blocked in %s]", plain)
                                                           : text_format("%s%s", plain, mark);
    uint64_t name_index = string_of(pprof, name), symbol_index = string_of(pprof, routine->symbol);
    AUTO_VEC message function = {0}, entry = {0};
    message_put_number(&function, FUNCTION_NAME, name_index);
    message_put_number(&function, FUNCTION_SYMBOL, symbol_index == name_index ? 0 : symbol_index);
    message_put_number(&function, FUNCTION_FILE, string_of(pprof, file));
    message_put_number(&function, FUNCTION_START_LINE, source ? (uint64_t)source->line : 0);
    message_put_number(&entry, LINE_FUNCTION, id_of(pprof, &pprof->functions, PROFILE_FUNCTION, &function));
    message_put_number(&entry, LINE_NUMBER, (uint64_t)line);
    message_put_message(location, LOCATION_LINE, &entry);
}

static uint64_t end_location(struct pprof *pprof, message *location, const struct routine *routine,
                             int64_t address)
{
    const union map_value *mapping = map_find(&pprof->mapping_by_module, (uint64_t)routine->module_id);
    uint64_t id = mapping ? mapping->number : 0;
    message_put_number(location, LOCATION_MAPPING, id);
    message_put_number(location, LOCATION_ADDRESS, mapping_start(pprof, id) + (uint64_t)address);
    return id_of(pprof, &pprof->locations, PROFILE_LOCATION, location);
}

/* A function's entry, or a step that is no code. */
static uint64_t location_of_routine(struct pprof *pprof, const struct routine *routine)
{
    const struct profile_function *source =
        profile_function_with(&pprof->export->profile, routine->function_id);
    AUTO_VEC message location = {0};
    put_line(pprof, &location, routine, export_lacks_calls(pprof->export, routine) ? UNKNOWN_CALLS_MARK : "",
             source ? source->file : NULL, source ? source->line : 0);
    return end_location(pprof, &location, routine, routine->address);
}

/* One instruction's frames: those that are inlined there, and then their holder's. */
struct instruction {
    const struct path *path;
    uint32_t depth, holder_depth;
    bool is_return_address;
};

static struct instruction instruction_at(const struct paths *paths, const struct path *path, uint32_t depth)
{
    const struct routine *routines = paths->routines.items;
    struct instruction found = {path, depth, depth, false};
    while (found.holder_depth + 1 < path_frame_count(path) &&
           routines[path_routine(paths, path, found.holder_depth)].kind == ROUTINE_INLINED)
        found.holder_depth++;
    found.is_return_address =
        depth > 0 && routine_is_in_kernel(&routines[path_routine(paths, path, depth - 1)]) ==
                         routine_is_in_kernel(&routines[path_routine(paths, path, depth)]);
    return found;
}

static uint64_t location_of_instruction(struct pprof *pprof, const struct paths *paths, struct instruction at)
{
    AUTO_VEC message location = {0};
    for (uint32_t depth = at.depth; depth <= at.holder_depth; depth++) {
        const struct stored_frame *frame = &paths->table.frames.items[path_frame(paths, at.path, depth)];
        put_line(pprof, &location, &paths->routines.items[path_routine(paths, at.path, depth)], "",
                 frame->file, frame->line);
    }
    int64_t address = paths->table.frames.items[path_frame(paths, at.path, at.depth)].address;
    return end_location(pprof, &location, &paths->routines.items[path_routine(paths, at.path, at.depth)],
                        address && at.is_return_address ? (int64_t)((uint64_t)address - 1) : address);
}

/* `known` has two locations for each frame: as a sampled instruction, and as a return address. */
static void list_locations(struct pprof *pprof, const struct paths *paths, const struct path *path,
                           uint64_t *known, message *list)
{
    if (path->reason)
        message_put_varint(list, location_of_routine(pprof, &paths->routines.items[path->reason]));
    for (uint32_t depth = 0; depth < path_frame_count(path);) {
        struct instruction at = instruction_at(paths, path, depth);
        uint64_t *id = &known[2 * (size_t)path_frame(paths, path, depth) + at.is_return_address];
        if (!*id)
            *id = location_of_instruction(pprof, paths, at);
        message_put_varint(list, *id);
        depth = at.holder_depth + 1;
    }
    if (path->stack.is_truncated && pprof->export->profile.session.stacks)
        message_put_varint(list, location_of_routine(pprof, &paths->routines.items[paths->truncated]));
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
    message_put_message(&pprof->profile, PROFILE_SAMPLE, &sample);
}

static void put_label(struct pprof *pprof, message *labels, const char *key, const char *text)
{
    AUTO_VEC message label = {0};
    message_put_number(&label, LABEL_KEY, string_of(pprof, key));
    message_put_number(&label, LABEL_TEXT, string_of(pprof, text));
    if (*text)
        message_put_message(labels, SAMPLE_LABEL, &label);
}

/* Ids are texts, as pprof would draw numbers as sizes. */
static void label_thread(struct pprof *pprof, const struct owner *thread, message *labels)
{
    AUTO_FREE char *pid = text_format("%lld", (long long)thread->pid);
    AUTO_FREE char *tid = text_format("%lld", (long long)thread->tid);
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
        list_locations(pprof, paths, path, known, &locations);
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
        uint64_t callee = rest > 0 ? location_of_routine(pprof, &routines[*id]) : 0;
        VEC_EACH (index, &export->graph.nodes.items[*id].in) {
            const struct arc *arc = &export->graph.arcs.items[*index];
            if (arc->calls > 0 && arc->calls <= rest) {
                put_call_sample(pprof, callee, location_of_routine(pprof, &routines[arc->caller]),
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
        message_put_number(&pprof->profile, PROFILE_TIME, (uint64_t)timegm(&start) * 1000000000);
    message_put_number(&pprof->profile, PROFILE_DURATION, (uint64_t)session->duration_ns);
    VEC_EACH (line, &pprof->export->header) {
        AUTO_FREE char *comment = text_format("%s: %s", line->topic, line->text);
        message_put_number(&pprof->profile, PROFILE_COMMENT, string_of(pprof, comment));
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
    CLEANUP(pprof_free) struct pprof pprof = {.export = export};
    TRY(export_needs_figures(export));
    export_warn_of_uncounted(export, "among the calls they are missing, or marked" UNKNOWN_CALLS_MARK);
    string_of(&pprof, ""); /* which must be the first */
    add_columns(&pprof);
    put_description(&pprof);
    TRY(put_mappings(&pprof));
    VEC_EACH (layer, &pprof.layers)
        TRY(put_layer(&pprof, layer));
    if (export->profile.session.counted)
        TRY(put_calls(&pprof));
    export_end_reading(export);
    return write_gzipped(&pprof.profile, out);
}
