/* A file of sessions. This room alone knows its tables. */
#pragma once

#include "base/error.h"

struct store;

enum store_access {
    STORE_READ,
    STORE_CHANGE, /* the file must exist */
    STORE_CREATE, /* made, for its owner only, if it does not */
};

/* Refuses, without changing it, a file that is not tripline's or is from a newer version. */
struct error *store_open(const char *path, enum store_access access, struct store **store) MUST_CHECK;
/* A file that this handle created and that holds no session is removed. */
void store_close(struct store *store);
void store_cleanup(struct store **store);
#define AUTO_STORE CLEANUP(store_cleanup)
