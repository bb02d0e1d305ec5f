/* What is slow to work out and seldom changes, kept between runs in ~/.cache/tripline or $TRIPLINE_CACHE.
 *
 * Nothing depends on it, so no failure is reported. A folder or a file that another user could have written
 * is not used, nor is a file that fails its checksum. The bytes are still read as foreign ones. */
#pragma once

#include "base/cursor.h"
#include "base/filemap.h"

/* `stamp` stands for all that the bytes were made from. They are aligned for any type, and last until the
 * caller closes `file`. A failed cursor if there are none. */
struct cursor cache_read(const char *name, uint64_t stamp, struct filemap *file);
/* Replaces whatever had that name. */
void cache_write(const char *name, uint64_t stamp, const void *bytes, size_t size);
