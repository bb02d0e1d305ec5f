#include "report/sql/script.h"

#include "base/vec.h"

#include <iconv.h>
#include <stdbool.h>
#include <stdint.h>

#define MOST_MEGABYTES 16
#define CHUNK 65536

typedef VEC(char) char_vec;

static struct error *read_all(FILE *file, const char *name, char_vec *bytes)
{
    do {
        VEC_RESERVE(bytes, bytes->count + CHUNK + 1);
        bytes->count += fread(bytes->items + bytes->count, 1, CHUNK, file);
        if (bytes->count > (size_t)MOST_MEGABYTES << 20)
            return error_new("%s is larger than %d MB, the limit for a query", name, MOST_MEGABYTES);
    } while (!feof(file) && !ferror(file));
    bytes->items[bytes->count] = '\0';
    return ferror(file) ? error_errno("cannot read %s", name) : NULL;
}

static bool convert_utf16(char_vec *bytes)
{
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1)
        return false;
    size_t left = bytes->count, size = 2 * left, room = size;
    char *converted = alloc_zeroed(size + 1, 1), *from = bytes->items, *to = converted;
    bool whole = iconv(converter, &from, &left, &to, &room) != (size_t)-1;
    iconv_close(converter);
    free(bytes->items);
    *bytes = (char_vec){converted, size - room, size + 1};
    return whole;
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

struct error *script_read(FILE *file, const char *name, char **script)
{
    AUTO_VEC char_vec bytes = {0};
    TRY(read_all(file, name, &bytes));
    bool is_utf16 = starts_with(bytes.items, "\xff\xfe") || starts_with(bytes.items, "\xfe\xff");
    if ((is_utf16 && !convert_utf16(&bytes)) || strlen(bytes.items) != bytes.count)
        return error_new("%s is not text; save the query as UTF-8 (a database goes after -i)", name);
    /* SQLite ends a comment only at LF, so with lone CRs one would swallow the rest. DOS ends a file with ^Z.
     */
    for (char *c = bytes.items; *c; c++)
        if ((c[0] == '\r' && c[1] != '\n') || (c[0] == '\x1a' && !c[1]))
            *c = '\n';
    *script = text_copy(bytes.items + (starts_with(bytes.items, "\uFEFF") ? strlen("\uFEFF") : 0));
    return NULL;
}

/* Steps over a quotation or a comment, or else one byte. */
static char *skip_token(char *at)
{
    static const char *const pairs[][2] = {{"'", "'"}, {"\"", "\""}, {"`", "`"},
                                           {"[", "]"}, {"--", "\n"}, {"/*", "*/"}};
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        if (starts_with(at, pairs[i][0])) {
            char *end = strstr(at + strlen(pairs[i][0]), pairs[i][1]);
            return end ? end + strlen(pairs[i][1]) : at + strlen(at);
        }
    }
    return at + 1;
}

void script_clean(char *script)
{
    for (char *at = script; *at; at = skip_token(at))
        if (starts_with(at, "\u00A0"))
            memset(at, ' ', strlen("\u00A0"));
}
