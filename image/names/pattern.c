#include "image/pattern.h"

#include "image/demangle.h"
#include "image/name.h"
#include "image/names/link.h"
#include "image/names/spelling.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>

#define PATTERN_FORMS "FUNC, FUNC@MODULE, @MODULE, 0xLOW-0xHIGH or 0xLOW-0xHIGH@MODULE"

enum {
    PATTERN_MAX_BYTES = 1 << 16,
};

/* Both a name (f@VERSION) and a path (node_modules/@scope) may hold an @. */
static const char *module_separator(const char *text)
{
    const char *separator = NULL;
    for (const char *at = text; *at; at++) {
        if (*at == '\\' && at[1]) {
            at++;
        } else if (*at == '@') {
            separator = at;
            if (at == text || at[1] == '/' || at[1] == '*')
                break;
        }
    }
    return separator;
}

/* Reads 0xHEX and returns what follows it, or NULL. */
static const char *read_address(const char *text, uint64_t *address)
{
    if (strncasecmp(text, "0x", 2) != 0 || !isxdigit((unsigned char)text[2]))
        return NULL;
    char *end = NULL;
    errno = 0;
    *address = strtoull(text, &end, 16);
    return errno ? NULL : end;
}

static bool looks_like_range(const char *text)
{
    if (strncasecmp(text, "0x", 2) == 0)
        return !strstr(text, "+0x"); /* a module may have any name */
    return isdigit((unsigned char)*text) && !text[strspn(text, "0123456789abcdefABCDEFx-")];
}

static struct error *parse_range(const char *range, struct pattern *pattern)
{
    const char *at = read_address(range, &pattern->low);
    at = at && *at == '-' ? read_address(at + 1, &pattern->high) : NULL;
    if (!at || *at)
        return error_new("'%s' is not an address range: write two 64-bit hexadecimal numbers, as in "
                         "0x1000-0x2000",
                         range);
    if (pattern->low >= pattern->high)
        return error_new("the range '%s' is empty: its end, which is not included, must be above its start",
                         range);
    pattern->is_range = true;
    return NULL;
}

/* It can only match by being equal to some form of a name. */
static bool is_plain_name(const struct pattern *pattern)
{
    if (!pattern->function || strchr(pattern->text, '\\') || strcasestr(pattern->text, "+0x"))
        return false;
    for (const char *at = pattern->glob.with_classes; *at; at += *at == '\\' && at[1] ? 2 : 1)
        if (strchr("*?[", *at))
            return false;
    return true;
}

struct error *pattern_parse(const char *text, struct pattern *pattern)
{
    *pattern = (struct pattern){0};
    if (strlen(text) > PATTERN_MAX_BYTES)
        return error_new("a pattern is longer than %d bytes: shorten it with *", PATTERN_MAX_BYTES);
    if (!text[strspn(text, " \t\r\n")])
        return error_new("a pattern is empty: write " PATTERN_FORMS);
    const char *separator = module_separator(text);
    if (separator && !separator[1])
        return error_new("the pattern '%s' has no module after its @: write " PATTERN_FORMS, text);
    AUTO_FREE char *code = text_format("%.*s", (int)(separator ? separator - text : PATTERN_MAX_BYTES), text);
    if (looks_like_range(code)) {
        TRY(parse_range(code, pattern));
    } else if (*code) {
        pattern->glob = glob_compile(code);
        pattern->function = TAKE(code);
    }
    pattern->text = text_copy(text);
    pattern->module = separator ? text_copy(separator + 1) : NULL;
    pattern->linked = separator ? link_follow(pattern->module) : NULL;
    if (is_plain_name(pattern)) {
        pattern->function_hash = spelling_hash(pattern->function);
        pattern->text_hash = spelling_hash(text);
    }
    return NULL;
}

void pattern_free(struct pattern *pattern)
{
    free(pattern->text);
    free(pattern->function);
    free(pattern->module);
    free(pattern->linked);
    glob_free(&pattern->glob);
    *pattern = (struct pattern){0};
}

void patterns_free(pattern_vec *patterns)
{
    VEC_EACH (pattern, patterns)
        pattern_free(pattern);
    VEC_FREE(patterns);
}

static bool file_name_matches(const char *wanted, const char *name)
{
    return strcmp(wanted, name) == 0 || (strpbrk(wanted, "*?[\\") && fnmatch(wanted, name, 0) == 0);
}

/* A relative path matches the end of the module's. */
static bool path_matches(const char *wanted, const char *path)
{
    while (strncmp(wanted, "./", 2) == 0 || strncmp(wanted, "../", 3) == 0)
        wanted = strchr(wanted, '/') + 1;
    for (const char *tail = path; !file_name_matches(wanted, tail); tail++)
        if (!(tail = strchr(tail, '/')))
            return false;
    return true;
}

static bool module_matches(const char *wanted, const char *path)
{
    /* A glob without a slash is not for the folders: *ssl* does not mean all of /opt/openssl. */
    if (strchr(wanted, '/'))
        return path_matches(wanted, path);
    const char *slash = strrchr(path, '/');
    AUTO_FREE char *name = text_copy(slash ? slash + 1 : path);
    for (char *end = name + strlen(name); end > name; end--) {
        if (*end && *end != '.' && *end != '-')
            continue;
        *end = '\0';
        if (file_name_matches(wanted, name))
            return true;
    }
    return false;
}

bool pattern_matches_module(const struct pattern *pattern, const char *path)
{
    return !pattern->module || module_matches(pattern->module, path) ||
           (pattern->linked && strcmp(pattern->linked, path) == 0);
}

static bool spelling_matches(const struct pattern *pattern, const char *name)
{
    return strcmp(pattern->function, name) == 0 || glob_matches(&pattern->glob, name);
}

static bool form_matches(const struct pattern *pattern, const char *name, unsigned without, char *room)
{
    name_without(name, without | NAME_RETURN_TYPE, room);
    if (spelling_matches(pattern, room))
        return true;
    /* Unless the pattern can spell a return type, ns::* must not pick a function for returning an ns::T. */
    if (!strchr(pattern->function, ' '))
        return false;
    name_without(name, without, room);
    return spelling_matches(pattern, room);
}

static bool shortened_matches(const struct pattern *pattern, const char *name)
{
    static const unsigned endings[] = {NAME_PARAMETERS, NAME_QUALIFIERS, NAME_CLONE};
    /* The others only differ in what a pattern without a parameter list cannot spell. */
    size_t count = strchr(pattern->function, '(') ? COUNT_OF(endings) : 1;
    bool has_arguments = strchr(pattern->function, '<');
    AUTO_FREE char *room = text_copy(name);
    for (size_t i = 0; i < count; i++)
        if (form_matches(pattern, name, endings[i], room) ||
            form_matches(pattern, name, endings[i] | NAME_ARGUMENTS, room) ||
            (has_arguments && form_matches(pattern, name, endings[i] | NAME_OWN_ARGUMENTS, room)))
            return true;
    return form_matches(pattern, name, 0, room);
}

bool pattern_matches_name(const struct pattern *pattern, const char *name)
{
    if (!pattern->function)
        return !pattern->is_range;
    if (pattern->glob.word && !strstr(name, pattern->glob.word))
        return false;
    if (strcmp(pattern->text, name) == 0)
        return true;
    if (!demangle_may_change(name))
        return strpbrk(name, ".(<[") ? shortened_matches(pattern, name) : spelling_matches(pattern, name);
    if (spelling_matches(pattern, name))
        return true;
    AUTO_FREE char *demangled = demangle(name);
    return strcmp(pattern->text, demangled) == 0 || shortened_matches(pattern, demangled);
}

/* MODULE+0xADDR, whether or not the function there has a name. */
static bool offset_matches(const char *text, const struct image *image, const struct image_function *function)
{
    const char *plus = strrchr(text, '+');
    uint64_t address = 0;
    const char *end = plus ? read_address(plus + 1, &address) : NULL;
    if (!end || *end || address != function->address.value)
        return false;
    AUTO_FREE char *module = text_format("%.*s", (int)(plus - text), text);
    return module_matches(module, image_path(image));
}

static bool function_matches(const struct pattern *pattern, struct image *image,
                             const struct image_function *function)
{
    const char *alias = NULL;
    for (size_t i = 0; (alias = image_function_alias(image, function, i)); i++)
        if (pattern_matches_name(pattern, alias))
            return true;
    if (offset_matches(pattern->function, image, function))
        return true;
    if (function->symbol)
        return false;
    /* redis* is meant for names, and not for every redis-server+0xADDR. */
    if (!strchr(pattern->function, '+') && pattern->function[strspn(pattern->function, "*")])
        return false;
    AUTO_FREE char *name = image_function_name(image, function);
    return spelling_matches(pattern, name);
}

/* The @ that was taken for the start of a module may be part of a name. */
static bool whole_text_matches(const struct pattern *pattern, struct image *image,
                               const struct image_function *function)
{
    if (!pattern->function || !pattern->module)
        return false;
    if (function->symbol && strcmp(pattern->text, function->symbol) == 0)
        return true;
    return offset_matches(pattern->text, image, function);
}

static uint64_t range_bias(const struct pattern *pattern, uint64_t bias)
{
    return pattern->module ? 0 : bias;
}

bool pattern_matches(const struct pattern *pattern, struct image *image,
                     const struct image_function *function, uint64_t bias)
{
    if (pattern->function_hash && !spelling_may_be(image, function, pattern->function_hash) &&
        !(pattern->module && spelling_may_be(image, function, pattern->text_hash)))
        return false;
    if (!pattern_matches_module(pattern, image_path(image)))
        return whole_text_matches(pattern, image, function);
    if (pattern->is_range) {
        uint64_t entry = function->address.value + range_bias(pattern, bias);
        return entry >= pattern->low && entry < pattern->high;
    }
    return !pattern->function || function_matches(pattern, image, function);
}

bool pattern_matches_image(const struct pattern *pattern, struct image *image, uint64_t bias)
{
    if (!pattern->function && !pattern_matches_module(pattern, image_path(image)))
        return false;
    if (pattern->is_range) {
        elf_addr start, end;
        image_code_range(image, &start, &end);
        uint64_t shift = range_bias(pattern, bias);
        return pattern->low < end.value + shift && pattern->high > start.value + shift;
    }
    if (!pattern->function)
        return true;
    size_t count = 0;
    const struct image_function *functions = image_functions(image, &count);
    for (size_t i = 0; i < count; i++)
        if (pattern_matches(pattern, image, &functions[i], bias))
            return true;
    return false;
}

void pattern_guess_name(const struct pattern *pattern, const char *name, const char *path,
                        struct guess *guess)
{
    if (!pattern->function || !pattern_matches_module(pattern, path))
        return;
    bool has_parameters = strchr(pattern->function, '(');
    guess_offer_scoped(guess, name, has_parameters ? strlen(name) : strcspn(name, "("));
}

void pattern_guess_in_image(const struct pattern *pattern, struct image *image, struct guess *guess)
{
    size_t count = 0;
    const struct image_function *functions = image_functions(image, &count);
    for (size_t i = 0; pattern->function && i < count; i++) {
        AUTO_FREE char *name = image_function_name(image, &functions[i]);
        pattern_guess_name(pattern, name, image_path(image), guess);
        const char *alias = NULL;
        for (size_t j = 0; (alias = image_function_alias(image, &functions[i], j)); j++)
            pattern_guess_name(pattern, alias, image_path(image), guess);
    }
}
