#include "cli/selecting.h"

#include "base/text_file.h"
#include "cli/cli.h"

#include <errno.h>
#include <fnmatch.h>
#include <sys/stat.h>

/* Of one option. Each is tried on every function. */
#define PATTERNS_MAX 100000
#define GLOBS_MAX 10000 /* which take twenty times as long as a name */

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
    if (patterns->count == PATTERNS_MAX)
        return error_new("there are more than %d patterns; join some with *, or use --where", PATTERNS_MAX);
    struct pattern pattern;
    TRY(pattern_parse(text, &pattern));
    VEC_PUSH(patterns, pattern);
    return NULL;
}

static struct error *check_globs(const pattern_vec *patterns)
{
    size_t globs = 0;
    VEC_EACH (pattern, patterns)
        globs += pattern->function && !pattern->function_hash;
    return globs > GLOBS_MAX ? error_new("there are more than %d globs; join some, or use --where", GLOBS_MAX)
                             : NULL;
}

static struct error *add_patterns(const char *option, const char *text, pattern_vec *patterns)
{
    AUTO_FREE char *list = NULL;
    if (*text == '@')
        TRY(read_list(text + 1, &list));
    if (!list)
        return add_pattern(text, patterns);
    text_make_spaces_plain(list);
    size_t before = patterns->count, number = 1;
    for (char *rest = list, *line; (line = text_take_entry(&rest)); number++)
        if (*line)
            TRY(error_wrap(add_pattern(line, patterns), "%s, line %zu", text + 1, number));
    /* Having no pattern would mean everything. */
    if (patterns->count == before && strcmp(option, "--exclude") != 0)
        return error_new("%s has no pattern; write one on each line", text + 1);
    return NULL;
}

int cli_take_patterns(const char *command, const char *option, pattern_vec *patterns)
{
    AUTO_ERROR struct error *error = add_patterns(option, optarg, patterns);
    if (!error)
        error = check_globs(patterns);
    return error ? cli_usage(command, "%s: %s", option, error->message) : STATUS_UNDECIDED;
}

static struct error *add_condition(const char *text, struct selection *selection)
{
    if (*text != '@')
        return selection_add_condition(selection, text);
    AUTO_FREE char *read = NULL;
    TRY(text_file_read(text + 1, &read));
    text_make_spaces_plain(read);
    return error_wrap(selection_add_condition(selection, read), "%s", text + 1);
}

int cli_take_condition(const char *command, struct selection *selection)
{
    AUTO_ERROR struct error *error = add_condition(optarg, selection);
    return error ? cli_usage(command, "--where: %s", error->message) : STATUS_UNDECIDED;
}
