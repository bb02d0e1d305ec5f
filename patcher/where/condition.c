/* The functions are rows of a virtual table, so a property is worked out only for the rows for which SQLite
 * asks. Each run has a database of its own, in memory, so that none is open across a fork. */
#include "patcher/where/condition.h"

#include "base/clock.h"
#include "base/guess.h"
#include "patcher/where/regexp.h"

#include <sqlite3.h>

#define TABLE "candidate"
#define SELECT "SELECT " CONDITION_ROW " FROM " TABLE " WHERE "
#define STEPS_PER_CHECK 1000
/* SQLite may use this much CPU time at once, and on average for a row. Analysis takes as long as it needs. */
#define PATIENCE_NS NS_PER_SECOND
#define PATIENCE_PER_ROW_NS (5 * NS_PER_MS)
#define MAX_MEMORY_BYTES (256 << 20)
#define MAX_VALUE_BYTES (1 << 20)

struct run {
    sqlite3_vtab table; /* SQLite takes a run for this */
    sqlite3 *db;
    sqlite3_stmt *statement;
    struct callgraph *graph;
    struct study *study; /* NULL in the trial, which has one row of which nothing is known */
    const struct bitset *rows;
    uint64_t columns;
    uint64_t furthest_row;
    uint64_t checked_ns, deadline_ns; /* of CPU time */
    /* A long condition may name `function` a thousand times. */
    struct value last;
    uint64_t last_row;
    int last_column;
};

struct row_cursor {
    sqlite3_vtab_cursor base;
    uint64_t row;
};

static uint64_t cpu_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

static char *list_columns(void)
{
    char *list = text_copy(properties->name);
    for (const struct property *property = properties + 1; property->name; property++) {
        AUTO_FREE char *before = list;
        list = text_format("%s, %s", before, property->name);
    }
    return list;
}

static int table_connect(sqlite3 *db, void *run, int count, const char *const *words, sqlite3_vtab **table,
                         char **message)
{
    (void)count, (void)words, (void)message;
    AUTO_FREE char *columns = text_copy("");
    for (const struct property *property = properties; property->name; property++) {
        AUTO_FREE char *before = columns;
        columns = text_format("%s%s %s, ", before, property->name,
                              property->kind == VALUE_TEXT ? "TEXT" : "INTEGER");
    }
    AUTO_FREE char *schema = text_format("CREATE TABLE x(%s" CONDITION_ROW " HIDDEN)", columns);
    *table = run;
    return sqlite3_declare_vtab(db, schema);
}

static int table_plan(sqlite3_vtab *table, sqlite3_index_info *plan)
{
    (void)table;
    plan->estimatedCost = 1;
    return SQLITE_OK;
}

static int table_disconnect(sqlite3_vtab *table)
{
    (void)table;
    return SQLITE_OK;
}

static int rows_open(sqlite3_vtab *table, sqlite3_vtab_cursor **cursor)
{
    (void)table;
    *cursor = &NEW(struct row_cursor)->base;
    return SQLITE_OK;
}

static int rows_close(sqlite3_vtab_cursor *cursor)
{
    free(cursor);
    return SQLITE_OK;
}

static int rows_move(sqlite3_vtab_cursor *cursor, uint64_t from)
{
    struct run *run = (struct run *)cursor->pVtab;
    uint64_t row = ((struct row_cursor *)cursor)->row = bitset_next(run->rows, from, run->rows->size);
    if (row > run->furthest_row) {
        run->furthest_row = row;
        if (run->deadline_ns < run->checked_ns + PATIENCE_NS)
            run->deadline_ns += PATIENCE_PER_ROW_NS;
    }
    return SQLITE_OK;
}

static int rows_start(sqlite3_vtab_cursor *cursor, int plan, const char *name, int count,
                      sqlite3_value **values)
{
    (void)plan, (void)name, (void)count, (void)values;
    return rows_move(cursor, 0);
}

static int rows_next(sqlite3_vtab_cursor *cursor)
{
    return rows_move(cursor, ((struct row_cursor *)cursor)->row + 1);
}

static int rows_is_done(sqlite3_vtab_cursor *cursor)
{
    return ((struct row_cursor *)cursor)->row >= ((struct run *)cursor->pVtab)->rows->size;
}

static int rows_id(sqlite3_vtab_cursor *cursor, sqlite3_int64 *row)
{
    *row = (sqlite3_int64)((struct row_cursor *)cursor)->row;
    return SQLITE_OK;
}

/* Gives back the time of an analysis, if it was long enough to be worth a look at the CPU clock. */
static void excuse(struct run *run, uint64_t began_ns)
{
    if (clock_now_ns() - began_ns < NS_PER_MS)
        return;
    uint64_t now = cpu_now_ns();
    run->deadline_ns += now - run->checked_ns;
    run->checked_ns = now;
}

static void answer(sqlite3_context *context, struct value value)
{
    if (value.kind == VALUE_TEXT)
        sqlite3_result_text(context, value.text, -1, SQLITE_TRANSIENT);
    else if (value.kind == VALUE_NUMBER)
        sqlite3_result_int64(context, value.number);
}

static struct candidate candidate_at(const struct run *run, uint64_t row)
{
    return (struct candidate){run->study, &run->study->functions[row]};
}

static int rows_column(sqlite3_vtab_cursor *cursor, sqlite3_context *context, int column)
{
    struct run *run = (struct run *)cursor->pVtab;
    uint64_t row = ((struct row_cursor *)cursor)->row;
    if (!properties[column].name) {
        sqlite3_result_int64(context, (sqlite3_int64)row);
        return SQLITE_OK;
    }
    if (run->study && (!run->last.kind || run->last_row != row || run->last_column != column)) {
        uint64_t began_ns = clock_now_ns();
        free(run->last.text);
        run->last = properties[column].get(run->graph, candidate_at(run, row));
        run->last_row = row;
        run->last_column = column;
        excuse(run, began_ns);
    }
    answer(context, run->last);
    return SQLITE_OK;
}

struct asker {
    struct run *run;
    const struct relation *relation;
};

static void free_pattern(void *pattern)
{
    pattern_free(pattern);
    free(pattern);
}

static void ask(sqlite3_context *context, int count, sqlite3_value **arguments)
{
    (void)count;
    const struct asker *asker = sqlite3_user_data(context);
    struct run *run = asker->run;
    uint64_t row = (uint64_t)sqlite3_value_int64(arguments[0]), began_ns = clock_now_ns();
    if (!run->study || row >= run->study->function_count)
        return;
    struct pattern *kept = sqlite3_get_auxdata(context, 1), *pattern = kept ? kept : NEW(struct pattern);
    AUTO_ERROR struct error *error =
        kept ? NULL
             : relation_parse(asker->relation, (const char *)sqlite3_value_text(arguments[1]), pattern);
    if (!error && asker->relation->needs_libraries && !callgraph_has_room_for(run->graph, pattern))
        error = relation_too_many_patterns();
    if (error)
        sqlite3_result_error(context, error->message, -1);
    else
        answer(context, asker->relation->get(run->graph, candidate_at(run, row), pattern));
    excuse(run, began_ns);
    if (!kept)
        sqlite3_set_auxdata(context, 1, pattern, free_pattern);
}

static int authorize(void *context, int action, const char *first, const char *second, const char *database,
                     const char *view)
{
    (void)database, (void)view;
    struct run *run = context;
    if (action == SQLITE_FUNCTION) {
        bool loads_code =
            strcasecmp(second, "load_extension") == 0 || strcasecmp(second, "fts3_tokenizer") == 0;
        return loads_code ? SQLITE_DENY : SQLITE_OK;
    }
    for (size_t i = 0; action == SQLITE_READ && strcmp(first, TABLE) == 0 && properties[i].name; i++)
        if (strcmp(second, properties[i].name) == 0)
            run->columns |= UINT64_C(1) << i;
    return action == SQLITE_SELECT || action == SQLITE_READ || action == SQLITE_RECURSIVE ? SQLITE_OK
                                                                                          : SQLITE_DENY;
}

static int is_overdue(void *context)
{
    struct run *run = context;
    run->checked_ns = cpu_now_ns();
    return run->checked_ns > run->deadline_ns;
}

static struct error *run_open(struct run *run)
{
    static const sqlite3_module module = {.xConnect = table_connect,
                                          .xBestIndex = table_plan,
                                          .xDisconnect = table_disconnect,
                                          .xOpen = rows_open,
                                          .xClose = rows_close,
                                          .xFilter = rows_start,
                                          .xNext = rows_next,
                                          .xEof = rows_is_done,
                                          .xColumn = rows_column,
                                          .xRowid = rows_id};
    if (sqlite3_open_v2(":memory:", &run->db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL) != SQLITE_OK)
        return error_new("SQLite cannot start: %s", sqlite3_errmsg(run->db));
    sqlite3_drop_modules(run->db, NULL);
    sqlite3_create_module(run->db, TABLE, &module, run);
    for (const struct relation *relation = relations; relation->name; relation++)
        sqlite3_create_function_v2(run->db, relation->name, 2, SQLITE_UTF8,
                                   alloc_copy(&(struct asker){run, relation}, sizeof(struct asker)), ask,
                                   NULL, NULL, free);
    regexp_define(run->db);
    /* The table is declared at its first use, which the authorizer would not allow. */
    if (sqlite3_exec(run->db, "PRAGMA temp_store = MEMORY;" SELECT "0", NULL, NULL, NULL) != SQLITE_OK)
        return error_new("SQLite cannot start: %s", sqlite3_errmsg(run->db));
    sqlite3_db_config(run->db, SQLITE_DBCONFIG_DQS_DML, 1, NULL);
    sqlite3_limit(run->db, SQLITE_LIMIT_ATTACHED, 0);
    sqlite3_limit(run->db, SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES);
    sqlite3_set_authorizer(run->db, authorize, run);
    return NULL;
}

static void run_close(struct run *run)
{
    sqlite3_finalize(run->statement);
    sqlite3_close(run->db);
    free(run->last.text);
}

static struct error *run_prepare(struct run *run, const char *before, const char *sql, const char *after)
{
    AUTO_FREE char *query = text_format(SELECT "%s%s%s", before, sql, after);
    sqlite3_finalize(TAKE(run->statement));
    if (sqlite3_prepare_v2(run->db, query, -1, &run->statement, NULL) != SQLITE_OK)
        return error_new("%s", sqlite3_errmsg(run->db));
    if (sqlite3_bind_parameter_count(run->statement))
        return error_new("a condition has no parameters such as ? and $NAME");
    return NULL;
}

static struct error *run_rows(struct run *run, struct bitset *true_rows)
{
    sqlite3_int64 old_limit = sqlite3_hard_heap_limit64(sqlite3_memory_used() + MAX_MEMORY_BYTES);
    run->checked_ns = cpu_now_ns();
    run->deadline_ns = run->checked_ns + PATIENCE_NS;
    sqlite3_progress_handler(run->db, STEPS_PER_CHECK, is_overdue, run);
    int status;
    while ((status = sqlite3_step(run->statement)) == SQLITE_ROW)
        bitset_add(true_rows, (uint64_t)sqlite3_column_int64(run->statement, 0));
    sqlite3_hard_heap_limit64(old_limit);
    sqlite3_soft_heap_limit64(old_limit);
    if (status == SQLITE_INTERRUPT || status == SQLITE_NOMEM)
        return error_new(
            "the condition was stopped, as it does not seem to end; does a recursive query lack its limit?");
    return status == SQLITE_DONE ? NULL : error_new("%s", sqlite3_errmsg(run->db));
}

/* If it is good both with and without brackets, it is one expression, and no further clause or statement. */
static struct error *try_out(struct condition *condition)
{
    AUTO_BITSET struct bitset one = bitset_new(0, 1);
    bitset_add(&one, 0);
    CLEANUP(run_close) struct run run = {.rows = &one};
    TRY(run_open(&run));
    TRY(run_prepare(&run, "", condition->sql, ""));
    TRY(run_prepare(&run, "(", condition->sql, ")"));
    condition->columns = run.columns;
    for (size_t i = 0; properties[i].name; i++)
        condition->needs_libraries |= properties[i].needs_libraries && (run.columns >> i & 1);
    return run_rows(&run, &one);
}

/* From SQLite's "no such column: NAME" or "no such function: NAME". The caller frees the guess. */
static struct guess guess_name(const char *message)
{
    const char *colon = strncmp(message, "no such ", strlen("no such ")) == 0 ? strstr(message, ": ") : NULL;
    struct guess guess = {.typed = colon ? colon + 2 : NULL};
    for (const struct property *property = properties; property->name; property++)
        guess_offer(&guess, property->name, strlen(property->name));
    for (const struct relation *relation = relations; relation->name; relation++)
        guess_offer(&guess, relation->name, strlen(relation->name));
    return guess;
}

struct error *condition_parse(const char *text, struct condition *condition)
{
    *condition = (struct condition){0};
    if (strlen(text) > CONDITION_BYTES_MAX)
        return error_new("the condition is longer than %d MiB; give a long list of names to --include @FILE",
                         CONDITION_BYTES_MAX >> 20);
    AUTO_ERROR struct error *error = condition_scan(text, condition);
    error = error ? error : try_out(condition);
    if (!error)
        return NULL;
    condition_free(condition);
    AUTO_GUESS struct guess guess = guess_name(error->message);
    AUTO_FREE char *advice = guess.name ? text_format(" (did you mean %s?)", guess.name) : text_copy("");
    AUTO_FREE char *columns = list_columns();
    return error_new("%s%s; the columns are %s, and there are reaches('PAT'), reached_from('PAT'), "
                     "depth_from('PAT') and matches('PAT')",
                     error->message, advice, columns);
}

void condition_free(struct condition *condition)
{
    VEC_EACH (question, &condition->questions)
        pattern_free(&question->pattern);
    VEC_FREE(&condition->questions);
    free(condition->text);
    free(condition->sql);
    *condition = (struct condition){0};
}

bool condition_reads(const struct condition *condition, const char *column)
{
    for (size_t i = 0; properties[i].name; i++)
        if (strcmp(properties[i].name, column) == 0)
            return condition->columns >> i & 1;
    return false;
}

struct error *condition_narrow(const struct condition *condition, struct callgraph *graph,
                               struct study *study, struct bitset *chosen)
{
    AUTO_BITSET struct bitset candidates = *chosen;
    *chosen = bitset_new(0, study->function_count);
    CLEANUP(run_close) struct run run = {.graph = graph, .study = study, .rows = &candidates};
    TRY(run_open(&run));
    TRY(run_prepare(&run, "(", condition->sql, ")"));
    struct error *error = run_rows(&run, chosen);
    if (!error || run.furthest_row >= study->function_count)
        return error;
    AUTO_FREE char *name = image_function_name(study->image, &study->functions[run.furthest_row]);
    return error_wrap(error, "at %.200s in %s", name, image_name(study->image));
}
