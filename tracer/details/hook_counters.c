/* Reads what tripline_add() has written. */
#include "tracer/control/outbox.h"
#include "tracer/details/hook_memory.h"

#include <unistd.h>

typedef VEC(struct hook_change) hook_change_vec;

static void compare(struct hook_tables *tables, uint64_t key, int64_t value, struct hook_change change,
                    hook_change_vec *changes)
{
    const union map_value *known = map_find(&tables->reported, key);
    if (known && known->number == (uint64_t)value)
        return;
    change.amount = (int64_t)((uint64_t)value - (known ? known->number : 0));
    map_put(&tables->reported, key)->number = (uint64_t)value;
    VEC_PUSH(changes, change);
}

/* A name is written before its value, which is read first. */
static void compare_table(struct hook_tables *tables, size_t index, const struct tripline_counters *table,
                          hook_change_vec *changes)
{
    struct hook_change change = tables->owners.items[index];
    for (size_t i = 0; i < TRIPLINE_COUNTERS && table->slots[i].key; i++) {
        if (!table->slots[i].name[0] && !table->slots[i].value)
            continue;
        memcpy(change.name, table->slots[i].name, sizeof change.name - 1);
        compare(tables, index * (TRIPLINE_COUNTERS + 1) + i, table->slots[i].value, change, changes);
    }
    change = tables->owners.items[index];
    change.is_overflow = true;
    if (table->overflows)
        compare(tables, index * (TRIPLINE_COUNTERS + 1) + TRIPLINE_COUNTERS, (int64_t)table->overflows,
                change, changes);
}

void hooks_report(const struct space *space)
{
    struct hook_tables *tables = &space->pool->hook_tables;
    AUTO_VEC hook_change_vec changes = {0};
    struct tripline_counters table;
    for (size_t i = 0; i < tables->owners.count; i++)
        if (pread(space->pool->fd, &table, sizeof table,
                  hook_tables_in_pool(space->pool) + (off_t)(i * TABLE_BYTES)) == sizeof table)
            compare_table(tables, i, &table, &changes);
    OUTBOX_ADD_CHANGES(space->controller, MESSAGE_HOOK_COUNTS, message_hook_counts, &changes);
}

void hooks_free_tables(struct hook_tables *tables)
{
    VEC_FREE(&tables->owners);
    map_free(&tables->by_site);
    map_free(&tables->reported);
}
