#include "store/watchdog.h"

#include "store/check.h"

#include <errno.h>

#define STEPS_BETWEEN_LOOKS 10000
#define STEPS_PER_BYTE_BEFORE_CHECK 2

/* On a connection of its own, as a progress handler may not use the one that called it. */
static struct error *find_damage(const struct store *store)
{
    struct store other = {.name = store->name, .path = store->path, .is_immutable = store->is_immutable};
    AUTO_ERROR struct error *error = database_connect(&other);
    if (!error) {
        sqlite3_busy_timeout(other.db, 0); /* a writer may be waiting for the first connection */
        error = check_pages(&other);
    }
    sqlite3_close(other.db);
    return error && error->code == EUCLEAN ? TAKE(error) : NULL;
}

static int must_stop(void *context)
{
    struct store *store = context;
    struct watchdog *dog = &store->watchdog;
    dog->steps += STEPS_BETWEEN_LOOKS;
    if (!dog->verdict && dog->stop_at && dog->steps > dog->stop_at)
        dog->verdict = error_new("%s %s", store->name, dog->why_stop);
    if (!dog->verdict && dog->check_at && dog->steps > dog->check_at) {
        dog->check_at = 0;
        dog->verdict = find_damage(store);
    }
    return dog->verdict != NULL;
}

static void watch(struct store *store)
{
    bool is_needed = store->watchdog.check_at || store->watchdog.stop_at;
    sqlite3_progress_handler(store->db, STEPS_BETWEEN_LOOKS, is_needed ? must_stop : NULL, store);
}

void watchdog_check_later(struct store *store)
{
    store->watchdog.check_at = store->watchdog.steps + STEPS_PER_BYTE_BEFORE_CHECK * store->size;
    watch(store);
}

void watchdog_limit(struct store *store, int64_t steps, const char *why)
{
    store->watchdog.stop_at = store->watchdog.steps + steps;
    store->watchdog.why_stop = why;
    watch(store);
}

void watchdog_lift_limit(struct store *store)
{
    store->watchdog.stop_at = 0;
    watch(store);
}
