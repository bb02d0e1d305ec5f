/* /proc/PID/maps, and the way from a mapping back to its file. */
#include "base/filemap.h"
#include "base/proc.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#ifndef FUSE_SUPER_MAGIC /* before Linux 5.17 */
#define FUSE_SUPER_MAGIC 0x65735546
#endif

static bool take_number(char **at, int base, char separator, uint64_t *number)
{
    char *end = NULL;
    *number = strtoull(*at, &end, base);
    if (end == *at || (*end != separator && *end))
        return false;
    *at = *end ? end + 1 : end;
    return true;
}

bool mapping_strip_deleted(char *path)
{
    static const char suffix[] = " (deleted)";
    size_t length = strlen(path);
    if (length < sizeof suffix || strcmp(path + length - (sizeof suffix - 1), suffix) != 0)
        return false;
    path[length - (sizeof suffix - 1)] = '\0';
    return true;
}

/* The kernel escapes a newline in a path, and nothing else. */
static void unescape_newlines(char *path)
{
    for (char *at = path; (at = strstr(at, "\\012")); at++) {
        *at = '\n';
        memmove(at + 1, at + 4, strlen(at + 4) + 1);
    }
}

static bool parse_line(char *at, struct mapping *mapping)
{
    if (!take_number(&at, 16, '-', &mapping->start.value) ||
        !take_number(&at, 16, ' ', &mapping->end.value) || strnlen(at, 5) < 5)
        return false;
    mapping->readable = at[0] == 'r';
    mapping->writable = at[1] == 'w';
    mapping->executable = at[2] == 'x';
    mapping->shared = at[3] == 's';
    at += 5;
    uint64_t major = 0, minor = 0;
    if (!take_number(&at, 16, ' ', &mapping->offset.value) || !take_number(&at, 16, ':', &major) ||
        !take_number(&at, 16, ' ', &minor) || !take_number(&at, 10, ' ', &mapping->file.inode))
        return false;
    mapping->file.device = makedev((unsigned)major, (unsigned)minor);
    at += strspn(at, " ");
    mapping->deleted = mapping_strip_deleted(at);
    unescape_newlines(at);
    mapping->path = at;
    return true;
}

void mappings_parse(char *text, struct mappings *mappings)
{
    *mappings = (struct mappings){.text = text};
    for (char *line; (line = strsep(&text, "\n"));) {
        struct mapping mapping = {0};
        if (parse_line(line, &mapping))
            VEC_PUSH(&mappings->all, mapping);
    }
}

struct error *mappings_read(pid_t tid, struct mappings *mappings)
{
    char *text = proc_read(tid, "maps", NULL);
    if (!text)
        return error_errno("cannot read the mappings of process %d", tid);
    mappings_parse(text, mappings);
    return NULL;
}

const struct mapping *mappings_find(const struct mappings *mappings, run_addr address)
{
    size_t index = VEC_PARTITION_POINT(&mappings->all, mapping, mapping->end.value <= address.value);
    if (index == mappings->all.count || mappings->all.items[index].start.value > address.value)
        return NULL;
    return &mappings->all.items[index];
}

void mappings_free(struct mappings *mappings)
{
    VEC_FREE(&mappings->all);
    free(TAKE(mappings->text));
}

/* The kernel names a mapped file without symbolic links, so one on the way has been put there since. */
static int find_without_links(const char *root, const char *path)
{
    int handle = open(root, O_PATH | O_CLOEXEC);
    AUTO_FREE char *parts = text_copy(path);
    for (char *rest = parts, *part; handle >= 0 && (part = strsep(&rest, "/"));) {
        AUTO_CLOSE int folder = handle;
        handle = openat(folder, *part ? part : ".", O_PATH | O_NOFOLLOW | O_CLOEXEC);
    }
    return handle;
}

/* How stat() may name the file that a mapping names. Each allows for those before it. */
enum likeness {
    SAME_FILE,
    SAME_INODE,   /* btrfs and overlays give another device */
    OTHER_DEVICE, /* and overlays may give another inode too */
};

static bool is_like(int handle, const struct stat *status, struct file_id file, enum likeness likeness)
{
    bool has_device = status->st_dev == file.device;
    if (status->st_ino == file.inode)
        return has_device || likeness >= SAME_INODE;
    struct statfs system;
    return likeness == OTHER_DEVICE && !has_device && fstatfs(handle, &system) == 0 &&
           (system.f_type == OVERLAYFS_SUPER_MAGIC || system.f_type == FUSE_SUPER_MAGIC ||
            system.f_type == ECRYPTFS_SUPER_MAGIC);
}

/* Takes the handle over, and looks before it opens: the path is the target's to choose, and opening a device
 * or a pipe has effects. */
static int open_if_like(int found, const struct mapping *mapping, enum likeness likeness)
{
    AUTO_CLOSE int handle = found;
    struct stat status;
    if (handle < 0 || fstat(handle, &status) != 0)
        return -1;
    if (!S_ISREG(status.st_mode) || !is_like(handle, &status, mapping->file, likeness)) {
        errno = ESTALE;
        return -1;
    }
    int fd = -1;
    error_free(file_reopen_regular(handle, &fd));
    return fd;
}

static int open_by_proc(pid_t tid, const struct mapping *mapping)
{
    AUTO_FREE char *exact =
        text_format("map_files/%" PRIx64 "-%" PRIx64, mapping->start.value, mapping->end.value);
    int fd = open_if_like(proc_open(tid, exact, O_PATH), mapping, SAME_INODE);
    return fd >= 0 ? fd : open_if_like(proc_open(tid, "exe", O_PATH), mapping, SAME_INODE);
}

static int open_by_path(const char *root, const struct mapping *mapping, enum likeness likeness)
{
    AUTO_FREE char *path = text_format("%s%s", root, mapping->path);
    int fd = open_if_like(open(path, O_PATH | O_CLOEXEC), mapping, SAME_FILE);
    return fd >= 0 ? fd : open_if_like(find_without_links(root, mapping->path), mapping, likeness);
}

struct error *mapping_open(pid_t tid, const struct mapping *mapping, int *fd)
{
    AUTO_FREE char *root = text_format("/proc/%d/root", tid);
    if ((*fd = open_by_proc(tid, mapping)) >= 0 || (*fd = open_by_path(root, mapping, SAME_INODE)) >= 0 ||
        (*fd = open_by_path("/", mapping, SAME_INODE)) >= 0 ||
        (!mapping->deleted && (*fd = open_by_path(root, mapping, OTHER_DEVICE)) >= 0))
        return NULL;
    if (mapping->deleted)
        return error_coded(ENOENT,
                           "%s was deleted or replaced after it was loaded; only root can still read it",
                           mapping->path);
    return error_errno("cannot open %s", mapping->path);
}
