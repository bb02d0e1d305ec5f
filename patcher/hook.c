#include "patcher/hook.h"

#include "base/filemap.h"
#include "patcher/hook_file.h"

#include <unistd.h>

static struct error *read_file(struct hook *hook)
{
    AUTO_CLOSE int fd = -1;
    TRY(file_open_regular(hook->path, &fd));
    CLEANUP(filemap_close) struct filemap map = {0};
    TRY(filemap_open(fd, &map));
    return hook_file_read(cursor_over(map.bytes, map.size), hook);
}

/* Both a name (operator=) and a path may hold an =. It is the first with a file behind it, or the last. */
static const char *find_separator(const char *text)
{
    for (const char *at = strchr(text, '='); at; at = strchr(at + 1, '='))
        if (access(at + 1, F_OK) == 0)
            return at;
    return strrchr(text, '=');
}

static void hook_free(struct hook *hook)
{
    hook_file_free(hook->file);
    free(hook->text);
    free(hook->path);
    pattern_free(&hook->pattern);
    VEC_FREE(&hook->segments);
    *hook = (struct hook){0};
}

struct error *hook_parse(const char *text, struct hook *hook)
{
    *hook = (struct hook){0};
    const char *separator = find_separator(text);
    if (!separator || separator == text || !separator[1])
        return error_new("'%s' is not PAT=FILE.so, as in malloc=./sizes.so", text);
    AUTO_FREE char *pattern = text_format("%.*s", (int)(separator - text), text);
    TRY(pattern_parse(pattern, &hook->pattern));
    hook->text = text_copy(text);
    hook->path = text_copy(separator + 1);
    struct error *error = error_wrap(read_file(hook), "%s", hook->path);
    if (error)
        hook_free(hook);
    return error;
}

void hooks_free(hook_vec *hooks)
{
    VEC_EACH (hook, hooks)
        hook_free(hook);
    VEC_FREE(hooks);
}
