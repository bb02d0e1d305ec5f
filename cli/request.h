/* The options of a recording, and how it went, for the commands that make one. */
#pragma once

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

/* Not an exit status: the command line is good so far. */
#define GO_ON (-1)

struct request {
    const char *command_name;
    struct recording_options options;
    bool eager, no_count, quiet;
    char *selection; /* as the session keeps it */
};

/* Each returns GO_ON, or the exit status after saying what is wrong. */
int request_take_option(int option, char **argv, struct request *request);
int request_finish(struct request *request);
void request_free(struct request *request);

/* Says which pattern matched nothing, and what was stored. Frees the result, and returns whether all matched.
 */
bool request_say_result(const struct request *request, struct recording_result *result);
