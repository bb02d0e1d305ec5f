/* Which function a user means to annotate. */
#pragma once

#include "report/annotation/annotation.h"

/* Takes a pattern, MODULE+0xADDRESS or id:FUNCTION_ID. Of namesakes, the one that ran is meant. A function
 * whose sampled code is all inlined into one other stands for that one, and `remark` then says so. The caller
 * frees it. */
struct error *annotation_find(struct annotator *annotator, const char *typed, int64_t *function_id,
                              char **remark) MUST_CHECK;
