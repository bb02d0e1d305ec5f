/* The public views, as views.sql defines and describes them. */
#pragma once

#include "store/database.h"

struct error *views_create(struct store *store) MUST_CHECK;
/* Views that a user added stay. */
struct error *views_drop(struct store *store) MUST_CHECK;
/* Hides the file's views behind temporary ones of this version's making, which show one session, or all for
 * 0. */
struct error *views_overlay(struct store *store, int64_t session_id) MUST_CHECK;
