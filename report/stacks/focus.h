/* The function that a view is about, together with the copies of it that were inlined in its module. */
#pragma once

#include "report/stacks/paths.h"

struct focus {
    routine_id routine;  /* the function itself if the paths know it, or else a copy */
    bool *includes;      /* by routine; NULL if the view has no focus */
    struct weight total; /* of the paths that it is on */
};

/* Finds the one function on the paths that the pattern means. `option` is for messages. */
struct error *focus_find(struct store *store, const struct paths *paths, const char *option,
                         const char *pattern, struct focus *focus) MUST_CHECK;
/* The error for a pattern that matches none of the paths' functions that ran. */
struct error *focus_explain_absence(struct store *store, const struct paths *paths, const char *option,
                                    const char *pattern) MUST_CHECK;
void focus_free(struct focus *focus);

/* Of the steps at which the path has the function, the innermost or the outermost. False if there is none. */
bool focus_find_step(const struct focus *focus, const struct paths *paths, const struct path *path,
                     bool outermost, uint32_t *step);
/* As in "parse in app: 1.20 s in all (40.0% of the session), 3,000 calls". */
char *focus_describe(const struct focus *focus, const struct paths *paths);
