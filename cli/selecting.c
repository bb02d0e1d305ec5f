#include "cli/selecting.h"

#include "cli/cli.h"

bool cli_add_pattern(const char *command, const char *option, const char *text, pattern_vec *patterns)
{
    struct pattern pattern;
    AUTO_ERROR struct error *error = pattern_parse(text, &pattern);
    if (error)
        cli_usage(command, "%s: %s", option, error->message);
    else
        VEC_PUSH(patterns, pattern);
    return !error;
}
