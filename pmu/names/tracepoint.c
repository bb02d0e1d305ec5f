/* A tracepoint's number is in tracefs, as events/SYSTEM/NAME/id. */
#include "pmu/names/names.h"

#include <errno.h>
#include <fnmatch.h>
#include <mntent.h>
#include <unistd.h>

/* Only where it is mounted already: a look into debugfs would have the kernel mount it. */
static char *find_mount(void)
{
    FILE *mounts = setmntent("/proc/self/mounts", "re");
    char *found = NULL;
    for (const struct mntent *entry; mounts && !found && (entry = getmntent(mounts));)
        if (strcmp(entry->mnt_type, "tracefs") == 0)
            found = text_format("%s/events", entry->mnt_dir);
    if (mounts)
        endmntent(mounts);
    return found;
}

static struct error *not_readable(const char *path)
{
    return error_coded(EACCES, "tracepoints need root, as %s is closed to this user", path);
}

static struct error *find_folder(char **folder)
{
    *folder = text_format("%s/kernel/tracing/events", sysfs_root());
    if (access(*folder, R_OK | X_OK) == 0)
        return NULL;
    free(*folder);
    *folder = find_mount();
    if (!*folder)
        return error_coded(ENODEV,
                           "tracepoints need tracefs, which is not mounted (as root: mount -t tracefs "
                           "nodev /sys/kernel/tracing)");
    return access(*folder, R_OK | X_OK) == 0 ? NULL : not_readable(*folder);
}

struct error *tracepoint_encode(const char *name, struct event *event)
{
    AUTO_FREE char *folder = NULL;
    TRY(find_folder(&folder));
    int system_length = (int)strcspn(name, ":");
    uint64_t id = 0;
    if (!sysfs_read_number(&id, "%s/%.*s/%s/id", folder, system_length, name, name + system_length + 1))
        return errno == EACCES ? not_readable(folder)
                               : error_coded(NAME_UNKNOWN, "this kernel has no such tracepoint");
    event->attr.type = PERF_TYPE_TRACEPOINT;
    event->attr.config = id;
    /* Those of system calls are given the registers of user mode. */
    event->is_kernel_only = strncmp(name, "syscalls:", strlen("syscalls:")) != 0;
    return NULL;
}

struct error *tracepoint_match(const char *pattern, name_list *names)
{
    AUTO_FREE char *folder = NULL;
    TRY(find_folder(&folder));
    AUTO_NAMES name_list systems = sysfs_list("%s", folder);
    VEC_EACH (system, &systems) {
        /* The tracer's own records look like tracepoints, but never fire. */
        if (strcmp(*system, "ftrace") == 0)
            continue;
        AUTO_NAMES name_list points = sysfs_list("%s/%s", folder, *system);
        VEC_EACH (point, &points) {
            AUTO_FREE char *name = text_format("%s:%s", *system, *point);
            if (strcmp(*point, "enable") != 0 && strcmp(*point, "filter") != 0 &&
                fnmatch(pattern, name, 0) == 0)
                VEC_PUSH(names, TAKE(name));
        }
    }
    return NULL;
}
