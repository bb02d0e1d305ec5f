/* Private to source.c: the file into which dwz moved what several binaries' DWARF has in common. */
#pragma once

#include "image/image.h"

#include <elfutils/libdw.h>

struct source_shared {
    Dwarf *dwarf; /* NULL if there is none */
    int fd;
};

/* Finds the shared file of `dwarf`, if it has one, and joins the two. False if `dwarf` must not be read,
 * because libdw would follow its link to some other file. */
bool source_shared_open(struct source_shared *shared, Dwarf *dwarf, const struct image *image);
void source_shared_close(struct source_shared *shared);
