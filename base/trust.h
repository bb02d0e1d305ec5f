/* Paths in which another user had a hand. Root may open anything, so whoever can plant a link, or name a file
 * in a binary that root profiles, could use root's rights as their own. These follow a path one step at a
 * time, and go nowhere that such a user could not have gone. */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <sys/stat.h>

/* Authors that are no particular other user. */
#define AUTHOR_SELF ((uid_t)0)
#define AUTHOR_ANYONE ((uid_t)-1)

/* Who decides what a file holds. */
uid_t trust_author_of(const struct stat *status);

/* Opens a regular file that `author` has named, for reading. `root` is NULL, or the folder that stands for
 * "/". As root, it gives EACCES for a file that the author, or the owner of a link on the way, may not read.
 * The message is a bare reason. */
struct error *trust_open(const char *root, const char *path, uid_t author, int *fd) MUST_CHECK;

/* Where a path leads, with its links followed. The folder is held open, so that they cannot be changed. */
struct place {
    int folder;
    char *name; /* in the folder */
    bool exists;
    bool is_descriptor; /* `name` is a link of /proc, as /dev/stdout is, which only the kernel can follow */
    struct stat status; /* if it exists */
};

#define AUTO_PLACE CLEANUP(place_close)

/* For a file that is to be written. It gives EACCES for what another user has left in a shared folder such as
 * /tmp, and for their link to a folder that they may not write to: in a shared folder, or for root anywhere.
 * The message is a bare reason. */
struct error *trust_find_place(const char *path, struct place *place) MUST_CHECK;
/* All zeroes is one that is closed. */
void place_close(struct place *place);
