#include "base/text_file.h"

#include "base/vec.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <stdbool.h>
#include <stdint.h>
#include <unistd.h>

#define READ_BYTES 65536
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"
#define DOS_END '\x1a'

typedef VEC(char) char_vec;

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool is_utf16(const char_vec *bytes)
{
    return starts_with(bytes->items, "\xff\xfe") || starts_with(bytes->items, "\xfe\xff");
}

/* Leaves a NUL after the bytes. Stops early at what cannot be text, such as a program. */
static struct error *read_all(int fd, const char *name, char_vec *bytes)
{
    for (;;) {
        VEC_RESERVE(bytes, bytes->count + READ_BYTES + 1);
        char *chunk = bytes->items + bytes->count;
        ssize_t got = read(fd, chunk, READ_BYTES);
        if (got < 0)
            return error_errno("cannot read %s", name);
        chunk[got] = '\0';
        bytes->count += (size_t)got;
        if (!got || (strlen(chunk) < (size_t)got && !is_utf16(bytes)))
            return NULL;
        if (bytes->count > TEXT_FILE_MAX_BYTES)
            return error_new("%s is longer than %zu MiB", name, TEXT_FILE_MAX_BYTES >> 20);
    }
}

/* As Windows PowerShell writes it. */
static bool convert_utf16(char_vec *bytes)
{
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1)
        return false;
    size_t left = bytes->count, size = 2 * left, room = size;
    char *converted = alloc_zeroed(size + 1, 1), *from = bytes->items, *to = converted;
    bool is_whole = iconv(converter, &from, &left, &to, &room) != (size_t)-1;
    iconv_close(converter);
    free(bytes->items);
    *bytes = (char_vec){converted, size - room, size + 1};
    return is_whole;
}

/* Files that were joined have a byte order mark in the middle. */
static void tidy(char *text)
{
    char *out = text;
    for (const char *at = text; *at && !(*at == DOS_END && !at[1]); at++) {
        if (starts_with(at, BYTE_ORDER_MARK))
            at += strlen(BYTE_ORDER_MARK) - 1;
        else if (*at != '\r')
            *out++ = *at;
        else if (at[1] != '\n')
            *out++ = '\n';
    }
    *out = '\0';
}

struct error *text_file_read_fd(int fd, const char *name, char **text)
{
    AUTO_VEC char_vec bytes = {0};
    TRY(read_all(fd, name, &bytes));
    if ((is_utf16(&bytes) && !convert_utf16(&bytes)) || strlen(bytes.items) != bytes.count)
        return error_coded(ENOEXEC, "%s is not text; save it as UTF-8", name);
    tidy(bytes.items);
    *text = TAKE(bytes.items);
    return NULL;
}

struct error *text_file_read(const char *path, char **text)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
    return fd < 0 ? error_errno("cannot read %s", path) : text_file_read_fd(fd, path, text);
}

void text_make_spaces_plain(char *text)
{
    char *out = text;
    for (const char *at = text; *at; at++) {
        bool is_space = starts_with(at, NO_BREAK_SPACE);
        *out++ = (char)(is_space ? ' ' : *at);
        at += is_space;
    }
    *out = '\0';
}

/* A # within a word is part of a name: {lambda()#1}. */
char *text_take_entry(char **rest)
{
    char *line = strsep(rest, "\n");
    if (!line)
        return NULL;
    while (isspace((unsigned char)*line))
        line++;
    char *end = line;
    while (*end && !(*end == '#' && (end == line || isspace((unsigned char)end[-1]))))
        end++;
    while (end > line && isspace((unsigned char)end[-1]))
        end--;
    *end = '\0';
    return line;
}
