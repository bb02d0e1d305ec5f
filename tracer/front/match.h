/* Whether a pattern picks anything that a session has seen: the check for a mistyped name. */
#pragma once

#include "tracer/front/replay.h"

/* In the modules with a file, those of mappings that still wait in the timeline included. */
bool match_in_files(struct replay *replay, const struct timeline *timeline, const struct pattern *pattern);
/* The same for a pattern of --filter-data. */
bool match_in_data(struct replay *replay, const struct timeline *timeline, const struct pattern *pattern);
/* The same for a USDT probe; see recorder_has_usdt(). */
bool match_in_usdts(struct replay *replay, const struct timeline *timeline, const struct probe *probe,
                    const char **why);
/* In code that can be sampled but not counted: generated code, and the kernel if that is sampled. */
bool match_elsewhere(struct replay *replay, const struct pattern *pattern, bool with_kernel);
