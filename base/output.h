/* A file that appears whole or not at all. Until output_finish(), what was at the path stays as it is, also
 * if tripline is killed. "-" is standard output; that, a pipe or a device is written as it goes. */
#pragma once

#include "base/trust.h"

struct output {
    FILE *file;
    char *name;         /* as the user gave it */
    struct place place; /* closed if it is written as it goes */
    char *temporary;    /* its name there, if the file system has no nameless files */
};

/* Abandons the output, unless it was finished. */
#define AUTO_OUTPUT CLEANUP(output_cleanup)

/* `source` is the file that the output is made from, which it may not replace; nor may it any other database.
 */
struct error *output_open(const char *name, const char *source, struct output *output) MUST_CHECK;
struct error *output_finish(struct output *output) MUST_CHECK;
void output_cleanup(struct output *output);
