/* One module's profile for gprof, in the layout of <sys/gmon_out.h>.
 *
 * The file has only addresses, which gprof looks up in the binary. Each function gets a histogram of one bin,
 * at its entry, so that the time of its cold parts stays with it. gprof adds up records that repeat, which
 * carries what is too large for their fields. It takes a function's calls from its arcs, and drops an arc
 * whose caller it cannot find, so one function of the module stands in for all callers outside it. */
#include "report/export/formats.h"
#include "report/export/module.h"

#include <inttypes.h>
#include <math.h>
#include <sys/gmon_out.h>

#define BIN_SIZE 2 /* bytes of code; gprof's finest */
#define FINEST_TICK_NS 1000
#define MOST_TICKS 1e9                /* gprof sums a bin in an int */
#define MOST_CALLS ((int64_t)1 << 48) /* days of calls; each 2^32 take a record */

struct gmon {
    struct export *export;
    FILE *out;
    const struct export_module *module;
    int64_t stand_in; /* its address */
    double tick;      /* the amount that one in a bin stands for */
    bool has_stood_in;
};

static bool is_in_module(const struct gmon *gmon, const struct routine *routine)
{
    return routine->module_id == gmon->module->id && routine->address != 0;
}

static void put_tagged(FILE *out, GMON_Record_Tag tag, const void *record, size_t size)
{
    fputc((int)tag, out);
    fwrite(record, size, 1, out);
}

static void put_bin(const struct gmon *gmon, int64_t address, int64_t ticks)
{
    const struct metric *metric = &gmon->export->metric;
    uint64_t low = (uint64_t)address / BIN_SIZE * BIN_SIZE, high = low + BIN_SIZE;
    uint32_t bins = 1, rate = metric->is_time ? (uint32_t)(1e9 / gmon->tick) : 1;
    struct gmon_hist_hdr header = {.dimen_abbrev = metric->is_time ? 's' : '1'};
    memcpy(header.low_pc, &low, sizeof low);
    memcpy(header.high_pc, &high, sizeof high);
    memcpy(header.hist_size, &bins, sizeof bins);
    memcpy(header.prof_rate, &rate, sizeof rate);
    snprintf(header.dimen, sizeof header.dimen, "%s",
             metric->is_time    ? "seconds"
             : gmon->tick > 1e3 ? "M events"
             : gmon->tick > 1   ? "k events"
                                : "events");
    do {
        uint16_t part = ticks > UINT16_MAX ? UINT16_MAX : (uint16_t)ticks;
        put_tagged(gmon->out, GMON_TAG_TIME_HIST, &header, sizeof header);
        fwrite(&part, sizeof part, 1, gmon->out);
        ticks -= part;
    } while (ticks > 0);
}

static void put_arc(const struct gmon *gmon, int64_t caller, int64_t callee, int64_t calls)
{
    struct gmon_cg_arc_record record;
    memcpy(record.from_pc, &caller, sizeof caller);
    memcpy(record.self_pc, &callee, sizeof callee);
    while (calls > 0) {
        uint32_t part = calls > UINT32_MAX ? UINT32_MAX : (uint32_t)calls;
        memcpy(record.count, &part, sizeof part);
        put_tagged(gmon->out, GMON_TAG_CG_ARC, &record, sizeof record);
        calls -= part;
    }
}

static void put_calls(struct gmon *gmon, routine_id id)
{
    const struct callgraph *graph = &gmon->export->graph;
    const struct routine *routines = graph->paths->routines.items, *callee = &routines[id];
    int64_t rest = callee->calls_at_least;
    VEC_EACH (index, &graph->nodes.items[id].in) {
        const struct arc *arc = &graph->arcs.items[*index];
        if (is_in_module(gmon, &routines[arc->caller]) && arc->calls > 0 && arc->calls <= rest) {
            put_arc(gmon, routines[arc->caller].address, callee->address, arc->calls);
            rest -= arc->calls;
        }
    }
    put_arc(gmon, gmon->stand_in, callee->address, rest);
    gmon->has_stood_in |= rest > 0;
}

static void put_functions(struct gmon *gmon)
{
    const struct callgraph *graph = &gmon->export->graph;
    struct gmon_hdr header = {.version = {GMON_VERSION}};
    memcpy(header.cookie, GMON_MAGIC, sizeof header.cookie);
    fwrite(&header, sizeof header, 1, gmon->out);
    put_bin(gmon, gmon->stand_in, 0); /* gprof refuses a file without records */
    VEC_EACH (id, &graph->entries) {
        const struct routine *routine = &graph->paths->routines.items[*id];
        if (!is_in_module(gmon, routine))
            continue;
        int64_t ticks = export_whole(graph->nodes.items[*id].self.amount / gmon->tick);
        if (ticks)
            put_bin(gmon, routine->address, ticks);
        if (!isnan(routine->calls))
            put_calls(gmon, *id);
    }
}

/* As fine as the largest figure allows. */
static struct error *choose_tick(struct gmon *gmon)
{
    const struct callgraph *graph = &gmon->export->graph;
    bool is_time = gmon->export->metric.is_time;
    gmon->tick = is_time ? FINEST_TICK_NS : 1;
    VEC_EACH (id, &graph->entries) {
        const struct routine *routine = &graph->paths->routines.items[*id];
        if (!is_in_module(gmon, routine))
            continue;
        while (graph->nodes.items[*id].self.amount / gmon->tick > MOST_TICKS && gmon->tick <= 1e6)
            gmon->tick *= 1000;
        if (gmon->tick > 1e6 || routine->calls_at_least > MOST_CALLS)
            return error_new("the figures of %s are too large for gprof; export them as pprof",
                             routine->name);
    }
    return NULL;
}

/* gprof skips a local symbol with a dot in it, unless numbers, "clone" or "constprop" follow. */
static bool is_lost_on_gprof(const struct routine *routine)
{
    if (!routine->symbol)
        return true;
    for (const char *dot = routine->symbol; (dot = strchr(dot, '.')); dot++)
        if (!strchr("0123456789", dot[1]) && strncmp(dot, ".clone.", 7) != 0 &&
            strncmp(dot, ".constprop.", 11) != 0)
            return true;
    return false;
}

static void warn_of_symbols(const struct gmon *gmon)
{
    const struct callgraph *graph = &gmon->export->graph;
    VEC_EACH (id, &graph->entries) {
        const struct routine *routine = &graph->paths->routines.items[*id];
        if (is_in_module(gmon, routine) && is_lost_on_gprof(routine)) {
            export_warn(
                gmon->export,
                "gprof may not know %s and its like, and add their figures to their neighbours'; give it "
                "the symbols with -S, from: nm --defined-only PROGRAM | sed 's/ [WwiDd] / T /'",
                routine->symbol ? routine->symbol : routine->name);
            return;
        }
    }
}

static void warn_of_calls(const struct gmon *gmon, const char *stand_in)
{
    struct export *export = gmon->export;
    if (export->profile.session.counted && gmon->module->uncounted)
        export_warn(export, "functions of %s whose calls are unknown, which gprof leaves blank: %s",
                    gmon->module->name, units_count(gmon->module->uncounted).text);
    if (gmon->has_stood_in && export->profile.session.has_edges)
        export_warn(export, "calls from other modules show as made by %s", stand_in);
    else if (gmon->has_stood_in)
        export_warn(export, "all calls show as made by %s; record with -g for their callers", stand_in);
}

struct error *gmon_write(struct export *export, FILE *out)
{
    AUTO_MODULES export_modules modules = {0};
    AUTO_QUERY struct query *row = NULL;
    AUTO_FREE char *stand_in = NULL;
    TRY(export_needs_figures(export));
    TRY(export_modules_choose(export, &modules));
    struct gmon gmon = {.export = export, .out = out, .module = &modules.items[0]};
    TRY(export_query(export, "stand_in", &row));
    query_restart_with(row, gmon.module->id);
    while (query_next(row)) {
        free(stand_in);
        gmon.stand_in = query_int(row, 0);
        stand_in = text_copy(query_text(row, 1));
    }
    TRY(query_error(row));
    if (!stand_in)
        return error_new("gprof needs symbols, and session %" PRId64 " has none of %s",
                         export->profile.session.id, gmon.module->path);
    TRY(export_load_graph(export));
    export_end_reading(export);
    TRY(choose_tick(&gmon));
    put_functions(&gmon);
    warn_of_calls(&gmon, stand_in);
    warn_of_symbols(&gmon);
    if (!export->metric.event)
        export_warn(export, "the session has no samples, so gprof's times of 0 mean nothing");
    return NULL;
}
