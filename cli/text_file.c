#include "cli/text_file.h"

#include "base/vec.h"

#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <stdbool.h>
#include <unistd.h>

#define MAX_BYTES (4 << 20)
#define READ_BYTES 65536
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"
#define DOS_END '\x1a'

typedef VEC(char) char_vec;

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* Leaves a NUL after the bytes. */
static struct error *read_all(const char *path, char_vec *bytes)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t got = 0;
    do {
        bytes->count += (size_t)got;
        VEC_RESERVE(bytes, bytes->count + READ_BYTES + 1);
        bytes->items[bytes->count] = '\0';
    } while (fd >= 0 && bytes->count <= MAX_BYTES &&
             (got = read(fd, bytes->items + bytes->count, READ_BYTES)) > 0);
    return fd < 0 || got < 0 ? error_errno("cannot read %s", path) : NULL;
}

/* As Windows PowerShell writes it. Bytes that do not convert are left as they are. */
static void convert_utf16(char_vec *bytes)
{
    if (!starts_with(bytes->items, "\xff\xfe") && !starts_with(bytes->items, "\xfe\xff"))
        return;
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1)
        return;
    size_t left = bytes->count, capacity = 2 * left + 1, room = capacity - 1;
    AUTO_FREE char *converted = alloc_zeroed(capacity, 1);
    char *from = bytes->items, *to = converted;
    if (iconv(converter, &from, &left, &to, &room) != (size_t)-1) {
        free(bytes->items);
        *bytes = (char_vec){TAKE(converted), capacity - 1 - room, capacity};
    }
    iconv_close(converter);
}

static void tidy(char *text)
{
    char *out = text;
    for (const char *at = text; *at && *at != DOS_END; at++) {
        if (starts_with(at, BYTE_ORDER_MARK)) {
            at += strlen(BYTE_ORDER_MARK) - 1;
        } else if (starts_with(at, NO_BREAK_SPACE)) {
            at++;
            *out++ = ' ';
        } else if (*at != '\r') {
            *out++ = *at;
        } else if (at[1] != '\n') {
            *out++ = '\n';
        }
    }
    *out = '\0';
}

struct error *text_file_read(const char *path, char **text)
{
    AUTO_VEC char_vec bytes = {0};
    TRY(read_all(path, &bytes));
    bool is_whole = bytes.count <= MAX_BYTES;
    convert_utf16(&bytes);
    if (strlen(bytes.items) != bytes.count)
        return error_coded(ENOEXEC, "%s is not a text file", path);
    if (!is_whole)
        return error_new("%s is longer than %d MiB", path, MAX_BYTES >> 20);
    tidy(bytes.items);
    *text = TAKE(bytes.items);
    return NULL;
}
