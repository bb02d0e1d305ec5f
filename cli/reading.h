/* The options that the commands which read sessions share. */
#pragma once

#include "cli/cli.h"
#include "report/annotation/sources.h"
#include "report/summary.h"
#include "report/table/table.h"

#include <getopt.h>

enum {
    OPTION_FORMAT = 256,
    OPTION_FIRST_FREE,
};

#define READING_SHORT_OPTIONS ":hi:s:"
#define READING_LONG_OPTIONS                                                   \
    {"help", no_argument, NULL, 'h'}, {"input", required_argument, NULL, 'i'}, \
        {"session", required_argument, NULL, 's'},                             \
    {                                                                          \
        "format", required_argument, NULL, OPTION_FORMAT                       \
    }

struct reading_options {
    const char *input;
    const char *session; /* or NULL */
    enum table_format format;
};

/* Takes the argument of --percent-limit. */
int reading_percent_limit(const char *command, double *percent);
/* Takes that of --source. */
int reading_source_folder(const char *command, source_folder_vec *folders);
/* Handles what getopt_long returned, be it one of the options above or a mistake. */
int reading_option(const char *command, int option, char **argv, struct reading_options *options);
void reading_say_warnings(const summary *header);
/* Above a table. With CSV and JSON, only its warnings, on standard error. */
void reading_print_header(const summary *header, enum table_format format);
/* Like cli_fail, where an error with the code EINVAL is wrong usage. */
int reading_fail(struct error *error);
