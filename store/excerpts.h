/* The code that a session keeps of its functions. */
#pragma once

#include "image/excerpt.h"
#include "store/encoding.h"
#include "store/store.h"

/* Leaves the excerpt without parts if the session has none of this function. */
struct error *store_read_excerpt(struct store *store, int64_t function_id,
                                 struct excerpt *excerpt) MUST_CHECK;

/* Unpacked. A small blob could otherwise stand for more than memory holds. */
#define LARGEST_EXCERPT (UINT32_C(16) << 20)

/* For this room: the form in which it is stored. Empty if the excerpt is too large. */
byte_vec excerpt_pack(const struct excerpt *excerpt);
