#include "store/stacks.h"

#include "base/cursor.h"
#include "base/embed.h"
#include "store/database.h"
#include "store/encoding.h"

EMBED(stacks_sql, "store/stacks.sql");

/* With inlined frames. A recorder unwinds a few thousand real ones. */
#define DEEPEST_STACK (1 << 18)

struct reader {
    struct stack_table *table;
    enum stack_detail detail;
    VEC(struct frame_span) chains;
};

/* Returns false if the row refers to something that is not there. */
typedef bool row_taker(void *context, sqlite3_value **row);

struct scan {
    row_taker *take;
    void *context;
    int64_t rows;
};

static int64_t row_number(sqlite3_value *key)
{
    if (sqlite3_value_type(key) != SQLITE_BLOB)
        return sqlite3_value_int64(key);
    return sqlite3_value_bytes(key) == FRAME_CODE_SIZE ? frame_code_number(sqlite3_value_blob(key)) : 0;
}

/* Rows are found by their places, so after a gap each would pass for another. */
static void take_row(sqlite3_context *call, int count, sqlite3_value **row)
{
    (void)count;
    struct scan *scan = sqlite3_user_data(call);
    if (row_number(row[0]) != ++scan->rows || !scan->take(scan->context, row + 1))
        sqlite3_result_error(call, "a part of a stack is missing", -1);
}

static struct error *run_scan(struct store *store, const char *name, int64_t session_id)
{
    AUTO_STATEMENT sqlite3_stmt *statement = NULL;
    TRY(database_prepare(store, stacks_sql, name, &statement));
    sqlite3_bind_int64(statement, 1, session_id);
    sqlite3_bind_int64(statement, 2, (int64_t)((uint64_t)session_id * IDS_PER_SESSION));
    return sqlite3_step(statement) == SQLITE_DONE ? NULL : database_error(store);
}

static struct error *scan_rows(struct store *store, const char *name, int64_t session_id, struct scan scan)
{
    const int flags = SQLITE_UTF8 | SQLITE_DIRECTONLY;
    if (sqlite3_create_function(store->db, "take_row", -1, flags, &scan, take_row, NULL, NULL) != SQLITE_OK)
        return database_error(store);
    struct error *error = run_scan(store, name, session_id);
    sqlite3_create_function(store->db, "take_row", -1, flags, NULL, NULL, NULL, NULL);
    return error;
}

static bool take_phrase(void *context, sqlite3_value **row)
{
    struct reader *reader = context;
    const char *text = (const char *)sqlite3_value_text(row[0]);
    VEC_PUSH(&reader->table->phrases, text_copy(text ? text : ""));
    return true;
}

/* An id that is NULL or of another session comes out too large. */
static uint64_t index_of(const struct stack_table *table, int64_t id)
{
    return (uint64_t)id - (uint64_t)table->session_id * IDS_PER_SESSION - 1;
}

static int64_t id_of(const struct stack_table *table, uint64_t number)
{
    return (int64_t)((uint64_t)table->session_id * IDS_PER_SESSION + number);
}

static const char *phrase_of(const struct stack_table *table, sqlite3_value *id)
{
    uint64_t index = index_of(table, sqlite3_value_int64(id));
    return index < table->phrases.count ? table->phrases.items[index] : NULL;
}

static struct stored_frame frame_of(const struct stack_table *table, sqlite3_value **row)
{
    return (struct stored_frame){
        .function_id = sqlite3_value_int64(row[0]),
        .address = sqlite3_value_int64(row[1]),
        .line = sqlite3_value_int64(row[2]),
        .file = phrase_of(table, row[3]),
    };
}

struct stored_stack stack_table_add_frame(struct stack_table *table, struct stored_frame frame)
{
    VEC_PUSH(&table->members, (uint32_t)table->frames.count);
    VEC_PUSH(&table->frames, frame);
    return (struct stored_stack){.leaf = {(uint32_t)table->members.count - 1, 1}, .is_truncated = true};
}

static bool take_location(void *context, sqlite3_value **row)
{
    struct stack_table *table = ((struct reader *)context)->table;
    struct stored_frame frame = frame_of(table, row);
    frame.is_overhead = sqlite3_value_int(row[4]);
    VEC_PUSH(&table->stacks, stack_table_add_frame(table, frame));
    table->instruction_count++;
    return true;
}

static bool take_frame(void *context, sqlite3_value **row)
{
    struct stack_table *table = ((struct reader *)context)->table;
    struct stored_frame frame = frame_of(table, row);
    frame.inlined = phrase_of(table, row[4]);
    VEC_PUSH(&table->frames, frame);
    return true;
}

static bool decode(const struct reader *reader, sqlite3_value *codes, struct frame_span *span)
{
    struct stack_table *table = reader->table;
    const uint8_t *code = sqlite3_value_blob(codes);
    size_t count = (size_t)sqlite3_value_bytes(codes) / FRAME_CODE_SIZE, end = table->members.count;
    if (count > DEEPEST_STACK || end + count > UINT32_MAX)
        return false;
    VEC_RESERVE(&table->members, end + count + 1);
    for (; count > 0; count--, code += FRAME_CODE_SIZE) {
        uint32_t number = frame_code_number(code);
        size_t frame = table->instruction_count + number - 1;
        if (number == 0 || frame >= table->frames.count)
            return false;
        if (reader->detail == DETAIL_ALL || !table->frames.items[frame].inlined)
            table->members.items[end++] = (uint32_t)frame;
    }
    *span = (struct frame_span){(uint32_t)table->members.count, (uint32_t)(end - table->members.count)};
    table->members.count = end;
    return true;
}

static bool take_chain(void *context, sqlite3_value **row)
{
    struct reader *reader = context;
    struct frame_span chain = {0};
    bool is_whole = decode(reader, row[0], &chain);
    VEC_PUSH(&reader->chains, chain);
    return is_whole;
}

static bool take_stack(void *context, sqlite3_value **row)
{
    struct reader *reader = context;
    struct stored_stack stack = {.is_truncated = sqlite3_value_int(row[2])};
    uint64_t chain = index_of(reader->table, sqlite3_value_int64(row[1]));
    if (chain >= reader->chains.count || !decode(reader, row[0], &stack.leaf) || stack.leaf.count == 0)
        return false;
    stack.callers = reader->chains.items[chain];
    VEC_PUSH(&reader->table->stacks, stack);
    return true;
}

struct error *stack_table_load(struct store *store, int64_t session_id, enum stack_detail detail,
                               struct stack_table *table)
{
    static const struct {
        const char *query;
        row_taker *take;
        bool is_of_stacks;
    } steps[] = {{"phrases", take_phrase, false},
                 {"locations", take_location, false},
                 {"frames", take_frame, true},
                 {"chains", take_chain, true},
                 {"stacks", take_stack, true}};
    table->session_id = session_id;
    struct reader reader = {.table = table, .detail = detail};
    struct error *error = NULL;
    for (size_t i = 0; !error && i < COUNT_OF(steps); i++)
        if (!steps[i].is_of_stacks || detail != DETAIL_INSTRUCTIONS)
            error = scan_rows(store, steps[i].query, session_id,
                              (struct scan){.take = steps[i].take, .context = &reader});
    VEC_FREE(&reader.chains);
    return error;
}

void stack_table_free(struct stack_table *table)
{
    VEC_EACH (phrase, &table->phrases)
        free(*phrase);
    VEC_FREE(&table->phrases);
    VEC_FREE(&table->frames);
    VEC_FREE(&table->members);
    VEC_FREE(&table->stacks);
}

const struct stored_stack *stack_table_find(const struct stack_table *table, int64_t stack_id)
{
    uint64_t index = index_of(table, stack_id);
    return index < table->stacks.count - table->instruction_count
               ? &table->stacks.items[table->instruction_count + index]
               : NULL;
}

struct sample_scan {
    const struct stack_table *table;
    int64_t event_id;
    sample_visitor *visit;
    void *context;
};

static bool take_samples(void *context, sqlite3_value **row)
{
    const struct sample_scan *scan = context;
    const struct stack_table *table = scan->table;
    const void *bytes = sqlite3_value_blob(row[0]);
    struct cursor pack = cursor_over(bytes, (size_t)sqlite3_value_bytes(row[0]));
    for (uint64_t period = 0; cursor_left(&pack) > 0;) {
        int64_t event_id = id_of(table, cursor_uleb(&pack));
        int64_t thread_id = id_of(table, cursor_uleb(&pack));
        uint64_t instruction = cursor_uleb(&pack) - 1;
        const struct stored_stack *stack = stack_table_find(table, id_of(table, cursor_uleb(&pack)));
        period ^= cursor_uleb(&pack);
        if (pack.failed || instruction >= table->instruction_count)
            return false;
        if (event_id == scan->event_id && !table->frames.items[instruction].is_overhead)
            scan->visit(scan->context, stack ? stack : &table->stacks.items[instruction], thread_id,
                        (int64_t)period);
    }
    return true;
}

struct error *stack_table_visit_samples(struct store *store, const struct stack_table *table,
                                        int64_t event_id, sample_visitor *visit, void *context)
{
    struct sample_scan samples = {table, event_id, visit, context};
    return scan_rows(store, "samples", table->session_id,
                     (struct scan){.take = take_samples, .context = &samples});
}
