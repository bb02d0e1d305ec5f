/* How large a frame a function builds, read from its first instructions. */
#pragma once

#include "image/image.h"

/* For a function that keeps a frame pointer: how far below that its stack pointer is at its calls. False if
 * its prologue does not say. What alloca() and pushed arguments add is not seen. */
bool prologue_depth(const struct image *image, const struct image_function *function, uint64_t *depth);
