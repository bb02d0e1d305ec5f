/* Whether the recorder of an unfinished session still exists. Its heartbeat cannot tell death from Ctrl-Z,
 * and takes seconds to tell anything; on the recorder's own machine, /proc knows at once. */
#pragma once

#include <sqlite3.h>
#include <stdint.h>
#include <sys/types.h>

/* Names this boot and this process's pid and time namespaces; NULL if /proc does not say. */
char *liveness_pid_space(void);
/* When the process started, which tells it from a later one with its pid. 0 if unknown, -1 for a zombie. */
int64_t liveness_start_ticks(pid_t pid);
/* Adds the SQL function recorder_is_alive(pid, pid_space, start_ticks): 1, 0, or NULL if that is unknowable.
 */
void liveness_register(sqlite3 *db);
