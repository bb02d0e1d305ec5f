/* Whose files a store may use. A session holds addresses and arguments, and in a shared folder anyone can
 * leave a link, or a file that they keep open, under the name that tripline is about to write.
 *
 * A user trusts themselves and root, and root also the user who ran sudo. Root trusts nobody else anywhere;
 * other users trust nobody else, but for its owner, in a folder that all may write. */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <sys/stat.h>

/* Like realpath(), for a file that is to be written and need not exist. It follows no link that a stranger
 * may have planted. The message is a bare reason. */
struct error *owner_find_place(const char *name, char **path) MUST_CHECK;
/* Makes an empty file of mode 0600, or returns false and sets errno. Under sudo, one in the user's own folder
 * is given to the user. */
bool owner_create(const char *path);
/* Refuses to write a stranger's file. */
struct error *owner_check(const char *name, const char *path, const struct stat *status) MUST_CHECK;
/* Refuses a journal or log, `side`, unless it is absent or a plain file of someone who may write `database`.
 */
struct error *owner_check_side_file(const char *database, const char *side) MUST_CHECK;
