/* The commits of a recording. Each one stores rows, sums and progress together, so that whenever the recorder
 * dies, the file holds a shorter session that is consistent in itself. The caller has perf's rings to drain,
 * so no commit but the last waits for the file, not even the first. */
#include "store/journal.h"
#include "store/liveness.h"
#include "store/sessions.h"
#include "store/writer/private.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#define BEGIN_WAIT_MS 500
#define COMMIT_WAIT_MS 20 /* enough that recorders in step with each other all get their turn */
#define FINISH_WAIT_MS 1000
#define FINISH_PAUSE_US 100000

struct commit {
    struct writer *writer;
    const struct session_progress *progress;
    const struct session_end *end; /* or NULL */
    int64_t session_id;
};

static struct error *open_session(struct store *store, struct commit *commit)
{
    TRY(batch_run(&commit->writer->opening, store, 0));
    commit->session_id = sqlite3_last_insert_rowid(store->db);
    TRY(session_check_id(store, commit->session_id));
    AUTO_BATCH struct batch batch = {0};
    AUTO_FREE char *pid_space = liveness_pid_space();
    BATCH_ADD(&batch, "begin_recorder", ARG_SESSION, ARG_INT(getpid()), ARG_TEXT(pid_space),
              ARG_INT(liveness_start_ticks(getpid())));
    return batch_run(&batch, store, commit->session_id);
}

static struct error *write_progress(struct store *store, const struct commit *commit)
{
    AUTO_BATCH struct batch batch = {0};
    const struct session_progress *progress = commit->progress;
    BATCH_ADD(&batch, "progress", ARG_SESSION, ARG_INT(progress->duration_ns),
              ARG_INT(progress->lost_samples), ARG_REAL(progress->ns_per_unit),
              ARG_ID(commit->writer->time_event.value));
    TRY(batch_run(&batch, store, commit->session_id));
    if (sqlite3_changes(store->db) == 0)
        return error_new("session %" PRId64 " was deleted from %s while it was being recorded",
                         commit->session_id, store->name);
    return NULL;
}

static struct error *write_commit(struct store *store, void *context)
{
    struct commit *commit = context;
    if (!commit->session_id)
        TRY(open_session(store, commit));
    TRY(write_progress(store, commit));
    TRY(batch_run(&commit->writer->rows, store, commit->session_id));
    TRY(writer_store_hits(commit->writer, commit->session_id));
    AUTO_BATCH struct batch last = {0};
    writer_batch_sums(commit->writer, &last);
    const struct session_end *end = commit->end;
    if (end) {
        BATCH_ADD(&last, "end_session", ARG_SESSION, ARG_TEXT(end->interrupted ? "interrupted" : "complete"),
                  ARG_INT_IF(end->has_exit_code, end->exit_code));
        BATCH_ADD(&last, "end_recorder", ARG_SESSION);
    } else {
        BATCH_ADD(&last, "heartbeat", ARG_SESSION);
    }
    return batch_run(&last, store, commit->session_id);
}

/* A file that stays held for `wait_ms` is no error: `done` is then false, and the buffer is kept. */
static struct error *try_commit(struct commit commit, int wait_ms, bool *done)
{
    struct writer *writer = commit.writer;
    struct store *store = writer->store;
    if (!store) {
        writer_clear(writer);
        intern_free(&writer->locations); /* generated code has ever new ones */
        *done = true;
        return NULL;
    }
    if (journal_file_has_moved(store))
        return error_new("%s was deleted or renamed during the recording; record again", store->name);
    if (writer->stacks.scope_count >= FRAMES_PER_SESSION)
        return error_new("a session holds fewer than %" PRIu32 " different frames; record for a shorter time",
                         FRAMES_PER_SESSION);
    sqlite3_busy_timeout(store->db, wait_ms);
    journal_start_log(store);
    commit.session_id = writer->session_id;
    AUTO_ERROR struct error *error = database_transact(store, write_commit, &commit);
    sqlite3_busy_timeout(store->db, PATIENCE_MS);
    *done = !error;
    if (error)
        return error->code == EBUSY ? NULL : TAKE(error);
    writer->session_id = commit.session_id;
    writer_clear(writer);
    return NULL;
}

static void batch_session(struct batch *batch, const struct session_row *session)
{
    static const char *const counting[] = {
        [COUNTING_NONE] = "none", [COUNTING_LAZY] = "lazy", [COUNTING_EAGER] = "eager"};
    static const char *const sampling[] = {
        [SAMPLING_NONE] = "none", [SAMPLING_PERF] = "perf", [SAMPLING_TIMER] = "timer"};
    static const char *const stacks[] = {
        [STACKS_NONE] = "none", [STACKS_DWARF] = "dwarf", [STACKS_FP] = "fp"};
    static const char *const off_cpu[] = {
        [OFF_CPU_NONE] = "none", [OFF_CPU_PERF] = "perf", [OFF_CPU_TIMER] = "timer"};
    struct utsname machine = {0};
    uname(&machine);
    BATCH_ADD(batch, "begin_session", ARG_TEXT(session->label), ARG_TEXT(session->command),
              ARG_INT(session->pid), ARG_TEXT(machine.nodename), ARG_INT(time(NULL)),
              ARG_INT(session->attached), ARG_TEXT(counting[session->counting]),
              ARG_TEXT(sampling[session->sampling]), ARG_TEXT(session->selection), ARG_TEXT(session->filter),
              ARG_TEXT(session->data_filter), ARG_TEXT(stacks[session->stacks]),
              ARG_TEXT(off_cpu[session->off_cpu]), ARG_INT(session->system_wide), ARG_INT(session->is_stat),
              ARG_INT(session->has_edges), ARG_INT(session->is_first_hit));
}

struct error *writer_begin(struct store *store, const struct session_row *session, struct writer **writer)
{
    struct writer *begun = NEW(struct writer);
    begun->store = store;
    begun->counts = session->counting != COUNTING_NONE;
    batch_session(&begun->opening, session);
    bool done = false;
    struct session_progress nothing_yet = {.ns_per_unit = 1};
    struct error *error =
        try_commit((struct commit){.writer = begun, .progress = &nothing_yet}, BEGIN_WAIT_MS, &done);
    if (error)
        writer_free(begun);
    else
        *writer = begun;
    return error;
}

int64_t writer_session_id(const struct writer *writer)
{
    return writer->session_id;
}

struct error *writer_commit(struct writer *writer, const struct session_progress *progress)
{
    bool done = false;
    TRY(try_commit((struct commit){.writer = writer, .progress = progress}, COMMIT_WAIT_MS, &done));
    if (done && writer->store)
        journal_checkpoint(writer->store);
    return NULL;
}

struct error *writer_finish(struct writer *writer, const struct session_progress *progress,
                            const struct session_end *end, void (*waiting)(void))
{
    struct commit commit = {.writer = writer, .progress = progress, .end = end};
    bool done = false;
    TRY(try_commit(commit, FINISH_WAIT_MS, &done));
    if (!done && waiting)
        waiting();
    /* Short tries with pauses, because a writer that waits for one reader keeps all new ones out. */
    while (!done) {
        usleep(FINISH_PAUSE_US);
        TRY(try_commit(commit, COMMIT_WAIT_MS, &done));
    }
    return NULL;
}

static struct error *delete_session(struct store *store, void *writer)
{
    return session_delete_rows(store, writer_session_id(writer));
}

struct error *writer_discard(struct writer *writer)
{
    writer_clear(writer);
    return writer->session_id ? database_transact(writer->store, delete_session, writer) : NULL;
}

void writer_free(struct writer *writer)
{
    if (!writer)
        return;
    writer_clear(writer);
    batch_free(&writer->opening);
    intern_free(&writer->phrases);
    intern_free(&writer->locations);
    intern_free(&writer->notes);
    intern_free(&writer->counters);
    intern_free(&writer->edge_keys);
    VEC_FREE(&writer->edges);
    VEC_FREE(&writer->edge_calls);
    writer_free_stacks(writer);
    free(writer);
}
