#include "cli/cli.h"

#include "base/duration.h"
#include "base/guess.h"
#include "cli/progress.h"
#include "report/text/suggestion.h"
#include "tracer/launch.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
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

int cli_fail_launch(struct error *error, int status)
{
    if (error && error->code == LAUNCH_NOT_FOUND)
        return cli_fail(error, STATUS_NOT_FOUND);
    return cli_fail(error, error && error->code == LAUNCH_CANNOT_RUN ? STATUS_CANNOT_RUN : status);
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

void cli_say_waiting(void)
{
    cli_say("waiting for another program to let go of the database");
}

/* What getopt does not keep of its last call. */
static struct {
    const struct option *known;
    int optind_before;
} parsing;

int cli_next_option(int argc, char **argv, const char *letters, const struct option *known)
{
    parsing.known = known;
    parsing.optind_before = optind;
    return getopt_long(argc, argv, letters, known, NULL);
}

/* getopt steps over a word only at its last letter. */
static const char *last_word(char **argv)
{
    const char *passed = argv[optind - 1];
    return optind > parsing.optind_before && passed[0] == '-' && passed[1] ? passed : argv[optind];
}

/* The options that begin so, as "--a or --b"; else the nearest one; else NULL. */
static char *guess_option(const char *name)
{
    AUTO_GUESS struct guess guess = {.typed = name};
    char *list = NULL;
    for (const struct option *known = parsing.known; known->name && *name; known++) {
        guess_offer(&guess, known->name, strlen(known->name));
        if (strncmp(known->name, name, strlen(name)) != 0)
            continue;
        AUTO_FREE char *before = list;
        list = before ? text_format("%s or --%s", before, known->name) : text_format("--%s", known->name);
    }
    return list || !guess.name ? list : text_format("--%s", guess.name);
}

int cli_bad_option(const char *command, int option, char **argv)
{
    const char *word = last_word(argv);
    if (option == ':')
        return cli_usage(command, "%s needs a value", word);
    AUTO_FREE char *typed = text_format("%.*s", (int)strcspn(word, "="), word);
    bool is_long = typed[1] == '-';
    if (is_long && optopt)
        return cli_usage(command, "%s takes no value", typed);
    AUTO_FREE char *meant = is_long || strlen(typed) > 2 ? guess_option(typed + strspn(typed, "-")) : NULL;
    if (meant) {
        cli_say("%s has no option %s; did you mean %s?", command, typed, meant);
        return STATUS_USAGE;
    }
    if (!is_long && optopt > 0 && isgraph(optopt))
        return cli_usage(command, "%s has no option -%c", command, optopt);
    return cli_usage(command, "%s has no option %s", command, typed);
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

int cli_refuse_choice(const char *command, const char *option, const char *choices)
{
    AUTO_FREE char *aside = suggestion_among(choices, optarg);
    return cli_usage(command, "%s takes %s, not '%s'%s", option, choices, optarg, aside);
}

void cli_doubt_label(const char *label)
{
    bool is_number = label && *label && *label != '0' && !label[strspn(label, "0123456789")];
    if (is_number)
        cli_say("-s %s will mean the session with that id, if there is one; a label such as n%s is safer",
                label, label);
    else if (label && strcmp(label, "latest") == 0)
        cli_say("-s latest means the last session, whatever its label");
}

int cli_take_pid(const char *command, pid_t *pid)
{
    uint64_t number = 0;
    if (*pid || (strpbrk(optarg, ", \n") && !optarg[strspn(optarg, "0123456789, \n")]))
        return cli_usage(command, "-p takes one process; only 'record' takes several");
    if (isalpha((unsigned char)*optarg))
        return cli_usage(command, "-p takes a process id, not '%s'; try -p $(pidof %s)", optarg, optarg);
    if (!cli_parse_count(optarg, &number) || number == 0 || number > INT_MAX)
        return cli_usage(command, "-p takes a process id, not '%s'", optarg);
    *pid = (pid_t)number;
    return STATUS_UNDECIDED;
}

int cli_take_duration(const char *command, uint64_t *ns)
{
    if (duration_parse(optarg, ns))
        return STATUS_UNDECIDED;
    return cli_usage(command, "-d takes a time such as 10, 0.5, 500ms or 2m, not '%s'", optarg);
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
