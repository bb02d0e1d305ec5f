/* A recorder on a file of its own, and what the public views then show. */
#pragma once

#include "tests/unit/sampling.h"
#include "tracer/recorder.h"

#include <sqlite3.h>

struct recording {
    struct recorder_options options;
    struct recorder *recorder;
    struct store *store;
    struct recorder_totals totals;
    char folder[64];
    char *path;
    char answer[1024];
};

static inline int recording_set_up(void **state)
{
    struct recording *recording = *state = NEW(struct recording);
    *recording = (struct recording){.options = {.counting = COUNTING_LAZY, .sample = true, .children = true},
                                    .folder = "/tmp/tripline-recorder-XXXXXX"};
    assert_non_null(mkdtemp(recording->folder));
    recording->path = text_format("%s/test.db", recording->folder);
    must(store_open(recording->path, STORE_CREATE, &recording->store));
    return 0;
}

static inline int recording_tear_down(void **state)
{
    struct recording *recording = *state;
    recorder_free(recording->recorder);
    store_close(recording->store);
    patterns_free(&recording->options.filters);
    VEC_FREE(&recording->options.events);
    unlink(recording->path);
    int status = rmdir(recording->folder);
    free(recording->path);
    free(recording);
    return status;
}

static inline void recording_add_filter(struct recording *recording, const char *text)
{
    struct pattern pattern;
    must(pattern_parse(text, &pattern));
    VEC_PUSH(&recording->options.filters, pattern);
}

static inline bool recording_has_match(struct recording *recording, const char *text)
{
    CLEANUP(pattern_free) struct pattern pattern = {0};
    must(pattern_parse(text, &pattern));
    return recorder_has_match(recording->recorder, &pattern);
}

static inline void recording_finish(struct recording *recording)
{
    must(recorder_finish(recording->recorder, &(struct session_end){0}, &recording->totals));
}

static inline int recording_add_row(void *context, int count, char **values, char **names)
{
    (void)names;
    struct recording *recording = context;
    for (int i = 0; i < count; i++) {
        size_t used = strlen(recording->answer);
        snprintf(recording->answer + used, sizeof recording->answer - used, "%s%s",
                 i      ? "|"
                 : used ? " "
                        : "",
                 values[i] ? values[i] : "NULL");
    }
    return 0;
}

/* Columns are joined by '|', and rows by a space. */
static inline const char *recording_ask(struct recording *recording, const char *sql)
{
    sqlite3 *db = NULL;
    recording->answer[0] = '\0';
    if (sqlite3_open(recording->path, &db) != SQLITE_OK ||
        sqlite3_exec(db, sql, recording_add_row, recording, NULL) != SQLITE_OK)
        fail_msg("%s: %s", sql, sqlite3_errmsg(db));
    sqlite3_close(db);
    return recording->answer;
}

static inline uint64_t recording_number(struct recording *recording, const char *sql)
{
    return strtoull(recording_ask(recording, sql), NULL, 10);
}

#define assert_answer(recording, sql, expected) assert_string_equal(recording_ask(recording, sql), expected)
