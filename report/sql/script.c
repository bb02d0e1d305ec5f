#include "report/sql/script.h"

#include "base/alloc.h"

#include <stdbool.h>
#include <string.h>

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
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
