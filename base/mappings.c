/* /proc/PID/maps, and the way from a mapping back to its file. */
#include "base/proc.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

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

/* Looks before it opens: the path is the target's to choose, and opening a device or a pipe has effects. */
static int open_regular(const char *path, const struct mapping *mapping, bool check_inode)
{
    AUTO_CLOSE int handle = open(path, O_PATH | O_CLOEXEC);
    struct stat status;
    if (handle < 0 || fstat(handle, &status) != 0)
        return -1;
    if (!S_ISREG(status.st_mode) || (check_inode && status.st_ino != mapping->file.inode)) {
        errno = ESTALE;
        return -1;
    }
    AUTO_FREE char *again = text_format("/proc/self/fd/%d", handle);
    return open(again, O_RDONLY | O_CLOEXEC);
}

struct error *mapping_open(pid_t tid, const struct mapping *mapping, int *fd)
{
    AUTO_FREE char *exact =
        text_format("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, tid, mapping->start.value, mapping->end.value);
    AUTO_FREE char *rooted = text_format("/proc/%d/root%s", tid, mapping->path);
    AUTO_FREE char *program = text_format("/proc/%d/exe", tid);
    const char *const candidates[] = {exact, rooted, program, mapping->path};
    for (size_t i = 0; i < COUNT_OF(candidates); i++)
        if ((*fd = open_regular(candidates[i], mapping, true)) >= 0)
            return NULL;
    /* Some file systems give stat() another inode number than the mapping has. A file that is mapped and
     * not deleted is still at its path. */
    if (!mapping->deleted && (*fd = open_regular(rooted, mapping, false)) >= 0)
        return NULL;
    if (mapping->deleted)
        return error_coded(ENOENT,
                           "%s was deleted or replaced after it was loaded; only root can still read it",
                           mapping->path);
    return error_errno("cannot open %s", mapping->path);
}
