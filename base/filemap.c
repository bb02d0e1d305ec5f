#include "base/filemap.h"

#include "base/address.h"
#include "base/map.h"
#include "base/trust.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#define ACCESS (PROT_READ | PROT_WRITE)
#define PRIVATE (MAP_PRIVATE | MAP_NORESERVE)

/* The signal handler walks this list, so guards are reused and never unlinked. */
struct guard {
    _Atomic(uint8_t *) start;
    atomic_size_t size;
    struct guard *next;
};

static _Atomic(struct guard *) guards;
static struct sigaction previous_action;

static bool replace_with_zeroes(uintptr_t address)
{
    for (struct guard *guard = guards; guard; guard = guard->next) {
        uint8_t *start = guard->start;
        size_t size = guard->size, offset = page_floor(address - (uintptr_t)start);
        if (start && offset < size)
            return mmap(start + offset, size - offset, ACCESS, PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) !=
                   MAP_FAILED;
    }
    return false;
}

static void on_bus_error(int number, siginfo_t *info, void *context)
{
    (void)context;
    int saved_errno = errno;
    bool is_fault = info->si_code > 0;
    if (!is_fault || !replace_with_zeroes((uintptr_t)info->si_addr)) {
        sigaction(number, &previous_action, NULL); /* a fault comes again by itself */
        if (!is_fault)
            (void)raise(number);
    }
    errno = saved_errno;
}

static void install_handler(void)
{
    struct sigaction action = {.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO | SA_RESTART}, old;
    if (sigaction(SIGBUS, &action, &old) == 0 && old.sa_sigaction != on_bus_error)
        previous_action = old;
}

void filemap_guard(void *bytes, size_t size)
{
    install_handler();
    for (struct guard *guard = guards; guard; guard = guard->next) {
        uint8_t *unused = NULL;
        if (atomic_compare_exchange_strong(&guard->start, &unused, bytes)) {
            guard->size = size;
            return;
        }
    }
    struct guard *guard = NEW(struct guard);
    guard->start = bytes;
    guard->size = size;
    guard->next = guards;
    while (!atomic_compare_exchange_weak(&guards, &guard->next, guard))
        continue;
}

void filemap_unguard(const void *bytes)
{
    for (struct guard *guard = guards; guard; guard = guard->next) {
        if (guard->start == bytes) {
            guard->size = 0;
            guard->start = NULL;
        }
    }
}

static size_t reserved_size(size_t size)
{
    return page_ceil(size) + PAGE_BYTES;
}

static struct error *reserve(size_t size, struct filemap *map)
{
    void *bytes = mmap(NULL, reserved_size(size), ACCESS, PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (bytes == MAP_FAILED)
        return error_errno("cannot map %zu bytes", size);
    *map = (struct filemap){.bytes = bytes, .size = size};
    return NULL;
}

struct error *file_reopen_regular(int found, int *fd)
{
    struct stat status;
    if (fstat(found, &status) != 0 || !S_ISREG(status.st_mode))
        return error_coded(ENOEXEC, "not a regular file");
    AUTO_FREE char *again = text_format("/proc/self/fd/%d", found);
    *fd = open(again, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    return *fd < 0 ? error_coded(errno, "%s", strerror(errno)) : NULL;
}

struct error *file_open_regular(const char *path, int *fd)
{
    AUTO_CLOSE int found = open(path, O_PATH | O_CLOEXEC);
    return found < 0 ? error_coded(errno, "%s", strerror(errno)) : file_reopen_regular(found, fd);
}

uint64_t file_version(const struct stat *status)
{
    const int64_t facts[] = {status->st_size, status->st_mtim.tv_sec, status->st_mtim.tv_nsec};
    return hash_bytes(0, facts, sizeof facts);
}

struct error *filemap_open(int fd, struct filemap *map)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return error_errno("cannot examine the file");
    if (!S_ISREG(status.st_mode))
        return error_coded(ENOEXEC, "not a regular file");
    TRY(reserve((size_t)status.st_size, map));
    if (map->size && mmap(map->bytes, map->size, ACCESS, PRIVATE | MAP_FIXED, fd, 0) == MAP_FAILED) {
        struct error *error = error_errno("cannot map the file");
        filemap_close(map);
        return error;
    }
    const int64_t facts[] = {(int64_t)status.st_dev, (int64_t)status.st_ino, status.st_size,
                             status.st_ctim.tv_sec, status.st_ctim.tv_nsec};
    map->stamp = hash_bytes(0, facts, sizeof facts);
    map->modified = status.st_mtim;
    map->author = trust_author_of(&status);
    filemap_guard(map->bytes, map->size);
    return NULL;
}

struct error *filemap_blank(size_t size, struct filemap *map)
{
    TRY(reserve(size, map));
    map->is_copy = true;
    madvise(map->bytes, page_floor(size), MADV_HUGEPAGE); /* it is about to be filled */
    return NULL;
}

struct error *filemap_copy(const void *bytes, size_t size, struct filemap *map)
{
    TRY(filemap_blank(size, map));
    if (size)
        memcpy(map->bytes, bytes, size);
    return NULL;
}

void filemap_release(const struct filemap *map, const uint8_t *bytes, size_t size)
{
    size_t offset = (size_t)(bytes - map->bytes), start = page_ceil(offset), end = page_floor(offset + size);
    if (!map->is_copy && start < end)
        madvise(map->bytes + start, end - start, MADV_DONTNEED);
}

void filemap_close(struct filemap *map)
{
    if (!map->bytes)
        return;
    filemap_unguard(map->bytes);
    munmap(map->bytes, reserved_size(map->size));
    *map = (struct filemap){0};
}
