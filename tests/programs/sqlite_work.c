/* SQLite, linked in from libsqlite3.a, at everyday work: inserts, an index, a join and a group-by. Its calls
 * are the same on every run. */
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>

static int print_row(void *unused, int count, char **values, char **names)
{
    (void)unused;
    (void)names;
    for (int i = 0; i < count; i++)
        printf("%s%c", values[i] ? values[i] : "NULL", i + 1 < count ? '|' : '\n');
    return 0;
}

static void run(sqlite3 *db, const char *sql)
{
    if (sqlite3_exec(db, sql, print_row, NULL, NULL) != SQLITE_OK) {
        fprintf(stderr, "%s: %s\n", sql, sqlite3_errmsg(db));
        exit(1);
    }
}

static void insert_orders(sqlite3 *db, long rows)
{
    sqlite3_stmt *insert = NULL;
    sqlite3_prepare_v2(db, "INSERT INTO orders VALUES (?, ?, ?, ?)", -1, &insert, NULL);
    unsigned long random = 1;
    for (long i = 0; i < rows; i++) {
        random = random * 6364136223846793005UL + 1442695040888963407UL;
        char note[32];
        snprintf(note, sizeof note, "order %lu", random >> 44);
        sqlite3_bind_int64(insert, 1, i);
        sqlite3_bind_int(insert, 2, (int)(random >> 33) % 1000);
        sqlite3_bind_double(insert, 3, (double)(random >> 50) / 100);
        sqlite3_bind_text(insert, 4, note, -1, SQLITE_TRANSIENT);
        sqlite3_step(insert);
        sqlite3_reset(insert);
    }
    sqlite3_finalize(insert);
}

int main(int argc, char **argv)
{
    sqlite3 *db = NULL;
    if (sqlite3_open(":memory:", &db) != SQLITE_OK)
        return 1;
    run(db, "PRAGMA temp_store = MEMORY;"
            "CREATE TABLE orders (id INTEGER PRIMARY KEY, customer INTEGER, amount REAL, note TEXT);"
            "CREATE TABLE customers (id INTEGER PRIMARY KEY, region TEXT);"
            "WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 999)"
            "  INSERT INTO customers SELECT i, 'region ' || (i % 7) FROM n;"
            "BEGIN");
    insert_orders(db, argc > 1 ? strtol(argv[1], NULL, 10) : 1000000);
    run(db,
        "COMMIT;"
        "CREATE INDEX by_customer ON orders (customer, amount);"
        "SELECT region, count(*), round(sum(amount)) FROM customers JOIN orders ON customer = customers.id"
        "  GROUP BY region ORDER BY region;"
        "SELECT substr(note, 1, 7), count(*), max(amount) FROM orders GROUP BY 1 ORDER BY 2 DESC LIMIT 3");
    return sqlite3_close(db);
}
