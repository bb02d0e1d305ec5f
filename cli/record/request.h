/* The options of a recording, for the commands that make one. */
#pragma once

#include "cli/cli.h"
#include "tracer/recording.h"

enum {
    OPTION_LABEL = 256,
    OPTION_FILTER,
    OPTION_FILTER_DATA,
    OPTION_STACKS,
    OPTION_OFF_CPU,
    OPTION_INCLUDE,
    OPTION_EXCLUDE,
    OPTION_WHERE,
    OPTION_BLOCKS,
    OPTION_TIME,
    OPTION_PROBE,
    OPTION_HOOK,
    OPTION_EAGER,
    OPTION_FIRST_HIT,
    OPTION_MAX_OVERHEAD,
    OPTION_NO_COUNT,
    OPTION_NO_SAMPLE,
    OPTION_NO_CHILDREN,
    OPTION_OF_COMMAND, /* the first that is free */
};

/* Those that every such command has. */
// clang-format off
#define REQUEST_SHORT_OPTIONS "+:p:o:d:F:qh"
#define REQUEST_LONG_OPTIONS                                        \
    {"pid", required_argument, NULL, 'p'},                          \
    {"output", required_argument, NULL, 'o'},                       \
    {"duration", required_argument, NULL, 'd'},                     \
    {"freq", required_argument, NULL, 'F'},                         \
    {"label", required_argument, NULL, OPTION_LABEL},               \
    {"include", required_argument, NULL, OPTION_INCLUDE},           \
    {"exclude", required_argument, NULL, OPTION_EXCLUDE},           \
    {"where", required_argument, NULL, OPTION_WHERE},               \
    {"max-overhead", required_argument, NULL, OPTION_MAX_OVERHEAD}, \
    {"eager", no_argument, NULL, OPTION_EAGER},                     \
    {"no-count", no_argument, NULL, OPTION_NO_COUNT},               \
    {"no-sample", no_argument, NULL, OPTION_NO_SAMPLE},             \
    {"no-children", no_argument, NULL, OPTION_NO_CHILDREN},         \
    {"quiet", no_argument, NULL, 'q'},                              \
    {"help", no_argument, NULL, 'h'}
// clang-format on

struct request {
    const char *command_name;
    struct recording_options options;
    pid_vec pids; /* all of -p, for a command that takes several */
    bool eager, no_count, quiet;
    char *selection; /* as the session keeps it */
};

/* Each returns STATUS_UNDECIDED, or the exit status after saying what is wrong. */
int request_take_option(int option, char **argv, struct request *request);
/* The value of -p, which may be a list, and the numbers after it, as `-p $(pidof nginx)` leaves them. */
int request_take_pids(int argc, char **argv, struct request *request);
int request_finish(struct request *request);
void request_free(struct request *request);
