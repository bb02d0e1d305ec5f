/* Which functions ran, summed by module and by source file. */
#pragma once

#include "image/origin.h"
#include "report/profile.h"
#include "report/table/table.h"

enum fate {
    FATE_RAN,       /* called, sampled, on a stack, or the caller of an edge */
    FATE_NEVER,     /* watched throughout, with no sign of any of that */
    FATE_INLINED,   /* the same, but a copy of it may have run */
    FATE_UNWATCHED, /* no sign either, but it was not watched throughout */
    FATE_COUNT,
};

struct covered {
    int64_t id, module_id, address, line;
    char *name, *symbol, *module, *module_path, *file, *why_uncounted; /* any but the name may be NULL */
    int64_t calls;
    double first_hit_ns; /* or NAN */
    enum module_origin origin;
    enum fate fate;
};

struct coverage {
    const struct profile *profile;
    VEC(struct covered) functions; /* by origin, module, file and line */
    bool is_narrowed;
};

/* With patterns, of the functions that any of them matches, be it by their source file. */
struct error *coverage_load(struct store *store, char *const *patterns, size_t pattern_count,
                            struct coverage *coverage) MUST_CHECK;
void coverage_free(struct coverage *coverage);
/* 0 rows is all. */
void coverage_print(const struct coverage *coverage, size_t rows, enum table_format format, FILE *out);
