#include "cli/selecting.h"

#include "cli/cli.h"
#include "cli/text_file.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <sys/stat.h>

/* Of something that is not there. A module's path may be a glob, or lie in another mount namespace. */
static bool looks_like_list(const char *name)
{
    if (strpbrk(name, "*?[") || fnmatch("*.so", name, 0) == 0 || fnmatch("*.so.[0-9]*", name, 0) == 0)
        return false;
    return strchr(name, '/') || fnmatch("*.@(txt|list|lst)", name, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

/* Leaves `list` NULL if @NAME means a module. A program's name may also be that of a folder or a script. */
static struct error *read_list(const char *name, char **list)
{
    struct stat status;
    if ((stat(name, &status) != 0 || S_ISDIR(status.st_mode)) && !looks_like_list(name))
        return NULL;
    struct error *error = text_file_read(name, list);
    if (error && error->code == ENOEXEC) {
        error_free(error);
        return NULL;
    }
    if (error && error->code == ENOENT) {
        AUTO_ERROR struct error *cause = error;
        return error_new("%s (for a module whose file is elsewhere, give its base name or a glob)",
                         cause->message);
    }
    if (!error && strncmp(*list, "#!/", 3) == 0 && !strchr(name, '/'))
        free(TAKE(*list));
    return error;
}

static struct error *add_pattern(const char *text, pattern_vec *patterns)
{
    struct pattern pattern;
    TRY(pattern_parse(text, &pattern));
    VEC_PUSH(patterns, pattern);
    return NULL;
}

/* A # within a word is part of a name: {lambda()#1}. */
static char *without_comment(char *line)
{
    line += strspn(line, " \t\f");
    char *end = line;
    while (*end && !(*end == '#' && (end == line || isspace((unsigned char)end[-1]))))
        end++;
    while (end > line && isspace((unsigned char)end[-1]))
        end--;
    *end = '\0';
    return line;
}

static struct error *add_patterns(const char *option, const char *text, pattern_vec *patterns)
{
    AUTO_FREE char *list = NULL;
    if (*text == '@')
        TRY(read_list(text + 1, &list));
    if (!list)
        return add_pattern(text, patterns);
    size_t before = patterns->count, number = 1;
    for (char *rest = list, *line; (line = strsep(&rest, "\n")); number++)
        if (*(line = without_comment(line)))
            TRY(error_wrap(add_pattern(line, patterns), "%s, line %zu", text + 1, number));
    /* Having no pattern would mean everything. */
    if (patterns->count == before && strcmp(option, "--exclude") != 0)
        return error_new("%s has no pattern; write one on each line", text + 1);
    return NULL;
}

bool cli_add_pattern(const char *command, const char *option, const char *text, pattern_vec *patterns)
{
    AUTO_ERROR struct error *error = add_patterns(option, text, patterns);
    if (error)
        cli_usage(command, "%s: %s", option, error->message);
    return !error;
}

static struct error *add_condition(const char *text, struct selection *selection)
{
    if (*text != '@')
        return selection_add_condition(selection, text);
    AUTO_FREE char *read = NULL;
    TRY(text_file_read(text + 1, &read));
    return error_wrap(selection_add_condition(selection, read), "%s", text + 1);
}

bool cli_add_condition(const char *command, const char *text, struct selection *selection)
{
    AUTO_ERROR struct error *error = add_condition(text, selection);
    if (error)
        cli_usage(command, "--where: %s", error->message);
    return !error;
}
