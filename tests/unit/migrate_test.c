/* There is one format so far, so these tests invent the next. */
#include "store/migrate.h"
#include "store/writer.h"
#include "tests/unit/unit.h"

#include <stdlib.h>
#include <unistd.h>

#define MOST_MIGRATIONS 64

struct fixture {
    char path[32];
    struct store *store;
    const char *migrations[MOST_MIGRATIONS];
    struct format next;
};

static int64_t number(struct store *store, const char *sql)
{
    int64_t value = -1;
    database_allow_stored_views(store, true);
    assert_null(database_number(store, sql, &value));
    return value;
}

static int make_file(void **state)
{
    struct fixture *fixture = *state = NEW(struct fixture);
    *fixture = (struct fixture){.path = "/tmp/tripline-migrate-XXXXXX"};
    close(mkstemp(fixture->path));
    struct writer *writer = NULL;
    AUTO_STORE struct store *store = NULL;
    assert_null(store_open(fixture->path, STORE_CREATE, &store));
    assert_null(writer_begin(store, &(struct session_row){.command = "app"}, &writer));
    writer_add_note(writer, "kept");
    assert_null(writer_finish(writer, &(struct session_progress){0}, &(struct session_end){0}, NULL));
    writer_free(writer);
    return 0;
}

static struct fixture *open_with_next(void **state, enum store_access access, const char *migration)
{
    struct fixture *fixture = *state;
    for (int i = 0; i < current_format.version; i++)
        fixture->migrations[i] = current_format.migrations[i];
    fixture->migrations[current_format.version] = migration;
    fixture->next = (struct format){fixture->migrations, current_format.version + 1};
    assert_null(store_open(fixture->path, access, &fixture->store));
    return fixture;
}

static int remove_file(void **state)
{
    struct fixture *fixture = *state;
    store_close(fixture->store);
    unlink(fixture->path);
    free(fixture);
    return 0;
}

static void a_migration_keeps_the_data_and_renews_only_our_views(void **state)
{
    struct fixture *fixture =
        open_with_next(state, STORE_CHANGE, "ALTER TABLE note ADD COLUMN level DEFAULT 7");
    struct store *store = fixture->store;
    assert_null(database_run(store, "DROP VIEW notes; CREATE VIEW notes AS SELECT 'old' AS note;"
                                    "CREATE VIEW mine AS SELECT count(*) FROM sessions"));
    assert_null(format_migrate(store, &fixture->next));
    assert_int_equal(number(store, "PRAGMA user_version"), fixture->next.version);
    assert_int_equal(number(store, "SELECT level FROM note"), 7);
    assert_int_equal(number(store, "SELECT note = 'kept' FROM notes"), 1);
    assert_int_equal(number(store, "SELECT * FROM mine"), 1);
}

static void a_migration_that_fails_changes_nothing(void **state)
{
    struct fixture *fixture = open_with_next(state, STORE_CHANGE, "DELETE FROM note; DROP TABLE nonesuch");
    AUTO_ERROR struct error *error = format_migrate(fixture->store, &fixture->next);
    assert_non_null(error);
    assert_int_equal(number(fixture->store, "PRAGMA user_version"), current_format.version);
    assert_int_equal(number(fixture->store, "SELECT count(*) FROM notes"), 1);
}

static void a_reader_migrates_a_copy(void **state)
{
    struct fixture *fixture = open_with_next(state, STORE_READ, "UPDATE note SET text = 'changed'");
    assert_null(format_migrate_copy(fixture->store, &fixture->next));
    assert_int_equal(number(fixture->store, "SELECT note = 'changed' FROM notes"), 1);
    AUTO_STORE struct store *original = NULL;
    assert_null(store_open(fixture->path, STORE_READ, &original));
    assert_int_equal(number(original, "SELECT note = 'kept' FROM notes"), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_migration_keeps_the_data_and_renews_only_our_views, make_file,
                                        remove_file),
        cmocka_unit_test_setup_teardown(a_migration_that_fails_changes_nothing, make_file, remove_file),
        cmocka_unit_test_setup_teardown(a_reader_migrates_a_copy, make_file, remove_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
