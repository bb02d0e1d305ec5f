// Changes rows of the stored example as the input says, and gives it to the reading commands.
// It runs at the top of the tree, to find tests/formats.
//
// The input is a struct plan and then any number of struct edit. With SHOW_EDITS set, each changed value is
// printed.
#include <sqlite3.h>
#include <zlib.h>

#include "report/advice/advice.h"
#include "report/annotation/print.h"
#include "report/diff/gate.h"
#include "report/export/export.h"
#include "report/html/html.h"
#include "report/sql/listing.h"
#include "report/view/view.h"
#include "store/database.h"
#include "store/encoding.h"
#include "store/liveness.h"
#include "store/merge.h"
#include "store/migrate.h"
#include "tests/fuzz/fuzz.h"

#define SESSIONS 7
#define MOST_EDITS 12
#define VIEWS_AT_A_TIME 4

struct plan {
    uint8_t session, command, variant, first_view;
};

struct edit {
    uint8_t column_low, column_high; // among those of all tables
    uint8_t rows;                    // two bits for how often a row is taken, and six for the first
    uint8_t change, operand, place;
};

struct column {
    char *table, *key, *name;
};

static byte_vec example, without_not_null;
static VEC(struct column) columns;

// The example

static sqlite3 *open_copy(const byte_vec *image)
{
    sqlite3 *db = NULL;
    sqlite3_int64 size = (sqlite3_int64)image->count;
    uint8_t *copy = sqlite3_malloc64(image->count);
    REQUIRE(copy && sqlite3_open(":memory:", &db) == SQLITE_OK);
    REQUIRE(sqlite3_deserialize(db, "main", memcpy(copy, image->items, image->count), size, size,
                                SQLITE_DESERIALIZE_FREEONCLOSE | SQLITE_DESERIALIZE_RESIZEABLE) == SQLITE_OK);
    return db;
}

static byte_vec close_copy(sqlite3 *db)
{
    sqlite3_int64 size = 0;
    const uint8_t *bytes = sqlite3_serialize(db, "main", &size, SQLITE_SERIALIZE_NOCOPY);
    byte_vec image = {0};
    bytes_put(&image, bytes, (size_t)size);
    sqlite3_close(db);
    return image;
}

// As a file too large to be checked when it is opened, which may have NULL anywhere.
static struct store *open_unchecked(const byte_vec *image)
{
    struct store *store = NEW(struct store);
    *store = (struct store){.db = open_copy(image), .name = text_copy("example"), .path = text_copy("")};
    liveness_register(store->db);
    return store;
}

static int add_column(void *context, int count, char **row, char **names)
{
    (void)context, (void)count, (void)names;
    VEC_PUSH(&columns, (struct column){text_copy(row[0]), text_copy(row[1]), text_copy(row[2])});
    return 0;
}

static void load_example(void)
{
    AUTO_FREE char *path = text_format("tests/formats/%d.db.gz", current_format.version);
    gzFile file = gzopen(path, "rb");
    REQUIRE(file);
    uint8_t block[4096];
    for (int size; (size = gzread(file, block, sizeof block)) > 0;)
        bytes_put(&example, block, (size_t)size);
    gzclose(file);
    sqlite3 *db = open_copy(&example);
    REQUIRE(sqlite3_exec(db,
                         "SELECT t.name, k.name, c.name FROM sqlite_master t, pragma_table_info(t.name) k, "
                         "pragma_table_info(t.name) c "
                         "WHERE t.type = 'table' AND k.pk = 1 ORDER BY t.name, c.cid;"
                         "PRAGMA writable_schema = ON; DELETE FROM sqlite_master WHERE type = 'view';"
                         "UPDATE sqlite_master SET sql = replace(sql, 'NOT NULL', '')",
                         add_column, NULL, NULL) == SQLITE_OK);
    without_not_null = close_copy(db);
}

// Edits

struct editing {
    struct edit edit;
    unsigned rows_seen;
    sqlite3_value *previous; // the column's, in the row before
};

static void takes_row(sqlite3_context *call, int count, sqlite3_value **arguments)
{
    (void)count, (void)arguments;
    static const unsigned strides[] = {1, 2, 7, 64};
    struct editing *editing = sqlite3_user_data(call);
    unsigned stride = strides[editing->edit.rows & 3];
    sqlite3_result_int(call, editing->rows_seen++ % stride == (editing->edit.rows >> 2U) % stride);
}

static void poke(byte_vec *bytes, struct edit edit)
{
    size_t at = edit.place * bytes->count / 256;
    if (edit.change & 0x10)
        bytes->count = at;
    if (edit.change & 0x20)
        bytes_put_uleb(bytes, UINT64_MAX >> edit.operand % 64);
    else if (at < bytes->count)
        bytes->items[at] = edit.operand;
}

// A change to the compressed bytes would only ever fail their checksum.
static void poke_excerpt(byte_vec *packed, struct edit edit)
{
    uint8_t bytes[1 << 14];
    uLongf size = sizeof bytes;
    if (packed->count < 4 || uncompress(bytes, &size, packed->items + 4, packed->count - 4) != Z_OK) {
        poke(packed, edit);
        return;
    }
    AUTO_VEC byte_vec plain = {0};
    size_t at = edit.place * size / 256, rest = edit.change & 0x10 ? size : at + 1;
    bytes_put(&plain, bytes, at);
    bytes_put_uleb(&plain, edit.change & 0x20 ? UINT64_MAX >> edit.operand % 64 : edit.operand);
    bytes_put(&plain, bytes + rest, rest < size ? size - rest : 0);
    size = sizeof bytes;
    REQUIRE(compress2(bytes, &size, plain.items, plain.count, 0) == Z_OK);
    packed->count = 0;
    bytes_put(packed, &(uint32_t){(uint32_t)plain.count}, 4);
    bytes_put(packed, bytes, size);
}

static void give_poked(sqlite3_context *call, sqlite3_value *old, struct edit edit)
{
    bool is_blob = sqlite3_value_type(old) == SQLITE_BLOB;
    AUTO_VEC byte_vec bytes = {0};
    VEC_RESERVE(&bytes, 1);
    const void *start = sqlite3_value_blob(old);
    bytes_put(&bytes, start, (size_t)sqlite3_value_bytes(old));
    poke_excerpt(&bytes, edit);
    if (is_blob)
        sqlite3_result_blob(call, bytes.items, (int)bytes.count, SQLITE_TRANSIENT);
    else
        sqlite3_result_text(call, (const char *)bytes.items, (int)bytes.count, SQLITE_TRANSIENT);
}

static void changed(sqlite3_context *call, int count, sqlite3_value **arguments)
{
    (void)count;
    static const int64_t numbers[] = {
        0,        1,        -1,       2, INT32_MAX, UINT32_MAX, INT64_MAX, INT64_MIN, INT64_MAX / 2 + 1,
        -1000000, 99999999, 100000000};
    static const double reals[] = {0.5, -0.5, 1e-300, 1e300, -1e300, 1e19, __builtin_inf(), -__builtin_inf()};
    static const char *const texts[] = {"",          "none",     "[kernel]", "[",      "/",    "/dev/zero",
                                        "\033[2J\n", "\xff\xc3", "%s%n",     "digest", "call", "cpu-clock"};
    struct editing *editing = sqlite3_user_data(call);
    struct edit edit = editing->edit;
    uint64_t old = (uint64_t)sqlite3_value_int64(arguments[0]);
    switch (edit.change % 16) {
    case 1:
    case 2:
    case 3:
        sqlite3_result_int64(call, numbers[edit.operand % COUNT_OF(numbers)]);
        break;
    case 4:
        sqlite3_result_int64(call, (int64_t)(UINT64_C(1) << edit.operand % 64));
        break;
    case 5:
    case 6:
        sqlite3_result_int64(call, (int64_t)(old + (uint64_t)(int8_t)edit.operand));
        break;
    case 7: // another row of the session
        sqlite3_result_int64(call, (int64_t)(old - old % IDS_PER_SESSION + edit.operand % 24));
        break;
    case 8:
        sqlite3_result_double(call, reals[edit.operand % COUNT_OF(reals)]);
        break;
    case 9:
        sqlite3_result_text(call, texts[edit.operand % COUNT_OF(texts)], -1, SQLITE_STATIC);
        break;
    case 10:
        sqlite3_result_value(call, editing->previous ? editing->previous : arguments[0]);
        break;
    case 11:
        sqlite3_result_null(call);
        break;
    case 12:
        sqlite3_result_int64(call, (int64_t)(0 - old));
        break;
    default:
        give_poked(call, arguments[0], edit);
    }
    sqlite3_value_free(editing->previous);
    editing->previous = sqlite3_value_dup(arguments[0]);
}

static int show(void *column, int count, char **row, char **names)
{
    (void)count, (void)names;
    if (getenv("SHOW_EDITS"))
        fprintf(stderr, "%s %s: %s = %.60s\n", ((struct column *)column)->table, row[0],
                ((struct column *)column)->name, row[1]);
    return 0;
}

// An edit that a key forbids is left out.
static void apply(sqlite3 *db, int session, struct edit edit)
{
    struct editing editing = {.edit = edit};
    struct column *column = &columns.items[(edit.column_low + 256U * edit.column_high) % columns.count];
    sqlite3_create_function(db, "takes_row", 0, SQLITE_UTF8, &editing, takes_row, NULL, NULL);
    sqlite3_create_function(db, "changed", 1, SQLITE_UTF8, &editing, changed, NULL, NULL);
    AUTO_FREE char *action = edit.change % 16 ? text_format("UPDATE OR IGNORE [%s] SET [%s] = changed([%s])",
                                                            column->table, column->name, column->name)
                                              : text_format("DELETE FROM [%s]", column->table);
    AUTO_FREE char *sql = text_format(
        "%s WHERE CASE WHEN %d IN (%s, %s / 100000000) THEN takes_row() END RETURNING %s, %s([%s])", action,
        session, column->key, column->key, column->key, edit.change % 16 ? "quote" : "'deleted' || typeof",
        column->name);
    sqlite3_exec(db, sql, show, column, NULL);
    sqlite3_value_free(editing.previous);
}

// Commands

struct reading {
    struct plan plan;
    char session[4];
    const char *path;
    struct store *store;
    enum table_format format;
    FILE *out;
};

static const char *function_for(const struct reading *reading)
{
    static const char *const names[] = {"digest", "serve", "descend", "classify", "*"};
    return names[reading->plan.variant / 3 % COUNT_OF(names)];
}

static struct error *report(const struct reading *reading, size_t which)
{
    const char *function = function_for(reading);
    const struct view_options views[] = {
        {0},
        {.per = function},
        {.event = "page-faults", .sort = "self/call"},
        {.sort = "first_hit"},
        {.tree = true},
        {.inverted = true, .without_inlined = true},
        {.callers = function},
        {.callees = function, .tree = true},
        {.off_cpu = true},
        {.off_cpu = true, .tree = true},
        {.graph = true},
        {.coverage = true},
        {.durations = true},
        {.loops = true},
        {.hooks = true},
        {.probes = true},
        {.durations = true, .patterns = (char **)&function, .pattern_count = 1},
        {.graph = true, .patterns = (char **)&function, .pattern_count = 1},
        {.coverage = true, .patterns = (char **)&function, .pattern_count = 1},
        {.has_grouping = true, .grouping = {.owner = SPLIT_BY_THREAD}},
        {.has_grouping = true, .grouping = {.owner = SPLIT_BY_PROCESS, .place = PLACE_MODULE}},
        {.has_grouping = true, .grouping = {.place = PLACE_LINE}},
        {.has_grouping = true, .grouping = {.place = PLACE_INSTRUCTION}},
        {.has_grouping = true, .grouping = {.by_reason = true}, .off_cpu = true},
    };
    struct view_options options = views[which % COUNT_OF(views)];
    options.format = reading->format;
    REQUIRE(!view_check_options(&options));
    AUTO_VIEW struct view *view = NULL;
    TRY(view_load(reading->store, &options, &view));
    AUTO_SUMMARY summary header = view_header(view);
    summary_print(&header, reading->out);
    view_print(view, reading->out);
    return NULL;
}

static struct error *annotate(const struct reading *reading)
{
    CLEANUP(profile_free) struct profile profile = {0};
    struct per_unit per = {0};
    struct metric metric = {0};
    TRY(profile_load(reading->store, &profile));
    TRY(metric_choose(&profile, NULL, false, &per, &metric));
    struct annotator_options options = {0};
    AUTO_ANNOTATOR struct annotator *annotator = NULL;
    TRY(annotator_open(reading->store, &metric, &options, &annotator));
    VEC_EACH (function, &profile.functions) {
        CLEANUP(annotation_free) struct annotation annotation = {0};
        TRY(annotation_load(annotator, function->id, &annotation));
        struct annotation_style style = {.format = reading->format,
                                         .by_line = reading->plan.variant & 0x80 && annotation.lines.count};
        AUTO_SUMMARY summary header = annotation_header(&annotation, &metric);
        summary_print(&header, reading->out);
        if (annotation.instructions.count)
            annotation_print(&annotation, &metric, &style, reading->out);
    }
    return NULL;
}

static struct error *export_as(const struct reading *reading, const char *format)
{
    struct export_options options = {.nodes = DEFAULT_NODES};
    if (strcmp(format, "folded") == 0)
        options = (struct export_options){.off_cpu = reading->plan.variant & 1,
                                          .split = reading->plan.variant & 2 ? SPLIT_BY_THREAD : SPLIT_NONE};
    AUTO_EXPORT struct export export = {0};
    AUTO_FCLOSE FILE *out = fopen("/dev/null", "w");
    TRY(export_begin(reading->store, &options, &export));
    return export_format_find(format)->write(&export, out);
}

static struct error *write_page(const struct reading *reading)
{
    AUTO_FCLOSE FILE *out = fopen("/dev/null", "w");
    return html_write(reading->store,
                      &(struct html_options){.per = reading->plan.variant & 0x40 ? "serve" : NULL}, out);
}

static struct error *compare(const struct reading *reading)
{
    struct diff_options options = {.min_calls = 1, .allowance = 0.05};
    AUTO_DIFF struct diff diff = {.options = &options};
    AUTO_STORE struct store *sound = open_unchecked(&example);
    REQUIRE(!store_begin_reading(sound, strcmp(reading->session, "4") == 0 ? "4" : "1"));
    const char *per = reading->plan.variant & 0x40 ? "serve" : NULL;
    int side = reading->plan.variant >> 7;
    TRY(side_load(reading->store, per, &diff.sides[side]));
    TRY(side_load(sound, per, &diff.sides[!side]));
    TRY(diff_compare(&diff));
    struct gate gate;
    CLEANUP(gate_verdict_free) struct gate_verdict verdict = {0};
    REQUIRE(!gate_parse(reading->plan.variant & 0x20 ? "time>5%" : "calls>5%", &gate));
    gate_apply(&gate, &diff, &verdict);
    AUTO_SUMMARY summary header = diff_header(&diff);
    summary_print(&header, reading->out);
    struct diff_layout layout = {.format = reading->format};
    (diff_is_of_counters(&diff) ? diff_print_counters : diff_print_functions)(&diff, layout, reading->out);
    if (diff_has_edges(&diff))
        diff_print_edges(&diff, layout, reading->out);
    return NULL;
}

static struct error *list(const struct reading *reading)
{
    return listing_print_sessions(reading->store, reading->format, reading->out);
}

static struct error *advise(const struct reading *reading)
{
    AUTO_ADVICE struct advice advice = {0};
    TRY(advice_load((struct advice_source){reading->path, reading->session, true}, &advice));
    advice_print(&advice, 0, reading->format, reading->out);
    return NULL;
}

static struct error *sum(const struct reading *reading)
{
    AUTO_FREE char *output = text_format("%s.sum", reading->path);
    AUTO_MERGE_RESULT struct merge_result result = {0};
    struct merge_request request = {.output = output,
                                    .inputs = (char **)&reading->path,
                                    .input_count = 1,
                                    .selector = reading->session,
                                    .sum = true,
                                    .label = "sum",
                                    .stop = &(sig_atomic_t){0}};
    struct error *error = store_merge(&request, &result);
    REQUIRE((unlink(output) == 0) == !error);
    return error;
}

// Any outcome will do for an edited file, so long as a failure says something.
static void accept(struct error *error)
{
    REQUIRE(!error || *error->message);
    if (error && getenv("SHOW_EDITS"))
        fprintf(stderr, "%s\n", error->message);
    error_free(error);
}

static void read_in_memory(struct reading *reading, const byte_vec *image, size_t command)
{
    static const char *const formats[] = {"pprof", "callgrind", "gmon", "folded", "lcov", "dot", "order"};
    static struct error *(*const others[])(const struct reading *) = {annotate, annotate, write_page,
                                                                      compare,  compare,  list};
    AUTO_STORE struct store *store = reading->store = open_unchecked(image);
    struct error *error = store_begin_reading(store, reading->session);
    for (size_t i = 0; !error && i < VIEWS_AT_A_TIME; i++)
        accept(report(reading, reading->plan.first_view + 7 * i));
    command %= COUNT_OF(formats) + COUNT_OF(others);
    if (!error)
        error = command < COUNT_OF(formats) ? export_as(reading, formats[command])
                                            : others[command - COUNT_OF(formats)](reading);
    accept(error);
}

static void read_as_file(struct reading *reading, const byte_vec *image,
                         struct error *(*command)(const struct reading *))
{
    char path[] = "/dev/shm/tripline-fuzz-XXXXXX";
    AUTO_CLOSE int fd = mkstemp(path);
    REQUIRE(fd >= 0 && write(fd, image->items, image->count) == (ssize_t)image->count);
    reading->path = path;
    accept(command(reading));
    unlink(path);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!columns.count)
        load_example();
    struct reading reading = {0};
    if (size < sizeof reading.plan)
        return 0;
    memcpy(&reading.plan, data, sizeof reading.plan);
    // The first session has rows in most tables.
    int session = reading.plan.session % 16 < SESSIONS ? reading.plan.session % 16 + 1 : 1;
    snprintf(reading.session, sizeof reading.session, "%d", session);
    size_t command = reading.plan.command % 16U;
    bool needs_file = command >= 14;
    sqlite3 *db = open_copy(needs_file ? &example : &without_not_null);
    const struct edit *edits = (const struct edit *)(data + sizeof reading.plan);
    for (size_t i = 0; i < (size - sizeof reading.plan) / sizeof *edits && i < MOST_EDITS; i++)
        apply(db, session, edits[i]);
    AUTO_VEC byte_vec image = close_copy(db);

    AUTO_FREE char *text = NULL;
    size_t length = 0;
    reading.out = open_memstream(&text, &length);
    reading.format = (enum table_format[]){FORMAT_TABLE, FORMAT_CSV, FORMAT_JSON}[reading.plan.variant % 3];
    if (needs_file)
        read_as_file(&reading, &image, command == 14 ? advise : sum);
    else
        read_in_memory(&reading, &image, command);
    fclose(reading.out);
    REQUIRE(reading.format == FORMAT_CSV || !memchr(text, '\033', length)); // it would steer a terminal
    return 0;
}
