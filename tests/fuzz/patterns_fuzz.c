/* A pattern, a newline, and a symbol to try it on. */
#include "image/demangle.h"
#include "image/pattern.h"
#include "tests/fuzz/small_elf.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyz"

/* Row by row: whether the glob so far matches each beginning of the name. */
static bool plain_glob_matches(const char *glob, const char *name)
{
    size_t length = strlen(name);
    AUTO_FREE bool *row = alloc_zeroed(length + 1, sizeof *row);
    for (row[0] = true; *glob; glob++) {
        for (size_t i = 1; *glob == '*' && i <= length; i++)
            row[i] |= row[i - 1];
        for (size_t i = length + 1; *glob != '*' && i-- > 0;)
            row[i] = i && row[i - 1] && (*glob == '?' || *glob == name[i - 1]);
    }
    return row[length];
}

static bool is_made_of(const char *text, const char *characters)
{
    return !text[strspn(text, characters)];
}

static void check_name(const struct pattern *pattern, const char *symbol)
{
    bool matches = pattern_matches_name(pattern, symbol);
    if (is_made_of(pattern->text, LETTERS "*?") && is_made_of(symbol, LETTERS) &&
        !strstr(pattern->text, "operator*"))
        REQUIRE(matches == plain_glob_matches(pattern->text, symbol));
    if (pattern->function && strcmp(pattern->function, symbol) == 0)
        REQUIRE(matches);
    AUTO_GUESS struct guess guess = {.typed = pattern->function};
    pattern_guess_name(pattern, symbol, symbol, &guess);
    REQUIRE(!guess.name || strncmp(guess.name, symbol, strlen(guess.name)) == 0);
}

static void check_image(const struct pattern *pattern)
{
    static struct image *image;
    if (!image)
        image =
            small_open((struct small_parts){.f = cursor_over("\x90\xc3", 2), .g = cursor_over("\xc3", 1)});
    size_t count = 0;
    const struct image_function *functions = image_functions(image, &count);
    bool matches_any = false;
    for (size_t i = 0; i < count; i++)
        matches_any |= pattern_matches(pattern, image, &functions[i], 0);
    REQUIRE(pattern->is_range || pattern_matches_image(pattern, image, 0) == matches_any);
    if (is_made_of(pattern->text, LETTERS "*?"))
        REQUIRE(matches_any ==
                (plain_glob_matches(pattern->text, "f") || plain_glob_matches(pattern->text, "g")));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = fuzz_text(data, size);
    char *symbol = text;
    strsep(&symbol, "\n");
    CLEANUP(pattern_free) struct pattern pattern;
    AUTO_ERROR struct error *error = pattern_parse(text, &pattern);
    if (error)
        return 0;
    REQUIRE(pattern.is_range ? pattern.low < pattern.high : pattern.function || pattern.module);
    check_name(&pattern, symbol ? symbol : "");
    check_image(&pattern);
    return 0;
}
