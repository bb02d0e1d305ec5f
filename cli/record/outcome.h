/* What a command says at the end of a recording. */
#pragma once

#include "cli/record/request.h"

/* Says which pattern matched nothing, and what was stored. Frees the result. True if all matched. */
bool outcome_say(const struct request *request, struct recording_result *result);
