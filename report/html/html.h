/* A session as one page that needs no other file: the program in page/, and the session's figures as JSON. */
#pragma once

#include "report/annotation/sources.h"
#include "store/store.h"

#include <stdbool.h>

struct html_options {
    const char *per; /* or NULL */
    bool without_inlined, without_code;
    source_folder_vec source_folders;
};

/* After store_begin_reading(). */
struct error *html_write(struct store *store, const struct html_options *options, FILE *out) MUST_CHECK;
