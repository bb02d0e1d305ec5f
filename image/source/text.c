#include "image/source_text.h"

#include "base/trust.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#define LARGEST_MB 64

static void add_line(struct source_text *text, char *start, char *end)
{
    end -= end > start && end[-1] == '\r';
    *end = '\0';
    VEC_PUSH(&text->lines, start);
    VEC_PUSH(&text->checksums, (uint32_t)crc32_z(0, (const Bytef *)start, (size_t)(end - start)));
}

static void split_lines(struct source_text *text, size_t size)
{
    for (char *at = text->bytes, *end = at + size; at < end;) {
        char *newline = memchr(at, '\n', (size_t)(end - at));
        add_line(text, at, newline ? newline : end);
        at = newline ? newline + 1 : end;
    }
    text->checksum = (uint32_t)crc32_z(0, (const Bytef *)text->checksums.items,
                                       text->checksums.count * VEC_ITEM_SIZE(&text->checksums));
}

struct error *source_text_read(const char *path, uid_t author, struct source_text *text)
{
    AUTO_CLOSE int fd = -1;
    TRY(trust_open(NULL, path, author, &fd));
    struct stat status;
    if (fstat(fd, &status) != 0)
        return error_coded(errno, "%s", strerror(errno));
    if (status.st_size > (off_t)LARGEST_MB << 20)
        return error_coded(EFBIG, "larger than %d MB", LARGEST_MB);
    /* No more than its size, which is 0 for the endless files of /proc. */
    size_t size = 0, wanted = (size_t)status.st_size;
    AUTO_FREE char *bytes = alloc_zeroed(wanted + 1, 1);
    for (ssize_t got = 1; got && size < wanted; size += (size_t)got)
        if ((got = read(fd, bytes + size, wanted - size)) < 0)
            return error_coded(errno, "%s", strerror(errno));
    *text = (struct source_text){.bytes = TAKE(bytes), .modified = status.st_mtim};
    split_lines(text, size);
    return NULL;
}

void source_text_drop_lines(struct source_text *text)
{
    free(TAKE(text->bytes));
    VEC_FREE(&text->lines);
}

void source_text_free(struct source_text *text)
{
    source_text_drop_lines(text);
    VEC_FREE(&text->checksums);
}
