#include "cli/cli.h"

#include "base/clock.h"
#include "cli/progress.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

void cli_say(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *line = text_vformat(format, arguments);
    va_end(arguments);
    for (char *c = line; *c; c++)
        if (iscntrl((unsigned char)*c))
            *c = isspace((unsigned char)*c) ? ' ' : '?';
    progress_make_way();
    fprintf(stderr, "tripline: %s\n", line);
    progress_go_on();
}

int cli_fail(struct error *error, int status)
{
    if (!error)
        return STATUS_OK;
    cli_say("%s", error->message);
    error_free(error);
    return status;
}

int cli_usage(const char *command, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *what = text_vformat(format, arguments);
    va_end(arguments);
    cli_say("%s; see 'tripline %s --help'", what, command);
    return STATUS_USAGE;
}

int cli_bad_option(const char *command, int option, char **argv)
{
    const char *word = argv[optind - 1];
    if (option == ':')
        return cli_usage(command, "%s needs a value", word);
    if (optopt > 0 && optopt <= CHAR_MAX && strncmp(word, "--", 2) != 0)
        return cli_usage(command, "%s has no option -%c", command, optopt);
    return cli_usage(command, "%s has no option %s", command, word);
}

int cli_help(const char *command)
{
    fputs(command_find(command)->help, stdout);
    return STATUS_OK;
}

bool cli_parse_count(const char *text, uint64_t *count)
{
    char *end = NULL;
    errno = 0;
    *count = strtoull(text, &end, 10);
    return isdigit((unsigned char)*text) && !*end && !errno;
}

bool cli_parse_pid(const char *text, pid_t *pid)
{
    uint64_t number = 0;
    if (!cli_parse_count(text, &number) || number == 0 || number > INT_MAX)
        return false;
    *pid = (pid_t)number;
    return true;
}

bool cli_parse_duration(const char *text, uint64_t *ns)
{
    static const struct {
        const char *suffix;
        uint64_t ns;
    } units[] = {{"", NS_PER_SECOND}, {"s", NS_PER_SECOND},      {"ms", NS_PER_MS},
                 {"us", NS_PER_US},   {"m", 60 * NS_PER_SECOND}, {"h", 3600 * NS_PER_SECOND}};
    if (!isdigit((unsigned char)*text) && *text != '.')
        return false;
    char *end = NULL;
    double number = strtod(text, &end);
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        double total = number * (double)units[i].ns;
        if (strcmp(end, units[i].suffix) == 0 && total >= 1 && total < 1e18) {
            *ns = (uint64_t)total;
            return true;
        }
    }
    return false;
}

void cli_occupy_standard_descriptors(void)
{
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR | O_CLOEXEC) < 0)
            return;
}

bool cli_is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}
