#include "store/merge/sum.h"

#include "base/embed.h"
#include "store/merge/renumber.h"

#include <inttypes.h>

EMBED(sum_sql, "store/merge/sum.sql");

struct summer {
    struct store *store;
    const char *label;
    int64_t sum_id;
    struct sum_part part; /* the one at hand */
    int64_t part_number;
};

static void bind_parameters(const struct summer *summer, sqlite3_stmt *statement)
{
    const struct {
        const char *name;
        int64_t number;
        const char *text;
    } parameters[] = {
        {":sum", summer->sum_id, NULL},
        {":base", summer->sum_id * IDS_PER_SESSION, NULL},
        {":top", (summer->sum_id + 1) * IDS_PER_SESSION - 1, NULL},
        {":label", 0, summer->label},
        {":part", summer->part.session_id, NULL},
        {":low", summer->part.session_id * IDS_PER_SESSION, NULL},
        {":high", (summer->part.session_id + 1) * IDS_PER_SESSION - 1, NULL},
        {":number", summer->part_number, NULL},
        {":input", 0, summer->part.input},
        {":input_id", summer->part.input_id, NULL},
    };
    for (size_t i = 0; i < COUNT_OF(parameters); i++) {
        int place = sqlite3_bind_parameter_index(statement, parameters[i].name);
        if (place && parameters[i].text)
            sqlite3_bind_text(statement, place, parameters[i].text, -1, SQLITE_STATIC);
        else if (place)
            sqlite3_bind_int64(statement, place, parameters[i].number);
    }
}

static struct error *explain_failure(const struct summer *summer)
{
    int code = sqlite3_errcode(summer->store->db);
    if (!summer->part_number || (code != SQLITE_ERROR && code != SQLITE_CONSTRAINT))
        return database_error(summer->store);
    return error_new("cannot sum %s:%" PRId64 " (%s); leave it out, or merge without --sum",
                     summer->part.input, summer->part.input_id, sqlite3_errmsg(summer->store->db));
}

/* Runs the statements from "-- name: NAME" up to the next name. A row that one yields is a refusal. */
static struct error *run_script(const struct summer *summer, const char *name)
{
    AUTO_FREE char *script = database_script(sum_sql, name);
    for (const char *sql = script; *sql;) {
        AUTO_STATEMENT sqlite3_stmt *statement = NULL;
        if (sqlite3_prepare_v2(summer->store->db, sql, -1, &statement, &sql) != SQLITE_OK)
            return database_error(summer->store);
        if (!statement)
            continue;
        bind_parameters(summer, statement);
        int result = sqlite3_step(statement);
        if (result == SQLITE_ROW)
            return error_new("%s, or merge without --sum", (const char *)sqlite3_column_text(statement, 0));
        if (result != SQLITE_DONE)
            return explain_failure(summer);
    }
    return NULL;
}

static struct error *choose_parts(struct summer *summer, const sum_part_vec *offered, sum_part_vec *chosen)
{
    TRY(run_script(summer, "prepare"));
    VEC_EACH (part, offered) {
        summer->part = *part;
        TRY(run_script(summer, "offer"));
    }
    AUTO_STATEMENT sqlite3_stmt *places = NULL;
    TRY(run_script(summer, "choose"));
    TRY(database_prepare(summer->store, sum_sql, "chosen", &places));
    while (sqlite3_step(places) == SQLITE_ROW)
        VEC_PUSH(chosen, offered->items[sqlite3_column_int64(places, 0) - 1]);
    return database_finished(summer->store, places);
}

struct error *sum_sessions(struct store *store, const sum_part_vec *parts, const char *label, int64_t sum_id,
                           int64_t *part_count)
{
    AUTO_RENUMBERING struct renumbering *numbers = renumbering_begin(store->db, sum_id);
    struct summer summer = {.store = store, .label = label, .sum_id = sum_id};
    AUTO_VEC sum_part_vec chosen = {0};
    TRY(choose_parts(&summer, parts, &chosen));
    *part_count = (int64_t)chosen.count;
    TRY(run_script(&summer, "begin"));
    VEC_EACH (part, &chosen) {
        summer.part = *part;
        summer.part_number++;
        renumbering_start_part(numbers);
        TRY(run_script(&summer, "part"));
    }
    summer.part_number = 0;
    return run_script(&summer, "end");
}
