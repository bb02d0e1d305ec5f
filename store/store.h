/* A file of sessions. This room alone knows its tables. */
#pragma once

#include "base/error.h"

#include <stdint.h>

/* The counter of the time in the kernel. A recording has it only if its samples leave that time out. */
#define COUNTER_SYSTEM_TIME "system_time"

struct store;

enum store_access {
    STORE_READ,
    STORE_CHANGE, /* the file must exist */
    STORE_CREATE, /* made, for its owner only, if it does not */
};

/* Refuses, without changing it, a file that is not tripline's, is from a newer version or is seen to be
 * damaged. Nor does it write what another user may have planted: see owner.h. */
struct error *store_open(const char *path, enum store_access access, struct store **store) MUST_CHECK;
/* A file that this handle created and that holds no session is removed. */
void store_close(struct store *store);
void store_cleanup(struct store **store);
#define AUTO_STORE CLEANUP(store_cleanup)

/* The path as it was given, for messages. */
const char *store_name(const struct store *store);
/* `selector` is an id, a label or "latest"; NULL is the latest. Of sessions with one label, the latest is
 * meant. */
struct error *store_find_session(struct store *store, const char *selector, int64_t *id) MUST_CHECK;
/* If the session's totals hold what no recording can, sets `warning` to a line for the reader, who frees it.
 */
struct error *store_doubt_session(struct store *store, int64_t id, char **warning) MUST_CHECK;
/* Gives the space back. Refuses a session that is still being recorded. */
struct error *store_delete_session(struct store *store, int64_t id) MUST_CHECK;
