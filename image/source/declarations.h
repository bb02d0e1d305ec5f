/* Private to source.c: what is known of each function's source, in a form that can be cached. */
#pragma once

#include "base/cursor.h"
#include "base/filemap.h"
#include "image/source.h"

struct declaration {
    struct source_place place;
    bool also_inlined;
};

/* As the image's functions. */
typedef VEC(struct declaration) declaration_vec;

/* False unless the cache has them all. Their file names lie in `file`. */
bool declarations_recall(const struct image *image, struct filemap *file, declaration_vec *declarations);
/* The same from the bytes that were kept. */
bool declarations_unpack(const struct image *image, struct cursor bytes, declaration_vec *declarations);
bool declarations_are_kept(const struct image *image);
void declarations_keep(const struct image *image, const declaration_vec *declarations);
