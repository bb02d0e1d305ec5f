/* Turns a row of a rule into words. These columns mean something; any may be missing:
 *
 *   at_stake_ns              what the findings are ranked by
 *   function_id, other_id    the functions that it is about
 *   finding, evidence        sentences
 *   next                     a command, without "tripline"
 *
 * The last three are the rule's own text, and never the target's. In them, {NAME} is the column of that name:
 * a time if the name ends in _ns, and a percentage if in _share. {function} and {other} are the functions. A
 * command also has {file} for -i, {id} for the session's id, {session} for -i and -s, and {again} for the
 * arguments that record the same target into the same file. */
#pragma once

#include "report/advice/advice.h"
#include "store/query.h"

struct wording {
    struct store *store;
    struct advice_source source;
    const struct profile_session *session;
};

/* Fills in all but the item's rule and status. */
struct error *wording_apply(const struct wording *wording, struct query *row,
                            struct advice_item *item) MUST_CHECK;
