/* A session in another tool's format. Each format has a file of its own and a row of formats.c; this is what
 * they share. */
#pragma once

#include "report/graph/callgraph.h"
#include "report/summary.h"
#include "report/text/units.h"
#include "store/query.h"

#define DEFAULT_NODES 80
#define EXPORT_TOPIC "Export" /* of the lines that a format adds to the header */

/* A text that was not given is NULL. */
struct export_options {
    const char *event, *module;
    bool off_cpu, without_inlined;
    enum path_split split;
    uint64_t nodes; /* 0: all */
};

enum export_option {
    EXPORT_EVENT = 1 << 0,
    EXPORT_MODULE = 1 << 1,
    EXPORT_OFF_CPU = 1 << 2,
    EXPORT_NO_INLINE = 1 << 3,
    EXPORT_BY = 1 << 4,
    EXPORT_NODES = 1 << 5,
};

struct export
{
    struct store *store;
    struct export_options options;
    struct profile profile;
    struct per_unit no_unit;
    struct metric metric; /* as the options chose it */
    struct paths paths;
    struct callgraph graph;
    struct map namesakes; /* how many functions have a name, and a name in a module, by their hash */
    summary header;       /* its warnings are for standard error too */
};

struct export_format {
    const char *name;
    unsigned options; /* the export_options that it takes */
    bool is_binary;
    /* Reads what it needs, calls export_end_reading(), and writes. The caller looks for write errors. */
    struct error *(*write)(struct export *export, FILE *out);
};

#define EXPORT_FORMATS "pprof, callgrind, gmon, folded, lcov, dot or order"

/* NULL if there is none. */
const struct export_format *export_format_find(const char *name);

#define AUTO_EXPORT CLEANUP(export_free)

/* After store_begin_reading(). `export` may not move afterwards. */
struct error *export_begin(struct store *store, const struct export_options *options,
                           struct export *export) MUST_CHECK;
void export_free(struct export *export);

/* The rest is for the formats. */

/* Fails for a session with neither calls nor samples. */
struct error *export_needs_figures(const struct export *export) MUST_CHECK;
/* Loads `paths` and `graph`, with a node for every function that ran. */
struct error *export_load_graph(struct export *export) MUST_CHECK;
/* A query of export/queries.sql. */
struct error *export_query(struct export *export, const char *name, struct query **query) MUST_CHECK;
/* Lets go of the file, so that a slow reader of the output holds no lock on it. */
void export_end_reading(struct export *export);
/* Adds to the header something that the format cannot say by itself. */
void export_warn(struct export *export, const char *format, ...) PRINTF_LIKE(2, 3);
/* The same, if the session counted, but not everything. `fate` is what the format does about that. */
void export_warn_of_uncounted(struct export *export, const char *fate);
/* For a format that what is amiss with the samples does not touch. */
void export_mute_sampling(struct export *export);

/* One line of valid UTF-8. Readers add up whatever has one name, so functions that share theirs become
 * NAME@MODULE, or NAME@MODULE+0xADDRESS. */
char *export_name(const struct export *export, const struct routine *routine);
/* Whether the session counted, but not all calls of this function. */
bool export_lacks_calls(const struct export *export, const struct routine *routine);

/* Follows a name wherever a format has to put a number for calls that are not known. */
#define UNKNOWN_CALLS_MARK " [calls unknown]"

/* Rounds an amount, and keeps one from a damaged file within range. */
int64_t export_whole(double amount);
