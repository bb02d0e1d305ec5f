/* How a summed session's calls and times are spread across its parts. */
#pragma once

#include "base/map.h"
#include "report/profile.h"
#include "report/table/sheet.h"

/* NAN where the sum is not known. */
struct spread_range {
    double min, mean, max;
};

struct spread_function {
    struct spread_range calls, self_ns, total_ns;
    char *busiest, *slowest; /* the parts with the most calls and the most self time, or NULL */
};

struct spread {
    struct map by_function; /* empty if the session is no sum */
    bool shows_totals;      /* in place of self times */
    bool names_busiest;     /* in place of the slowest */
};

/* For the profile's first functions, as `sort` (--sort, or NULL) has ordered them. */
struct error *spread_load(struct store *store, const struct profile *profile, size_t rows, const char *sort,
                          struct spread *spread) MUST_CHECK;
void spread_free(struct spread *spread);

/* A table of the profile's first functions, for people. */
void spread_print(const struct spread *spread, const struct profile *profile, size_t rows, FILE *out);
/* One function's fields, for programs. */
void spread_put_data(const struct spread *spread, int64_t function_id, struct sheet sheet);
