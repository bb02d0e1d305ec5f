#include "tracer/output_name.h"

#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

/* `at` is on the percent sign, and is left on the last character of what it begins. */
static struct error *expand_one(const char **at, pid_t pid, FILE *out)
{
    const char *spec = *at + 1, *close = strchr(spec, '}');
    struct utsname system;
    if (*spec == 'p') {
        fprintf(out, "%d", pid);
    } else if (*spec == 'h' && uname(&system) == 0) {
        fputs(system.nodename, out);
    } else if (*spec == '%') {
        fputc('%', out);
    } else if (*spec == 'q' && spec[1] == '{' && close) {
        AUTO_FREE char *variable = text_format("%.*s", (int)(close - spec - 2), spec + 2);
        const char *value = getenv(variable);
        if (!value)
            return error_new("the environment has no variable %s; set it, or take it out of the name",
                             variable);
        fputs(value, out);
        spec = close;
    } else {
        return error_new("a %% must begin %%p, %%h, %%q{VAR} or %%%%");
    }
    *at = spec;
    return NULL;
}

struct error *output_name_expand(const char *pattern, pid_t pid, char **name)
{
    size_t size = 0;
    AUTO_FCLOSE FILE *out = open_memstream(name, &size);
    if (!out)
        return error_errno("cannot name the output");
    for (const char *at = pattern; *at; at++)
        if (*at == '%')
            TRY(error_wrap(expand_one(&at, pid, out), "-o %s", pattern));
        else
            fputc(*at, out);
    return NULL;
}
