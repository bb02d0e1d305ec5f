#include "base/cache.h"

#include "base/map.h"
#include "base/trust.h"

#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#ifdef HAVE_LIBDEFLATE
#include <libdeflate.h>
#define CRC32 libdeflate_crc32
#else
#include <zlib.h>
#define CRC32 crc32_z
#endif

struct header {
    uint64_t stamp, size, checksum;
    uint64_t padding; /* aligns the bytes that follow */
};

static bool is_only_ours(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && status.st_uid == geteuid() && !(status.st_mode & (S_IWGRP | S_IWOTH));
}

static char *folder_path(void)
{
    const char *chosen = getenv("TRIPLINE_CACHE"), *caches = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    size_t length = chosen ? strlen(chosen) : 0;
    while (length > 1 && chosen[length - 1] == '/')
        length--;
    if (chosen)
        return length ? text_format("%.*s", (int)length, chosen) : NULL;
    if (caches && *caches == '/')
        return text_format("%s/tripline", caches);
    return home && *home == '/' ? text_format("%s/.cache/tripline", home) : NULL;
}

/* Only inside a folder of our own: under sudo, the home may be the user's. */
static void make_folder(const char *path)
{
    AUTO_PLACE struct place place = {0};
    AUTO_ERROR struct error *error = trust_find_place(path, &place);
    struct stat status;
    if (!error && fstat(place.folder, &status) == 0 && status.st_uid == geteuid())
        mkdirat(place.folder, place.name, 0700);
}

static int open_folder(bool creates)
{
    AUTO_FREE char *path = folder_path();
    if (!path)
        return -1;
    if (creates) {
        AUTO_FREE char *copy = text_copy(path);
        make_folder(dirname(copy));
        make_folder(path);
    }
    AUTO_PLACE struct place place = {0};
    AUTO_ERROR struct error *error = trust_find_place(path, &place);
    int fd = error ? -1 : openat(place.folder, place.name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0 || is_only_ours(fd))
        return fd;
    close(fd);
    return -1;
}

/* Another build of tripline may make other bytes of the same facts. */
static uint64_t full_stamp(uint64_t stamp)
{
    struct stat self = {0};
    stat("/proc/self/exe", &self);
    const int64_t facts[] = {self.st_size, self.st_mtim.tv_sec, self.st_mtim.tv_nsec};
    return hash_bytes(stamp, facts, sizeof facts);
}

struct cursor cache_read(const char *name, uint64_t stamp, struct filemap *file)
{
    AUTO_CLOSE int folder = open_folder(false);
    AUTO_CLOSE int fd =
        folder < 0 ? -1 : openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd >= 0 && is_only_ours(fd))
        error_free(filemap_open(fd, file));
    struct cursor bytes = cursor_over(file->bytes, file->size);
    struct header header;
    if (cursor_read(&bytes, &header, sizeof header) && header.stamp == full_stamp(stamp) &&
        header.size == cursor_left(&bytes) && header.checksum == CRC32(0, bytes.at, header.size)) {
        filemap_release(file, bytes.at, header.size);
        return cursor_split(&bytes, header.size);
    }
    filemap_close(file);
    return cursor_over(NULL, 0);
}

/* A write beyond the limit would raise SIGXFSZ. */
static bool is_within_limit(size_t size)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) == 0 && sizeof(struct header) + size <= limit.rlim_cur;
}

/* The file gets its name only when it is whole and on the disk. */
void cache_write(const char *name, uint64_t stamp, const void *bytes, size_t size)
{
    AUTO_CLOSE int folder = is_within_limit(size) ? open_folder(true) : -1;
    AUTO_CLOSE int fd = folder < 0 ? -1 : openat(folder, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
    const struct header header = {
        .stamp = full_stamp(stamp), .size = size, .checksum = CRC32(0, bytes, size)};
    if (fd < 0 || write(fd, &header, sizeof header) != sizeof header ||
        write(fd, bytes, size) != (ssize_t)size || fdatasync(fd) != 0)
        return;
    AUTO_FREE char *unnamed = text_format("/proc/self/fd/%d", fd);
    unlinkat(folder, name, 0);
    int linked = linkat(AT_FDCWD, unnamed, folder, name, AT_SYMLINK_FOLLOW);
    (void)linked; /* another tripline may have come first */
}
