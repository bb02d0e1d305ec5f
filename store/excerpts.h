/* The code that a session keeps of its functions. */
#pragma once

#include "image/excerpt.h"
#include "store/store.h"

/* Leaves the excerpt without parts if the session has none of this function. */
struct error *store_read_excerpt(struct store *store, int64_t function_id,
                                 struct excerpt *excerpt) MUST_CHECK;

/* For this room: the form in which it is stored. */
typedef VEC(uint8_t) packed_excerpt;

packed_excerpt excerpt_pack(const struct excerpt *excerpt);
