#include "store/merge.h"

#include "base/embed.h"
#include "store/check.h"
#include "store/merge/copy.h"
#include "store/merge/sum.h"
#include "store/query.h"
#include "store/sessions.h"

#include <sys/stat.h>

EMBED(merge_sql, "store/merge/merge.sql");

#define STEPS_BETWEEN_LOOKS 1000 /* of SQLite's machine, at whether to stop */

/* Of the query "sessions". */
enum {
    FIELD_ID,
    FIELD_UID,
    FIELD_IS_COMPLETE,
    FIELD_DURATION,
    FIELD_IS_SUM,
    FIELD_IS_RECORDING,
};

struct merger {
    const struct merge_request *request;
    struct merge_result *result;
    struct store *output;
    struct copier *copier;
};

static bool is_same_file(const char *first, const char *second)
{
    struct stat a, b;
    return stat(first, &a) == 0 && stat(second, &b) == 0 && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

/* Leaves `id` as it is if the output lacks the session. */
static struct error *find_held(struct store *output, sqlite3_stmt *row, int64_t *id)
{
    AUTO_STATEMENT sqlite3_stmt *held = NULL;
    TRY(database_prepare(output, merge_sql, "held", &held));
    for (int field = FIELD_UID; field <= FIELD_DURATION; field++)
        sqlite3_bind_value(held, field, sqlite3_column_value(row, field));
    if (sqlite3_step(held) == SQLITE_ROW)
        *id = sqlite3_column_int64(held, 0);
    return database_finished(output, held);
}

static struct error *add_copy(struct merger *merger, struct store *input, struct merged_session *session)
{
    TRY(session_next_id(merger->output, &session->id));
    TRY(copier_copy(merger->copier, input, session->input_id, session->id));
    session->is_new = true;
    AUTO_STATEMENT sqlite3_stmt *end = NULL;
    TRY(database_prepare(merger->output, merge_sql, "end_copy", &end));
    sqlite3_bind_int64(end, 1, session->id);
    sqlite3_step(end);
    return database_finished(merger->output, end);
}

static struct error *take_session(struct merger *merger, struct store *input, const char *name,
                                  sqlite3_stmt *row)
{
    bool is_recording = sqlite3_column_int(row, FIELD_IS_RECORDING);
    struct merged_session session = {
        .input = name,
        .input_id = sqlite3_column_int64(row, FIELD_ID),
        .is_recording = is_recording,
        .is_interrupted = !is_recording && !sqlite3_column_int(row, FIELD_IS_COMPLETE),
        .is_sum = sqlite3_column_int(row, FIELD_IS_SUM),
    };
    TRY(session_check_id(input, session.input_id));
    TRY(find_held(merger->output, row, &session.id));
    if (!session.id)
        TRY(add_copy(merger, input, &session));
    VEC_PUSH(&merger->result->sessions, session);
    return NULL;
}

static struct error *take_sessions(struct merger *merger, struct store *input, const char *name,
                                   const char *selector)
{
    TRY(check_pages(input));
    AUTO_STATEMENT sqlite3_stmt *sessions = NULL;
    TRY(database_prepare(input, merge_sql, "sessions", &sessions));
    sqlite3_bind_text(sessions, 1, selector, -1, SQLITE_STATIC);
    while (sqlite3_step(sessions) == SQLITE_ROW)
        TRY(take_session(merger, input, name, sessions));
    return database_finished(input, sessions);
}

/* One at a time, as a large job has more files than a process has descriptors. */
static struct error *take_file(struct merger *merger, const char *name)
{
    AUTO_STORE struct store *input = NULL;
    TRY(store_open(name, STORE_READ, &input));
    TRY(store_begin_reading(input, NULL));
    /* A rank whose file has nothing to give must not go missing unnoticed. */
    TRY(store_find_session(input, merger->request->selector, &(int64_t){0}));
    return take_sessions(merger, input, name, merger->request->selector);
}

static struct error *add_sum(struct merger *merger)
{
    struct merge_result *result = merger->result;
    AUTO_VEC sum_part_vec parts = {0};
    VEC_EACH (session, &result->sessions)
        if (!session->is_sum)
            VEC_PUSH(&parts, (struct sum_part){session->id, session->input, session->input_id});
    if (parts.count == 0)
        return error_new(
            "the files hold only sums, which are not summed again; name the files of their parts");
    TRY(session_next_id(merger->output, &result->sum_id));
    return sum_sessions(merger->output, &parts, merger->request->label, result->sum_id, &result->part_count);
}

static struct error *merge_all(struct merger *merger)
{
    struct store *output = merger->output;
    const struct merge_request *request = merger->request;
    for (size_t i = 0; i < request->own_count; i++) {
        AUTO_FREE char *id = text_format("%lld", (long long)request->own[i]);
        TRY(take_sessions(merger, output, request->output, id));
    }
    /* The output's own sessions come first, before it has others. */
    for (size_t i = 0; i < request->input_count && !merger->result->sessions.count; i++)
        if (is_same_file(request->inputs[i], output->path))
            TRY(take_sessions(merger, output, request->inputs[i], request->selector));
    for (size_t i = 0; i < request->input_count; i++)
        if (!is_same_file(request->inputs[i], output->path))
            TRY(take_file(merger, request->inputs[i]));
    if (merger->result->sessions.count == 0)
        TRY(store_find_session(output, request->selector, &(int64_t){0}));
    return request->sum ? add_sum(merger) : NULL;
}

static int is_stopped(void *merger)
{
    return *((struct merger *)merger)->request->stop != 0;
}

static struct error *merge_until_stopped(struct store *output, void *merger)
{
    sqlite3_progress_handler(output->db, STEPS_BETWEEN_LOOKS, is_stopped, merger);
    AUTO_ERROR struct error *error = merge_all(merger);
    sqlite3_progress_handler(output->db, 0, NULL, NULL);
    return is_stopped(merger) ? error_new("interrupted; nothing was added to %s", output->name) : TAKE(error);
}

struct error *store_merge(const struct merge_request *request, struct merge_result *result)
{
    struct stat status;
    for (size_t i = 0; i < request->input_count; i++)
        if (stat(request->inputs[i], &status) != 0)
            return error_errno("cannot read %s", request->inputs[i]);
    AUTO_STORE struct store *output = NULL;
    TRY(store_open(request->output, STORE_CREATE, &output));
    TRY(store_use_own_views(output, NULL));
    AUTO_COPIER struct copier *copier = NULL;
    TRY(copier_new(output, &copier));
    return database_transact(output, merge_until_stopped, &(struct merger){request, result, output, copier});
}

void merge_result_free(struct merge_result *result)
{
    VEC_FREE(&result->sessions);
}
