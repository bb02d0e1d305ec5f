/* The format's history. Migration N takes a file from version N-1 to N, and version 0 is an empty file. */
#pragma once

#include "store/database.h"

struct format {
    const char *const *migrations;
    int version; /* how many there are */
};

extern const struct format current_format;

struct error *format_too_new(const struct store *store, int64_t version) MAKES_ERROR;
/* Brings the file up to the format in one transaction, with the views made anew. */
struct error *format_migrate(struct store *store, const struct format *format) MUST_CHECK;
/* The same on a temporary copy, which the store then stands for: reading never changes a file's format. */
struct error *format_migrate_copy(struct store *store, const struct format *format) MUST_CHECK;

/* Connects `model`, which has only a name, to the empty tables of a version, in memory. */
struct error *format_make_model(struct store *model, int version) MUST_CHECK;
void format_model_cleanup(struct store *model);
#define AUTO_MODEL CLEANUP(format_model_cleanup)
