#include "store/merge/renumber.h"

#include "store/encoding.h"
#include "store/intern.h"

#define MISSING "it is damaged: a row that it refers to is missing"

struct kind {
    char *name;
    struct intern_table keys;
    struct map numbers; /* by the present part's id */
};

struct renumbering {
    sqlite3 *db;
    int64_t base;
    VEC(struct kind) kinds;
};

static struct kind *kind_called(sqlite3_context *call, const char *name)
{
    struct renumbering *numbers = sqlite3_user_data(call);
    VEC_EACH (kind, &numbers->kinds)
        if (strcmp(kind->name, name) == 0)
            return kind;
    VEC_PUSH(&numbers->kinds, (struct kind){.name = text_copy(name)});
    return &numbers->kinds.items[numbers->kinds.count - 1];
}

static void push_value(byte_vec *key, sqlite3_value *value)
{
    int type = sqlite3_value_type(value);
    bytes_put_uleb(key, (uint64_t)type);
    if (type == SQLITE_INTEGER) {
        bytes_put_uleb(key, (uint64_t)sqlite3_value_int64(value));
        return;
    }
    const uint8_t *bytes = sqlite3_value_blob(value);
    size_t size = (size_t)sqlite3_value_bytes(value);
    bytes_put_uleb(key, size);
    bytes_put(key, bytes, size);
}

static void renumber(sqlite3_context *call, int count, sqlite3_value **arguments)
{
    struct kind *kind = kind_called(call, (const char *)sqlite3_value_text(arguments[0]));
    AUTO_VEC byte_vec key = {0};
    for (int i = 2; i < count; i++)
        push_value(&key, arguments[i]);
    bool is_new = false;
    uint32_t number = intern_bytes(&kind->keys, key.items, key.count, &is_new);
    sqlite3_value *old = arguments[1];
    bool is_code = sqlite3_value_type(old) == SQLITE_BLOB && sqlite3_value_bytes(old) == FRAME_CODE_SIZE;
    uint64_t old_id =
        is_code ? frame_code_number(sqlite3_value_blob(old)) : (uint64_t)sqlite3_value_int64(old);
    map_put(&kind->numbers, old_id)->number = number;
    AUTO_VEC byte_vec code = {0};
    if (is_code)
        bytes_put_frame_code(&code, number);
    if (number >= (is_code ? FRAMES_PER_SESSION : IDS_PER_SESSION))
        sqlite3_result_error(call, "the sum would have more rows than a session can hold", -1);
    else if (is_code)
        sqlite3_result_blob(call, code.items, FRAME_CODE_SIZE, SQLITE_TRANSIENT);
    else
        sqlite3_result_int64(call, ((struct renumbering *)sqlite3_user_data(call))->base + number);
}

static void new_id(sqlite3_context *call, int count, sqlite3_value **arguments)
{
    (void)count;
    const struct kind *kind = kind_called(call, (const char *)sqlite3_value_text(arguments[0]));
    int64_t old = sqlite3_value_int64(arguments[1]);
    const union map_value *found = map_find(&kind->numbers, (uint64_t)old);
    if (old == 0)
        sqlite3_result_value(call, arguments[1]);
    else if (found)
        sqlite3_result_int64(call,
                             ((struct renumbering *)sqlite3_user_data(call))->base + (int64_t)found->number);
    else
        sqlite3_result_error(call, MISSING, -1);
}

static void new_codes(sqlite3_context *call, int count, sqlite3_value **arguments)
{
    (void)count;
    const struct kind *frames = kind_called(call, "frame");
    const uint8_t *old = sqlite3_value_blob(arguments[0]);
    size_t size = (size_t)sqlite3_value_bytes(arguments[0]);
    AUTO_VEC byte_vec codes = {0};
    VEC_RESERVE(&codes, size + 1); /* without an address, an empty blob would be NULL */
    for (size_t at = 0; at + FRAME_CODE_SIZE <= size; at += FRAME_CODE_SIZE) {
        const union map_value *found = map_find(&frames->numbers, frame_code_number(old + at));
        if (!found) {
            sqlite3_result_error(call, MISSING, -1);
            return;
        }
        bytes_put_frame_code(&codes, (uint32_t)found->number);
    }
    sqlite3_result_blob64(call, codes.items, codes.count, SQLITE_TRANSIENT);
}

static void scaled(sqlite3_context *call, int count, sqlite3_value **arguments)
{
    (void)count;
    double product = sqlite3_value_double(arguments[0]) * sqlite3_value_double(arguments[1]) + 0.5;
    if (sqlite3_value_type(arguments[1]) == SQLITE_NULL)
        sqlite3_result_value(call, arguments[0]);
    else if (product >= 0 && product < (double)INT64_MAX)
        sqlite3_result_int64(call, (int64_t)product);
    else
        sqlite3_result_error(call, "it is damaged: a time is out of range", -1);
}

static uint64_t number_of(sqlite3_value *id)
{
    return (uint64_t)(sqlite3_value_int64(id) % IDS_PER_SESSION);
}

static void pack_sample(sqlite3_context *call, int count, sqlite3_value **arguments)
{
    (void)count;
    struct sample_pack *pack = sqlite3_aggregate_context(call, sizeof *pack);
    if (!pack) {
        sqlite3_result_error_nomem(call);
        return;
    }
    sample_pack_add(pack, (struct packed_sample){number_of(arguments[0]), number_of(arguments[1]),
                                                 number_of(arguments[2]), number_of(arguments[3]),
                                                 (uint64_t)sqlite3_value_int64(arguments[4])});
}

static void pack_end(sqlite3_context *call)
{
    struct sample_pack *pack = sqlite3_aggregate_context(call, 0);
    if (pack)
        sqlite3_result_blob64(call, pack->bytes.items, pack->bytes.count, free);
}

/* Without `numbers`, it takes them away. */
static void define_functions(sqlite3 *db, struct renumbering *numbers)
{
    const int flags = SQLITE_UTF8 | SQLITE_DIRECTONLY;
    sqlite3_create_function(db, "renumber", -1, flags, numbers, numbers ? renumber : NULL, NULL, NULL);
    sqlite3_create_function(db, "new_id", 2, flags, numbers, numbers ? new_id : NULL, NULL, NULL);
    sqlite3_create_function(db, "new_codes", 1, flags, numbers, numbers ? new_codes : NULL, NULL, NULL);
}

struct renumbering *renumbering_begin(sqlite3 *db, int64_t sum_id)
{
    struct renumbering *numbers = NEW(struct renumbering);
    *numbers = (struct renumbering){.db = db, .base = sum_id * IDS_PER_SESSION};
    define_functions(db, numbers);
    sqlite3_create_function(db, "pack", 5, SQLITE_UTF8 | SQLITE_DIRECTONLY, NULL, NULL, pack_sample,
                            pack_end);
    sqlite3_create_function(db, "scaled", 2, SQLITE_UTF8 | SQLITE_DIRECTONLY, NULL, scaled, NULL, NULL);
    return numbers;
}

void renumbering_start_part(struct renumbering *numbers)
{
    VEC_EACH (kind, &numbers->kinds)
        map_free(&kind->numbers);
}

void renumbering_cleanup(struct renumbering **numbers)
{
    define_functions((*numbers)->db, NULL);
    VEC_EACH (kind, &(*numbers)->kinds) {
        free(kind->name);
        intern_free(&kind->keys);
        map_free(&kind->numbers);
    }
    VEC_FREE(&(*numbers)->kinds);
    free(*numbers);
}
