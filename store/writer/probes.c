/* Hits come in millions, and a batch would take 200 bytes for each. So they stay packed until the
 * transaction. A packed hit is its site, its time less the last one's, a byte that says which values it has,
 * and those: all in SLEB128. */
#include "base/cursor.h"
#include "base/embed.h"
#include "store/writer/private.h"

#include <inttypes.h>

EMBED(hits_sql, "store/writer/hits.sql");

#define FIRST_VALUE_PLACE 5

struct unpacker {
    struct store *store;
    sqlite3_stmt *insert;
    int64_t base, last_id;
    uint8_t present; /* in the statement, from the last hit */
    struct map hits; /* by site */
};

void hit_pack_add(struct hit_pack *pack, const struct hit_row *hit)
{
    bytes_put_sleb(&pack->bytes, hit->site.value);
    bytes_put_sleb(&pack->bytes, (int64_t)(hit->time_ns - pack->last_ns));
    pack->last_ns = hit->time_ns;
    bytes_put_sleb(&pack->bytes, hit->present);
    for (unsigned i = 0; i < HIT_COLUMNS; i++)
        if (hit->present >> i & 1)
            bytes_put_sleb(&pack->bytes, hit->values[i]);
}

probe_ref writer_add_probe(struct writer *writer, const char *text)
{
    BATCH_ADD(&writer->rows, "probe", ARG_ID(++writer->probes), ARG_SESSION, ARG_TEXT(text));
    return (probe_ref){writer->probes};
}

void writer_set_probe_site(struct writer *writer, probe_site_ref site, probe_ref probe, function_ref function,
                           const char *why_incomplete)
{
    struct argument why = writer_phrase(writer, why_incomplete);
    BATCH_ADD(&writer->rows, "probe_site", ARG_ID(site.value), ARG_ID(probe.value), ARG_ID(function.value),
              why);
}

void writer_add_dropped(struct writer *writer, probe_ref probe, uint64_t count)
{
    BATCH_ADD(&writer->rows, "probe_dropped", ARG_ID(probe.value), ARG_INT(count));
}

void writer_add_hits(struct writer *writer, struct hit_run run)
{
    run.bytes = alloc_copy(run.bytes, run.size);
    VEC_PUSH(&writer->hit_runs, run);
    writer->hits += run.count;
}

static void bind_values(struct unpacker *unpacker, struct cursor *bytes)
{
    uint8_t present = (uint8_t)cursor_sleb(bytes);
    for (int i = 0; i < HIT_COLUMNS; i++)
        if (present >> i & 1)
            sqlite3_bind_int64(unpacker->insert, FIRST_VALUE_PLACE + i, cursor_sleb(bytes));
        else if (unpacker->present >> i & 1)
            sqlite3_bind_null(unpacker->insert, FIRST_VALUE_PLACE + i);
    unpacker->present = present;
}

static struct error *insert_run(struct unpacker *unpacker, const struct hit_run *run)
{
    sqlite3_stmt *insert = unpacker->insert;
    sqlite3_bind_int64(insert, 2, unpacker->base + run->thread.value);
    uint64_t time_ns = 0;
    for (struct cursor bytes = cursor_over(run->bytes, run->size); cursor_left(&bytes);) {
        int64_t site = cursor_sleb(&bytes);
        time_ns += (uint64_t)cursor_sleb(&bytes);
        map_put(&unpacker->hits, (uint64_t)site)->number++;
        sqlite3_bind_int64(insert, 1, ++unpacker->last_id);
        sqlite3_bind_int64(insert, 3, unpacker->base + site);
        sqlite3_bind_int64(insert, 4, time_ns > run->start_ns ? (int64_t)(time_ns - run->start_ns) : 0);
        bind_values(unpacker, &bytes);
        if (sqlite3_step(insert) != SQLITE_DONE)
            return database_error(unpacker->store);
        sqlite3_reset(insert);
    }
    return NULL;
}

static void unpacker_free(struct unpacker *unpacker)
{
    sqlite3_finalize(unpacker->insert);
    map_free(&unpacker->hits);
}

struct error *writer_store_hits(const struct writer *writer, int64_t session_id)
{
    if (!writer->hit_runs.count)
        return NULL;
    if (writer->hits >= (uint64_t)IDS_PER_SESSION)
        return error_new("a session holds fewer than %" PRId64
                         " probe hits; narrow the probe with 'if', or record for a shorter time",
                         IDS_PER_SESSION);
    CLEANUP(unpacker_free)
    struct unpacker unpacker = {.store = writer->store, .base = session_id * IDS_PER_SESSION};
    unpacker.last_id = unpacker.base + (int64_t)writer->stored_hits;
    TRY(database_prepare(writer->store, hits_sql, "hit", &unpacker.insert));
    VEC_EACH (run, &writer->hit_runs)
        TRY(insert_run(&unpacker, run));
    AUTO_BATCH struct batch sums = {0};
    MAP_EACH (entry, &unpacker.hits)
        BATCH_ADD(&sums, "probe_site_hits", ARG_ID(entry->key), ARG_INT(entry->value.number));
    return batch_run(&sums, writer->store, session_id);
}

void writer_clear_hits(struct writer *writer)
{
    VEC_EACH (run, &writer->hit_runs)
        free((void *)run->bytes);
    VEC_FREE(&writer->hit_runs);
    writer->stored_hits = writer->hits;
}
