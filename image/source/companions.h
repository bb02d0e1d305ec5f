/* Private to source.c: the other files that an image's DWARF refers to. dwz moves what several binaries have
 * in common into a shared one, and -gsplit-dwarf leaves each unit's entries in a .dwo file. */
#pragma once

#include "base/filemap.h"
#include "base/vec.h"
#include "image/image.h"

#include <elfutils/libdw.h>

/* All zeroes is none. */
struct companions {
    struct filemap shared_file;
    Elf *shared_elf;
    Dwarf *shared;
    VEC(void *) split_files; /* as libdw has mapped them */
};

/* Finds the shared file of `dwarf`, if it has one, and joins the two. False if `dwarf` must not be read,
 * because libdw would follow its link to some other file. */
bool companions_join_shared(struct companions *companions, Dwarf *dwarf, const struct image *image);
/* The other half of a skeleton unit. False if it cannot be had. */
bool companions_find_split(struct companions *companions, Dwarf_Die *skeleton, const struct image *image,
                           Dwarf_Die *split);
void companions_close(struct companions *companions);
