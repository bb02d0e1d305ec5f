/* Which of many names was meant by one that is mistyped. */
#pragma once

#include "base/alloc.h"

struct guess {
    const char *typed; /* stays the caller's; NULL resembles nothing */
    char *name;        /* the nearest so far, or NULL while none is near */
    size_t mistakes;   /* between the two */
};

void guess_free(struct guess *guess);
#define AUTO_GUESS CLEANUP(guess_free)

/* Offers the first `length` bytes of `name`. Of equally near names the first stays. */
void guess_offer(struct guess *guess, const char *name, size_t length);
/* The same, but it also takes a::b::f for a typed f or b::f, as right but for its scope. */
void guess_offer_scoped(struct guess *guess, const char *name, size_t length);
/* "did you mean NAME?", or else a copy of `otherwise`. */
char *guess_advice(const struct guess *guess, const char *otherwise);
