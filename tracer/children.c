#include "tracer/children.h"

#include <dirent.h>
#include <unistd.h>

#define STAT_PARENT 4

/* /proc/PID/task/TID/children would do, but not every kernel has it. */
void children_add(const struct map *parents, pid_vec *children)
{
    DIR *directory = opendir("/proc");
    for (const struct dirent *entry; directory && (entry = readdir(directory));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        AUTO_FREE char *stat =
            pid > 0 && !map_find(parents, (uint64_t)pid) ? proc_read(pid, "stat", NULL) : NULL;
        const char *parent = proc_stat_field(stat, STAT_PARENT);
        if (parent && map_find(parents, strtoull(parent, NULL, 10)))
            VEC_PUSH(children, pid);
    }
    if (directory)
        closedir(directory);
}

char *children_left_out(pid_t pid, const pid_vec *recorded)
{
    CLEANUP(map_free) struct map parent = {0};
    CLEANUP(map_free) struct map spared = {0};
    map_put(&parent, (uint64_t)pid);
    map_put(&spared, (uint64_t)getpid());
    map_put(&spared, (uint64_t)getppid());
    for (size_t i = 0; recorded && i < recorded->count; i++)
        map_put(&spared, (uint64_t)recorded->items[i]);
    AUTO_VEC pid_vec children = {0};
    children_add(&parent, &children);
    size_t count = 0;
    VEC_EACH (child, &children)
        count += !map_find(&spared, (uint64_t)*child) && proc_live_thread(*child);
    if (!count)
        return NULL;
    return text_format(
        "%zu %s that process %d already had %s left out; for all, use record -p %d $(pgrep -P %d)", count,
        count == 1 ? "child" : "children", pid, count == 1 ? "is" : "are", pid, pid);
}
