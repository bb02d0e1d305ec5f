/* What the rest of this room needs of sessions.c. */
#pragma once

#include "store/database.h"

/* Refuses an id so large that the ids of its rows would overflow. */
struct error *session_check_id(const struct store *store, int64_t id) MUST_CHECK;
/* Within a transaction: an id that no session of the file has ever had. */
struct error *session_next_id(struct store *store, int64_t *id) MUST_CHECK;
/* Within a transaction. */
struct error *session_delete_rows(struct store *store, int64_t id) MUST_CHECK;
/* Whether another process on this machine is recording into the file. */
bool session_has_other_recorder(struct store *store);
/* Lets this connection's temporary views see which recorders are really alive. */
struct error *session_overlay_heartbeats(struct store *store) MUST_CHECK;
