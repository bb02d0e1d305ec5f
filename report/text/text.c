#include "report/text/text.h"

#include "base/vec.h"

#include <locale.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <wchar.h>

#define WIDEST_TERMINAL 10000

struct glyph text_next_glyph(const char **text)
{
    static const uint32_t lowest_code[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)*text;
    size_t size = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : bytes[0] >= 0xc0 ? 2 : 1;
    uint32_t code = size == 1 ? bytes[0] : bytes[0] & (0x7fU >> size);
    bool valid = size == 1 ? code < 0x80 : bytes[0] < 0xf8;
    for (size_t i = 1; valid && i < size; i++) {
        valid = (bytes[i] & 0xc0) == 0x80;
        code = code << 6 | (bytes[i] & 0x3fU);
    }
    valid = valid && code >= lowest_code[size] && code <= 0x10ffff && (code < 0xd800 || code > 0xdfff);
    struct glyph glyph = {*text, valid ? size : 1, valid ? code : bytes[0], valid};
    *text += glyph.size;
    return glyph;
}

bool glyph_is_control(struct glyph glyph)
{
    uint32_t code = glyph.code;
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069);
}

size_t glyph_width(struct glyph glyph)
{
    if (glyph.code < 0x300)
        return 1;
    /* The output is UTF-8 whatever the user's locale, which must not reach printf and strtod. */
    static locale_t utf8;
    if (!utf8)
        utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    locale_t before = uselocale(utf8);
    int width = wcwidth((wchar_t)glyph.code);
    uselocale(before);
    return width < 0 ? 1 : (size_t)width;
}

void text_append(char **text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *more = text_vformat(format, arguments);
    va_end(arguments);
    size_t length = *text ? strlen(*text) : 0, size = strlen(more) + 1;
    *text = alloc_resize(*text, length + size, 1);
    memcpy(*text + length, more, size);
}

static int spell_out(struct glyph glyph, char *to, size_t room)
{
    if (glyph.code == '\n' || glyph.code == '\t' || glyph.code == '\r')
        return snprintf(to, room, "\\%c", glyph.code == '\n' ? 'n' : glyph.code == '\t' ? 't' : 'r');
    return snprintf(to, room, glyph.code > 0xff ? "\\u%04x" : "\\x%02x", glyph.code);
}

char *text_harmless(const char *text)
{
    VEC(char) result = {0};
    VEC_RESERVE(&result, strlen(text) + 1);
    while (*text) {
        struct glyph glyph = text_next_glyph(&text);
        char spelt[8];
        if (!glyph.valid || glyph_is_control(glyph)) {
            glyph.size = (size_t)spell_out(glyph, spelt, sizeof spelt);
            glyph.bytes = spelt;
        }
        for (size_t i = 0; i < glyph.size; i++)
            VEC_PUSH(&result, glyph.bytes[i]);
    }
    VEC_PUSH(&result, '\0');
    return result.items;
}

size_t text_width(const char *text)
{
    size_t width = 0;
    while (*text)
        width += glyph_width(text_next_glyph(&text));
    return width;
}

/* Where a line of at most `room` cells ends: at a space if there is one, and after at least one glyph. */
static const char *line_end(const char *text, size_t room)
{
    const char *space = NULL;
    size_t width = 0;
    for (const char *next = text; *next;) {
        struct glyph glyph = text_next_glyph(&next);
        width += glyph_width(glyph);
        if (glyph.bytes != text && glyph.code == ' ')
            space = glyph.bytes;
        if (glyph.bytes != text && width > room)
            return space ? space : glyph.bytes;
    }
    return text + strlen(text);
}

void text_print_wrapped(FILE *out, const char *lead, const char *text)
{
    AUTO_FREE char *harmless = text_harmless(text);
    size_t indent = text_width(lead);
    size_t width = terminal_width(out);
    size_t room = width > indent ? width - indent : SIZE_MAX;
    fputs(lead, out);
    const char *rest = harmless;
    do {
        const char *end = line_end(rest, room);
        fprintf(out, "%*s%.*s\n", rest == harmless ? 0 : (int)indent, "", (int)(end - rest), rest);
        rest = end + strspn(end, " ");
    } while (*rest);
}

size_t terminal_width(FILE *out)
{
    const char *columns = getenv("COLUMNS");
    long wanted = columns ? strtol(columns, NULL, 10) : 0;
    if (wanted > 0)
        return wanted < WIDEST_TERMINAL ? (size_t)wanted : WIDEST_TERMINAL;
    struct winsize size;
    return ioctl(fileno(out), TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
}

bool terminal_has_styles(FILE *out)
{
    const char *term = getenv("TERM");
    const char *no_color = getenv("NO_COLOR");
    return isatty(fileno(out)) && term && strcmp(term, "dumb") != 0 && !(no_color && *no_color);
}
