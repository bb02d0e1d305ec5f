#include "tracer/naming/perf_map.h"

#include "base/map.h"
#include "base/proc.h"
#include "tracer/naming/filetime.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <search.h>
#include <sys/stat.h>
#include <unistd.h>

#define READ_BYTES (16 * PERF_MAP_LINE_BYTES)
#define ENDING_BYTES 256
#define STAMP_SLACK_NS ((int64_t)(20 * NS_PER_MS))

/* Those that overlap are equal. */
static int compare_places(const void *left, const void *right)
{
    const struct symbol *a = left, *b = right;
    return a->start.value >= b->end.value ? 1 : -(a->end.value <= b->start.value);
}

const struct symbol *perf_map_find(const struct perf_map *map, run_addr address)
{
    struct symbol **found =
        tfind(&(struct symbol){address, run_plus(address, 1), NULL}, &map->tree, compare_places);
    return found ? *found : NULL;
}

struct search {
    bool (*test)(const struct symbol *, const void *context);
    const void *context;
    bool has_found;
};

static void visit(const void *node, VISIT when, void *context)
{
    struct search *search = context;
    if (!search->has_found && (when == postorder || when == leaf))
        search->has_found = search->test(*(struct symbol *const *)node, search->context);
}

bool perf_map_any(const struct perf_map *map, bool (*test)(const struct symbol *, const void *context),
                  const void *context)
{
    struct search search = {.test = test, .context = context};
    twalk_r(map->tree, visit, &search);
    return search.has_found;
}

void perf_map_free(struct perf_map *map)
{
    tdestroy(map->tree, free);
    *map = (struct perf_map){.knows_user = map->knows_user, .user = map->user};
}

static void put(struct perf_map *map, run_addr start, run_addr end, const char *name)
{
    struct symbol *symbol = alloc_resize(NULL, sizeof *symbol + strlen(name) + 1, 1);
    *symbol = (struct symbol){start, end, memcpy(symbol + 1, name, strlen(name) + 1)};
    for (struct symbol **found; (found = tsearch(symbol, &map->tree, compare_places)); map->count--) {
        struct symbol *old = *found;
        if (old == symbol) {
            map->count++;
            return;
        }
        tdelete(old, &map->tree, compare_places);
        free(old);
    }
    abort(); /* out of memory */
}

/* A hexadecimal number, and the blanks after it. */
static bool take_number(char **at, uint64_t *number)
{
    *at += strspn(*at, " \t");
    if (!isxdigit((unsigned char)**at))
        return false;
    errno = 0;
    *number = strtoull(*at, at, 16);
    size_t blanks = strspn(*at, " \t");
    *at += blanks;
    return blanks && !errno;
}

static void add_line(struct perf_map *map, const char *bytes, size_t length)
{
    char line[PERF_MAP_LINE_BYTES + 1], *at = memcpy(line, bytes, length);
    line[length] = '\0';
    line[strcspn(line, "\r")] = '\0';
    uint64_t start = 0, size = 0;
    if (take_number(&at, &start) && take_number(&at, &size) && start + size > start && *at)
        put(map, RUN_ADDR(start), RUN_ADDR(start + size), at);
}

/* Returns how many of the bytes it took: none of a line that is still being written, perhaps over zeroes. */
static size_t take_line(struct perf_map *map, const char *bytes, size_t size)
{
    size = size < PERF_MAP_LINE_BYTES ? size : PERF_MAP_LINE_BYTES;
    const char *newline = memchr(bytes, '\n', size);
    if (!newline && (size < PERF_MAP_LINE_BYTES || !bytes[size - 1]))
        return 0;
    size_t length = newline ? (size_t)(newline - bytes) : size;
    if (!map->is_in_long_line)
        add_line(map, bytes, length);
    map->is_in_long_line = !newline;
    return length + (newline != NULL);
}

static bool read_more(struct perf_map *map, int fd)
{
    char bytes[READ_BYTES];
    ssize_t got = pread(fd, bytes, sizeof bytes, map->bytes_read);
    size_t done = 0;
    for (size_t taken; got > 0 && (taken = take_line(map, bytes + done, (size_t)got - done));)
        done += taken;
    map->bytes_read += (off_t)done;
    return done > 0;
}

static uint64_t hash_ending(int fd, off_t end)
{
    char bytes[ENDING_BYTES];
    off_t size = end < ENDING_BYTES ? end : ENDING_BYTES;
    return size && pread(fd, bytes, (size_t)size, end - size) == size ? hash_bytes(0, bytes, (size_t)size)
                                                                      : 0;
}

static struct error *give_up(struct perf_map *map, struct error *why)
{
    perf_map_free(map);
    map->is_given_up = true;
    return why;
}

struct error *perf_map_read(struct perf_map *map, int fd)
{
    struct stat status;
    if (map->is_given_up || fstat(fd, &status) != 0)
        return NULL;
    if (status.st_size > PERF_MAP_MAX_BYTES)
        return give_up(map, error_new("it is larger than %d MiB", (int)(PERF_MAP_MAX_BYTES >> 20)));
    /* A JVM writes its map anew each time. */
    if (hash_ending(fd, map->bytes_read) != map->ending)
        perf_map_free(map);
    while (map->bytes_read < status.st_size && read_more(map, fd))
        if (map->count > PERF_MAP_MAX_SYMBOLS)
            return give_up(map, error_new("it names more than %d functions", PERF_MAP_MAX_SYMBOLS));
    map->ending = hash_ending(fd, map->bytes_read);
    return NULL;
}

/* The id that the process knows itself by, in its own pid namespace. */
static long innermost_pid(const char *status, pid_t pid)
{
    static const char label[] = "\nNSpid:";
    char *at = status ? strstr(status, label) : NULL;
    long innermost = pid;
    for (at = at ? at + strlen(label) : NULL; at && *at == '\t';)
        innermost = strtol(at, &at, 10);
    return innermost;
}

/* A user can link, move or mount root's files, and must not have us read for them one that they may not. */
static struct error *check_trust(const struct stat *file, uid_t user)
{
    if (!S_ISREG(file->st_mode))
        return error_new("it is %s", S_ISLNK(file->st_mode) ? "a symbolic link" : "not a regular file");
    if (file->st_nlink > 1)
        return error_new("it is a hard link");
    if (file->st_uid != user && file->st_uid != 0)
        return error_new("it belongs to another user than the process");
    if (file->st_uid != user && !(file->st_mode & S_IROTH))
        return error_new("it belongs to root, and the process's user may not read it");
    return NULL;
}

/* Looks before it opens, which has effects on a device, and waits on a FIFO or a lease. */
static struct error *read_if_trusted(struct perf_map *map, const char *path, uint64_t born_ns)
{
    AUTO_CLOSE int handle = open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    if (handle < 0 || fstat(handle, &status) != 0 ||
        (born_ns && filetime_ns(status.st_mtim) < (int64_t)born_ns - STAMP_SLACK_NS))
        return NULL;
    TRY(check_trust(&status, map->knows_user ? map->user : geteuid()));
    AUTO_FREE char *again = text_format("/proc/self/fd/%d", handle);
    AUTO_CLOSE int fd = open(again, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    return fd < 0 ? error_errno("it cannot be opened") : perf_map_read(map, fd);
}

struct error *perf_map_update(struct perf_map *map, pid_t pid, uint64_t born_ns)
{
    pid_t tid = proc_live_thread(pid);
    AUTO_FREE char *status = tid ? proc_read(tid, "status", NULL) : NULL;
    map->user = (uid_t)proc_status_number(status, "Uid", 10, map->user);
    map->knows_user |= status != NULL;
    AUTO_FREE char *name = text_format("/tmp/perf-%ld.map", innermost_pid(status, pid));
    AUTO_FREE char *path = status ? text_format("/proc/%d/root%s", tid, name) : text_copy(name);
    return error_wrap(read_if_trusted(map, path, born_ns), "generated code has no names from %s", name);
}
