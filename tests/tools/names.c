/* Shows what image/ makes of names, for tests/e2e/test_names.py and test_source.py to compare with other
 * tools.
 *
 *   names demangle          each line of input, demangled
 *   names typed             each symbol of input that its own demangled name, as a pattern, does not match
 *   names match FILE PAT    the functions that a pattern picks
 *   names functions FILE    address, name, file, line and also_inlined of every function
 *   names lines FILE        FILE:LINE of each hexadecimal address of input */
#include "image/demangle.h"
#include "image/pattern.h"
#include "image/source.h"

#include <fcntl.h>
#include <inttypes.h>

static void must(struct error *error)
{
    if (!error)
        return;
    fprintf(stderr, "%s\n", error->message);
    error_free(error);
    exit(1);
}

static bool read_line(char **line, size_t *capacity)
{
    if (getline(line, capacity, stdin) < 0)
        return false;
    (*line)[strcspn(*line, "\n")] = '\0';
    return true;
}

static void show_unless_matched(const char *symbol, const char *name)
{
    struct pattern pattern;
    must(pattern_parse(name, &pattern));
    if (!pattern_matches_name(&pattern, symbol))
        puts(symbol);
    pattern_free(&pattern);
}

static void show_symbols(bool typed)
{
    AUTO_FREE char *line = NULL;
    for (size_t capacity = 0; read_line(&line, &capacity);) {
        AUTO_FREE char *name = demangle(line);
        if (typed)
            show_unless_matched(line, name);
        else
            puts(name);
    }
}

static void show_matches(struct image *image, const char *text)
{
    struct pattern pattern;
    must(pattern_parse(text, &pattern));
    size_t count = 0;
    const struct image_function *functions = image_functions(image, &count);
    for (size_t i = 0; i < count; i++) {
        if (!pattern_matches(&pattern, image, &functions[i], 0))
            continue;
        AUTO_FREE char *name = image_function_name(image, &functions[i]);
        puts(name);
    }
    pattern_free(&pattern);
}

static void show_functions(struct image *image, struct source *source)
{
    size_t count = 0;
    const struct image_function *functions = image_functions(image, &count);
    for (size_t i = 0; i < count; i++) {
        AUTO_FREE char *name = image_function_name(image, &functions[i]);
        struct source_place place = source_of_function(source, &functions[i]);
        printf("%" PRIx64 "\t%s\t%s\t%" PRIu32 "\t%d\n", functions[i].address.value, name,
               place.file ? place.file : "", place.line, source_also_inlined(source, &functions[i]));
    }
}

static void show_lines(struct source *source)
{
    AUTO_FREE char *line = NULL;
    for (size_t capacity = 0; read_line(&line, &capacity);) {
        struct source_place place = source_of_address(source, ELF_ADDR(strtoull(line, NULL, 16)));
        printf("%s:%" PRIu32 "\n", place.file ? place.file : "??", place.line);
    }
}

int main(int count, char **arguments)
{
    if (count < 3) {
        show_symbols(count == 2 && strcmp(arguments[1], "typed") == 0);
        return 0;
    }
    AUTO_CLOSE int fd = open(arguments[2], O_RDONLY | O_CLOEXEC);
    AUTO_IMAGE struct image *image = NULL;
    must(image_open(fd, arguments[2], NULL, &image));
    struct source *source = source_open(image);
    if (count > 3)
        show_matches(image, arguments[3]);
    else if (strcmp(arguments[1], "functions") == 0)
        show_functions(image, source);
    else
        show_lines(source);
    source_close(source);
    return 0;
}
