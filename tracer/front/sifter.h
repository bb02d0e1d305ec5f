/* Tells the kernel's sieve what it may drop in each process. It works from the records as they come in, ahead
 * of the timeline, and looks only at processes that have many samples. */
#pragma once

#include "tracer/front/outside.h"

/* All zeroes but for the first two is a new one. Without a sieve it does nothing. */
struct sifter {
    struct sieve *sieve;
    struct catalog *catalog;
    struct map watched; /* by pid */
    pid_vec due;
    bool has_told_session;
};

/* Once the ledger is filled in, and before sampling starts. */
void sifter_begin(struct sifter *sifter);
/* Frees the sieve too. */
void sifter_free(struct sifter *sifter);

void sifter_look(struct sifter *sifter, pid_t pid);
/* Every record, and then sifter_act() after each pass over the rings. */
void sifter_hear(struct sifter *sifter, const struct record *record);
void sifter_act(struct sifter *sifter);
uint64_t sifter_dropped(const struct sifter *sifter);
