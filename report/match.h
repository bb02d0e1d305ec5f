/* Whether a function of a stored session is the one that a user named. */
#pragma once

#include "image/pattern.h"
#include "store/query.h"

enum match {
    MATCH_NONE,
    MATCH_LOOSE, /* by a glob, without its parameters, or as a clone */
    MATCH_EXACT,
};

/* Any but the name may be NULL. */
struct function_names {
    const char *name, *symbol, *module_path;
    const char *place; /* from function_place() */
};

/* MODULE+0xADDRESS, which no other function has. */
char *function_place(const char *module, int64_t address);
enum match function_match(const struct pattern *pattern, struct function_names names);
/* The same, given the function's place, so that @MODULE and a range of ELF addresses match too. */
enum match function_match_at(const struct pattern *pattern, struct function_names names, const char *module,
                             int64_t address);
/* Whether it matches at all a row whose columns from `first` on are name, symbol, module, path and address.
 */
bool function_match_row(const struct pattern *pattern, struct query *row, int first);
/* For a pattern that matches no function of the session: "did you mean NAME?", or else a copy of `otherwise`.
 */
char *function_advice(struct store *store, const struct pattern *pattern, const char *otherwise);
/* Adds that question to an error, if `typed` looks like a mistyped function. NULL stays NULL. */
struct error *function_suggest(struct store *store, const char *typed, struct error *error) MUST_CHECK;
