#include "tracer/repair.h"

#include "base/map.h"
#include "tracer/controller.h"

#include <dirent.h>
#include <errno.h>

#define STAT_PARENT 4

/* /proc/PID/task/TID/children would do, but not every kernel has it. */
static void add_children(const struct map *seen, pid_vec *queue)
{
    DIR *directory = opendir("/proc");
    for (const struct dirent *entry; directory && (entry = readdir(directory));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        AUTO_FREE char *stat =
            pid > 0 && !map_find(seen, (uint64_t)pid) ? proc_read(pid, "stat", NULL) : NULL;
        const char *parent = proc_stat_field(stat, STAT_PARENT);
        if (parent && map_find(seen, strtoull(parent, NULL, 10)))
            VEC_PUSH(queue, pid);
    }
    if (directory)
        closedir(directory);
}

/* Parents first: once one is clean, so is every child that it has later. */
struct error *repair_family(const pid_vec *pids, pid_vec *repaired)
{
    CLEANUP(map_free) struct map seen = {0};
    AUTO_VEC pid_vec queue = {0};
    struct error *first_error = NULL;
    VEC_CLONE(&queue, pids);
    while (queue.count) {
        VEC_EACH (pid, &queue) {
            bool found = false;
            map_put(&seen, (uint64_t)*pid);
            AUTO_ERROR struct error *error = controller_repair(*pid, &found);
            if (found && !error)
                VEC_PUSH(repaired, *pid);
            if (error && error->code != ESRCH && !first_error)
                first_error = TAKE(error);
        }
        queue.count = 0;
        add_children(&seen, &queue);
    }
    return first_error;
}
