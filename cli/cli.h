/* What the commands share. Only this room prints messages and chooses exit statuses. */
#pragma once

#include "base/error.h"

#include <getopt.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum exit_status {
    STATUS_OK = 0,
    STATUS_FAILED = 1,
    STATUS_USAGE = 2,
    STATUS_RECORD_FAILED = 125,
    STATUS_CANNOT_RUN = 126,
    STATUS_NOT_FOUND = 127,
};

/* What an option's handler returns, instead of an exit status, to go on. */
#define STATUS_UNDECIDED (-1)

#define DEFAULT_DATABASE "tripline.db"

struct command {
    const char *name;
    const char *summary;
    const char *help;
    /* argv[0] is the command's name. */
    int (*run)(int argc, char **argv);
    bool forks; /* so main() starts no thread to show its progress */
};

/* Defines a command, in its own file. The linker gathers them for main(). */
#define COMMAND(variable) \
    static const struct command variable __attribute__((used, section("commands"), aligned(8)))

/* "tripline: LINE" on standard error, with control characters made visible. */
void cli_say(const char *format, ...) PRINTF_LIKE(1, 2);
/* Says and frees the error, and returns `status`. With no error it returns STATUS_OK. */
int cli_fail(struct error *error, int status);
/* The same as cli_fail(), but with a shell's status if the user's command could not be started. */
int cli_fail_launch(struct error *error, int status);
/* Says what is wrong with the command line and where help is, and returns STATUS_USAGE. */
int cli_usage(const char *command, const char *format, ...) PRINTF_LIKE(2, 3);
/* Warns of a --label by which -s may not find the session. It may be NULL. */
void cli_doubt_label(const char *label);
/* That the database is locked. */
void cli_say_waiting(void);

/* getopt_long(). `letters` must start with ":" or "+:". */
int cli_next_option(int argc, char **argv, const char *letters, const struct option *known);
/* cli_usage() for its '?' and ':', with a guess at what was meant. */
int cli_bad_option(const char *command, int option, char **argv);
/* For an option whose argument is none of its `choices`, which are spelt as in "a, b or c". */
int cli_refuse_choice(const char *command, const char *option, const char *choices);
/* Prints the command's help, and returns STATUS_OK. */
int cli_help(const char *command);

bool cli_is_folder(const char *path);
bool cli_parse_count(const char *text, uint64_t *count);
/* These take `optarg`, and return STATUS_UNDECIDED or STATUS_USAGE. */
int cli_take_pid(const char *command, pid_t *pid);
int cli_take_duration(const char *command, uint64_t *ns);

/* A standard stream that is closed stays so for the command, and no descriptor of ours takes its number. */
void cli_occupy_standard_descriptors(void);

const struct command *command_find(const char *name);
