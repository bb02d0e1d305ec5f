/* A source file's lines. Its path comes from a binary, so anything may be there. */
#pragma once

#include "base/error.h"
#include "base/vec.h"

#include <stdint.h>
#include <sys/types.h>
#include <time.h>

/* Checksums are stored in sessions, so they must stay what they are. They ignore how lines end. */
struct source_text {
    char *bytes;
    VEC(const char *) lines; /* in `bytes`, without their ends */
    VEC(uint32_t) checksums; /* of each line */
    uint32_t checksum;
    struct timespec modified;
};

/* Opens it as trust_open() does. The message is a bare reason, and the code is ENOENT if nothing is there. */
struct error *source_text_read(const char *path, uid_t author, struct source_text *text) MUST_CHECK;
/* Leaves the checksums. */
void source_text_drop_lines(struct source_text *text);
void source_text_free(struct source_text *text);
