/* A file in memory that somebody else may truncate. What is cut off reads as zeroes, where a plain mapping
 * would raise SIGBUS; so that signal must not be blocked. A zero page follows the file, which ends any string
 * that a rewrite leaves open. Writes stay private. */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>
#include <time.h>

struct filemap {
    uint8_t *bytes;
    size_t size;
    bool is_copy;
    uint64_t stamp; /* of a file: differs for another file, and after a change */
    struct timespec modified;
    uid_t author; /* as trust.h has it */
};

/* For reading. Merely opening a FIFO or a device can block, or act, so this looks first. The message is a
 * bare reason. */
struct error *file_open_regular(const char *path, int *fd) MUST_CHECK;
/* The same for a file that was found with O_PATH. */
struct error *file_reopen_regular(int found, int *fd) MUST_CHECK;

/* Differs after a write, but not after a new link or an unlink. */
uint64_t file_version(const struct stat *status);

/* `fd` may be closed afterwards. */
struct error *filemap_open(int fd, struct filemap *map) MUST_CHECK;
/* The same shape of memory, from a copy of `bytes`. */
struct error *filemap_copy(const void *bytes, size_t size, struct filemap *map) MUST_CHECK;
/* The same, all zeroes. */
struct error *filemap_blank(size_t size, struct filemap *map) MUST_CHECK;
/* Gives back the memory of bytes that were read and not written. They can still be read again. */
void filemap_release(const struct filemap *map, const uint8_t *bytes, size_t size);
void filemap_close(struct filemap *map);

/* The same protection for a file that a library has mapped. It must end before that mapping does. */
void filemap_guard(void *bytes, size_t size);
void filemap_unguard(const void *bytes);
