/* The joint table: each function's calls beside its time and events. */
#pragma once

#include "report/joint/spread.h"
#include "report/per.h"
#include "report/profile.h"
#include "report/table/table.h"

struct joint {
    const struct profile *profile; /* sorted */
    const struct per_unit *per;
    size_t rows; /* at most the profile's functions */
    bool hides_libraries;
    const struct spread *spread; /* of a sum */
};

/* For people: units, marks, and a key to them. */
void joint_print(const struct joint *joint, FILE *out);
/* For programs: the same columns in every session, but for events, --per and the spread of a sum. */
void joint_print_data(const struct joint *joint, enum table_format format, FILE *out);
