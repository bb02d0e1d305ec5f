#include "store/liveness.h"

#include "base/proc.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <sys/stat.h>

#define STAT_STATE 3
#define STAT_START_TIME 22

static uintmax_t inode_of(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 ? status.st_ino : 0;
}

char *liveness_pid_space(void)
{
    char boot[64];
    AUTO_FCLOSE FILE *file = fopen("/proc/sys/kernel/random/boot_id", "re");
    uintmax_t pids = inode_of("/proc/self/ns/pid");
    if (!file || !fgets(boot, sizeof boot, file) || !pids)
        return NULL;
    return text_format("%.*s/%ju/%ju", (int)strcspn(boot, "\n"), boot, pids, inode_of("/proc/self/ns/time"));
}

int64_t liveness_start_ticks(pid_t pid)
{
    AUTO_FREE char *stat = proc_read(pid, "stat", NULL);
    const char *start = stat ? proc_stat_field(stat, STAT_START_TIME) : NULL;
    if (!start)
        return 0;
    return *proc_stat_field(stat, STAT_STATE) == 'Z' ? -1 : strtoll(start, NULL, 10);
}

static void recorder_is_alive(sqlite3_context *context, int count, sqlite3_value **arguments)
{
    (void)count;
    int64_t pid = sqlite3_value_int64(arguments[0]);
    const char *theirs = (const char *)sqlite3_value_text(arguments[1]);
    AUTO_FREE char *ours = liveness_pid_space();
    if (pid <= 0 || pid > INT_MAX || !theirs || !ours || strcmp(theirs, ours) != 0)
        return;
    int64_t started = liveness_start_ticks((pid_t)pid);
    if (started)
        sqlite3_result_int(context, started == sqlite3_value_int64(arguments[2]));
    else if (kill((pid_t)pid, 0) != 0 && errno == ESRCH) /* rather than hidden by hidepid */
        sqlite3_result_int(context, 0);
}

void liveness_register(sqlite3 *db)
{
    sqlite3_create_function(db, "recorder_is_alive", 3, SQLITE_UTF8, NULL, recorder_is_alive, NULL, NULL);
}
