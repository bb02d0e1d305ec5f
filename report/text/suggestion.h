/* "Did you mean …?", in the message about a name that looks mistyped. */
#pragma once

#include "base/error.h"
#include "base/guess.h"

/* To follow the name: " (did you mean NAME?)", or an empty text. */
char *suggestion_aside(const struct guess *guess);
/* The same, from `choices` that are spelt as in "a, b or c". */
char *suggestion_among(const char *choices, const char *typed);
/* Adds the question to the end of an error, which it takes over. NULL stays NULL. */
struct error *suggestion_add(struct error *error, const struct guess *guess) MUST_CHECK;
