/* What becomes of a file when it is loaded. Ranges are of ELF addresses, and are added to what is there. */
#pragma once

#include "base/ranges.h"
#include "image/image.h"

void image_segments(const struct image *image, bool only_code, range_vec *ranges);
/* Where the last segment's bytes from the file end, and its zeroes begin. */
elf_addr image_zeroes_start(const struct image *image);
/* Whether `image` has the dynamic loader load `library` along with it. */
bool image_needs(const struct image *image, const struct image *library);
/* The name by which others ask for it. */
const char *image_soname(const struct image *image);

/* Visits each stretch of code that belongs to a function, cold parts too. */
void image_each_part(const struct image *image,
                     void (*visit)(void *context, const struct image_function *function, struct range part),
                     void *context);
