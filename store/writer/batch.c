#include "store/writer/batch.h"

#include "base/embed.h"
#include "base/map.h"

#include <inttypes.h>

EMBED(rows_sql, "store/writer/rows.sql");

void batch_add(struct batch *batch, const char *statement, const struct argument *arguments, size_t count)
{
    VEC_PUSH(&batch->steps, (struct batch_step){statement, count});
    for (size_t i = 0; i < count; i++) {
        struct argument argument = arguments[i];
        if (argument.type == ARGUMENT_TEXT && argument.text)
            argument.text = text_copy(argument.text);
        if (argument.type == ARGUMENT_BLOB)
            argument.bytes = argument.size ? alloc_copy(argument.bytes, argument.size) : NULL;
        VEC_PUSH(&batch->arguments, argument);
    }
}

static int bind(sqlite3_stmt *statement, int index, const struct argument *argument, int64_t session_id)
{
    switch (argument->type) {
    case ARGUMENT_INT:
        return sqlite3_bind_int64(statement, index, argument->integer);
    case ARGUMENT_REAL:
        return sqlite3_bind_double(statement, index, argument->real);
    case ARGUMENT_TEXT:
        return sqlite3_bind_text(statement, index, argument->text, -1, SQLITE_STATIC);
    case ARGUMENT_BLOB:
        return sqlite3_bind_blob(statement, index, argument->size ? argument->bytes : "", (int)argument->size,
                                 SQLITE_STATIC);
    case ARGUMENT_SESSION:
        return sqlite3_bind_int64(statement, index, session_id);
    case ARGUMENT_ID:
        if (argument->integer)
            return sqlite3_bind_int64(statement, index, session_id * IDS_PER_SESSION + argument->integer);
        break;
    case ARGUMENT_NULL:
        break;
    }
    return sqlite3_bind_null(statement, index);
}

static void statements_free(struct map *statements)
{
    MAP_EACH (entry, statements)
        sqlite3_finalize(entry->value.pointer);
    map_free(statements);
}

struct error *batch_run(const struct batch *batch, struct store *store, int64_t session_id)
{
    CLEANUP(statements_free) struct map prepared = {0}; /* by the address of the statement's name */
    const struct argument *argument = batch->arguments.items;
    VEC_EACH (step, &batch->steps) {
        sqlite3_stmt *statement = map_pointer(&prepared, (uintptr_t)step->statement);
        if (!statement) {
            TRY(database_prepare(store, rows_sql, step->statement, &statement));
            map_put(&prepared, (uintptr_t)step->statement)->pointer = statement;
        }
        for (int i = 1; i <= (int)step->argument_count; i++, argument++) {
            if (argument->type == ARGUMENT_ID && argument->integer >= IDS_PER_SESSION)
                return error_new("a session holds fewer than %" PRId64
                                 " of each kind of thing, such as threads; "
                                 "record for a shorter time",
                                 IDS_PER_SESSION);
            if (bind(statement, i, argument, session_id) != SQLITE_OK)
                return database_error(store);
        }
        if (sqlite3_step(statement) != SQLITE_DONE)
            return database_error(store);
        sqlite3_reset(statement);
    }
    return NULL;
}

void batch_free(struct batch *batch)
{
    VEC_EACH (argument, &batch->arguments)
        if (argument->type == ARGUMENT_TEXT || argument->type == ARGUMENT_BLOB)
            free((void *)argument->bytes);
    VEC_FREE(&batch->steps);
    VEC_FREE(&batch->arguments);
}
